"""The structure of picture files other than JPEG and TIFF."""

import re
import struct
import zlib
from collections.abc import Callable, Iterator

import numpy as np

from figleaf.media.carving.layout import Layout, Read, Signature

_LEAST_CUT_BYTES = 256  # of coded pixels, for a picture that breaks off to count
_BLOCK_BYTES = 1 << 16
_PNG = b"\x89PNG\r\n\x1a\n"
_PNG_PIXELS = (b"IDAT", b"fdAT", b"fcTL")
_WEBP_PIXELS = (b"VP8 ", b"VP8L", b"ALPH", b"ANMF")
_BMP_HEADER_SIZES = bytes([12, 40, 52, 56, 64, 108, 124])
_BMP_DEPTHS = (1, 4, 8, 16, 24, 32)
_BMP_PLAIN, _BMP_RUN_LENGTH = (0, 3), (1, 2)
_MOST_BMP_SIDE = 1 << 16
_CODESTREAM = b"\xff\x4f\xff\x51"
_JP2_BOXES = b"jP  ,ftyp,rreq,jp2h,jp2c,jp2i,jpch,jplh,xml ,uuid,uinf,asoc,lbl ,free".split(b",")
_JXL_BOXES = b"JXL ,ftyp,jxll,jxli,jxlc,jxlp,jbrd,jhgm,Exif,xml ,jumb,brob,free".split(b",")
_QOI_END = bytes(7) + b"\1"
_PNM_NUMBER = rb"(?:\s|#[^\r\n]*+)++([1-9]\d{0,4})"
_PNM_HEADER = re.compile(rb"P(?:4%b%b|[2356]%b%b%b)\s" % ((_PNM_NUMBER,) * 5))
_PNM_DIGITS = re.compile(rb"[\d\s]+")
_NOT_TEXT = re.compile(rb"[^\s -~]")
_LEAST_PNM_SIDE = 16


def _add(ranges: list[tuple[int, int]], start: int, end: int) -> None:
    ranges.append((ranges.pop()[0] if ranges and ranges[-1][1] == start else start, end))


def _cut(suffix: str, end: int, payload: list[tuple[int, int]], most: int) -> Layout | None:
    present = sum(max(0, min(last, most) - first) for first, last in payload)
    return Layout(suffix, end, payload, True) if present >= _LEAST_CUT_BYTES else None


def _png(read: Read, start: int, most: int) -> Layout | None:
    head = read(start + 8, 16 + 25)
    is_apples = head[4:8] == b"CgBI"
    header = head[16:] if is_apples else head[:25]
    if header[:8] != b"\0\0\0\rIHDR" or zlib.crc32(header[4:21]) != int.from_bytes(header[21:]):
        return None
    position, first = start + 8, 0
    payload: list[tuple[int, int]] = []
    while len(head := read(position, 8)) == 8 and (kind := head[4:]).isalpha() and head[0] < 128:
        following = position + 12 + int.from_bytes(head[:4])
        if kind == b"IEND":
            return Layout("png", position + 12, payload) if first else None
        if kind in _PNG_PIXELS:
            _add(payload, position, following)
        elif following > most:
            break
        first = first or (position if kind == b"IDAT" else 0)
        position = following
    if not first:
        return None
    try:
        pixels = read(first + 8, min(int.from_bytes(read(first, 4)), _LEAST_CUT_BYTES))
        zlib.decompressobj(-15 if is_apples else 15).decompress(pixels, _BLOCK_BYTES)
    except zlib.error:
        return None
    return _cut("png", position, payload, most)


def png_chunks(read: Read, most: int) -> Iterator[tuple[bytes, int, int]]:
    """The kind of each in a file, and the start and end of its data."""
    position, kind = len(_PNG), b""
    while kind != b"IEND" and len(head := read(position, 8)) == 8 and (kind := head[4:]).isalpha():
        end = position + 8 + int.from_bytes(head[:4])
        yield kind, position + 8, min(end, most)
        position = end + 4


def gif_extensions(read: Read, most: int) -> list[tuple[int, int]]:
    """The start and end of each whole comment, text and application block in a file."""
    found: list[tuple[int, int]] = []
    _gif(read, 0, most, found.append)
    return [it for it in found if it[1] < most]


def _gif(
    read: Read, start: int, most: int, note: Callable[[tuple[int, int]], None] = lambda _: None
) -> Layout | None:
    if len(head := read(start, 13)) < 13 or head[4:6] not in (b"7a", b"9a"):
        return None
    position = start + 13 + _gif_palette_bytes(head[10])
    payload: list[tuple[int, int]] = []
    while head := read(position, 10):
        if head[0] == ord(";"):
            return Layout("gif", position + 1, payload) if payload else None
        if head[0] == 0:  # some encoders end a block twice
            position += len(head) - len(head.lstrip(b"\0"))
            if not any(head):
                break
        elif head[:2] in (b"!\xf9", b"!\xff", b"!\xfe", b"!\x01"):
            following = _after_gif_blocks(read, position + 2)
            if payload and head[1] == 0xF9 and following == position + 8:
                _add(payload, position, following)
            elif head[1] != 0xF9:
                note((position, following))
            position = following
        elif head[0] == ord(",") and len(head) == 10 and any(head[5:7]) and any(head[7:9]):
            data = position + 10 + _gif_palette_bytes(head[9])
            code_size, size = read(data, 2).ljust(2, b"\0")
            if not 1 <= code_size <= 11 or not size:
                break
            _add(payload, position, position := _after_gif_blocks(read, data + 1))
        else:
            break
    return _cut("gif", position, payload, most)


def _gif_palette_bytes(flags: int) -> int:
    return 6 << (flags & 7) if flags & 0x80 else 0


def _after_gif_blocks(read: Read, position: int) -> int:
    size = 512
    while block := read(position, size):
        place, end = 0, len(block)
        while place < end:
            if not (length := block[place]):
                return position + place + 1
            place += length + 1
        position, size = position + place, min(8 * size, _BLOCK_BYTES)
    return position


def _bitmap(header: bytes) -> tuple[int, int, int] | None:
    """Bytes a row, rows and compression, from the header that BMP and ICO share."""
    header = header.ljust(20, b"\0")
    if header[0] == 12:
        width, height, planes, depth, compression = *struct.unpack_from("<4x4H", header), 0
    else:
        width, height, planes, depth, compression = struct.unpack_from("<4xiiHHI", header)
    is_sized = 0 < width <= _MOST_BMP_SIDE and 0 < abs(height) <= _MOST_BMP_SIDE
    if not is_sized or planes != 1 or depth not in _BMP_DEPTHS:
        return None
    return (width * depth + 31) // 32 * 4, abs(height), compression


def _bmp(read: Read, start: int, most: int) -> Layout | None:
    if len(head := read(start, 38)) < 30 or (bitmap := _bitmap(head[14:])) is None:
        return None
    row_bytes, rows, compression = bitmap
    declared, offset = struct.unpack_from("<2xI4xI", head)
    if offset < 14 + head[14] or compression not in _BMP_PLAIN + _BMP_RUN_LENGTH:
        return None
    if compression in _BMP_PLAIN:
        end = start + offset + row_bytes * rows
    elif declared > offset:
        end = start + declared
    else:
        return None
    payload = [(start + offset, end)]
    if end <= most:
        return Layout("bmp", end, payload)
    return _cut("bmp", end, payload, most) if start + offset + row_bytes <= most else None


def _ico(read: Read, start: int, most: int) -> Layout | None:
    count = read(start + 4, 1)[0]
    if len(table := read(start + 6, 16 * count)) < 16 * count:
        return None
    payload = []
    for size, offset in struct.iter_unpack("<8xII", table):
        if offset < 6 + len(table) or size < 40 or start + offset + size > most:
            return None
        head = read(start + offset, 20)
        if head.startswith(_PNG):
            png = _png(read, start + offset, most)
            if png is None or png.is_cut or png.end > start + offset + size:
                return None
        elif not (head.startswith(b"(\0\0\0") and _bitmap(head)):
            return None
        payload.append((start + offset, start + offset + size))
    payload.sort()
    is_packed = payload[0][0] < start + 6 + len(table) + 16
    return Layout("ico", max(end for _, end in payload), payload) if is_packed else None


def _webp(read: Read, start: int, most: int) -> Layout | None:
    head = read(start, 26)
    end, position = start + 8 + int.from_bytes(head[4:8], "little"), start + 12
    begins = {b" ": head[23:] == b"\x9d\1\x2a", b"L": head[20:21] == b"/"}
    if not head.startswith(b"RIFF") or not begins.get(head[15:16], head[15:20] == b"X\n\0\0\0"):
        return None
    payload: list[tuple[int, int]] = []
    while position < end and len(head := read(position, 8)) == 8:
        size = int.from_bytes(head[4:], "little")
        if position + 8 + size > end or not head[:4].rstrip().isalnum():
            break
        following = min(end, position + 8 + size + size % 2)
        if head[:4] in _WEBP_PIXELS:
            _add(payload, position, following)
        position = following
    if payload and position == end <= most:
        return Layout("webp", end, payload)
    return _cut("webp", position, payload, most)


def _codestream(read: Read, start: int, most: int) -> Layout | None:
    """Of JPEG 2000."""
    head = read(start, 42)
    components = int.from_bytes(head[40:])
    if (
        head[:4] != _CODESTREAM
        or not components
        or int.from_bytes(head[4:6]) != 38 + 3 * components
    ):
        return None
    position = start + 2
    while len(head := read(position, 4)) == 4 and b"\xff\x50" <= head[:2] < b"\xff\x80":
        position += 2 + max(2, int.from_bytes(head[2:]))
    first = position
    while (head := read(position, 10)).startswith(b"\xff\x90\0\n"):
        if size := int.from_bytes(head[6:]):
            position += max(size, 12)
            continue
        # The last tile may run to the end marker, which coded data cannot imitate.
        while len(block := read(position, _BLOCK_BYTES)) > 1 and b"\xff\xd9" not in block:
            position += len(block) - 1
        position += max(1, block.find(b"\xff\xd9")) if block[:2] != b"\xff\xd9" else 0
    if position > first and head.startswith(b"\xff\xd9"):
        return Layout("j2k", position + 2, [(first, position)])
    return _cut("j2k", position, [(first, position)], most)


def _boxes(read: Read, start: int, most: int) -> Layout | None:
    """Of JPEG 2000 or JPEG XL."""
    suffix, known = ("jxl", _JXL_BOXES) if read(start + 4, 4) == b"JXL " else ("jp2", _JP2_BOXES)
    position = start + 12
    payload: list[tuple[int, int]] = []
    if read(position + 4, 4) != b"ftyp":
        return None
    while (kind := (head := read(position, 16))[4:8]) in known[1:]:
        size, body = int.from_bytes(head[:4]), position + 8
        if size == 1:
            size, body = int.from_bytes(head[8:]), position + 16
        elif size == 0:
            stream = _codestream(read, body, most) if kind == b"jp2c" else None
            size = (stream.end if stream else most) - position
        if position + size < body or (kind == b"ftyp" and position > start + 12):
            break
        if kind in (b"jp2c", b"jxlc", b"jxlp"):
            opening = read(body + 4 * (kind == b"jxlp"), 4)
            if not payload and not opening.startswith((_CODESTREAM, b"\xff\n")):
                return None
            _add(payload, position, position + size)
        position += size
    if position > most:
        return _cut(suffix, position, payload, most)
    return Layout(suffix, position, payload) if payload else None


def _psd(read: Read, start: int, most: int) -> Layout | None:
    if len(head := read(start, 26)) < 26:
        return None
    version, zero, channels, height, width, depth, mode = struct.unpack(">4xH6sHIIHH", head)
    is_sized = 0 < channels <= 56 and 0 < height <= 300_000 and 0 < width <= 300_000
    if any(zero) or not is_sized or depth not in (1, 8, 16, 32) or mode > 9:
        return None
    position, word = start + 26, 4 * version
    for _ in ("colours", "resources"):
        position += 4 + int.from_bytes(read(position, 4))
    # Past the layers' pixels come the files that are placed in it.
    layers = position + 2 * word, position + 2 * word + int.from_bytes(read(position + word, word))
    position += word + int.from_bytes(read(position, word))
    payload = [layers] if layers[1] <= position else []
    compression, rows = read(position, 2), channels * height
    if compression == b"\0\0":
        end = position + 2 + rows * ((width * depth + 7) // 8)
    elif compression == b"\0\1":
        sizes = read(position + 2, min(rows * word // 2, 16 << 20))
        total = np.frombuffer(sizes, f">u{word // 2}", len(sizes) // (word // 2)).sum()
        end = position + 2 + rows * word // 2 + int(total)
    else:
        return _cut("psd", position, payload, most)
    payload.append((position, end))
    return Layout("psd", end, payload) if end <= most else _cut("psd", end, payload, most)


def _qoi(read: Read, start: int, most: int) -> Layout | None:
    width, height = struct.unpack(">4xII", read(start, 12).ljust(12, b"\0"))
    position = first = start + 14
    most = min(most, first + 5 * width * height + len(_QOI_END))  # five bytes a pixel at worst
    while width * height and len(block := read(position, min(_BLOCK_BYTES, most - position))) > 7:
        if (found := block.find(_QOI_END)) >= 0:
            end = position + found + len(_QOI_END)
            is_enough = 62 * (end - first) >= width * height  # the longest run
            return Layout("qoi", end, [(first, end)]) if is_enough else None
        position += len(block) - 7
    return None


def _pnm(read: Read, start: int, most: int) -> Layout | None:
    """Its header is plain text, so only a whole one counts."""
    if not (header := _PNM_HEADER.match(read(start, 512))):
        return None
    width, height, white, *_ = *map(int, filter(None, header.groups())), 1
    kind, first = header[0][1:2], start + header.end()
    if min(width, height) < _LEAST_PNM_SIDE or white > 0xFFFF:
        return None
    samples = width * height * (3 if kind in b"36" else 1)
    if kind in b"23":
        end = first
        while digits := _PNM_DIGITS.match(read(end, min(_BLOCK_BYTES, most - end))):
            end += digits.end()
        return Layout("pnm", end, [(first, end)]) if end - first >= 2 * samples - 1 else None
    end = first + ((width + 7) // 8 * height if kind == b"4" else samples * (1 + (white > 255)))
    places = range(first, end, max(1, (end - first) // 8)) if end <= most else ()
    is_binary = any(_NOT_TEXT.search(read(it, min(4096, end - it))) for it in places)
    return Layout("pnm", end, [(first, end)]) if is_binary else None


def _zeros(*places: int) -> list[tuple[int, bytes]]:
    return [(it, b"\0") for it in places]


_SMALL = bytes(range(1, 65))
BARE_JPEG_2000 = Signature(_CODESTREAM, 0, _codestream)
SIGNATURES = (
    Signature(_PNG, 0, _png),
    Signature(b"GIF8", 0, _gif, [(4, b"79"), (5, b"a")]),
    Signature(b"BM", 0, _bmp, [(14, _BMP_HEADER_SIZES), *_zeros(12, 13, 15, 16, 17)]),
    Signature(
        b"\0\0\1\0",
        0,
        _ico,
        # The first picture follows the table, whose size is 6 more than a multiple of 16.
        [(4, _SMALL), (18, bytes(range(6, 256, 16))), *_zeros(5, 17, 20, 21), (19, b"\0\1\2\3\4")],
    ),
    Signature(b"WEBPVP8", 8, _webp),
    BARE_JPEG_2000,
    Signature(b"\0\0\0\x0cjP  \r\n\x87\n", 0, _boxes),
    Signature(b"\0\0\0\x0cJXL \r\n\x87\n", 0, _boxes),
    Signature(b"8BPS\0", 0, _psd, [(5, b"\1\2")]),
    Signature(b"qoif\0\0", 0, _qoi, [*_zeros(8, 9), (12, b"\3\4"), (13, b"\0\1")]),
    Signature(b"P", 0, _pnm, [(1, b"23456"), (2, b"\n\r "), (3, b"\n#123456789")]),
)
