"""The structure of ISO base media files: MP4, MOV, HEIF, AVIF and CR3."""

import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from figleaf.media.carving.layout import Layout, Read
from figleaf.media.carving.recording import LEAST_GAP, Payload, Range, cover_picture

Numbers = NDArray[np.int64]

MOST_CHILDREN = 1024
_MOST_BOXES = 2_000_000
_MOST_LEADING_BOXES = 16
MOST_TABLE_BYTES = 64 << 20
_MOST_EXTENTS = 1 << 16
_KIND = re.compile(rb"[\w \xa9-]{4}")
_PICTURE_FILE = re.compile(rb"\xff\xd8\xff|\x89PNG|\xff\x4f\xff|\0{3}\x0cjP|II\*|MM\0\*|GIF8|BM")
_ESSENTIAL = (b"moov", b"mdat", b"meta", b"moof")
_TABLES = (b"stts", b"ctts", b"stss", b"sdtp", b"stsc", b"stsz", b"stz2", b"stco", b"co64")
PICTURES = (b"vide", b"pict", b"auxv")
_OTHER_FILES = (b"Exif", b"mime", b"uri ", b"jpeg")
_SUFFIXES = {b"qt  ": "mov", b"crx ": "cr3", b"avif": "avif", b"avis": "avif", b"M4A ": "m4a"}


class Box(NamedTuple):
    kind: bytes
    start: int
    body: int
    end: int


class Track(NamedTuple):
    box: Box
    number: int
    handler: bytes


def boxes(read: Read, start: int, limit: int, most: int = MOST_CHILDREN) -> Iterator[Box]:
    """The last one may end past the limit."""
    for _ in range(most):
        header = read(start, 16) if start + 8 <= limit else b""
        size, kind, body = int.from_bytes(header[:4]), header[4:8], start + 8
        if size == 1:
            size, body = int.from_bytes(header[8:]), start + 16
        elif size == 0:
            size = limit - start
        if not _KIND.fullmatch(kind) or start + size < body:
            return
        yield Box(kind, start, body, start := start + size)


def children(read: Read, parent: Box | None, *path: bytes) -> Iterator[Box]:
    """All of the path's last kind, in the first of each kind before it."""
    for kind in path[:-1]:
        parent = child(read, parent, kind)
    if parent is not None:
        has_version = parent.kind == b"meta" and not any(read(parent.body, 4))  # not in QuickTime
        for box in boxes(read, parent.body + 4 * has_version, parent.end):
            if box.kind == path[-1]:
                yield box if box.end <= parent.end else box._replace(end=parent.end)


def child(read: Read, parent: Box | None, *path: bytes) -> Box | None:
    return next(children(read, parent, *path), None)


def body_of(read: Read, box: Box | None, most: int = MOST_TABLE_BYTES) -> bytes:
    return read(box.body, max(0, min(box.end - box.body, most))) if box else b""


def after_times(header: bytes) -> int:
    """The track's number in `tkhd`, or the time scale in `mvhd` and `mdhd`."""
    return int.from_bytes(header[20:24] if header[:1] == b"\1" else header[12:16])


def tracks(read: Read, movie: Box | None) -> Iterator[Track]:
    for box in children(read, movie, b"trak"):
        handler = body_of(read, child(read, box, b"mdia", b"hdlr"), 12)[8:]
        yield Track(box, after_times(body_of(read, child(read, box, b"tkhd"), 24)), handler)


def table(body: bytes, columns: int, width: int = 4, at: int = 4) -> Numbers:
    """The rows that follow their count, as far as they are there."""
    rows = body[at + 4 :]
    count = min(int.from_bytes(body[at : at + 4]), len(rows) // (columns * width))
    return np.frombuffer(rows, f">u{width}", count * columns).astype(np.int64).reshape(-1, columns)


def measure(read: Read, start: int, limit: int) -> Layout | None:
    if not _begins_a_file(read, start, limit):
        return None
    brand = read(start + 8, 4) if read(start + 4, 4) == b"ftyp" else b"qt  "
    ranges: list[Range] = []
    seen: set[bytes] = set()
    usual_sizes: dict[int, int] = {}
    end = reach = start
    for box in boxes(read, start, limit, _MOST_BOXES):
        is_whole = b"mdat" in seen and b"moov" in seen and b"moof" not in seen and reach <= end
        is_another = box.kind in seen and (box.kind in (b"ftyp", b"moov") or is_whole)
        if box.kind not in _ESSENTIAL:
            is_another = (box.kind == b"ftyp" and end > start) or box.end > limit
        if is_another:
            break
        found: list[Range] = []
        if box.kind == b"moov":
            found, usual_sizes = _movie(read, box, start, limit, is_raw=brand == b"crx ")
        elif box.kind == b"moof":
            found = list(_fragment(read, box, start, usual_sizes))
            if box.kind not in seen:
                found += _frames_are_files(read, start, (it for it, _ in found[:MOST_CHILDREN]))
        elif box.kind == b"meta" and box.kind not in seen:
            found = list(islice(_items(read, box, start), _MOST_EXTENTS))
        if box.kind in _ESSENTIAL:  # or a search would take it for the start of a file
            ranges.append((max(start, box.start - 8), box.body))
            seen.add(box.kind)
        ranges += found
        end, reach = box.end, max([reach, *(it for _, it in found)])
    payload = Payload(min(end, limit))
    for each in sorted(ranges):
        payload.add(*each)
    suffix = _SUFFIXES.get(brand, "heic" if brand[:3] in (b"hei", b"mif", b"msf") else "mp4")
    return payload.layout(suffix, end, reach > end or not seen & {b"moov", b"meta"})


def _frames_are_files(read: Read, start: int, frames: Iterable[int]) -> list[Range]:
    """A payload that begins with the file is never searched for files that overwrote it."""
    return [(start, start + 1)] * any(_PICTURE_FILE.match(read(it, 8)) for it in frames)


def _begins_a_file(read: Read, start: int, limit: int) -> bool:
    leading = list(boxes(read, start, limit, _MOST_LEADING_BOXES))
    if leading and (first := leading[0]).kind == b"ftyp":
        return 12 <= first.end - start <= 1024 and any(it.kind in _ESSENTIAL for it in leading)
    # An old QuickTime file is told from a piece of another by where its first chunk lies.
    movie = next((it for it in leading if it.kind == b"moov"), None)
    stored = [it for it in leading if it.kind == b"mdat"]
    if movie is None or not stored:
        return False
    if child(read, movie, b"cmov"):
        return True
    for track in islice(children(read, movie, b"trak"), _MOST_LEADING_BOXES):
        for kind, width in ((b"stco", 4), (b"co64", 8)):
            listed = body_of(read, child(read, track, b"mdia", b"minf", b"stbl", kind), 8 + width)
            if any(0 <= start + int.from_bytes(listed[8:]) - it.body <= 8 for it in stored):
                return True
    return False


def _movie(
    read: Read, movie: Box, start: int, limit: int, is_raw: bool
) -> tuple[list[Range], dict[int, int]]:
    """Its payload, and for each track of pictures or sound the usual size of a sample."""
    if child(read, movie, b"cmov"):  # its tables are compressed
        stored = (it for it in boxes(read, start, limit) if it.kind == b"mdat")
        return [(it.body, it.end) for it in islice(stored, 1)], {}
    listed = list(tracks(read, movie))
    references = (body_of(read, child(read, it.box, b"tref", b"chap"), 256) for it in listed)
    chapters = {int.from_bytes(it[at : at + 4]) for it in references for at in range(0, len(it), 4)}
    played = [
        it for it in listed if it.handler in (*PICTURES, b"soun") and it.number not in chapters
    ]
    ranges: list[Range] = []
    chunks = [np.zeros((0, 2), np.int64)]
    for track in played:
        if tables := child(read, track.box, b"mdia", b"minf", b"stbl"):
            own = (_chunks(read, tables).clip(0, limit) + start).clip(0, limit + 1)
            if not (is_raw and len(own) and read(int(own[0, 0]), 2) == b"\xff\xd8"):  # a preview
                chunks.append(own)
                ranges += _frames_are_files(read, start, own[:1, 0].tolist())
            parts = boxes(read, tables.body, tables.end, _MOST_LEADING_BOXES)
            ranges += ((it.start, min(it.end, tables.end)) for it in parts if it.kind in _TABLES)
    if any(it.handler in PICTURES for it in played):
        covers = children(read, movie, b"udta", b"meta", b"ilst", b"covr", b"data")
        ranges += (cover_picture(it.body + 8) for it in covers)
    sizes = dict.fromkeys((it.number for it in played), 0)
    for box in children(read, movie, b"mvex", b"trex"):
        defaults = body_of(read, box, 20)
        if (number := int.from_bytes(defaults[4:8])) in sizes:
            sizes[number] = int.from_bytes(defaults[16:])
    return ranges + _joined(np.concatenate(chunks)), sizes


def chunk_table(read: Read, tables: Box | None) -> Numbers:
    """For each chunk: its start, its number of samples, and that of their description."""
    short, long, runs_box = (child(read, tables, it) for it in (b"stco", b"co64", b"stsc"))
    starts = table(body_of(read, short or long), 1, 4 if short else 8)
    if not len(runs := table(body_of(read, runs_box), 3)):
        return np.zeros((0, 3), np.int64)
    own = runs[np.searchsorted(runs[:, 0], np.arange(len(starts)) + 1, "right") - 1]
    return np.hstack((starts, own[:, 1:]))


def sample_sizes(read: Read, tables: Box | None) -> Numbers:
    """Empty if they are all the same."""
    if box := child(read, tables, b"stsz"):
        return table(body_of(read, box), 1, at=8)[:, 0]
    sizes = body_of(read, child(read, tables, b"stz2"))
    return table(sizes, 1, 1 if sizes[7:8] == b"\x08" else 2, at=8)[:, 0]


def _chunks(read: Read, tables: Box) -> Numbers:
    """The start and end of each."""
    starts, counts, _ = chunk_table(read, tables).T
    if (size := int.from_bytes(body_of(read, child(read, tables, b"stsz"), 8)[4:])) > 1:
        lengths = counts * size
    elif size:
        lengths = _sound_lengths(counts, body_of(read, child(read, tables, b"stsd"), 64))
    else:
        sums = np.concatenate(([0], sample_sizes(read, tables).cumsum()))
        lengths = np.diff(sums[counts.cumsum().clip(0, len(sums) - 1)], prepend=0)
    return np.stack((starts, starts + lengths), axis=1)


def _sound_lengths(counts: Numbers, description: bytes) -> Numbers:
    """QuickTime gives 1 for the size of a sample of plain sound."""
    version, channels, bits, samples, size = struct.unpack_from(
        ">H6xHH8xI4xI", description.ljust(64, b"\0"), 24
    )
    if version == 1 and samples:
        return counts // int(samples) * int(size)
    return counts * max(1, int(channels * bits) // 8)


def _joined(ranges: Numbers) -> list[Range]:
    if not len(ranges := ranges[ranges[:, 0] < ranges[:, 1]]):
        return []
    starts, ends = np.sort(ranges[:, 0], kind="stable"), np.sort(ranges[:, 1], kind="stable")
    is_apart = starts[1:] >= ends[:-1] + LEAST_GAP
    firsts, lasts = starts[np.append(True, is_apart)], ends[np.append(is_apart, True)]
    return list(zip(firsts.tolist(), lasts.tolist(), strict=True))


class Fields:
    """Reads numbers one after another. Raises `EOFError` past the end."""

    def __init__(self, data: bytes) -> None:
        self._data, self.position = data, 0

    def take(self, width: int) -> int:
        self.position += width
        if self.position > len(self._data):
            raise EOFError
        return int.from_bytes(self._data[self.position - width : self.position])


def _fragment(read: Read, fragment: Box, start: int, sizes: dict[int, int]) -> Iterator[Range]:
    yield fragment.start, fragment.end
    position = fragment.start
    with suppress(EOFError):
        for part in children(read, fragment, b"traf"):
            header = Fields(body_of(read, child(read, part, b"tfhd"), 32))
            flags, number = header.take(4), header.take(4)
            base = fragment.start if flags & 0x20000 else position
            position = base = start + header.take(8) if flags & 1 else base
            header.take(4 * (flags & 0x0A).bit_count())
            size = header.take(4) if flags & 0x10 else sizes.get(number, 0)
            for box in children(read, part, b"trun"):
                run = Fields(body := body_of(read, box))
                flags, count = run.take(4), run.take(4)
                if flags & 1:
                    position = base + (run.take(4) ^ 1 << 31) - (1 << 31)
                length = count * size
                if flags & 0x200:
                    rows = body[run.position + (flags & 4) :]
                    words = np.frombuffer(rows, ">u4", len(rows) // 4)
                    length = int(words[flags >> 8 & 1 :: (flags & 0xF00).bit_count()][:count].sum())
                if number in sizes and position >= start:
                    yield position, position + length
                position += length


def _items(read: Read, meta: Box, start: int) -> Iterator[Range]:
    """The coded pictures of a HEIF file."""
    others = set()
    if info := child(read, meta, b"iinf"):
        first = info.body + (8 if any(read(info.body, 1)) else 6)
        for box in boxes(read, first, min(info.end, meta.end), _MOST_EXTENTS):
            entry = body_of(read, box, 14)
            width = 4 if entry[:1] == b"\3" else 2
            if entry[6 + width : 10 + width] in _OTHER_FILES:
                others.add(int.from_bytes(entry[4 : 4 + width]))
    fields = Fields(body_of(read, child(read, meta, b"iloc"), 16 * _MOST_EXTENTS))
    with suppress(EOFError):
        version, widths = fields.take(4) >> 24, fields.take(2)
        offset, length, base, index = (widths >> shift & 15 for shift in (12, 8, 4, 0))
        width = 4 if version == 2 else 2
        for _ in range(fields.take(width) if length else 0):
            number, method = fields.take(width), fields.take(2 if version else 0) & 15
            is_elsewhere, origin = fields.take(2) or method, start + fields.take(base)
            for _ in range(fields.take(2)):
                fields.take(index if version else 0)
                first, size = origin + fields.take(offset), fields.take(length)
                if not is_elsewhere and number not in others:
                    yield first, first + size
