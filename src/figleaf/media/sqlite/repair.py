"""Makes what it can of a deleted file over which SQLite has written its list of free pages."""

import re
from base64 import b64decode
from io import BytesIO

from PIL import Image

from figleaf.media.carving import jpeg
from figleaf.media.carving.headless_jpeg import rebuilt_header

BASE64_START = rb"/9j/|iVBORw0KGgo|R0lGOD|UklGR"
_NOT_BASE64 = re.compile(rb"\\[nr]|[\s\\]")
_BASE64_RUN = re.compile(rb"[A-Za-z0-9+/]*+")
_SCAN = 0xDA
_SEGMENT = re.compile(
    rb"\xff[%b]" % re.escape(bytes([_SCAN, *jpeg.FRAMES, *jpeg.TABLES_AND_NOTES]))
)
_MARKER = re.compile(rb"\xff[^\0\xd0-\xd7]")
_MOST_TRIES = 64
_LEAST_CODED_BYTES = 2048


def repaired(data: bytes, hole: range | None) -> bytes:
    """`hole` is what was overwritten, or where bytes are missing."""
    if re.match(BASE64_START, data):
        data, decoded_hole = _decoded(data, hole or range(0))
        hole = decoded_hole or None
    return _jpeg(data, hole) if hole is not None and data.startswith(b"\xff\xd8\xff") else data


def rebuilt_start(data: bytes) -> bytes | None:
    """What makes a JPEG of coded data that has lost all its headers."""
    marker = _MARKER.search(data)
    coded = data[: marker.start()] if marker else data
    if len(coded) < _LEAST_CODED_BYTES or b"\xff\0" not in coded:
        return None
    scan = _scan_header(b"\1\2\3") + coded + b"\xff\xd9"
    header = rebuilt_header(lambda at, size: scan[at : at + size] if at >= 0 else b"", 0, len(scan))
    return header and header + _scan_header(b"\1\2\3")


def _scan_header(components: bytes) -> bytes:
    tables = b"".join(bytes([it, 0x11 * bool(index)]) for index, it in enumerate(components))
    return bytes([0xFF, _SCAN, 0, 6 + len(tables), len(components)]) + tables + b"\0\x3f\0"


def _decoded(text: bytes, hole: range) -> tuple[bytes, range]:
    before, after = (_NOT_BASE64.sub(b"", it) for it in (text[: hole.start], text[hole.stop :]))
    run = _BASE64_RUN.match(before + b"A" * len(hole) + after)
    digits = run[0] if run else b""
    data = b64decode(digits[: len(digits) - (len(digits) % 4 == 1)] + b"==")
    start, stop = len(before) * 3 // 4, -(-(len(before) + len(hole)) * 3 // 4)
    return data, range(start, stop if hole else start)


def _jpeg(data: bytes, hole: range) -> bytes:
    """With the standard tables in place of those that are lost."""
    kept, position = _segments(data[: hole.start], 2)
    if kept and kept[-1][1] == _SCAN:  # a decoder finds its way again after a gap in coded data
        return data[: hole.start].rstrip(b"\xff") + data[hole.stop :]
    # A thumbnail's segments may follow the hole, so the end of the one that it is in comes first.
    has_length = position + 4 <= hole.start
    end = position + 2 + int.from_bytes(data[position + 2 : position + 4]) if has_length else 0
    starts = _SEGMENT.finditer(data, max(end, hole.stop))
    coded = hole.stop
    for _, start in zip(range(_MOST_TRIES), starts, strict=False):
        later, position = _segments(data, start.start())
        if later and later[-1][1] == _SCAN:
            kept, coded = kept + later, position
            break
    if (frame := next((it for it in kept if it[1] in jpeg.FRAMES), None)) is None:
        return (rebuilt_start(data[coded:]) or data[:coded]) + data[coded:]
    if kept[-1][1] != _SCAN:
        kept.append(_scan_header(frame[10::3][:4]))
    Image.new("RGB", (1, 1)).save(tables := BytesIO(), "JPEG", streamtype=1)
    return tables.getvalue().removesuffix(b"\xff\xd9") + b"".join(kept) + data[coded:]


def _segments(data: bytes, position: int) -> tuple[list[bytes], int]:
    """Those that are whole, up to the header of the first scan, and where they end."""
    found: list[bytes] = []
    while _SEGMENT.match(data, position) and not (found and found[-1][1] == _SCAN):
        end = position + 2 + int.from_bytes(data[position + 2 : position + 4])
        if not position + 4 <= end <= len(data):
            break
        found.append(data[position:end])
        position = end
    return found, position
