"""A range of a container's bytes, or several files in a row, as a file of its own."""

import errno
import io
import os
import threading
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, BinaryIO, cast

from figleaf.encoding import ByteStream

ReadAt = Callable[[int, memoryview], int]


class SharedFile:
    """Gives windows on one file. Each may be read on a thread of its own while the file is open
    and nothing else reads it, and none moves the file's position."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._lock = cast(io.BufferedIOBase, file), threading.Lock()

    def window(self, start: int, size: int) -> BinaryIO:
        return cast(BinaryIO, io.BufferedReader(_Window(self.read_at, start, size)))

    def stream(self, start: int, size: int) -> ByteStream:
        return io.BufferedReader(_Window(self.read_at, start, size))

    def read_at(self, start: int, buffer: memoryview) -> int:
        with self._lock:
            position = self._file.tell()
            try:
                self._file.seek(start)
                return self._file.readinto(buffer)
            finally:
                self._file.seek(position)


def joined(files: Sequence[BinaryIO]) -> BinaryIO:
    """Closing it leaves them open."""
    return in_a_row([(file.seek(0, os.SEEK_END), SharedFile(file).read_at) for file in files])


def in_a_row(parts: Sequence[tuple[int, ReadAt]], buffer_bytes: int = 8192) -> BinaryIO:
    """Each part has a size, and what reads it."""
    starts = [0, *accumulate(size for size, _ in parts)]

    def read_at(start: int, buffer: memoryview) -> int:
        number = bisect_right(starts, start) - 1
        return parts[number][1](start - starts[number], buffer[: starts[number + 1] - start])

    return cast(BinaryIO, io.BufferedReader(_Window(read_at, 0, starts[-1]), buffer_bytes))


class _Window(io.RawIOBase):
    def __init__(self, read_at: ReadAt, start: int, size: int) -> None:
        self._read_at, self._start, self._size, self._position = read_at, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if (left := self._size - self._position) <= 0:
            return 0
        count = self._read_at(self._start + self._position, memoryview(buffer)[:left])
        self._position += count
        return count

    def readall(self) -> bytes:
        """In as few reads as it can, where the default takes one for every 8 KB."""
        return b"".join(iter(lambda: self.read(max(0, self._size - self._position)), b""))
