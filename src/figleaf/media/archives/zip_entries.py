"""The records of a ZIP archive: its end, its directory and its local headers."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from figleaf.media.containers.holder import Holder
from figleaf.media.containers.times import DosFields, dos_fields, extra_fields

LOCAL_MARK, END_MARK, DESCRIPTOR_MARK = b"PK\3\4", b"PK\5\6", b"PK\7\x08"
ENCRYPTED_FLAG, SIZE_FOLLOWS_FLAG = 0x1, 0x8
_DIRECTORY_MARK, _END64_MARK, _LOCATOR_MARK = b"PK\1\2", b"PK\6\6", b"PK\6\7"
_LOCAL = struct.Struct("<6xHHHHIIIHH")
_LISTED = struct.Struct("<8xHHHHIIIHHHH2xII")
_END, _END64, _LOCATOR_BYTES = struct.Struct("<4xHH2xHII2x"), struct.Struct("<16xII8xQQQ"), 20
_MOST_COMMENT_BYTES = 0xFFFF
_ZIP64_FIELD, _UTF8_FLAG, _SEE_ZIP64 = 0x0001, 0x800, 0xFFFFFFFF


class Entry(NamedTuple):
    name: str
    flags: int
    method: int
    time: int
    date: int
    crc: int
    packed_size: int
    size: int
    extra: bytes
    offset: int
    """Of its local header, in its volume."""
    volume: int = 0
    mode: int = 0

    @property
    def dos_time(self) -> DosFields:
        return dos_fields(self.date, self.time)


class End(NamedTuple):
    volume: int
    """The number of the last volume, from 0."""
    directory_volume: int
    entries: int
    directory_size: int
    directory_offset: int
    directory_end: int
    """Where the directory does end, in the holder."""

    @property
    def directory_start(self) -> int:
        return self.directory_end - self.directory_size

    @property
    def base(self) -> int:
        """What the offsets count from, which is not 0 if the archive follows something else."""
        return self.directory_start - self.directory_offset


def end_at(holder: Holder, position: int) -> End | None:
    if len(record := holder.read(position, _END.size)) < _END.size:
        return None
    start64 = position - _LOCATOR_BYTES - _END64.size
    if start64 >= 0:
        before = holder.read(start64, _END64.size + 4)
        if before.startswith(_END64_MARK) and before.endswith(_LOCATOR_MARK):
            return End._make((*_END64.unpack_from(before), start64))
    return End._make((*_END.unpack(record), position))


def last_ends(holder: Holder) -> Iterator[End]:
    """Those that are near enough to the end of the file to be its own, from the last."""
    start = max(0, holder.size - _MOST_COMMENT_BYTES - _END.size)
    tail = holder.read(start, holder.size - start)
    found = len(tail)
    while (found := tail.rfind(END_MARK, 0, found)) >= 0:
        if end := end_at(holder, start + found):
            yield end


def has_directory(holder: Holder, end: End) -> bool:
    if not end.directory_size:
        return end.directory_offset == end.directory_end == 0
    return end.directory_start >= 0 and holder.read(end.directory_start, 4) == _DIRECTORY_MARK


def directory(holder: Holder, end: End) -> Iterator[tuple[Entry, int]]:
    """Each entry up to any damage, and where its record ends."""
    file = holder.shared.window(end.directory_start, end.directory_size)
    while len(head := file.read(_LISTED.size)) == _LISTED.size and head[:4] == _DIRECTORY_MARK:
        flags, method, time, date, crc, packed, size, *lengths, volume, attributes, offset = (
            _LISTED.unpack(head)
        )
        name, extra, _ = map(file.read, lengths)
        size, packed, offset = _widened(extra, size, packed, offset)
        fields = flags, method, time, date, crc, packed, size, extra, offset
        entry = Entry(_name(name, flags), *fields, volume, attributes >> 16)
        yield entry, end.directory_start + file.tell()


def local_entry(holder: Holder, offset: int) -> tuple[Entry, int] | None:
    """What a member's own header says, and where its data begins."""
    head = holder.shared.window(offset, _LOCAL.size).read() if 0 <= offset < holder.size else b""
    if len(head) < _LOCAL.size or not head.startswith(LOCAL_MARK):
        return None
    flags, method, time, date, crc, packed, size, name_size, extra_size = _LOCAL.unpack(head)
    rest = holder.shared.window(offset + _LOCAL.size, name_size + extra_size).read()
    name, extra = _name(rest[:name_size], flags), rest[name_size:]
    size, packed = _widened(extra, size, packed)
    entry = Entry(name, flags, method, time, date, crc, packed, size, extra, offset)
    return entry, offset + _LOCAL.size + name_size + extra_size


def _widened(extra: bytes, *numbers: int) -> tuple[int, ...]:
    if _SEE_ZIP64 not in numbers:
        return numbers
    field = dict(extra_fields(extra)).get(_ZIP64_FIELD, b"")
    wide = iter(struct.unpack_from(f"<{len(field) // 8}Q", field))
    return tuple(next(wide, it) if it == _SEE_ZIP64 else it for it in numbers)


def _name(raw: bytes, flags: int) -> str:
    raw = raw.partition(b"\0")[0]
    with suppress(UnicodeError):  # many programs write UTF-8 without saying so
        return raw.decode(errors="surrogateescape" if flags & _UTF8_FLAG else "strict")
    return raw.decode("cp437")
