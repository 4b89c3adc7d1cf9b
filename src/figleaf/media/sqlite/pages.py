"""The pages of a database and of its write-ahead log, and the records that lie in them.

SQLite's own library cannot read a file inside an archive without a copy, stops at damage, and
does not say which bytes no row uses.
"""

import os
import struct
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import BinaryIO, NamedTuple

from figleaf.media.containers.extents import Extent
from figleaf.media.containers.window import SharedFile
from figleaf.media.sqlite.journal import Record

LOG_MAGICS = (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83")
INDEX_INTERIOR, TABLE_INTERIOR, INDEX_LEAF, TABLE_LEAF = 2, 5, 10, 13
PAGE_KINDS = (INDEX_INTERIOR, TABLE_INTERIOR, INDEX_LEAF, TABLE_LEAF)
_PAGE_SIZES = {1 << power for power in range(9, 17)}
_ENCODINGS = {2: "utf-16-le", 3: "utf-16-be"}
_LOG_HEADER_BYTES, _FRAME_HEADER_BYTES, _FILE_HEADER_BYTES = 32, 24, 100
_NUMBER_BYTES = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0)
_FIRST_STRING_TYPE = 12


class Pages:
    """Each stored version of a page has a slot: first the database's, and then the log's."""

    def __init__(
        self,
        database: BinaryIO | None,
        log: BinaryIO | None,
        journal: tuple[int, Iterable[Record]] | None = None,
    ) -> None:
        """Raises `ValueError` if their size is unknown. With `journal`, the log is that."""
        header, log_header = _read(database, 0, _FILE_HEADER_BYTES), _read(log, 0, 32)
        log_size = int.from_bytes(log_header[8:12]) if log_header.startswith(LOG_MAGICS) else 0
        size = int.from_bytes(header[16:18]) if database else log_size
        size = journal[0] if journal else size
        self.size = 1 << 16 if size == 1 else size
        if self.size not in _PAGE_SIZES:
            raise ValueError("its pages are of no known size")
        self._files = database, log
        self._shared = [SharedFile(it) if it else None for it in self._files]
        self.file_slots = -(-database.seek(0, os.SEEK_END) // self.size) if database else 0
        if header[24:28] == header[92:96] and (declared := int.from_bytes(header[28:32])):
            self.file_slots = min(self.file_slots, declared)
        self.slots, self._last_committed = self.file_slots, self.file_slots - 1
        self._versions: dict[int, list[int]] = {}
        self._commits: list[int] = []
        self._journal_starts = array("q")
        if journal:
            self._read_journal(journal[1])
        elif log and log_size == self.size:
            self._read_log(log, log_header[16:24])
        self.taken = bytearray(self.slots)
        """Whether each slot is accounted for."""
        first = self.slot_of(1)
        header = (header if first is None else self.read(first)).ljust(_FILE_HEADER_BYTES, b"\0")
        self.usable = max(480, self.size - header[20])
        self.encoding = _ENCODINGS.get(header[59], "utf-8")
        self._first_free = int.from_bytes(header[32:36])
        self.end = self.start_of((self.file_slots or self.slots) - 1) + self.size
        """Of the last page in the database, or else in the log."""

    def _read_log(self, log: BinaryIO, salt: bytes) -> None:
        """Frames with another salt, and those after the last commit, are no part of it now."""
        is_current = True
        for _ in range((log.seek(0, os.SEEK_END) - 32) // (_FRAME_HEADER_BYTES + self.size)):
            header = _read(log, self.start_of(self.slots) - _FRAME_HEADER_BYTES, 16)
            number, is_commit, own_salt = struct.unpack(">II8s", header)
            is_current &= own_salt == salt
            self._versions.setdefault(number, []).append(self.slots)
            if is_commit:
                self._commits.append(self.slots)
                self._last_committed = self.slots if is_current else self._last_committed
            self.slots += 1

    def _read_journal(self, records: Iterable[Record]) -> None:
        for number, start, is_first in records:
            if is_first:
                self._commits.append(self.slots - 1)
            self._versions.setdefault(number, []).append(self.slots)
            self._journal_starts.append(start)
            self.slots += 1
        self._commits.append(self.slots - 1)
        self._last_committed = self._commits[0]

    def slot_of(self, number: int, as_of: int | None = None) -> int | None:
        """Of the page as it is now, or as it was when the slot `as_of` was written."""
        last = self._last_committed
        if as_of is not None:
            index = bisect_right(self._commits, as_of - 1)
            last = self._commits[index] if index < len(self._commits) else self.slots
            last = last if as_of >= self.file_slots else -1
        versions = self._versions.get(number, ())
        if index := bisect_right(versions, last):
            return versions[index - 1]
        return number - 1 if 0 < number <= self.file_slots else None

    def start_of(self, slot: int) -> int:
        if self._journal_starts:
            return self._journal_starts[slot]
        if (frames := slot - self.file_slots) < 0:
            return slot * self.size
        return _LOG_HEADER_BYTES + frames * self.size + (frames + 1) * _FRAME_HEADER_BYTES

    def read(self, slot: int, size: int | None = None) -> bytes:
        return _read(self._files[slot >= self.file_slots], self.start_of(slot), size or self.size)

    def extent(self, slot: int, start: int, size: int) -> Extent:
        file = self._shared[slot >= self.file_slots]
        assert file is not None
        return Extent(file, self.start_of(slot) + start, size)

    def is_in_log(self, extent: Extent) -> bool:
        return extent.file is self._shared[1]

    def may_have(self, number: int) -> bool:
        return 1 < number <= self.file_slots or number in self._versions

    def current_slots(self) -> Iterator[int]:
        in_log = sorted(it for it in self._versions if it > self.file_slots)
        slots = map(self.slot_of, chain(range(1, self.file_slots + 1), in_log))
        return (it for it in slots if it is not None)

    def free_pages(self) -> Iterator[tuple[int, list[int]]]:
        """The slot of each page of the list of free pages, and the numbers that it lists."""
        seen, number = set(), self._first_free
        while (slot := self.slot_of(number)) is not None and slot not in seen:
            seen.add(slot)
            page = self.read(slot).ljust(self.size, b"\0")
            number, count = struct.unpack_from(">II", page)
            yield slot, list(struct.unpack_from(f">{min(count, self.usable // 4 - 2)}I", page, 8))

    def local_bytes(self, size: int, is_table: bool) -> int:
        """How much of a record of this size lies in its cell, and not in overflow pages."""
        usable = self.usable
        most = usable - 35 if is_table else (usable - 12) * 64 // 255 - 23
        if size <= most:
            return size
        least = (usable - 12) * 32 // 255 - 23
        local = least + (size - least) % (usable - 4)
        return local if local <= most else least


def _read(file: BinaryIO | None, start: int, size: int) -> bytes:
    if file is None:
        return b""
    file.seek(start)
    return file.read(size)


def varint(data: bytes, position: int) -> tuple[int, int]:
    """Its value and its end. Raises `IndexError` past the end of the data."""
    value = 0
    for end in range(position + 1, position + 9):
        byte = data[end - 1]
        value = value << 7 | byte & 0x7F
        if byte < 0x80:
            return value, end
    return value << 8 | data[position + 8], position + 9


def value_bytes(serial_type: int) -> int:
    if serial_type < _FIRST_STRING_TYPE:
        return _NUMBER_BYTES[serial_type]
    return (serial_type - _FIRST_STRING_TYPE) // 2


class Field(NamedTuple):
    column: int
    start: int
    end: int
    is_text: bool


def fields_of(header: bytes) -> tuple[list[Field], int]:
    """The texts and blobs of a record, and its size. Raises `IndexError`."""
    return _cached_fields(header) if len(header) < 64 else _fields(header)


def _fields(header: bytes) -> tuple[list[Field], int]:
    fields, column, start = [], 0, len(header)
    _, position = varint(header, 0)
    while position < len(header):
        serial_type, position = varint(header, position)
        end = start + value_bytes(serial_type)
        if serial_type >= _FIRST_STRING_TYPE and end > start:
            fields.append(Field(column, start, end, bool(serial_type & 1)))
        column, start = column + 1, end
    return fields, start


_cached_fields = lru_cache(4096)(_fields)
