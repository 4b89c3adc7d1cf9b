"""The header of a 7z archive: its folders, each a graph of coders, and its files."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from io import BytesIO
from typing import NamedTuple

START_BYTES = 32
HEADER, ENCODED_HEADER = 0x01, 0x17
_END, _ARCHIVE_PROPERTIES, _ADDITIONAL_STREAMS, _MAIN_STREAMS, _FILES = 0, 2, 3, 4, 5
_PACK_INFO, _UNPACK_INFO, _SUBSTREAMS, _SIZE, _CRC, _FOLDER, _UNPACK_SIZE = range(6, 13)
_STREAM_COUNTS, _EMPTY_STREAM, _EMPTY_FILE, _NAME, _MODIFIED, _ATTRIBUTES = 13, 14, 15, 17, 20, 21
_HAS_STREAM_COUNTS, _HAS_PROPERTIES, _HAS_UNIX_MODE = 0x10, 0x20, 0x8000
_MOST_CODERS = 32
_BYTES_AN_ITEM = 1024  # what each file or stream that a header declares is charged


class Coder(NamedTuple):
    method: bytes
    properties: bytes
    inputs: range


@dataclass
class Folder:
    coders: list[Coder]
    bonds: dict[int, int]
    """The coder that feeds each input."""
    packed_inputs: list[int]
    packed: dict[int, tuple[int, int]] = field(default_factory=dict)
    """The start and size in the archive of each other input."""
    sizes: list[int] = field(default_factory=list)
    """Of each coder's output."""
    streams: list[tuple[int, int | None]] = field(default_factory=list)
    """The size and CRC-32 of each file in it."""

    @property
    def last_coder(self) -> int:
        return min(set(range(len(self.coders))) - set(self.bonds.values()))


class File(NamedTuple):
    name: str
    has_stream: bool
    is_folder: bool
    modified: int
    mode: int


class HeaderReader:
    """Raises `ValueError`, or a `LookupError`, for what makes no sense."""

    def __init__(self, data: bytes, spend: Callable[[int], None]) -> None:
        self._data, self._spend = BytesIO(data), spend

    def _take(self, size: int) -> bytes:
        if size >> 32 or len(data := self._data.read(size)) < size:
            raise ValueError("its header ends early")
        return data

    def _fixed(self, size: int) -> int:
        return int.from_bytes(self._take(size), "little")

    def number(self) -> int:
        first = self._fixed(1)
        more = 8 - (first ^ 0xFF).bit_length()
        return self._fixed(more) | (first & 0x7F >> more) << 8 * more

    def _count(self) -> int:
        self._spend(_BYTES_AN_ITEM * (count := self.number()))
        return count

    def _expect(self, wanted: int, found: int | None = None) -> None:
        if wanted != (self.number() if found is None else found):
            raise ValueError("its header is not valid")

    def _bits(self, count: int) -> list[bool]:
        data = self._take(-(-count // 8))
        return [bool(data[index >> 3] & 0x80 >> index % 8) for index in range(count)]

    def _defined(self, count: int) -> list[bool]:
        return [True] * count if self._fixed(1) else self._bits(count)

    def _crcs(self, count: int) -> list[int | None]:
        return [self._fixed(4) if is_defined else None for is_defined in self._defined(count)]

    def header(self) -> tuple[list[Folder], list[File]]:
        if (kind := self.number()) == _ARCHIVE_PROPERTIES:
            while self.number():
                self._take(self.number())
            kind = self.number()
        if kind == _ADDITIONAL_STREAMS:
            self.folders()
            kind = self.number()
        folders = []
        if kind == _MAIN_STREAMS:
            folders, kind = self.folders(), self.number()
        return folders, list(self._files()) if kind == _FILES else []

    def folders(self) -> list[Folder]:
        packed, folders = [], []
        if (kind := self.number()) == _PACK_INFO:
            packed, kind = self._packed(), self.number()
        if kind == _UNPACK_INFO:
            folders, kind = self._unpack_info(), self.number()
        if kind == _SUBSTREAMS:
            self._substreams(folders)
            kind = self.number()
        self._expect(_END, kind)
        packed.reverse()
        for folder in folders:
            folder.packed = {index: packed.pop() for index in folder.packed_inputs}
        return folders

    def _packed(self) -> list[tuple[int, int]]:
        position, count, packed = START_BYTES + self.number(), self._count(), []
        self._expect(_SIZE)
        for _ in range(count):
            packed.append((position, size := self.number()))
            position += size
        if (kind := self.number()) == _CRC:
            self._crcs(count)
            kind = self.number()
        self._expect(_END, kind)
        return packed

    def _unpack_info(self) -> list[Folder]:
        self._expect(_FOLDER)
        count = self._count()
        self._expect(0)  # they are here, not in another stream
        folders = [self._folder() for _ in range(count)]
        self._expect(_UNPACK_SIZE)
        for folder in folders:
            folder.sizes = [self.number() for _ in folder.coders]
        crcs: list[int | None] = [None] * count
        if (kind := self.number()) == _CRC:
            crcs, kind = self._crcs(count), self.number()
        self._expect(_END, kind)
        for folder, crc in zip(folders, crcs, strict=True):
            folder.streams = [(folder.sizes[folder.last_coder], crc)]
        return folders

    def _folder(self) -> Folder:
        coders, inputs = [], 0
        for _ in range(self._count()):
            flags, count = self._fixed(1), 1
            method = self._take(flags & 15)
            if flags & _HAS_STREAM_COUNTS:
                count = self.number()
                self._expect(1)
            properties = self._take(self.number()) if flags & _HAS_PROPERTIES else b""
            coders.append(Coder(method, properties, range(inputs, inputs := inputs + count)))
            if not count or inputs > _MOST_CODERS:
                raise ValueError("its header is not valid")
        bonds = {self.number(): self.number() for _ in coders[1:]}
        self._expect(len(coders) - 1, len(set(bonds.values())))  # so that there is no loop
        free = [index for index in range(inputs) if index not in bonds]
        return Folder(coders, bonds, free if len(free) == 1 else [self.number() for _ in free])

    def _substreams(self, folders: list[Folder]) -> None:
        counts = [1] * len(folders)
        if (kind := self.number()) == _STREAM_COUNTS:
            counts, kind = [self._count() for _ in folders], self.number()
        for folder, count in zip(folders, counts, strict=True):
            if count != 1:
                sizes = [self.number() for _ in range(count - 1)]
                if (last := folder.streams[0][0] - sum(sizes)) < 0 or (sizes and kind != _SIZE):
                    raise ValueError("its header is not valid")
                folder.streams = [(size, None) for size in [*sizes, last][:count]]
        if (kind := self.number() if kind == _SIZE else kind) == _CRC:
            unknown = sum(crc is None for folder in folders for _, crc in folder.streams)
            crcs, kind = iter(self._crcs(unknown)), self.number()
            for folder in folders:
                folder.streams = [(n, next(crcs) if c is None else c) for n, c in folder.streams]
        self._expect(_END, kind)

    def _files(self) -> Iterator[File]:
        count, properties = self._count(), {}
        while kind := self.number():
            self._spend(_BYTES_AN_ITEM)
            properties[kind] = HeaderReader(self._take(self.number()), self._spend)

        def bits(kind: int, count: int) -> list[bool]:
            return properties[kind]._bits(count) if kind in properties else [False] * count

        def numbers(kind: int, size: int) -> list[int]:
            if (it := properties.get(kind)) is None:
                return [0] * count
            defined = it._defined(count)
            it._expect(0)
            return [it._fixed(size) if is_defined else 0 for is_defined in defined]

        empty = bits(_EMPTY_STREAM, count)
        empty_files = iter(bits(_EMPTY_FILE, sum(empty)))
        text = properties[_NAME]._data.read()[1:] if _NAME in properties else b""
        names = iter(text.decode("utf-16-le", "replace").split("\0", count))
        times, attributes = numbers(_MODIFIED, 8), numbers(_ATTRIBUTES, 4)
        for is_empty, time, bits_set in zip(empty, times, attributes, strict=True):
            mode = bits_set >> 16 if bits_set & _HAS_UNIX_MODE else 0
            is_folder = is_empty and not next(empty_files)
            yield File(next(names, ""), not is_empty, is_folder, time, mode)
