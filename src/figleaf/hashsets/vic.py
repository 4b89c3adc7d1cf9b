"""Hashes in Project VIC's JSON, versions 1 and 2, read as a stream."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import ijson

from figleaf.errors import SetupError
from figleaf.hashsets.lists import HASH

_HASH_KEYS = {"md5", "sha1", "sha-1", "sha256", "sha-256", "sha2", "hash", "hashvalue"}
_MOST_NESTING = 64


@dataclass(slots=True)
class _Record:
    hashes: list[str] = field(default_factory=list)
    category: str | None = None
    is_media: bool = False
    is_alternative: bool = False
    is_faulty: bool = False


def read_vic(blocks: Iterable[str], faults: list[str]) -> Iterator[tuple[list[str], str | None]]:
    """The hashes and the category of each record, however deep in cases it lies."""
    stack: list[_Record] = []
    key, count = "", 0
    for event, value in _events(blocks):
        if event == "map_key":
            key = value.lower()
        elif event == "start_map":
            if len(stack) >= _MOST_NESTING:
                raise SetupError(f"it is nested deeper than the limit of {_MOST_NESTING} levels")
            stack.append(_Record())
        elif event == "end_map":
            record = stack.pop()
            if stack and record.is_alternative:
                stack[-1].hashes += record.hashes
            elif record.hashes or record.is_media:
                count += 1
                if record.is_faulty and not record.hashes:
                    faults.append(f"record {count:,}")
                yield record.hashes, record.category
        elif value is None or value == "":
            continue
        elif not stack:
            if HASH.fullmatch(str(value)):  # a bare array of hashes
                yield [value], None
        elif key == "category":
            stack[-1].category = str(value).strip()
        elif key in _HASH_KEYS:
            record = stack[-1]
            record.is_media, record.is_alternative = (
                True,
                record.is_alternative or key == "hashvalue",
            )
            if HASH.fullmatch(written := str(value).strip()):
                record.hashes.append(written)
            else:
                record.is_faulty = True


def _events(blocks: Iterable[str]) -> Iterator[tuple[str, Any]]:
    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, multiple_values=True)
    try:
        for block in filter(None, blocks):
            parser.send(block.encode(errors="replace"))
            yield from events
            events.clear()
        parser.close()
    except ijson.JSONError as error:
        raise SetupError(f"it is not valid JSON: {str(error).splitlines()[0]}") from None
    yield from events
