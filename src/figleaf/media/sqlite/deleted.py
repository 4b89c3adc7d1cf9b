"""The files in the bytes that no row of a database uses.

SQLite leaves old copies of a row behind whenever it moves it, so most of what is there only
repeats a live blob, or its beginning.
"""

import os
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from io import BytesIO
from typing import BinaryIO, NamedTuple, cast

from figleaf.encoding import ByteStream
from figleaf.media.carving.inner import files_in
from figleaf.media.containers.extents import Extent, Extents
from figleaf.media.containers.members import (
    IN_MEMORY_BYTES,
    ExpansionBudget,
    Member,
    Members,
    Role,
    unpack,
)
from figleaf.media.containers.window import SharedFile, joined
from figleaf.media.errors import NotMedia
from figleaf.media.sqlite.pages import PAGE_KINDS, TABLE_LEAF, Pages, value_bytes, varint
from figleaf.media.sqlite.repair import BASE64_START, rebuilt_start, repaired
from figleaf.media.sqlite.search import Search, span_of
from figleaf.media.sqlite.unjudged import Suspects

_FREE_TRIES, _BYTES_A_TRY = 200, 1 << 15
_START = re.compile(
    rb"\xff\xd8\xff[\xc0-\xfe]|\x89PNG|GIF8[79]a|RIFF|\0\0\0.ftyp|\x1a\x45\xdf\xa3|II\*\0|MM\0\*"
    rb"|PK\x03\x04|%PDF-|\x1f\x8b\x08|BM....\0\0\0\0..\0\0[\x0c\x28\x6c\x7c]|" + BASE64_START,
    re.DOTALL,
)
_COMPRESSED = (b"\xff\xd8", b"\x89PNG")
_MAGIC_BYTES, _LEAST_FILE_BYTES = 4, 64
_HEAD_BYTES = 1024  # a JPEG's tables take 600, so a shorter fragment shows nothing
_COMPARED_BYTES = 1 << 19
_MOST_HEADER_DISTANCE, _MOST_HEADER_BYTES = 2048, 40
_MOST_PREFIX_BYTES = 256
_MOST_HEADS = 4  # that are tried on one chain of pages
_LEAST_UNREAD_BYTES = 1000
_REBUILT_HEADER_BYTES = 1 << 16
_PADDING = 32  # so that no number runs past the end
_LIVE, _RECOVERED = 1, 2  # in `Pages.taken`
_INCOMPLETE = "it was deleted, and part of it has been overwritten"


class _Record(NamedTuple):
    start: int
    size: int
    prefix: int
    """How many bytes of its blob precede the signature."""
    end: int
    """Of its blob, if all of that lay in the page."""


class _Find(NamedTuple):
    data: Extents
    start: int
    size: int
    suffix: str
    key: int | None = None
    """Of its beginning and the size that it had."""
    hole: range | None = None
    """What has been overwritten. It is empty where bytes are missing instead."""
    header: bytes = b""
    """In place of one that is lost."""


class Remnants:
    def __init__(self, pages: Pages, budget: ExpansionBudget) -> None:
        self._pages, self._budget = pages, budget
        self._ranges = array("q")
        self._known: set[int] = set()
        self._trunks: dict[int, list[int]] = {}
        self._fragments: list[_Find] = []
        self.search = Search(pages.slots * pages.size, budget)
        self._heads: dict[int, list[Extent]] = {}
        """The beginnings of JPEGs whose cell has lost its end, by their number of further pages."""
        self._orphans: list[Sequence[int]] = []
        """The chains of pages to which no cell leads."""
        self._judged: list[_Find] = []
        self._tries_left = _FREE_TRIES + pages.slots * pages.size // _BYTES_A_TRY
        """To find a signature's record in vain. After that, pages are only searched."""

    def note_unused(self, slot: int, start: int, end: int) -> None:
        if end - start >= _LEAST_FILE_BYTES:
            self._ranges.extend((slot, start, end))

    def note_blob(self, blob: BinaryIO) -> None:
        """So that no copy of it is given."""
        size = blob.seek(0, os.SEEK_END)
        blob.seek(0)
        found = _START.search(blob.read(self._pages.size))
        for start in {0, found.start() if found else 0}:
            blob.seek(start)
            self._known.update(_keys(blob.read(_COMPARED_BYTES), size - start))
        blob.seek(0)

    def members(self) -> Members:
        pages = self._pages
        self._trunks = dict(pages.free_pages())
        for slot, start, end in self._unused():
            yield from self._in_page(slot, start, end)
        # Cells come first, since they take their overflow pages with them.
        for slot in range(pages.slots):
            if not pages.taken[slot] and (slot in self._trunks or self._holds_cells(slot)):
                yield from self._in_page(slot, 0, pages.usable)
        yield from self._in_chains()
        for each in self._fragments:  # last, since a whole copy may have been found
            yield from self._given(each, is_intact=False)
        yield from self._rest()

    def _rest(self) -> Members:
        """What may be a picture, though it is no copy of a row or of a file that was given."""
        pages, rest = self._pages, self._suspects().outside(self._judged_blocks())
        for slots in self._orphans:
            is_new = 2 * sum(rest[it] for it in slots) >= len(slots) * pages.usable
            if is_new and (find := self._with_start(slots)):
                yield from self._member(find, is_intact=False)
                rest.subtract({it: rest[it] for it in slots})
        if (size := rest.total()) >= _LEAST_UNREAD_BYTES:
            slot = min(+rest)
            log = " of its log" if 0 < pages.file_slots <= slot else ""
            reason = (
                f"about {size:,} bytes of deleted data may be pictures, and cannot be read; "
                f"the first are near byte {pages.start_of(slot):,}{log}"
            )
            yield Member("deleted/other-data", NotMedia(reason))

    def _with_start(self, slots: Sequence[int]) -> _Find | None:
        """Overflow pages, after the cell that lacks as many, or else after a header for them."""
        extents = list(self._extents(slots))
        for head in self._heads.pop(len(slots), ())[:_MOST_HEADS]:
            data = Extents([head, *extents])
            find = _Find(data, 0, data.size, "jpg", hole=range(head.size, head.size))
            found = next(files_in(_content(find), self._budget), None)
            if found and 2 * span_of(found)[1] > data.size:
                return find
        data = Extents(extents)
        header = rebuilt_start(data.read(min(data.size, IN_MEMORY_BYTES)) or b"")
        return _Find(data, 0, data.size, "jpg", header=header) if header else None

    def _extents(self, slots: Iterable[int]) -> Iterator[Extent]:
        for slot in slots:
            start = 4 + self._overwritten(slot)
            yield self._pages.extent(slot, start, self._pages.usable - start)

    def _unused(self) -> Iterator[tuple[int, int, int]]:
        return zip(*[iter(self._ranges)] * 3, strict=True)

    def _suspects(self) -> Suspects:
        """From the gaps between rows, free pages, and pages that a log has replaced."""
        pages, suspects = self._pages, Suspects()
        for slot, start, end in self._unused():
            suspects.note(slot, pages.read(slot)[start:end], is_one_value=False)
        is_free = bytearray(b"\1") * pages.slots
        for slot in pages.current_slots():
            is_free[slot] = slot in self._trunks
        for listed in self._trunks.values():
            for free in filter(None, map(pages.slot_of, listed)):
                is_free[free] = True
        for slot in range(pages.slots):
            if is_free[slot] and pages.taken[slot] != _LIVE:
                self._budget.report()
                page = pages.read(slot)[: pages.usable]
                if page[:1] in (b"\0", bytes([TABLE_LEAF])):
                    suspects.note(slot, page[4 + self._overwritten(slot) :], not page[0])
        return suspects

    def _overwritten(self, slot: int) -> int:
        """How many bytes of an overflow page's data the list of free pages has taken."""
        return 4 + 4 * len(self._trunks[slot]) if slot in self._trunks else 0

    def _judged_blocks(self) -> Iterator[bytes]:
        pages, unused = self._pages, sorted(self._unused(), reverse=True)
        for slot in range(pages.slots):
            if pages.taken[slot] == _LIVE:
                self._budget.report()
                page, position = pages.read(slot), 0
                while unused and unused[-1][0] == slot:
                    _, start, end = unused.pop()
                    yield page[position:start]
                    position = end
                yield page[position:]
        for find in self._judged:
            file = _window(find.data, find.start, find.size)
            yield from iter(partial(file.read, _COMPARED_BYTES), b"")

    def _holds_cells(self, slot: int) -> bool:
        return int.from_bytes(self._pages.read(slot, 1)) in (*PAGE_KINDS, ord("S"))

    def _in_page(self, slot: int, start: int, end: int) -> Members:
        self._budget.report()
        page = self._pages.read(slot)[:end]
        if page.count(0, start) >= len(page) - start:
            return
        position, recovered = start, []
        while self._tries_left and (found := _START.search(page, position)):
            at = found.start()
            magic = page[at : at + _MAGIC_BYTES]
            if magic in page[at + 1 : at + _LEAST_FILE_BYTES]:  # another has overwritten it
                self.search.note_false()
                position = found.end()
                recovered.append((at - start, position - start))
                continue
            records = _records_around(page + bytes(_PADDING), start, at)
            # The beginning of a live blob may run on into whatever has overwritten the rest.
            known = [it for it in records if self._is_known(magic, it.end - at)]
            size = self._whole_file_at(page[at:])
            if size and (not known or any(it.end == at + size for it in records)):
                position = at + size
            elif cell := self._overflowing(page, at, known or records):
                position, size = cell
                recovered.append((at - start, position - start))
                yield from self._blob(slot, page, at, position, size)
            elif known:
                position = found.end()
                recovered.append((at - start, position - start))
            else:
                position = found.end()
                self._tries_left -= 1
                if records and magic.startswith(b"\xff\xd8"):
                    self._note_head(self._pages.extent(slot, at, len(page) - at), records[0], at)
        data = Extents([self._pages.extent(slot, start, len(page) - start)])
        yield from self._searched(data, recovered)

    def _note_head(self, extent: Extent, record: _Record, start: int) -> None:
        local = self._pages.local_bytes(record.size, is_table=True)
        count = -((local - record.size) // (self._pages.usable - 4))
        if count and (size := min(extent.size, record.start + local - start)) > 0:
            self._heads.setdefault(count, []).append(extent._replace(size=size))

    def _whole_file_at(self, data: bytes) -> int:
        """Its size, or 0."""
        first = next(files_in(BytesIO(data), self._budget), None)
        return 0 if first is None or first.offset or first.damage else span_of(first)[1]

    def _overflowing(
        self, page: bytes, start: int, records: list[_Record]
    ) -> tuple[int, int] | None:
        """Where the blob at `start` leaves the page, and its size."""
        for header, size, _, end in records:
            for is_table in (True, False):
                pointer = header + self._pages.local_bytes(size, is_table)
                is_inside = start < pointer < end and pointer + 4 <= len(page)
                if is_inside and self._pages.may_have(int.from_bytes(page[pointer : pointer + 4])):
                    return pointer, end - start
        return None

    def _blob(self, slot: int, page: bytes, start: int, pointer: int, size: int) -> Members:
        pages, number = self._pages, int.from_bytes(page[pointer : pointer + 4])
        cell = hash((page[start:pointer], size, pages.slot_of(number, as_of=slot)))
        if cell in self._known:
            return
        self._known.add(cell)
        extents, left = [pages.extent(slot, start, pointer - start)], size - (pointer - start)
        is_intact, hole = True, None
        for each in self._chain(pages.slot_of(number, as_of=slot), slot, _RECOVERED):
            if each in self._trunks and not hole:
                hole = range(size - left, size - left + self._overwritten(each))
            extents.append(pages.extent(each, 4, min(left, pages.usable - 4)))
            is_intact &= each not in self._trunks
            if (left := left - extents[-1].size) <= 0:
                is_intact &= pages.read(each, 4) == bytes(4)
                break
        blob, is_intact = Extents(extents), is_intact and left <= 0
        own = page[start : pointer if len(extents) > 1 else start + _MAGIC_BYTES]
        key = _beginning_keys(own, size)[-1]
        if is_intact or key not in self._known:
            find = _Find(blob, 0, blob.size, "", None if is_intact else key, hole)
            found = next(files_in(_content(find), self._budget), None)
            suffix = found.name if found and not found.offset else "bin"
            if is_intact:
                yield from self._given(find._replace(suffix=suffix), is_intact=True)
            elif found:
                self._fragments.append(find._replace(suffix=suffix))

    def _chain(self, slot: int | None, as_of: int, allowed: int = 0) -> Iterator[int]:
        """Freed pages keep their links, but for one that becomes a page of the free list."""
        pages, seen = self._pages, set()
        while slot is not None and slot not in seen and pages.taken[slot] in (0, allowed):
            if self._holds_cells(slot):
                return
            seen.add(slot)
            self._budget.spend(pages.size)
            pages.taken[slot] = _RECOVERED
            yield slot
            listed = self._trunks.get(slot, [int.from_bytes(pages.read(slot, 4))])
            slot = pages.slot_of(listed[0], as_of) if listed else None

    def _in_chains(self) -> Members:
        """Overflow pages whose cell is lost, or in which a file follows a long text."""
        pages, follows = self._pages, bytearray(self._pages.slots)
        for slot in range(pages.slots):
            if not pages.taken[slot]:
                after = pages.slot_of(int.from_bytes(pages.read(slot, 4)), slot)
                if after is not None:
                    follows[after] = 1
        # The first page to be freed becomes the list, in which the next is the first entry.
        trunks = {pages.slot_of(it[0]): slot for slot, it in self._trunks.items() if it}
        for must_be_first in (True, False):
            for slot in range(pages.slots):
                if not (pages.taken[slot] or slot in self._trunks or must_be_first & follows[slot]):
                    chain = array("q", self._chain(slot, slot))
                    if chain and slot in trunks and not pages.taken[trunks[slot]]:
                        chain.insert(0, trunks[slot])
                    data = Extents(self._extents(chain))
                    if data.size > pages.usable or any(data.readall()):
                        self._orphans.append(chain)
                        yield from self._searched(data, [])

    def _searched(self, data: Extents, covered: list[tuple[int, int]]) -> Members:
        for found in self.search.finds(_window(data, 0, data.size), covered):
            if isinstance(found.content, Exception):  # `_rest` reports it
                continue
            start, end = span_of(found)
            found.content.seek(0)
            opening = found.content.read(_REBUILT_HEADER_BYTES if found.damage else 0)
            header = opening.partition(_window(data, start, end - start).read(_LEAST_FILE_BYTES))[0]
            find = _Find(data, start, end - start - len(header), found.name, header=header)
            if found.damage:
                self._fragments.append(find)
            else:
                yield from self._given(find, is_intact=True)

    def _is_known(self, beginning: bytes, size: int) -> bool:
        return _beginning_keys(beginning, size)[-1] in self._known

    def _is_new(self, file: BinaryIO, is_intact: bool) -> bool:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        keys = _keys(data := file.read(_COMPARED_BYTES), size)
        # A log alone lacks the pages that its database holds.
        if not is_intact and (size < _HEAD_BYTES or not self._pages.file_slots):
            return False
        is_new = keys[0 if is_intact else 1] not in self._known
        if size >= _HEAD_BYTES and data.startswith(_COMPRESSED):  # its end may be another's
            is_new &= not self._is_known(data, size)
        self._known.update(keys if is_intact else keys[1:2])
        return is_new

    def _given(self, find: _Find, is_intact: bool) -> Members:
        file = _window(find.data, find.start, find.size)
        if find.key not in self._known and self._is_new(file, is_intact):
            yield from self._member(find, is_intact)

    def _member(self, find: _Find, is_intact: bool) -> Members:
        """As a copy, since the log is closed before its members are read."""
        origin = find.data.origin(find.start)
        is_in_log = self._pages.is_in_log(origin) and bool(self._pages.file_slots)
        name = f"deleted/{'wal-' if is_in_log else ''}offset-{origin.start}.{find.suffix}"
        self._judged.append(find)
        self._budget.spend()
        if self._budget.wants(name):
            member = unpack(name, cast(ByteStream, _content(find)), self._budget.spend)
            member.role, member.offset = Role.EMBEDDED, None if is_in_log else origin.start
            member.damage = member.damage if is_intact else _INCOMPLETE
            yield member


def _content(find: _Find) -> BinaryIO:
    file = _window(find.data, find.start, find.size)
    if find.header:
        return joined([BytesIO(find.header), file])
    return BytesIO(repaired(file.read(), find.hole)) if find.size <= IN_MEMORY_BYTES else file


def _window(data: Extents, start: int, size: int) -> BinaryIO:
    return SharedFile(cast(BinaryIO, data)).window(start, size)


def _keys(data: bytes, size: int) -> list[int]:
    """By which a whole copy is known, a fragment, and a fragment whose full size is known."""
    return [hash((size, data)), hash(data[:_HEAD_BYTES]), *_beginning_keys(data, size)]


def _beginning_keys(data: bytes, size: int) -> list[int]:
    lengths = (it for it in (256, 768, 4096) if it <= len(data))
    return [hash((data[:it], size)) for it in (_MAGIC_BYTES, *lengths)]


def _records_around(page: bytes, least: int, start: int) -> list[_Record]:
    """Those that could have a blob at `start` or just before it, the likeliest first."""
    likely: list[_Record] = []
    possible: list[_Record] = []
    for header in range(start - 2, max(least, start - _MOST_HEADER_DISTANCE) - 1, -1):
        if record := _record(page, header, header + page[header], start):
            if _follows_its_size(page, record):
                return [record]
            likely.append(record)
        # The size of a freed cell overwrites its first four bytes, and so may its header's size.
        freed = int.from_bytes(page[header - 1 : header + 1])
        if start - header < freed <= len(page) - header + 3 and header > 3:
            following = int.from_bytes(page[header - 3 : header - 1])
            if not following or header - 3 + freed < following:
                ends = range(header + 2, min(start, header + _MOST_HEADER_BYTES) + 1)
                possible += filter(None, (_record(page, header, it, start) for it in ends))
    return sorted(likely + possible, key=lambda it: it.prefix > 0)


def _record(page: bytes, header: int, header_end: int, start: int) -> _Record | None:
    position, end, blob = header + 1, header_end, None
    while position < header_end <= start:
        serial_type, position = varint(page, position)
        first, end = end, end + value_bytes(serial_type)
        if blob is None and end > start:
            if start - first > _MOST_PREFIX_BYTES or end - start < _LEAST_FILE_BYTES:
                return None
            blob = start - first, end
    return _Record(header, end - header, *blob) if blob and position == header_end else None


def _follows_its_size(page: bytes, record: _Record) -> bool:
    """As it does in a cell, with or without a rowid between."""
    for position in range(record.start - 1, max(0, record.start - 14), -1):
        size, end = varint(page, position)
        if size == record.size and record.start in (end, varint(page, end)[1]):
            return True
    return False
