"""RARLAB's UnRAR library. It only tests files, and so writes none: their bytes come by callback."""

import io
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from unrar.cffi.unrarlib import PyUNRARCALLBACKStub, ffi  # which defines the callback

from figleaf.fileio import writing_temporary
from figleaf.media.archives.volumes import Volume
from figleaf.media.containers.times import dos_fields, ntfs_time, zip_time

END, NO_VOLUME, BAD_PASSWORD = 10, 15, 24
_SPLIT_BEFORE, _ENCRYPTED, _FOLDER = 0x1, 0x4, 0x20
_SOLID, _ENCRYPTED_HEADERS = 0x8, 0x80
_GO_ON, _STOP = 1, -1
_MOST_PASSWORD_CHARACTERS = 127
_DESCRIPTORS = Path("/proc/self/fd")


class RarEntry(NamedTuple):
    name: str
    size: int
    modified: datetime | None
    window: int
    mode: int
    is_folder: bool
    is_link: bool
    is_encrypted: bool
    is_continued: bool
    is_rar5: bool


@contextmanager
def path_of(file: BinaryIO) -> Iterator[str]:
    """The library opens files by their paths. One that has none is copied."""
    raw = getattr(file, "raw", file)
    if isinstance(raw, io.FileIO) and _DESCRIPTORS.is_dir():
        yield str(_DESCRIPTORS / str(raw.fileno()))
    elif isinstance(raw, io.FileIO) and _has_path(raw):
        yield str(raw.name)
    else:
        with ExitStack() as stack:
            with writing_temporary() as folder:
                if _DESCRIPTORS.is_dir():
                    copy = stack.enter_context(tempfile.TemporaryFile(dir=folder))
                    path = _DESCRIPTORS / str(copy.fileno())
                else:
                    path = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=folder)), "a")
                    copy = stack.enter_context(path.open("wb+"))
                file.seek(0)
                shutil.copyfileobj(file, copy)
                copy.flush()
            yield str(path)


def _has_path(raw: io.FileIO) -> bool:
    with suppress(OSError):
        return isinstance(raw.name, str) and os.path.samestat(
            Path(raw.name).stat(), os.fstat(raw.fileno())
        )
    return False


class RarReader:
    """One pass over an archive, with one password. Each entry must be read or skipped."""

    def __init__(
        self, path: str, following: Sequence[Volume], password: str | None, is_listing: bool
    ) -> None:
        from unrar.cffi._unrarlib import lib

        self._lib, self._following, self._password = lib, following, password
        self._write: Callable[[bytes], bool] = lambda _: False
        self._fault: BaseException | None = None
        self._volume, self._was_asked = ExitStack(), False
        self._header = ffi.new("struct RARHeaderDataEx *")
        self.volumes_entered, self.lacks_volume, self.needs_password = 0, False, False
        name = ffi.new("wchar_t[]", path)
        mode = lib.C_RAR_OM_LIST_INCSPLIT if is_listing else lib.C_RAR_OM_EXTRACT
        request = {"ArcNameW": name, "OpenMode": mode}
        opened = ffi.new("struct RAROpenArchiveDataEx *", request)
        self._handle, self._callback = lib.RAROpenArchiveEx(opened), ffi.new_handle(self._called)
        self.code: int = opened.OpenResult
        """Why there are no more entries."""
        self.has_encrypted_headers = bool(opened.Flags & _ENCRYPTED_HEADERS)
        self.may_be_solid = bool(opened.Flags & (_SOLID | _ENCRYPTED_HEADERS))
        if self._handle:
            lib.RARSetCallbackPtr(self._handle, PyUNRARCALLBACKStub, self._callback)

    def close(self) -> None:
        if self._handle:
            self._lib.RARCloseArchive(self._handle)
        self._handle = self._callback = None
        self._volume.close()

    def entries(self) -> Iterator[RarEntry]:
        it = self._header
        while not self.code:
            self.code = self._checked(self._lib.RARReadHeaderEx(self._handle, it))
            if self.code:
                return
            is_rar5 = it.UnpVer >= 50
            # RAR 4 records the writer's wall clock, which the library takes for local time.
            wall_clock = dos_fields(it.FileTime >> 16, it.FileTime & 0xFFFF)
            yield RarEntry(
                _joining_surrogates(ffi.string(it.FileNameW)).replace(os.sep, "/"),
                it.UnpSizeHigh << 32 | it.UnpSize,
                ntfs_time(it.MtimeHigh << 32 | it.MtimeLow) if is_rar5 else zip_time(wall_clock),
                it.DictSize << 10,
                it.FileAttr if it.HostOS == 3 else 0,  # Unix
                bool(it.Flags & _FOLDER),
                bool(it.RedirType),
                bool(it.Flags & _ENCRYPTED),
                bool(it.Flags & _SPLIT_BEFORE),
                is_rar5,
            )

    def read(self, write: Callable[[bytes], bool]) -> int:
        """Gives 0, or the code of a fault. `write` stops it by giving False."""
        self._write = write
        return self._process(self._lib.C_RAR_TEST)

    def skip(self) -> None:
        """Except when listing, this would decompress a solid entry with no way to stop it."""
        self._process(self._lib.C_RAR_SKIP)

    def _process(self, operation: int) -> int:
        code = self._checked(self._lib.RARProcessFileW(self._handle, operation, ffi.NULL, ffi.NULL))
        self.code = NO_VOLUME if self.lacks_volume else 0
        return code

    def _checked(self, code: int) -> int:
        if self._fault:
            raise self._fault
        return code

    def _called(self, message: int, first: Any, second: int) -> int:
        try:
            return _GO_ON if self._answer(message, first, second) else _STOP
        except BaseException as error:  # none may pass through the library
            self._fault = error
            return _STOP

    def _answer(self, message: int, first: Any, second: int) -> bool:
        lib = self._lib
        if message == lib.UCM_PROCESSDATA:
            return not second or self._write(ffi.unpack(ffi.cast("char *", first), second))
        if message == lib.UCM_NEEDPASSWORDW:
            self.needs_password = True
            if self._password is not None:
                _put(first, self._password[:_MOST_PASSWORD_CHARACTERS])
            return self._password is not None
        if message == lib.UCM_CHANGEVOLUMEW:
            self.lacks_volume = self.volumes_entered >= len(self._following)
            if second:  # it has opened one
                self.volumes_entered, self._was_asked = self.volumes_entered + 1, False
            elif self.lacks_volume or self._was_asked:
                self.lacks_volume = True
            else:
                self._volume.close()
                file = self._volume.enter_context(self._following[self.volumes_entered].open())
                _put(first, self._volume.enter_context(path_of(file)))
                self._was_asked = True
            return not self.lacks_volume
        return bool(message == lib.UCM_CHANGEVOLUME and second)


def _joining_surrogates(name: str) -> str:
    """RAR 4 holds UTF-16, which the library gives unit by unit."""
    return name.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _put(address: Any, text: str) -> None:
    wide = ffi.new("wchar_t[]", text)
    ffi.memmove(ffi.cast("wchar_t *", address), wide, ffi.sizeof(wide))
