"""The sets that a scan was given, and what they say of a file."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from figleaf.errors import SetupError
from figleaf.hashsets.lists import read_list
from figleaf.hashsets.table import HashTable
from figleaf.hashsets.vic import read_vic
from figleaf.media.text.decoding import decode, looks_like_text
from figleaf.results import Alert
from figleaf.scanning.clerk import Digests, Listing

_JSON = re.compile(r'\s*(?:\{\s*"|\[\s*[{"])')
_EMPTY_FILE = hashlib.sha256().hexdigest()  # strays into many sets, and is every empty file's
_MOST_CATEGORIES, _MOST_FAULTS = 250, 100_000
_HASHES_AT_ONCE = 10_000


class HashSet:
    def __init__(self, path: str, is_alert: bool, known_categories: Collection[str]) -> None:
        self.path, self.name, self.is_alert = path, Path(path).name, is_alert
        self.faults: list[str] = []
        """The lines or records whose hash is malformed."""
        self.left_out = 0
        """How many records belong, by their category, in a set of the other kind."""
        self._known = known_categories
        self._categories: list[str | None] = [None]
        try:
            with Path(path).open("rb") as file:
                self._source = _Source(file)
                self._table = HashTable(self._batches())
            if not len(self._table) and not self.left_out:
                raise SetupError("it holds no MD5, SHA-1 or SHA-256 hash in hexadecimal")
        except (OSError, SetupError) as error:
            raise SetupError(f"hash set {path}: {getattr(error, 'strerror', error)}") from None

    def _batches(self) -> Iterator[tuple[list[str], int]]:
        blocks = decode(self._source)
        first = next(blocks, "")
        if not looks_like_text(first[:4096].encode(errors="replace")):
            raise SetupError("it is not text: save it as a list, as CSV or as Project VIC JSON")
        blocks = chain([first], blocks)
        if not _JSON.match(first):
            for hashes in read_list(blocks, self.faults):
                self._check_faults()
                yield hashes, 0
            return
        waiting: dict[int, list[str]] = defaultdict(list)
        for hashes, category in read_vic(blocks, self.faults):
            self._check_faults()
            # One file holds both kinds, and abuse material must never be ignored as known.
            if category is not None and (category in self._known) == self.is_alert:
                self.left_out += 1
                continue
            waiting[tag := self._tag(category)] += hashes
            if len(waiting[tag]) >= _HASHES_AT_ONCE:
                yield waiting.pop(tag), tag
        yield from ((hashes, tag) for tag, hashes in waiting.items())

    def _check_faults(self) -> None:
        if len(self.faults) > _MOST_FAULTS:
            raise SetupError(
                f"over {_MOST_FAULTS:,} of its hashes are malformed, from {self.faults[0]}"
            )

    def _tag(self, category: str | None) -> int:
        if category not in self._categories:
            if len(self._categories) > _MOST_CATEGORIES:
                raise SetupError(f"it has more than the limit of {_MOST_CATEGORIES} categories")
            self._categories.append(category)
        return self._categories.index(category)

    def find(self, digests: Digests) -> Alert | None:
        tag = self._table.find(digests)
        return None if tag is None else Alert(list=self.name, category=self._categories[tag])

    def description(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "use": "alert" if self.is_alert else "ignore",
            "sha256": self._source.digest.hexdigest(),
            "hashes": len(self._table),
            "known_categories": sorted(self._known),
            "left_out": self.left_out,
            "malformed": len(self.faults),
        }


class HashSets:
    def __init__(
        self,
        alert: Iterable[str | os.PathLike[str]],
        ignore: Iterable[str | os.PathLike[str]],
        known_categories: Collection[str],
    ) -> None:
        self.all = [
            HashSet(path, is_alert, known_categories)
            for paths, is_alert in ((alert, True), (ignore, False))
            for path in dict.fromkeys(os.fspath(path) for path in paths)
        ]

    def listing(self, digests: Digests) -> Listing:
        alerts: list[Alert] = []
        if digests.sha256 != _EMPTY_FILE:
            for each in self.all:
                if (each.is_alert or not alerts) and (found := each.find(digests)):
                    if not each.is_alert:
                        return Listing([], each.name)
                    alerts.append(found)
        return Listing(alerts, None)


class _Source:
    """Hashes the set as it is read, which may be from a pipe."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.digest = file, hashlib.sha256()

    def read1(self, size: int, /) -> bytes:
        self.digest.update(block := self._file.read(size))
        return block
