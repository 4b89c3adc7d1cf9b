"""The structure of archives and documents: enough to know that one is real, and where it ends."""

import bz2
import lzma
import re
import struct
import tarfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from figleaf.media.archives import decoders
from figleaf.media.archives.rar_blocks import variable_numbers
from figleaf.media.carving.layout import Layout, Read, Signature

Spend = Callable[[int], None]

_FIRST_BLOCK_BYTES, _BLOCK_BYTES = 1 << 10, 1 << 16
_LEAST_CUT_BYTES = 256
_OPENING_BYTES, _OPENING_STEP = 1 << 10, 1 << 14
_MOST_DICTIONARY_BYTES = 1 << 30
_MOST_UNMARKED_BYTES = 256 << 20  # to look through for the mark that ends something
_ZIP_ENTRY = struct.Struct("<4xBxHH8xIIHH")
_ZIP_METHODS = (0, 1, 6, 8, 9, 12, 14, 93, 95, 98, 99)
_ZIP_MARK = re.compile(rb"PK(?:\x07\x08|\x03\x04|\x01\x02)")
_PDF_MARK = re.compile(rb"%PDF-\d|endstream\s+endobj|startxref\s+\d+\s+%%EOF\r?\n?")
_PDF_OBJECT = re.compile(rb"[\r\n][ \t]*+\d++ ++\d++ ++obj\b")
_PDF_GOES_ON = re.compile(rb"[\s\0]*+(?:%(?!PDF-)[^\r\n]*+\s*+)*+(?:\d+\s+\d+\s+obj|xref)")
_MARK_BYTES = 64
_ZSTD = b"\x28\xb5\x2f\xfd"
_ZSTD_FLAGS = bytes(it for it in range(256) if not it & 0x1B)  # no dictionary, nothing reserved
_ZSTD_BLOCK_BYTES, _LEAST_ZSTD_BYTES = 128 << 10, 32
_OLE_FREE, _MOST_OLE_TABLES = 0xFFFFFFFF, 1 << 16


def _little(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _marks(read: Read, position: int, mark: re.Pattern[bytes]) -> Iterator[tuple[int, bytes]]:
    size, last = _FIRST_BLOCK_BYTES, position
    while position - last < _MOST_UNMARKED_BYTES and (block := read(position, size + _MARK_BYTES)):
        for found in mark.finditer(block):
            if found.start() < size:
                yield (last := position + found.start()), found[0]
        position, size = position + size, min(4 * size, _BLOCK_BYTES)


def _expand(read: Read, start: int, decompressor: Any, spend: Spend) -> tuple[int, int, bool]:
    """Where a compressed stream ends or breaks, the bytes that it gave, and whether it is whole."""
    position, total, size = start, 0, _LEAST_CUT_BYTES
    while block := read(position, size):
        position, size = position + len(block), min(2 * size, _BLOCK_BYTES)
        while True:
            try:
                given = len(decompressor.decompress(block, _BLOCK_BYTES))
            except Exception:  # each decompressor has its own kinds
                return position, total, False
            spend(given)
            total += given
            if decompressor.eof:
                return position - len(decompressor.unused_data), total, True
            block = getattr(decompressor, "unconsumed_tail", b"")
            if given < _BLOCK_BYTES and not block:
                break
    return position, total, False


def _stream(suffix: str, spend: Spend, read: Read, start: int, most: int) -> Layout | None:
    """Streams that follow each other are one file, as parallel compressors write it."""
    magic, end, total = read(start, 3), start, 0
    while read(end, 3) == magic:
        position, given, is_whole = _expand(read, end, DECOMPRESSORS[suffix](), spend)
        total += given
        if is_whole:
            end = position
        elif given and position - end > 4 * _LEAST_CUT_BYTES:
            # It may have taken some of the next file for its own.
            doubtful = max(end + 1, position - 2 * _BLOCK_BYTES)
            return Layout(suffix, position, [(doubtful, position)], True)
        else:
            break
    return Layout(suffix, end) if total and end > start else None


def _zstd(read: Read, start: int, most: int) -> Layout | None:
    """Frames that follow each other are one file. Their blocks give their sizes."""
    end = start
    while (frame := _zstd_frame(read, end, most)) is not None:
        if frame.is_cut:
            return frame
        end = frame.end
    return Layout("zst", end) if end - start >= _LEAST_ZSTD_BYTES else None


def _zstd_frame(read: Read, start: int, most: int) -> Layout | None:
    head = read(start, 18)
    if len(head) < 9 or not head.startswith(_ZSTD) or head[4] not in _ZSTD_FLAGS:
        return None
    is_single, has_checksum = head[4] >> 5 & 1, head[4] >> 2 & 1
    position = start + 6 - is_single + (is_single, 2, 4, 8)[head[4] >> 6]
    if is_single:
        window = _little(head[5 : position - start]) + 256 * (head[4] >> 6 == 1)
    elif (window := (8 + (head[5] & 7)) << 7 + (head[5] >> 3)) > 2 * _MOST_DICTIONARY_BYTES:
        return None
    first, count = position, 0
    while len(head := read(position, 8)) >= 3:
        is_last, kind, size = head[0] & 1, head[0] >> 1 & 3, _little(head[:3]) >> 3
        if kind == 3 or size > min(window, _ZSTD_BLOCK_BYTES) or not (size or is_last):
            break
        # A first block has no earlier table of literals to repeat.
        if not count and (kind == 2 and head[3:4] and head[3] & 3 == 3):
            break
        position, count = position + 3 + (1 if kind == 1 else size), count + 1
        if is_last and position + 4 * has_checksum <= most:
            is_sized = not is_single or count > 1 or kind == 2 or size == window
            return Layout("zst", position + 4 * has_checksum) if is_sized else None
    return Layout("zst", position, [(first, position)], True) if count > 2 else None


def _zip(spend: Spend, read: Read, start: int, most: int) -> Layout | None:
    position, last = start, None
    while (entry := _zip_entry(spend, read, position)) is not None:
        last, position = entry, entry[1]
    if last is None:
        return None
    entries_end = position
    if read(position, 4) != b"PK\1\2":  # an Android package has its signatures here
        position += _little(read(position, 8)) + 8 if position + 8 <= most else 0
    while len(head := read(position, 46)) == 46 and head.startswith(b"PK\1\2"):
        position += 46 + sum(struct.unpack_from("<3H", head, 28))
    if (head := read(position, 12)).startswith(b"PK\6\6"):
        position += 12 + _little(head[4:]) + 20
    if len(head := read(position, 22)) == 22 and head.startswith(b"PK\5\6"):
        # Where this record was cut, the next file's bytes pass for the length of a comment.
        comment = read(position + 22, _little(head[20:]))
        if b"\0" not in comment.rstrip(b"\0"):
            return Layout("zip", position + 22 + len(comment))
    # Headers whose members a reader has covered have nothing more to give.
    if min(entries_end, most) - start < _LEAST_CUT_BYTES or (last[0] >= most and last[2] == start):
        return None
    return Layout("zip", entries_end, [(last[2] + 4, last[1])], True)


def _zip_entry(spend: Spend, read: Read, start: int) -> tuple[int, int, int] | None:
    """Where its data begins, where it ends, and where its header begins."""
    if len(head := read(start, 30)) < 30 or not head.startswith(b"PK\3\4"):
        return None
    version, flags, method, size, _, name_size, extra_size = _ZIP_ENTRY.unpack(head)
    if version > 63 or method not in _ZIP_METHODS or not 0 < name_size <= 4096:
        return None
    if min(read(start + 30, name_size), default=0) < 9:
        return None
    data = start + 30 + name_size + extra_size
    if size == 0xFFFFFFFF and not flags & 8:
        field = data - extra_size
        while field < data and not (extra := read(field, 4)).startswith(b"\1\0"):
            field += 4 + _little(extra[2:])
        size = _little(read(field + 12, 8)) if field < data else 0
    if not flags & 8:
        return data, data + size, start
    position = data  # its sizes follow it, most often at the very next mark
    place, mark = next(_marks(read, data, _ZIP_MARK), (data, b""))
    if end := _after_descriptor(read, data, place, mark):
        return data, end, start
    if method == zlib.DEFLATED and not flags & 1:
        position, given, is_whole = _expand(read, data, zlib.decompressobj(-15), spend)
        if not is_whole:
            return (data, position, start) if given else None
    for place, mark in _marks(read, position, _ZIP_MARK):
        if end := _after_descriptor(read, data, place, mark):
            return data, end, start
        if position > data:
            break
    return (data, position, start) if position > data else None


def _after_descriptor(read: Read, data: int, place: int, mark: bytes) -> int | None:
    """Where an entry ends, if its sizes stand at this mark or just before it."""
    if mark != b"PK\7\x08":
        is_after = place - data >= 12 and _little(read(place - 8, 4)) == place - 12 - data
        return place if is_after else None
    if _little(read(place + 8, 4)) != (place - data) & 0xFFFFFFFF:
        return None
    is_short = read(place + 16, 2) == b"PK" or read(place + 24, 2) != b"PK"
    return place + (16 if is_short else 24)


def _7z(read: Read, start: int, most: int) -> Layout | None:
    if len(head := read(start, 32)) < 32 or zlib.crc32(head[12:]) != _little(head[8:12]):
        return None
    offset, size, checksum = struct.unpack_from("<QQI", head, 12)
    if not size or not offset:
        return None
    index = start + 32 + offset
    if size <= 1 << 24 and zlib.crc32(read(index, size)) == checksum:
        return Layout("7z", index + size)
    return Layout("7z", index + size, [(start + 32, index + size)], True)


def _rar4(read: Read, start: int, most: int) -> Layout | None:
    position, last = start + 7, None
    while len(head := read(position, 7)) == 7:
        checksum, kind, flags, size = struct.unpack("<HBHH", head)
        header = read(position, size) if size >= 7 and 0x73 <= kind <= 0x7B else b""
        is_commented = flags & {0x73: 2, 0x74: 8}.get(kind, 0)  # its checksum leaves that out
        if not header or (zlib.crc32(header[2:]) & 0xFFFF != checksum and not is_commented):
            break
        if kind == 0x73 and flags & 0x80:
            return _encrypted_rar(position + size, most)
        data = position = position + size
        if kind in (0x74, 0x7A) or flags & 0x8000:
            position += _little(header[7:11])
        if kind == 0x74:
            position += _little(header[32:36]) << 32 if flags & 0x100 else 0
            last = data, position
        if kind == 0x7B:
            return Layout("rar", position) if last else None
    # The oldest versions have no mark at the end, so its reader says whether it is damaged.
    return Layout("rar", position, [last]) if last else None


def _rar5(read: Read, start: int, most: int) -> Layout | None:
    position, last = start + 8, None
    while len(head := read(position, 48)) > 6:
        numbers = variable_numbers(head[4:])
        size, width = next(numbers, (0, 0))
        if not 0 < size <= 2 << 20 or zlib.crc32(read(position + 4, width + size)) != _little(
            head[:4]
        ):
            break
        kind, flags, *sizes = [it for it, _ in numbers] + [0] * 4
        data = position = position + 4 + width + size
        position += sizes[flags & 1] if flags & 2 else 0
        if kind == 2:
            last = data, position
        elif kind == 4:
            return _encrypted_rar(position, most)
        elif kind == 5:
            return Layout("rar", position) if last else None
    return Layout("rar", position, [last], True) if last else None


def _encrypted_rar(position: int, most: int) -> Layout | None:
    """Its headers are encrypted too, so nothing tells where it ends."""
    return Layout("rar", most, [(position, most)]) if most - position >= 32 else None


def _cab(read: Read, start: int, most: int) -> Layout | None:
    if len(head := read(start, 36)) < 36:
        return None
    size, files_at, version, folders, files = struct.unpack_from("<8xI4xI4x2sHH", head)
    if version != b"\3\1" or not folders or not files or not 44 <= files_at < size - 17 * files:
        return None
    if len(first := read(start + files_at, 17)) < 17 or first[16] < 32:
        return None
    return Layout("cab", start + size, [(start + files_at, start + size)] * (start + size > most))


def _tar(read: Read, start: int, most: int) -> Layout | None:
    position, last = start, None
    while True:
        try:
            info = tarfile.TarInfo.frombuf(block := read(position, 512), "latin-1", "strict")
        except (tarfile.HeaderError, ValueError):
            break
        size = max(0, info.size) if info.isreg() or info.type not in tarfile.SUPPORTED_TYPES else 0
        size = max(0, info.size) if info.type in tarfile.GNU_TYPES else size
        last = (position + 512, position + 512 + size) if size else last
        position += 512 + -(-size // 512) * 512
    if last is None or last[0] >= most:
        return None
    if block == bytes(512):
        return Layout("tar", position + 512 * (1 + (read(position + 512, 512) == block)))
    return Layout("tar", position, [last], True)


def _pdf(read: Read, start: int, most: int) -> Layout | None:
    if not _PDF_OBJECT.search(read(start, 1024)):
        return None
    whole = end = 0
    for place, mark in _marks(read, start + 8, _PDF_MARK):
        if mark.startswith(b"%PDF"):
            break
        end = place + len(mark)
        if mark.startswith(b"startxref"):
            whole = end
            if not _PDF_GOES_ON.match(read(end, 1024)):  # with a later revision
                break
    return Layout("pdf", end, is_cut=end > whole) if end else None


def _ole(read: Read, start: int, most: int) -> Layout | None:
    """It ends with the last sector that its allocation table has in use."""
    if len(head := read(start, 512)) < 512 or head[28:32] not in (b"\xfe\xff\t\0", b"\xfe\xff\f\0"):
        return None
    size, count, following = 1 << head[30], _little(head[44:48]), _little(head[68:72])

    def sector(number: int) -> np.ndarray:
        data = read(start + (number + 1) * size, size)
        return np.frombuffer(data, "<u4", len(data) // 4)

    tables = np.frombuffer(head, "<u4", offset=76).tolist()
    count = min(count, (most - start) // size, _MOST_OLE_TABLES)
    while len(tables) < count and len(more := sector(following).tolist()) == size // 4:
        following = more.pop()
        tables += more
    if read(start + (_little(head[48:52]) + 1) * size + 66, 1) != b"\5":  # the root's entry
        return None
    for index in reversed(range(min(count, len(tables)))):
        if (used := (sector(tables[index]) != _OLE_FREE).nonzero()[0]).size:
            return Layout("ole", start + (index * size // 4 + int(used[-1]) + 2) * size)
    return None


DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "gz": partial(zlib.decompressobj, 31),
    "bz2": bz2.BZ2Decompressor,
    "xz": partial(lzma.LZMADecompressor, lzma.FORMAT_XZ, _MOST_DICTIONARY_BYTES),
    "zst": decoders.zstd,
}


def opening(read: Read, start: int, layout: Layout) -> bytes:
    """The first bytes that a compressed stream gives."""
    decompressor, given = DECOMPRESSORS[layout.suffix](), b""
    for position in range(start, layout.end, _OPENING_STEP):
        block = read(position, _OPENING_STEP)
        try:
            given += decompressor.decompress(block, _OPENING_BYTES - len(given))
        except Exception:  # each decompressor has its own kinds
            break
        if decompressor.eof or len(given) == _OPENING_BYTES:
            break
    return given


def signatures(spend: Spend) -> tuple[Signature, ...]:
    """`spend` pays for what has to be decompressed to find its end."""
    return (
        Signature(b"PK\3\4", 0, partial(_zip, spend)),
        Signature(b"7z\xbc\xaf\x27\x1c", 0, _7z),
        Signature(b"Rar!\x1a\7\0", 0, _rar4),
        Signature(b"Rar!\x1a\7\1\0", 0, _rar5),
        Signature(b"MSCF\0\0\0\0", 0, _cab),
        Signature(b"ustar", 257, _tar, [(262, b"\0 ")]),
        Signature(b"%PDF-", 0, _pdf),
        Signature(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", 0, _ole),
        Signature(b"\x1f\x8b\x08", 0, partial(_stream, "gz", spend), [(3, bytes(range(32)))]),
        Signature(b"1AY&SY", 4, partial(_stream, "bz2", spend), [(0, b"B"), (1, b"Z")]),
        Signature(b"\xfd7zXZ\0", 0, partial(_stream, "xz", spend)),
        Signature(_ZSTD, 0, _zstd, [(4, _ZSTD_FLAGS)]),
    )
