"""The bitmaps in a Windows metafile, WMF or EMF."""

import struct
from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO

from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget, Member, Members, Role
from figleaf.media.containers.window import joined
from figleaf.media.errors import NotMedia, Unreadable

_PLACEABLE, _PLACEABLE_BYTES, _WMF_HEADER_BYTES = b"\xd7\xcd\xc6\x9a", 22, 18
# For each type of record that has a bitmap, where that begins in a WMF,
_WMF_BITMAPS = {0x0142: 10, 0x0940: 22, 0x0B41: 26, 0x0D33: 24, 0x0F43: 28}
# and where its offsets and sizes stand in an EMF.
_EMF_BITMAPS = {76: 84, 77: 84, 78: 84, 79: 96, 80: 48, 81: 48, 94: 16, 114: 84, 116: 84}
_WMF_END, _EMF_END = 0, 14
_BITFIELDS, _CODED = 3, {4: "jpg", 5: "png"}
_CORE_HEADER_BYTES, _INFO_HEADER_BYTES, _FILE_HEADER_BYTES = 12, 40, 14
# With more than a picture, its mask and a little to place them, it is a drawing.
_MOST_BITMAPS, _MOST_OTHER_BYTES = 2, 2048

_Bitmap = tuple[range, range | None]
"""Its header and colours, and its pixels if they do not follow those."""


def metafile_members(holder: Holder, budget: ExpansionBudget) -> Members:
    count = 0
    for member in bitmaps_in(holder, budget):
        count += 1
        yield member
    other_bytes = sum(end - start for start, end in holder.covered.gaps(holder.size))
    if not 0 < count <= _MOST_BITMAPS or other_bytes > _MOST_OTHER_BYTES:
        raise NotMedia("a drawing (Windows metafile), which cannot be judged")


def bitmaps_in(holder: Holder, budget: ExpansionBudget) -> Members:
    bitmaps = _emf_bitmaps if holder.head[40:44] == b" EMF" else _wmf_bitmaps
    for number, (header, pixels) in enumerate(bitmaps(holder, budget), 1):
        for part in filter(None, (header, pixels)):
            budget.spend(len(part))
            holder.covered.add(part.start, part.stop)
        budget.spend()
        suffix, content = bitmap_file(holder, header, pixels)
        yield Member(f"bitmap-{number}.{suffix}", content, role=Role.EMBEDDED, offset=header.start)


def bitmap_file(holder: Holder, header: range, pixels: range | None = None) -> tuple[str, BinaryIO]:
    """A device-independent bitmap as a file, read in place, and its suffix."""
    fields = holder.read(header.start, min(len(header), _INFO_HEADER_BYTES)).ljust(36, b"\0")
    size, core_bits, bits, coding, colours = struct.unpack_from("<I6xH2xHI12xI", fields)
    if size == _CORE_HEADER_BYTES:
        coding, size = 0, size + (3 << core_bits if core_bits <= 8 else 0)
    else:
        size += 12 * (size == _INFO_HEADER_BYTES and coding == _BITFIELDS)
        size += 4 * (colours or (1 << bits if 0 < bits <= 8 else 0))
    if pixels is None:
        header, pixels = header[:size], header[size:]
    body = holder.shared.window(pixels.start, len(pixels))
    if coding in _CODED:
        return _CODED[coding], body
    start = _FILE_HEADER_BYTES + len(header)
    first = struct.pack("<2sI4xI", b"BM", (start + len(pixels)) % 2**32, start % 2**32)
    return "bmp", joined([BytesIO(first), holder.shared.window(header.start, len(header)), body])


def _records(
    holder: Holder, position: int, is_emf: bool, budget: ExpansionBudget
) -> Iterator[tuple[int, range]]:
    while position < holder.size:
        first, second = struct.unpack("<II", holder.read(position, 8).ljust(8, b"\0"))
        kind, size = (first, second) if is_emf else (second & 0xFFFF, 2 * first)
        if kind == (_EMF_END if is_emf else _WMF_END):
            return
        if size >= 6:
            budget.report()
            yield kind, range(position, min(position + size, holder.size))
        if not 6 <= size <= holder.size - position:
            raise Unreadable("the metafile is damaged or cut short", "other")
        position += size


def _wmf_bitmaps(holder: Holder, budget: ExpansionBudget) -> Iterator[_Bitmap]:
    start = _WMF_HEADER_BYTES + _PLACEABLE_BYTES * holder.head.startswith(_PLACEABLE)
    for kind, record in _records(holder, start, False, budget):
        if kind in _WMF_BITMAPS and len(bitmap := record[_WMF_BITMAPS[kind] :]) > 12:
            yield bitmap, None


def _emf_bitmaps(holder: Holder, budget: ExpansionBudget) -> Iterator[_Bitmap]:
    for kind, record in _records(holder, 0, True, budget):
        if kind in _EMF_BITMAPS and len(record) >= _EMF_BITMAPS[kind] + 16:
            fields = struct.unpack("<4I", holder.read(record[_EMF_BITMAPS[kind]], 16))
            header, pixels = (record[at:][:size] for at, size in (fields[:2], fields[2:]))
            if header and pixels:
                yield header, pixels
