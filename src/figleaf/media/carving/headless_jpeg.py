"""Colour JPEGs whose first bytes are lost, as when a sector is overwritten.

They are found by the header of their scan. What is left of the segments before it is kept, and the
rest is estimated from the picture's blocks, which needs it to use the standard Huffman tables or
to have kept its own.
"""

import struct
from contextlib import suppress
from io import BytesIO
from math import isqrt
from typing import NamedTuple

import numpy as np
from PIL import Image

from figleaf.media.carving import jpeg
from figleaf.media.carving.layout import Layout, Read, Signature

_SCAN_HEADER_BYTES = 14
_LEAST_BYTES, _MOST_BYTES = 1 << 10, 32 << 20
_MOST_SEGMENTS = 256
_LOOK_BACK_BYTES = (1 << 10, 2 + 0xFFFF)
_IS_SEGMENT = np.isin(np.arange(256), list(jpeg.FRAMES + jpeg.TABLES_AND_NOTES))
_SAMPLINGS = ((2, 2), (2, 1), (1, 1))  # blocks of brightness across and down a unit (MCU)
_LEAST_BITS_A_BLOCK = 4
_TRIAL_WIDTH, _MOST_TRIAL_HEIGHT, _TRIAL_QUALITY, _TRIAL_STEP = 4096, 32768, 94, 2
_LEAST_UNITS, _MOST_COMPARED_UNITS = 36, 1 << 14
_LEAST_SIGNIFICANCE = 5  # standard deviations


class _Estimate(NamedTuple):
    significance: float
    frame: bytes
    quality: int


def _measure(read: Read, start: int, most: int) -> Layout | None:
    if (segments := _segments_before(read, start)) is None:
        return None
    has_frame = any(it[1] in jpeg.FRAMES for it in segments)
    if not has_frame and read(start + 12, 2) != b"\x3f\0":  # not a baseline scan
        return None
    data = start + _SCAN_HEADER_BYTES
    end = jpeg.end_of_scans(read, start, min(most, start + _MOST_BYTES))
    # A program may hold such a header as a constant, but not coded data and an end after it.
    if end is None or end - data < _LEAST_BYTES or b"\xff\0" not in read(data, 4 * _LEAST_BYTES):
        return None
    return Layout("jpg", end, [(data, end)])


def _segments_before(read: Read, position: int) -> list[bytes] | None:
    """Its tables and frame header, as far as they are left. None if its start is not lost."""
    segments: list[bytes] = []
    for _ in range(_MOST_SEGMENTS):
        if read(position - 2, 2) == b"\xff\xd8":
            return None
        if not (segment := _segment_ending_at(read, position)):
            break
        position -= len(segment)
        if segment[1] < 0xE0:
            segments.insert(0, segment)
    return segments


def _segment_ending_at(read: Read, end: int) -> bytes:
    for size in _LOOK_BACK_BYTES:
        block = read(max(0, end - size), min(end, size))
        octets = np.frombuffer(block, np.uint8)
        places = (octets[:-3] == 0xFF).nonzero()[0]
        ends = places + 2 + 256 * octets[places + 2].astype(np.intp) + octets[places + 3]
        if (fitting := places[_IS_SEGMENT[octets[places + 1]] & (ends == len(block))]).size:
            return block[fitting[-1] :]
    return b""


def rebuilt_header(read: Read, start: int, end: int) -> bytes | None:
    """What makes a JPEG of the scan at `start`. None if its blocks make no picture."""
    segments = _segments_before(read, start) or []
    frames = b"".join(it for it in segments if it[1] in jpeg.FRAMES)
    tables = b"".join(it for it in segments if it[1] not in jpeg.FRAMES)
    if frames and any(it[1] == jpeg.QUANTIZATION and it[4:5] in b"\0\x10" for it in segments):
        return _header(_TRIAL_QUALITY, tables, frames)
    scan = read(start, end - start)
    estimates = filter(None, (_estimate(tables, scan, *each) for each in _SAMPLINGS))
    if (best := max(estimates, default=None)) and best.significance >= _LEAST_SIGNIFICANCE:
        return _header(best.quality, tables, frames or best.frame)
    return None


def _header(quality: int, tables: bytes, frame: bytes) -> bytes:
    """The standard tables, and then those that replace them."""
    Image.new("RGB", (1, 1)).save(standard := BytesIO(), "JPEG", quality=quality, streamtype=1)
    return standard.getvalue().removesuffix(b"\xff\xd9") + tables + frame


def _frame(scan: bytes, width: int, height: int, across: int, down: int) -> bytes:
    components = scan[5], across << 4 | down, 0, scan[7], 0x11, 1, scan[9], 0x11, 1
    return struct.pack(">2sHBHH10B", b"\xff\xc0", 17, 8, height, width, 3, *components)


def _estimate(tables: bytes, scan: bytes, across: int, down: int) -> _Estimate | None:
    """The width is the distance at which changes in brightness recur: an edge, one row lower."""
    levels = _brightness_of_units(tables, scan, across, down)
    if (count := levels.size) < _LEAST_UNITS:
        return None
    changes = np.cbrt(np.diff(levels[:_MOST_COMPARED_UNITS]))
    changes -= changes.mean()
    side = isqrt(count * down // across)
    widths = range(max(3, side // 2), min(2 * side, changes.size // 2))
    likeness, width = max((float(changes[it:] @ changes[:-it]), it) for it in widths)
    significance = likeness / max(float(changes @ changes), 1e-9) * changes.size**0.5
    # The step of brightness, 16 at quality 50, is taken to be what fills the range.
    step = _TRIAL_STEP * 120 / max(1.0, float(np.abs(levels).max()))
    frame = _frame(scan, 8 * across * width, 8 * down * (count // width), across, down)
    return _Estimate(significance, frame, max(50, round(100 - step * 50 / 16)))


def _brightness_of_units(tables: bytes, scan: bytes, across: int, down: int) -> np.ndarray:
    """In their order, about middle grey, which is what a decoder gives past the last one."""
    most = 8 * len(scan) // (_LEAST_BITS_A_BLOCK * (across * down + 2))
    rows = min(most * 8 * across // _TRIAL_WIDTH + 1, _MOST_TRIAL_HEIGHT // (8 * down))
    frame = _frame(scan, _TRIAL_WIDTH, 8 * down * rows, across, down)
    data = BytesIO(_header(_TRIAL_QUALITY, tables, frame) + scan)
    with suppress(OSError, SyntaxError, ValueError), Image.open(data, formats=["JPEG"]) as image:
        image.draft("L", (_TRIAL_WIDTH // 8, down * rows))  # a pixel a block
        blocks = np.asarray(image, np.float32).reshape(rows, down, -1, across) - 128
        return np.asarray(np.trim_zeros(blocks.mean(axis=(1, 3)).ravel(), "b"))
    return np.zeros(0)


SIGNATURE = Signature(b"\xff\xda\0\x0c\3", 0, _measure, [(11, b"\0")])
