"""Hashes in plain lists, tables, and the output of md5sum and its kin."""

import re
from collections.abc import Iterable, Iterator

from figleaf.errors import SetupError
from figleaf.media.faults import MAX_ROW_CHARACTERS

HASH = re.compile(r"[0-9a-fA-F]{32}(?:[0-9a-fA-F]{8}(?:[0-9a-fA-F]{24})?)?")
_ONLY_HASHES = re.compile(rf"(?:\s*+(?>{HASH.pattern})(?!\S))*+\s*")
# Part of a file name or path is no field of its own.
_FIELD = re.compile(r"(?<![\w./\\-])(?:0x)?([0-9a-zA-Z+]{20,}+)(?![\w./\\-])")
_LEAST_DIGITS = 4  # in what was meant for a hash, and is not a long word


def read_list(blocks: Iterable[str], faults: list[str]) -> Iterator[list[str]]:
    """Every field that is a hash counts, so headers, titles and separators do not matter."""
    rest, lines_before = "", 0
    for block in blocks:
        text = rest + block
        # Not after a last \r, whose \n may follow in the next block.
        end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
        text, rest = text[:end], text[end:]
        if len(rest) > MAX_ROW_CHARACTERS:
            raise SetupError(f"a line is longer than {MAX_ROW_CHARACTERS:,} characters")
        yield _hashes(text, lines_before, faults)
        lines_before += text.count("\n") or text.count("\r")
    yield _hashes(rest, lines_before, faults)


def _hashes(text: str, lines_before: int, faults: list[str]) -> list[str]:
    if _ONLY_HASHES.fullmatch(text):
        return text.split()
    hashes = []
    for number, line in enumerate(text.splitlines(), lines_before + 1):
        fields = [] if line.lstrip().startswith("#") else _FIELD.findall(line)
        hashes += (found := [field for field in fields if HASH.fullmatch(field)])
        if not found and any(sum(map(str.isdigit, each)) >= _LEAST_DIGITS for each in fields):
            faults.append(f"line {number:,}")
    return hashes
