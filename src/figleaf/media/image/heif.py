"""The items of a HEIC or AVIF file. Decoders open only some, so each can be made a file alone."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from figleaf.media import limits
from figleaf.media.carving.bmff import Box, Fields, body_of, boxes, child
from figleaf.media.carving.layout import Read

_MOST_ITEMS = 1 << 15
_MOST_TABLE_BYTES = 4 << 20
_CODED = (b"hvc1", b"av01", b"avc1", b"vvc1", b"j2k1", b"unci")
_DERIVED = (b"grid", b"iden", b"iovl")
_ALPHA = (b"urn:mpeg:hevc:2015:auxid:1\0", b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha")
_CROP_MARGIN = 64  # pixels that an encoder may add to fill its blocks


@dataclass
class Item:
    number: int
    kind: bytes
    is_hidden: bool
    extents: list[tuple[int, int]] = field(default_factory=list)
    properties: list[tuple[int, bytes]] = field(default_factory=list)
    """Whether each is essential, and its box."""
    references: dict[bytes, list[int]] = field(default_factory=dict)

    def property(self, kind: bytes) -> bytes:
        return next((box[8:] for _, box in self.properties if box[4:8] == kind), b"")

    def is_cropped(self) -> bool:
        whole, crop = self.property(b"ispe")[4:12], self.property(b"clap")[:16]
        if len(whole) < 8 or len(crop) < 16:
            return False
        shown = (size // max(1, divisor) for size, divisor in struct.iter_unpack(">II", crop))
        sides = zip(struct.unpack(">II", whole), shown, strict=True)
        return any(side - part >= _CROP_MARGIN for side, part in sides)


class Items:
    def __init__(self, read: Read, size: int) -> None:
        """Raises `EOFError` if a table is cut short, and `Unreadable` if it is too long."""
        self._read, self._size = read, size
        top = {it.kind: it for it in reversed(list(boxes(read, 0, size)))}
        self._meta, self._movie = top.get(b"meta"), top.get(b"moov")
        self._items = {it.number: it for it in self._listed()}
        self._primary = int.from_bytes(self._table(b"pitm")[4:8])
        self.is_avif = any(it.kind == b"av01" for it in self._items.values())
        if self._items:
            self._add_references()
            self._add_properties()
            self._add_extents()

    def unshown(self) -> Iterator[tuple[str, Item]]:
        """The pictures that the image reader leaves out, and what each is."""
        pictures = [it for it in self._items.values() if it.kind in (*_CODED, *_DERIVED)]
        sources: dict[bytes, set[int]] = defaultdict(set)
        for it in self._items.values():
            sources[it.kind].update(it.references.get(b"dimg", ()))
        for it in pictures:
            is_primary = it.number == self._primary
            if it.number in sources[b"grid"] and not is_primary:
                continue
            if b"thmb" in it.references:
                yield "thumbnail", it
            elif b"auxl" in it.references:
                if not it.property(b"auxC")[4:].startswith(_ALPHA):
                    yield "auxiliary", it
            elif is_primary and self.is_avif and self._movie:
                if not self._is_first_frame(it):
                    yield "poster", it
            elif not is_primary and (it.is_hidden or self.is_avif):
                yield "auxiliary" if it.number in sources[b"tmap"] else "item", it
            elif it.is_cropped():
                yield "uncropped", it

    def parts_of(self, item: Item) -> list[Item]:
        """Itself, and all that it is made of."""
        parts, seen = [item], {item.number}
        for part in parts:
            for number in part.references.get(b"dimg", ()):
                if number in self._items and number not in seen:
                    seen.add(number)
                    parts.append(self._items[number])
        return parts

    def file_of(self, parts: list[Item]) -> bytes:
        """With the first as its primary item, uncropped."""
        numbers = {it.number: number for number, it in enumerate(parts, 1)}
        contents = [b"".join(self._read(*each) for each in it.extents) for it in parts]
        properties: dict[bytes, int] = {}
        entries, links, uses = [], [], []
        for number, it in enumerate(parts, 1):
            entries.append(
                _box(b"infe", struct.pack(">B2xBH2x4sx", 2, number > 1, number, it.kind))
            )
            if inputs := [numbers.get(each, 0) for each in it.references.get(b"dimg", ())]:
                links.append(_box(b"dimg", _shorts(number, len(inputs), *inputs)))
            left_out = (b"auxC", b"clap") if number == 1 else ()
            own = [
                is_essential << 15 | properties.setdefault(box, len(properties) + 1)
                for is_essential, box in it.properties
                if box[4:8] not in left_out
            ]
            uses.append(_shorts(number) + bytes([len(own)]) + _shorts(*own))
        brand = b"avif" if self.is_avif else b"heic"
        head = _box(b"ftyp", brand, bytes(4), b"mif1miaf", brand)
        tables = (
            _box(b"hdlr", bytes(8), b"pict", bytes(13)),
            _box(b"pitm", _shorts(0, 0, 1)),
            _box(b"iinf", _shorts(0, 0, len(parts)), *entries),
            _box(b"iref", bytes(4), *links) if links else b"",
            _box(
                b"iprp",
                _box(b"ipco", *properties),
                _box(b"ipma", _shorts(0, 1, 0, len(parts)), *uses),
            ),
        )
        position = len(head) + 12 + sum(map(len, tables)) + 16 + 14 * len(parts) + 8
        places = []
        for number, content in enumerate(contents, 1):
            places.append(struct.pack(">HHHII", number, 0, 1, position, len(content)))
            position += len(content)
        locations = _box(b"iloc", _shorts(0, 0, 0x4400, len(parts)), *places)
        return head + _box(b"meta", bytes(4), *tables, locations) + _box(b"mdat", *contents)

    def _is_first_frame(self, item: Item) -> bool:
        chunks = child(self._read, self._movie, b"trak", b"mdia", b"minf", b"stbl", b"stco")
        first = min(int.from_bytes(body_of(self._read, chunks, 12)[8:]), self._size)
        return [start for start, _ in item.extents] == [first]

    def _table(self, *path: bytes) -> bytes:
        return body_of(self._read, child(self._read, self._meta, *path), _MOST_TABLE_BYTES)

    def _listed(self) -> Iterator[Item]:
        table = self._table(b"iinf")
        for _, box in _boxes_in(table, 8 if any(table[:1]) else 6):
            width = 4 if box[8:9] == b"\3" else 2
            number, kind = int.from_bytes(box[12 : 12 + width]), box[14 + width : 18 + width]
            yield Item(number, kind, bool(int.from_bytes(box[11:12]) & 1))

    def _add_references(self) -> None:
        table = self._table(b"iref")
        width = 4 if any(table[:1]) else 2
        for kind, box in _boxes_in(table, 4):
            fields = Fields(box[8:])
            item = self._items.get(fields.take(width))
            others = [fields.take(width) for _ in range(fields.take(2))]
            if item:
                item.references[kind] = others

    def _add_properties(self) -> None:
        groups = list(_boxes_in(self._table(b"iprp"), 0))
        stored = next((box for kind, box in groups if kind == b"ipco"), b"")
        properties = [box for _, box in _boxes_in(stored, 8)]
        for fields in (Fields(box[8:]) for kind, box in groups if kind == b"ipma"):
            version, bits = fields.take(1), 15 if fields.take(3) & 1 else 7
            for _ in range(fields.take(4)):
                item = self._items.get(fields.take(4 if version else 2))
                uses = [divmod(fields.take(bits // 7), 1 << bits) for _ in range(fields.take(1))]
                if item:
                    item.properties = [
                        (is_essential, properties[index - 1])
                        for is_essential, index in uses
                        if 0 < index <= len(properties)
                    ]

    def _add_extents(self) -> None:
        fields = Fields(self._table(b"iloc"))
        inline = child(self._read, self._meta, b"idat") or Box(b"", 0, 0, 0)
        version, widths = fields.take(4) >> 24, fields.take(2)
        offset, length, base, index = (widths >> shift & 15 for shift in (12, 8, 4, 0))
        width = 4 if version == 2 else 2
        for _ in range(fields.take(width)):
            item = self._items.get(fields.take(width))
            is_inline = fields.take(2 if version else 0) & 15 == 1
            fields.take(2)
            start, end = (inline.body, inline.end) if is_inline else (0, self._size)
            start, end = start + fields.take(base), min(end, self._size)
            count = fields.take(2)
            for _ in range(count if offset or length else min(count, 1)):
                fields.take(index if version else 0)
                first = min(start + fields.take(offset), end)
                size = min(fields.take(length) or end, end - first)
                if item:
                    item.extents.append((first, size))


def _boxes_in(data: bytes, start: int) -> Iterator[tuple[bytes, bytes]]:
    found = boxes(lambda at, size: data[at : at + size], start, len(data), _MOST_ITEMS)
    for count, box in enumerate(found, 1):
        limits.refuse_over(_MOST_ITEMS - 1, count, "items or more", "image")
        yield box.kind, data[box.start : box.end]


def _box(kind: bytes, *parts: bytes) -> bytes:
    return b"".join([(8 + sum(map(len, parts))).to_bytes(4), kind, *parts])


def _shorts(*numbers: int) -> bytes:
    return struct.pack(f">{len(numbers)}H", *numbers)
