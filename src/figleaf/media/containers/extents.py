"""A file whose bytes lie in pieces in another."""

import errno
import io
import os
from array import array
from bisect import bisect_right
from collections.abc import Iterable
from typing import Any, BinaryIO, NamedTuple, cast

from figleaf.media.containers.window import SharedFile


class Extent(NamedTuple):
    file: SharedFile
    start: int
    size: int


class Extents(io.RawIOBase):
    def __init__(self, extents: Iterable[Extent]) -> None:
        self._files: list[SharedFile] = []
        self._starts, self._places, self._position = array("q"), array("q", [0]), 0
        end = -1
        for file, start, size in extents:
            if start == end and file is self._files[-1]:
                self._places[-1] += size
            else:
                self._files.append(file)
                self._starts.append(start)
                self._places.append(self._places[-1] + size)
            end = start + size

    @property
    def size(self) -> int:
        return self._places[-1]

    def opened(self) -> BinaryIO:
        return cast(BinaryIO, io.BufferedReader(self))

    def origin(self, position: int) -> Extent:
        """Where the byte at `position` lies, with those that follow it there."""
        index = bisect_right(self._places, position) - 1
        start = self._starts[index] + position - self._places[index]
        return Extent(self._files[index], start, self._places[index + 1] - position)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self.size)[whence]) < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        view, total = memoryview(buffer), 0
        while total < len(view) and self._position < self.size:
            file, start, size = self.origin(self._position)
            if not (count := file.read_at(start, view[total : total + size])):
                break
            self._position += count
            total += count
        return total

    def readall(self) -> bytes:
        return self.read(max(0, self.size - self._position)) or b""
