"""The structure of TIFF files, and so of most cameras' RAW files."""

import struct
from collections import deque
from typing import NamedTuple

import numpy as np

from figleaf.media.carving.layout import Layout, Read, Signature
from figleaf.media.limits import MAX_PAGES

_WIDTH, _HEIGHT, _COMPRESSION, _PHOTOMETRIC = 256, 257, 259, 262
_STRIPS, _TILES, _OLD_JPEG = (273, 279), (324, 325), (513, 514)  # offsets, and sizes
_SUB_IFDS, _JPEG_TABLES, _EXIF, _GPS, _DNG_VERSION = 330, 347, 34665, 34853, 50706
_JPEG_COMPRESSIONS = (6, 7, 34892)
_SENSOR_DATA = (32803, 34892)
_TYPE_BYTES = (0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0, 0, 8, 8, 8)
_MOST_TAGS = 1024
_MOST_VALUES = 1 << 20
_MOST_RANGES = 1 << 16
_EXIF_MARKS = (b"Exif\0\0", b"eXIf")


class _Tag(NamedTuple):
    width: int
    number: int
    place: int


class Directory(NamedTuple):
    read: Read
    order: str
    tags: dict[int, _Tag]
    following: int
    end: int

    def values(self, tag: int) -> np.ndarray:
        width, number, place = self.tags.get(tag, (1, 0, 0))
        data = self.read(place, width * min(number, _MOST_VALUES)) if number else b""
        values = np.frombuffer(data, f"{self.order}u{width}", len(data) // width)
        return np.minimum(values.astype(np.uint64), 1 << 60).astype(np.int64)

    def value(self, tag: int) -> int:
        return int(values[0]) if (values := self.values(tag)).size else 0


def directory_at(read: Read, base: int, offset: int, order: str, is_big: bool = False) -> Directory:
    """Has no tags if it is none."""
    word, counter = ("Q", "Q") if is_big else ("I", "H")
    entry, link = struct.Struct(f"{order}HH{word}{word}"), struct.Struct(order + word)
    position = base + offset + struct.calcsize(counter)
    head = read(base + offset, struct.calcsize(counter))
    count = int.from_bytes(head, "little" if order == "<" else "big")
    data = read(position, count * entry.size + link.size) if count <= _MOST_TAGS else b""
    if len(data) < count * entry.size + link.size:
        return Directory(read, order, {}, 0, 0)
    tags, end = {}, position + len(data)
    for tag, kind, number, value in entry.iter_unpack(data[: -link.size]):
        position += entry.size
        if width := _TYPE_BYTES[kind] if kind < len(_TYPE_BYTES) else 0:
            place = position - link.size if width * number <= link.size else base + value
            tags[tag] = _Tag(width, number, place)
    return Directory(read, order, tags, link.unpack(data[-link.size :])[0], end)


def _measure(read: Read, start: int, most: int) -> Layout | None:
    head = read(start, 16)
    # A photo's metadata may still list the strips of the file that it was made from.
    if len(head) < 16 or read(max(0, start - 6), min(start, 6)).endswith(_EXIF_MARKS):
        return None
    order, is_big = "<" if head.startswith(b"II") else ">", b"+" in head[2:4]
    (first,) = struct.unpack_from(order + ("8xQ" if is_big else "4xI"), head)
    pending, seen = deque([(first, True)]), {0}
    payload: list[tuple[int, int]] = []
    end, is_raw, has_pixels = start, head[8:10] == b"CR", False
    while pending and len(seen) <= 4 * MAX_PAGES and len(payload) < _MOST_RANGES:
        offset, is_page = pending.popleft()
        if offset in seen:
            continue
        seen.add(offset)
        it = directory_at(read, start, offset, order, is_big)
        is_raw |= _SUB_IFDS in it.tags or _DNG_VERSION in it.tags
        ends = (tag.place + tag.width * tag.number for tag in it.tags.values())
        end = max(end, it.end, *(each for each in ends if each <= most))
        pending.append((it.following, is_page))
        for tag in (_SUB_IFDS, _EXIF, _GPS):
            pending.extend((each, False) for each in it.values(tag)[:64].tolist())
        pieces, count = _pieces(it, _TILES if _TILES[0] in it.tags else _STRIPS, start)
        old_jpeg, _ = _pieces(it, _OLD_JPEG, start)
        end = max([end, *(last for _, last in pieces + old_jpeg)])
        if pieces and it.value(_WIDTH) and it.value(_HEIGHT):
            has_pixels |= pieces[0][0] < most
            if is_page and not is_raw:
                payload += pieces + old_jpeg
            elif count > 1 or not _is_preview(it):
                payload += pieces
        elif not is_raw and not has_pixels:
            return None
    return Layout("tif", end, sorted(payload)) if has_pixels else None


def _is_preview(it: Directory) -> bool:
    is_jpeg = it.value(_COMPRESSION) in _JPEG_COMPRESSIONS and _JPEG_TABLES not in it.tags
    return is_jpeg and it.value(_PHOTOMETRIC) not in _SENSOR_DATA


def _pieces(it: Directory, tags: tuple[int, int], base: int) -> tuple[list[tuple[int, int]], int]:
    """The ranges of its strips or tiles, joined where they all but touch, and their number."""
    if tags[0] not in it.tags:
        return [], 0
    starts, sizes = map(it.values, tags)
    if starts.size != sizes.size or not (kept := ((sizes > 0) & (starts >= 8)).nonzero()[0]).size:
        return [], 0
    kept = kept[starts[kept].argsort()]
    starts, ends = base + starts[kept], base + np.maximum.accumulate(starts[kept] + sizes[kept])
    breaks = (starts[1:] > ends[:-1] + 16).nonzero()[0]
    firsts, lasts = starts[np.append(0, breaks + 1)], ends[np.append(breaks, -1)]
    return list(zip(firsts.tolist(), lasts.tolist(), strict=True)), kept.size


SIGNATURES = tuple(
    Signature(magic, 0, _measure)
    for magic in (b"II*\0", b"MM\0*", b"II+\0\x08\0\0\0", b"MM\0+\0\x08\0\0")
)
