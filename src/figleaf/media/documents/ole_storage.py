"""The streams of an OLE compound file, read in place.

olefile reads the directory. It would hold each stream in memory, and not say where it lies.
"""

import struct
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

import olefile

from figleaf.media.carving.inner import files_in
from figleaf.media.containers.extents import Extent, Extents
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget, Members
from figleaf.media.containers.window import SharedFile
from figleaf.media.errors import Unreadable, describe
from figleaf.media.limits import MAX_COMPOUND_BYTES, refuse_over

MAX_ENTRIES = 200_000
_ENTRY_BYTES, _HEADER_TABLE_SECTORS = 128, 109

Entry = Any
"""One of olefile's directory entries, with a `name` and `kids`."""


class _Directory(olefile.OleFileIO):  # type: ignore[misc]
    """Refuses the tables on which olefile would loop."""

    def loadfat(self, header: bytes) -> None:
        needed = self.nb_sect // (self.sectorsize // 4)
        if self.num_difat_sectors and self.num_fat_sectors > _HEADER_TABLE_SECTORS + 2 * needed:
            raise ValueError("its allocation table is larger than the file")
        super().loadfat(header)

    def loaddirectory(self, sect: int) -> None:
        size = self.sectorsize * sum(1 for _ in _chain(self.fat, sect, bytearray(len(self.fat))))
        refuse_over(MAX_ENTRIES, size // _ENTRY_BYTES, "entries", "other")
        super().loaddirectory(sect)
        if self.root.used:
            raise ValueError("its directory holds itself")

    def _check_duplicate_stream(self, *_: object) -> None:
        """It takes quadratic time, and `_chain` does its work."""


def _chain(table: Sequence[int], sector: int, taken: bytearray) -> Iterator[int]:
    while sector < len(table) and not taken[sector]:
        taken[sector] = 1
        yield sector
        sector = table[sector]


class _Area(NamedTuple):
    file: SharedFile
    first: int
    sector_bytes: int
    table: Sequence[int]
    taken: bytearray

    def extents(self, sector: int, size: int) -> Iterator[Extent]:
        for each in _chain(self.table, sector, self.taken) if size else ():
            start = self.first + each * self.sector_bytes
            yield Extent(self.file, start, min(size, self.sector_bytes))
            if (size := size - self.sector_bytes) <= 0:
                return


class Storage:
    """Covers each stream that is opened, so that only slack and free sectors are left."""

    def __init__(self, holder: Holder, budget: ExpansionBudget) -> None:
        refuse_over(MAX_COMPOUND_BYTES, holder.size, "bytes", "other")
        self._holder, self._budget = holder, budget
        self.damage: str | None = None
        try:
            if holder.head[30:34] not in (b"\x09\0\6\0", b"\x0c\0\6\0"):
                raise ValueError("its sectors are of no known size")
            ole = _Directory(holder.shared.window(0, holder.size))
        except Unreadable:
            raise
        except Exception as error:
            raise Unreadable(f"damaged OLE file: {describe(error)}", "other") from error
        self.root: Entry = ole.root
        if ole.parsing_issues and any("DirEntry" in str(it) for it in ole.parsing_issues):
            self.damage = "its directory is broken"
        size = ole.sectorsize
        self._large = _Area(holder.shared, size, size, ole.fat, bytearray(len(ole.fat)))
        self._mini_stream = Extents(self._large.extents(ole.root.isectStart, ole.root.size))
        listed = Extents(self._large.extents(ole.minifatsect, self._mini_stream.size // 16 + 4))
        data = listed.readall()
        table = struct.unpack_from(f"<{len(data) // 4}I", data)[: -(-self._mini_stream.size // 64)]
        mini_file = SharedFile(self._mini_stream.opened())
        self._small = _Area(mini_file, 0, 64, table, bytearray(len(table)))

    def open(self, entry: Entry) -> BinaryIO:
        """Only once for each entry."""
        area = self._small if entry.is_minifat else self._large
        extents = area.extents(entry.isectStart, entry.size)
        stream = Extents(self._covering(self._in_file(extents) if entry.is_minifat else extents))
        if stream.size < entry.size:
            self.damage = "a stream is cut short"
        self._budget.spend(stream.size)
        return stream.opened()

    def files_in(self, entry: Entry) -> Members:
        return files_in(self.open(entry), self._budget)

    def _in_file(self, extents: Iterator[Extent]) -> Iterator[Extent]:
        for _, start, size in extents:
            origin = self._mini_stream.origin(start)
            yield origin._replace(size=min(size, origin.size))

    def _covering(self, extents: Iterator[Extent]) -> Iterator[Extent]:
        for file, start, size in extents:
            end = min(start + size, self._holder.size)
            self._holder.covered.add(start, end)
            yield Extent(file, start, max(0, end - start))


def is_stream(entry: Entry) -> bool:
    return bool(entry.entry_type == olefile.STGTY_STREAM)


def streams_under(entry: Entry) -> Iterator[Entry]:
    """In the order of their paths."""
    waiting = [entry]
    while waiting:
        if is_stream(each := waiting.pop()):
            yield each
        waiting += reversed(each.kids)
