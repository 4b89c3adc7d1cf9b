"""Searches the many pieces of a database under one limit on false signatures."""

import os
from collections.abc import Iterable
from functools import cache
from typing import BinaryIO

from figleaf.media.carving import archives, headless_jpeg, jpeg, pictures, tiff, videos
from figleaf.media.carving.inner import files_in
from figleaf.media.carving.matching import Matcher
from figleaf.media.containers.holder import ByteRanges
from figleaf.media.containers.members import ExpansionBudget, Member
from figleaf.media.errors import Unreadable

_FREE_FALSE_SIGNATURES, _BYTES_A_FALSE_SIGNATURE = 10_000, 512
_BLOCK_BYTES = 1 << 17


class Search:
    def __init__(self, size: int, budget: ExpansionBudget) -> None:
        self._budget = budget
        self._limit = self._left = _FREE_FALSE_SIGNATURES + size // _BYTES_A_FALSE_SIGNATURE

    def finds(self, data: BinaryIO, covered: Iterable[tuple[int, int]] = ()) -> list[Member]:
        """As `files_in` gives them."""
        explained, covered = ByteRanges(), list(covered)
        found = list(files_in(data, self._budget, covered))
        for start, end in (*covered, *map(span_of, found)):
            explained.add(start, end)
        for start, end in explained.gaps(data.seek(0, os.SEEK_END)):
            for position in range(start, end, _BLOCK_BYTES):
                data.seek(position)
                block = data.read(min(_BLOCK_BYTES, end - position))
                self.note_false(sum(1 for _ in _matcher().matches(block)))
        return found

    def note_false(self, count: int = 1) -> None:
        self._left -= count
        if self._left < 0:
            reason = f"more than the limit of {self._limit:,} for a database of its size"
            raise Unreadable(f"too many false signatures: {reason}", "other")


def span_of(find: Member) -> tuple[int, int]:
    """Of a picture whose header was rebuilt, the end is too late by that header."""
    start, content = find.offset or 0, find.content
    return start, start + (1 if isinstance(content, Exception) else content.seek(0, os.SEEK_END))


@cache
def _matcher() -> Matcher:
    media = (*jpeg.SIGNATURES, *tiff.SIGNATURES, *pictures.SIGNATURES, *videos.SIGNATURES)
    return Matcher((*media, headless_jpeg.SIGNATURE, *archives.signatures(lambda _: None)))
