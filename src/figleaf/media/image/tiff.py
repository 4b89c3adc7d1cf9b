"""The directories of a TIFF, each of which may hold a picture."""

import struct
from collections import deque
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from figleaf.media import limits
from figleaf.media.carving.layout import Read
from figleaf.media.carving.tiff import Directory, directory_at

MAGICS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_SENSOR_DATA = (32803, 34892)  # a colour filter's mosaic, and linear values
_MAPS = (4, 51177, 52527)  # transparency, depth and mattes, which are grey pictures
_JPEG, _LOSSY_JPEG = 7, 34892
_MOST_CHILDREN = 256
_COPIED = (256, 257, 258, 259, 262, 266, 274, 277, 278, 284, 317, 320, 322, 323, 338, 339, 530)


class Tag(IntEnum):
    SUBFILE_TYPE = 254
    WIDTH = 256
    HEIGHT = 257
    BITS = 258
    COMPRESSION = 259
    PHOTOMETRIC = 262
    MAKE = 271
    SUB_IFDS = 330
    JPEG_TABLES = 347
    DNG_VERSION = 50706


class Subfile(NamedTuple):
    directory: Directory
    is_page: bool
    """Whether it is in the main chain, which is all that viewers show."""

    @property
    def pixels(self) -> int:
        return self.directory.value(Tag.WIDTH) * self.directory.value(Tag.HEIGHT)

    @property
    def is_sensor_data(self) -> bool:
        return self.directory.value(Tag.PHOTOMETRIC) in _SENSOR_DATA

    @property
    def is_reduced(self) -> bool:
        return bool(self.directory.value(Tag.SUBFILE_TYPE) & 1)

    @property
    def piece_tags(self) -> tuple[int, int]:
        """Of the offsets and sizes of its tiles or strips."""
        return (324, 325) if 324 in self.directory.tags else (273, 279)

    def pieces(self) -> list[tuple[int, int]]:
        offsets, sizes = (self.directory.values(it).tolist() for it in self.piece_tags)
        return list(zip(offsets, sizes, strict=False))

    def header_for(self, pieces: list[tuple[int, int]]) -> bytes:
        """Makes a TIFF of it alone. `pieces` count from the end of this header."""
        it, order = self.directory, self.directory.order
        tags = {tag: it.values(tag)[: 3 << 16].tolist() for tag in _COPIED if tag in it.tags}
        if it.value(Tag.PHOTOMETRIC) in _MAPS:
            tags[Tag.PHOTOMETRIC] = [1]
        if it.value(Tag.COMPRESSION) == _LOSSY_JPEG:
            tags[Tag.COMPRESSION] = [_JPEG]
        fields = {
            tag: (4, len(values), struct.pack(f"{order}{len(values)}I", *values))
            for tag, values in tags.items()
        }
        if tables := it.values(Tag.JPEG_TABLES).astype("u1").tobytes():
            fields[Tag.JPEG_TABLES] = (7, len(tables), tables)
        offsets, sizes = self.piece_tags
        layout = struct.Struct(f"{order}{len(pieces)}I")
        fields[offsets] = fields[sizes] = (4, len(pieces), layout.pack(*(n for _, n in pieces)))
        start = 14 + 12 * len(fields)
        end = start + sum(len(data) for *_, data in fields.values() if len(data) > 4)
        fields[offsets] = (4, len(pieces), layout.pack(*(end + at for at, _ in pieces)))
        entries, values = b"", b""
        for tag, (kind, count, data) in sorted(fields.items()):
            if len(data) > 4:
                data, values = struct.pack(order + "I", start + len(values)), values + data
            entries += struct.pack(order + "HHI4s", tag, kind, count, data)
        head = MAGICS[order == ">"] + struct.pack(order + "IH", 8, len(fields))
        return head + entries + bytes(4) + values


def subfiles(read: Read, base: int = 0) -> Iterator[Subfile]:
    """The first page comes first. Raises `Unreadable` if there are too many."""
    if len(head := read(base, 16)) < 16:
        return
    order, is_big = "<" if head.startswith(b"II") else ">", b"+" in head[2:4]
    (first,) = struct.unpack_from(order + ("8xQ" if is_big else "4xI"), head)
    pending, seen, most = deque([(first, True)]), {0, first}, 4 * limits.MAX_PAGES
    while pending:
        offset, is_page = pending.popleft()
        yield Subfile(it := directory_at(read, base, offset, order, is_big), is_page)
        children = [(each, False) for each in it.values(Tag.SUB_IFDS)[:_MOST_CHILDREN].tolist()]
        for link in (*children, (it.following, is_page)):
            if link[0] not in seen:
                seen.add(link[0])
                pending.append(link)
        limits.refuse_over(most, len(seen), "directories", "image")
        listed = it.tags[Tag.SUB_IFDS].number if Tag.SUB_IFDS in it.tags else 0
        limits.refuse_over(_MOST_CHILDREN, listed, "directories under one", "image")
