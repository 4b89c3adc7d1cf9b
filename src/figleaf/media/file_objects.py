"""A caller's open file, as one that a scan may seek in and close."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, cast

from figleaf.fileio import temporary_folder, writing_temporary
from figleaf.media.containers.members import IN_MEMORY_BYTES

_BLOCK_BYTES = 1 << 20
# Others, such as a GzipFile, may seek by reading again from the start.
_SEEK_QUICKLY = (io.BytesIO, io.FileIO, io.BufferedReader, io.BufferedRandom)


@contextmanager
def whole_file(file: Any, on_block: Callable[[], None] = lambda: None) -> Iterator[BinaryIO]:
    """All of it if it can seek, which leaves it where it was; otherwise what remains."""
    with ExitStack() as stack:
        if can_seek := file.seekable() if hasattr(file, "seekable") else hasattr(file, "seek"):
            stack.callback(file.seek, file.tell())
            file.seek(0)
        if not can_seek or not isinstance(file, _SEEK_QUICKLY):
            copy = stack.enter_context(
                SpooledTemporaryFile(IN_MEMORY_BYTES, dir=temporary_folder())
            )
            while (block := file.read(_BLOCK_BYTES)) != b"":
                if block is None:
                    raise BlockingIOError("it is set not to wait for data")
                with writing_temporary():
                    copy.write(block)
                on_block()
            file = copy
        yield cast(BinaryIO, stack.enter_context(io.BufferedReader(_View(file))))


class _View(io.RawIOBase):
    """Has no name for FFmpeg to guess a format from, and leaves the file open."""

    def __init__(self, file: Any) -> None:
        self._file = file
        file.seek(0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return int(self._file.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        return int(self._file.readinto(buffer))
