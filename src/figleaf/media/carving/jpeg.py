"""The structure of JPEG files, and of streams of them."""

import re
from contextlib import suppress
from io import BytesIO
from typing import NamedTuple

import numpy as np

from figleaf.media.carving.layout import Layout, Read, Signature
from figleaf.media.carving.recording import Payload, resume
from figleaf.media.carving.tiff import directory_at
from figleaf.media.image.reader import identify

FRAMES = b"\xc0\xc1\xc2\xc9\xca"  # not the lossless ones, which hold a camera's sensor data
QUANTIZATION, _END, _SCAN, _APP2 = 0xDB, 0xD9, 0xDA, 0xE2
TABLES_AND_NOTES = bytes([0xC4, 0xCC, 0xDB, 0xDC, 0xDD, *range(0xE0, 0xF0), 0xFE])
_MARKER = re.compile(rb"\xff[^\0\xff]")
_MOST_STRAY_BYTES = 256  # between segments, where decoders pass over them
_MOST_SEGMENTS = 4096
_MOST_BYTES_A_SAMPLE = 4
_LEAST_CUT_BYTES = 64
_FIRST_BLOCK_BYTES, _BLOCK_BYTES = 1 << 14, 1 << 18
_MP_ENTRIES = 0xB002
_MOST_HEADER_BYTES = 16 << 20
_MULTIPART = re.compile(rb"\s*--[ -~]*\r?\n(?:[ -~]+\r?\n)*?content-type: *image/jpeg", re.I)
_PART_HEADER_BYTES = 512
_START = re.compile(rb"\xff\xd8\xff")


class _Picture(NamedTuple):
    size: bytes
    scan: int
    end: int
    is_cut: bool
    mpf: int | None
    """Where its list of further pictures (MPF) begins."""


def _measure(read: Read, start: int, most: int) -> Layout | None:
    if (first := _picture(read, start, most)) is None:
        return None
    payload, end = [(first.scan, first.end)], first.end
    others = [] if first.mpf is None else _further_starts(read, first.mpf)
    are_pages = bool(others) and _has_pages(read, start, first.scan)
    for other in others:
        if other >= end and (picture := _picture(read, other, most)):
            end = picture.end
            payload += [(other, other + 2), (picture.scan, end)] if are_pages else []
    return Layout("jpg", end, payload, first.is_cut)


def _picture(read: Read, start: int, most: int) -> _Picture | None:
    if read(start, 3) != b"\xff\xd8\xff":
        return None
    position, size, has_tables, index = start + 2, b"", False, None
    scan = end = 0
    for _ in range(_MOST_SEGMENTS):
        head = read(position, 10)
        if not _MARKER.match(head):
            # After a picture's first scan, they are more likely another file's.
            stray = _MARKER.search(read(position, _MOST_STRAY_BYTES))
            if scan or not stray:
                break
            position += stray.start()
            head = read(position, 10)
        marker, length = head[1], int.from_bytes(head[2:4])
        if marker == _END and scan:
            return _Picture(size, scan, position + 2, False, index)
        if length < 2 or len(head) < 10:
            break
        if marker in FRAMES and not size:
            if head[4] not in (8, 12) or length != 8 + 3 * head[9] or head[7:9] == b"\0\0":
                break
            size = head[5:9]
            samples = (int.from_bytes(size[:2]) or 0xFFFF) * int.from_bytes(size[2:]) * head[9]
            most = min(most, position + _MOST_HEADER_BYTES + _MOST_BYTES_A_SAMPLE * samples)
        elif marker == _SCAN and size and has_tables and length == 6 + 2 * head[4]:
            scan = scan or position
            position = end = _next_marker(read, position + 2 + length, most)
            continue
        elif marker not in TABLES_AND_NOTES:
            break
        has_tables |= marker == QUANTIZATION
        if marker == _APP2 and head[4:8] == b"MPF\0":
            index = position + 8
        position += 2 + length
    return _Picture(size, scan, end, True, index) if end - scan >= _LEAST_CUT_BYTES else None


def end_of_scans(read: Read, position: int, most: int) -> int | None:
    """Past the marker that ends the picture, if only scans and tables lead to one."""
    for _ in range(_MOST_SEGMENTS):
        head = read(position, 4)
        if not _MARKER.match(head) or head[1] not in (_END, _SCAN, *TABLES_AND_NOTES):
            break
        if head[1] == _END:
            return position + 2
        position += 2 + int.from_bytes(head[2:])
        position = _next_marker(read, position, most) if head[1] == _SCAN else position
    return None


def _next_marker(read: Read, position: int, most: int) -> int:
    """The end of coded data, in which FF is followed by zero or the number of a restart."""
    size = _FIRST_BLOCK_BYTES
    while len(block := read(position, min(size, max(0, most - position)))) > 1:
        octets = np.frombuffer(block, np.uint8)
        is_marker = octets[:-1] == 0xFF
        is_marker &= octets[1:] != 0
        places = is_marker.nonzero()[0]
        if places.size:
            codes = octets[places + 1]
            if (ends := places[(codes & 0xF8 != 0xD0) & (codes != 0xFF)]).size:
                return position + int(ends[0])
        position, size = position + len(block) - 1, min(8 * size, _BLOCK_BYTES)
    return min(position + len(block), most)


def _further_starts(read: Read, index: int) -> list[int]:
    head = read(index, 8)
    order = "<" if head.startswith(b"II") else ">"
    first = int.from_bytes(head[4:], "little" if order == "<" else "big")
    entries = directory_at(read, index, first, order).values(_MP_ENTRIES)
    table = entries[: entries.size // 16 * 16].astype(np.uint8).view(order + "u4")
    return sorted(index + it for it in table[6::4].tolist())


def _has_pages(read: Read, start: int, scan: int) -> bool:
    """Whether the image reader judges the further pictures, as it does not a gain map."""
    with suppress(Exception):  # Pillow's readers raise nearly anything on bad bytes
        header = read(start, min(scan - start + 32, _MOST_HEADER_BYTES))
        return getattr(identify(BytesIO(header), ()), "format", None) == "MPO"
    return False


def is_motion_jpeg(head: bytes, suffix: str) -> bool:
    is_named = suffix in ("mjpeg", "mjpg") and head.startswith(b"\xff\xd8\xff")
    # The parts of a form that was sent are files, each with a disposition.
    return is_named or bool(_MULTIPART.match(head[:1024]) and b"isposition:" not in head[:1024])


def measure_motion_jpeg(read: Read, most: int) -> Layout:
    """Its frames. A picture of another size than those beside it is a file of its own."""
    payload, position = Payload(most), 0
    last_start, last_end, last_size = 0, 0, None
    while (start := resume(read, position, most, _START)) is not None:
        if (frame := _picture(read, start, most)) is None:
            position = start + 1
            continue
        if frame.size == (last_size or frame.size):
            payload.add(last_start, start if start - last_end <= _PART_HEADER_BYTES else last_end)
            payload.add(start, frame.end)
        last_start, last_end, last_size = start, frame.end, frame.size
        position = frame.end
    return payload.layout("mjpeg", position)


SIGNATURES = (Signature(b"\xff\xd8\xff", 0, _measure, [(3, FRAMES + TABLES_AND_NOTES + b"\xff")]),)
