"""What the measures of video and sound files share."""

import re
from collections.abc import Callable

from figleaf.media.carving.layout import Layout, Read

Range = tuple[int, int]

LEAST_GAP = 64
"""Fewer bytes between two packets are framing, and hold no file."""
_LONGEST_DAMAGE = 1 << 20
_MOST_RANGES = 1_000_000
_SIGNATURE_BYTES = 16
_HEADER_BYTES = 16  # of a packet, and the start of its frame
_CHAIN_BYTES = 1 << 13
_OVERLAP = 2048


class Payload:
    """Takes ranges in the order of the file."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.ranges: list[Range] = []
        self._latest = 0

    def add(self, start: int, end: int) -> None:
        self._latest = start
        if self.ranges and self.ranges[-1][0] <= start < self.ranges[-1][1] + LEAST_GAP:
            start, last = self.ranges.pop()
            end = max(end, last)
        if start < self._limit and len(self.ranges) < _MOST_RANGES:
            self.ranges.append((start, min(end, self._limit)))

    def add_chain(self, read: Read, start: int, size_at: Callable[[bytes, int], int]) -> int:
        """Adds packets until `size_at` gives 0 for a header, and gives their end. A film has
        hundreds of thousands, so one read serves for several."""
        position, latest, size, most = start, start, 1, _HEADER_BYTES
        while size and position + _HEADER_BYTES <= self._limit:
            block, at = read(position, min(most, self._limit - position)), 0
            last, size = len(block) - _HEADER_BYTES, 0
            while at <= last and (size := size_at(block, at)):
                latest = position + at
                at += size
            position, most = position + at, min(2 * most, _CHAIN_BYTES)
        if position > start:
            self.add(start, position)
            self._latest = latest
        return position

    def doubt_last(self) -> None:
        """No header follows the last packet, so it may be cut short by another file."""
        if self.ranges:
            start, end = self.ranges[-1]
            self.ranges[-1] = start, min(end, max(start, self._latest) + _HEADER_BYTES)

    def layout(self, suffix: str, end: int, is_cut: bool = False) -> Layout:
        return Layout(suffix, min(end, self._limit), self.ranges, is_cut or end > self._limit)


def cover_picture(start: int) -> Range:
    """The video reader judges it, but not the files that it may hold in turn."""
    return start, start + _SIGNATURE_BYTES


def resume(read: Read, start: int, limit: int, pattern: re.Pattern[bytes]) -> int | None:
    """Where a recording goes on after damage. A match of a group says that another begins."""
    limit, size = min(limit, start + _LONGEST_DAMAGE), 2 * _OVERLAP
    while start < limit:
        block = read(start, min(size + _OVERLAP, limit - start))
        if found := pattern.search(block):
            return None if found.lastindex else start + found.start()
        start, size = start + size, 2 * size
    return None
