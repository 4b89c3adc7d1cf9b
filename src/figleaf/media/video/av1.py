"""Finds the AV1 frames that no other refers to, from their headers (AV1 specification, section 5).

Its decoder, dav1d, can leave out all of them or none, and a scan needs some.
"""

from collections.abc import Iterator
from typing import NamedTuple

_SEQUENCE_HEADER, _FRAME_HEADER, _FRAME = 1, 3, 6
_SHOWN_INTER_FRAME = 0b0011  # not a repeat, of the inter type, and shown at once
_PER_FRAME = 2  # a switch that the sequence leaves to each frame
_HEADER_BYTES = 32


class _Bits:
    def __init__(self, data: memoryview) -> None:
        self._value, self._left = int.from_bytes(data), 8 * len(data)

    def __call__(self, count: int = 1) -> int:
        """Raises `ValueError` past the end."""
        self._left -= count
        return (self._value >> self._left) & ((1 << count) - 1)


class _Sequence(NamedTuple):
    screen_content: int
    integer_motion: int
    order_bits: int


class SpareFrames:
    """Takes a track's packets in order. It spares nothing where a header is damaged or unusual."""

    def __init__(self) -> None:
        self._sequence: _Sequence | None = None

    def start_in(self, packet: memoryview) -> int | None:
        """Where a spare frame begins, if the packet ends with one. Hidden frames may come first."""
        spare = None
        try:
            for kind, start, head in _units(packet):
                if kind == _SEQUENCE_HEADER:
                    self._sequence, spare = _sequence(_Bits(head)), None
                elif kind in (_FRAME_HEADER, _FRAME) and self._sequence:
                    spare = start if _is_spare(_Bits(head), self._sequence) else None
        except (ValueError, IndexError):
            self._sequence = spare = None
        return spare


def _units(packet: memoryview) -> Iterator[tuple[int, int, memoryview]]:
    """Each one's type, place and first bytes."""
    at = 0
    while at < len(packet):
        start, header = at, packet[at]
        at += 2 if header & 4 else 1
        size = len(packet) - at
        if header & 2:
            size = 0
            for shift in range(0, 56, 7):
                byte, at = packet[at], at + 1
                size |= (byte & 127) << shift
                if byte < 128:
                    break
        if header & 128 or not 0 <= size <= len(packet) - at:
            raise ValueError
        yield header >> 3, start, packet[at : at + min(size, _HEADER_BYTES)]
        at += size


def _sequence(bits: _Bits) -> _Sequence | None:
    """None for a still picture, or one with layers, frame numbers or a decoder model."""
    if bits(5) & 1:
        return None
    if bits():  # timing
        bits(64)
        if bits():
            zeros = 0
            while not bits():
                zeros += 1
            bits(zeros)
        if bits():
            return None
    has_delay = bits()
    if bits(5) or bits(12):
        return None
    if bits(5) > 7:  # a level with tiers
        bits()
    if has_delay and bits():
        bits(4)
    bits(bits(4) + bits(4) + 2)  # the largest frame's size
    if bits():
        return None
    bits(7)  # coding tools
    has_order = bits()
    bits(2 * has_order)
    screen_content = _PER_FRAME if bits() else bits()
    integer_motion = _PER_FRAME if not screen_content or bits() else bits()
    return _Sequence(screen_content, integer_motion, bits(3) + 1 if has_order else 0)


def _is_spare(bits: _Bits, sequence: _Sequence) -> bool:
    if bits(4) != _SHOWN_INTER_FRAME:
        return False
    is_resilient = bits(2) & 2
    is_screen = bits() if sequence.screen_content == _PER_FRAME else sequence.screen_content
    if is_screen and sequence.integer_motion == _PER_FRAME:
        bits()
    bits(1 + sequence.order_bits + (0 if is_resilient else 3))
    return bits(8) == 0  # the slots that it would fill for later frames
