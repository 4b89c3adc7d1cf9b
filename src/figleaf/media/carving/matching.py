"""Finds many signatures in one pass, with NumPy.

Any three bytes in a row hold one aligned pair, so one table look-up for every two bytes finds
all the places worth a closer look. Those are then tested a column at a time, a bit a signature.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from figleaf.media.carving.layout import Signature

_BITS = 64
_FEW = 8  # places, for which regular expressions are quicker than another column
_ANY = bytes(range(256))
_COMMONNESS = np.ones(256)
_COMMONNESS[[*b"abcdefghijklmnopqrstuvwxyz0123456789", *range(1, 9)]] = 4
_COMMONNESS[[*b" \xff"]] = 16
_COMMONNESS[0] = 64

Pattern = dict[int, bytes]
"""The values that the byte at each place may have."""


class Matcher:
    def __init__(self, signatures: Sequence[Signature]) -> None:
        patterns = [_pattern(it) for it in signatures]
        self._anchors = [_rarest_three(it) for it in patterns]
        self._expressions = [_expression(it) for it in patterns]
        self.reach = max(max(it) for it in patterns) + 3
        """How many bytes of a file it needs to see."""
        self._pairs = np.zeros((2, 1 << 16), np.uint64)
        columns: dict[int, list[tuple[int, bytes]]] = {}
        for index, (pattern, anchor) in enumerate(zip(patterns, self._anchors, strict=True)):
            for shift in (0, 1):
                low, high = (_values(pattern, anchor + shift + it) for it in (0, 1))
                self._pairs[shift, (high[:, None] << 8 | low).ravel()] |= _bit(index)
            for place, values in pattern.items():
                columns.setdefault(place - anchor, []).append((index, values))
        self._is_pair = self._pairs.any(axis=0)
        self._columns = [
            (distance, _column(columns[distance], len(patterns)))
            for distance in sorted(columns, key=lambda it: abs(it - 1))
            if distance != 1  # it is in both pairs
        ]

    def matches(self, data: bytes) -> Iterator[tuple[int, int]]:
        """Where a file may start, and the index of its signature, in order."""
        pairs = np.frombuffer(data, "<u2", len(data) // 2)
        hits = self._is_pair.take(pairs, mode="wrap").nonzero()[0]
        if not hits.size:
            return iter(())
        masks = self._pairs.take(pairs.take(hits), axis=1).ravel()
        places = np.concatenate((2 * hits, 2 * hits - 1))
        octets = np.frombuffer(data, np.uint8)
        for distance, column in self._columns:
            kept = (masks != 0).nonzero()[0]
            places, masks = places.take(kept), masks.take(kept)
            if kept.size <= _FEW:
                break
            masks &= column.take(octets.take(places + distance, mode="clip"))
        found = []
        for place, mask in zip(places.tolist(), masks.tolist(), strict=True):
            while mask:
                bit = mask.bit_length() - 1
                mask ^= 1 << bit
                for index in range(bit, len(self._anchors), _BITS):
                    start = place - self._anchors[index]
                    if start >= 0 and self._expressions[index].match(data, start):
                        found.append((start, index))
        return iter(sorted(found))

    def at_start(self, head: bytes) -> list[int]:
        return [index for index, it in enumerate(self._expressions) if it.match(head)]


def _pattern(signature: Signature) -> Pattern:
    magic = {place: bytes([it]) for place, it in enumerate(signature.magic, signature.at)}
    return magic | dict(signature.also)


def _values(pattern: Pattern, place: int) -> np.ndarray:
    return np.frombuffer(pattern.get(place, _ANY), np.uint8).astype(np.intp)


def _rarest_three(pattern: Pattern) -> int:
    def hits(place: int) -> float:
        a, b, c = (_COMMONNESS[_values(pattern, place + it)].sum() for it in range(3))
        return float(b * (a + c))

    return min(pattern, key=hits)


def _expression(pattern: Pattern) -> re.Pattern[bytes]:
    parts, position = [], 0
    for place, values in sorted(pattern.items()):
        skipped = b".{%d}" % (place - position) if place > position else b""
        parts.append(skipped + b"[%b]" % re.escape(values))
        position = place + 1
    return re.compile(b"".join(parts), re.DOTALL)


def _bit(index: int) -> np.uint64:
    return np.uint64(1 << index % _BITS)


def _column(demands: list[tuple[int, bytes]], count: int) -> np.ndarray:
    """For each value of a byte, the signatures that allow it."""
    indifferent = set(range(count)) - {index for index, _ in demands}
    column = np.full(256, sum({1 << it % _BITS for it in indifferent}), np.uint64)
    for index, values in demands:
        column[list(values)] |= _bit(index)
    return column
