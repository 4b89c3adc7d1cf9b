"""Reads files at any length of path without leaving a trace, and writes them whole."""

import hashlib
import os
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path, PurePath
from typing import BinaryIO, TypeVar, cast

from figleaf.errors import SetupError

Answer = TypeVar("Answer")

_LONGEST = 250  # characters, of up to four bytes: systems take from 1,024 bytes in one call
_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_KEEP_ACCESS_TIME = getattr(os, "O_NOATIME", 0)
_NAME_SURROGATE = 0x20000000  # in the tag of a Windows reparse point that stands for another path


def status_of(path: str, follow: bool = False) -> os.stat_result:
    return _reach(path, lambda rest, at: os.stat(rest, dir_fd=at, follow_symlinks=follow))


def stamp_of(info: os.stat_result) -> str:
    """Differs once a file has changed: its time of change cannot be set back, as others can."""
    # Only Windows has st_birthtime_ns. There, st_ctime is that from stat, but not from fstat.
    return f"{info.st_size} {info.st_mtime_ns} {getattr(info, 'st_birthtime_ns', info.st_ctime_ns)}"


def stamp_beside(path: str, name: str) -> str:
    """Of another file in the same folder. It is empty if there is none."""
    try:
        return stamp_of(status_of(str(PurePath(path).with_name(name))))
    except (OSError, ValueError):
        return ""


def is_link(info: os.stat_result) -> bool:
    """A symbolic link, or on Windows a junction or the like, whose mode is that of a folder."""
    return stat.S_ISLNK(info.st_mode) or bool(getattr(info, "st_reparse_tag", 0) & _NAME_SURROGATE)


def suffix_of(name: str | PurePath) -> str:
    return PurePath(name).suffix[1:].lower()


def names_in(folder: str) -> list[str]:
    if os.listdir not in os.supports_fd:
        return os.listdir(folder)  # noqa: PTH208
    descriptor = _reach(folder, lambda rest, at: _open(rest, at, _READ | os.O_DIRECTORY))
    try:
        return os.listdir(descriptor)  # noqa: PTH208
    finally:
        os.close(descriptor)


def open_regular(path: str) -> BinaryIO | None:
    """None for a pipe or a device, which opening could block on or set going."""
    if not stat.S_ISREG(status_of(path, follow=True).st_mode):
        return None
    # By descriptor, so that FFmpeg never sees the name and guesses a format from it.
    return os.fdopen(_reach(path, lambda rest, at: _open(rest, at, _READ)), "rb")


def sha256_of(file: BinaryIO) -> str:
    file.seek(0)
    return hashlib.file_digest(cast(BytesIO, file), "sha256").hexdigest()


def _open(path: str, folder: int | None, flags: int) -> int:
    try:
        return os.open(path, flags | _KEEP_ACCESS_TIME, dir_fd=folder)
    except PermissionError:  # only its owner may ask for that
        return os.open(path, flags, dir_fd=folder)


def _reach(path: str, call: Callable[[str, int | None], Answer]) -> Answer:
    folder = None
    try:
        while len(path) > _LONGEST and os.open in os.supports_dir_fd:
            if (cut := max(path.rfind("/", 1, _LONGEST), path.find("/", 1))) < 0:
                break
            flags = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY
            outer, folder = folder, os.open(path[:cut], flags, dir_fd=folder)
            if outer is not None:
                os.close(outer)
            path = path[cut:].lstrip("/") or "."
        return call(path, folder)
    finally:
        if folder is not None:
            os.close(folder)


def temporary_folder() -> str:
    """For tempfile's `dir`. Left to itself, tempfile passes over a folder that is full or missing
    and takes the next that works, down to the current one."""
    named = os.environ.get("TMPDIR") or os.environ.get("TEMP") or os.environ.get("TMP")
    usual = os.path.expandvars(r"%SYSTEMROOT%\Temp") if os.name == "nt" else "/tmp"
    return named or tempfile.tempdir or usual


@contextmanager
def writing_temporary() -> Iterator[str]:
    """Gives the temporary folder, and names it in any `OSError`."""
    folder = temporary_folder()
    try:
        yield folder
    except OSError as error:
        reason = f"cannot write to the temporary folder {folder} (TMPDIR): {error.strerror}"
        raise OSError(error.errno, reason) from error


def require_free(path: Path, overwrite: bool) -> None:
    if not path.resolve().parent.is_dir():
        raise SetupError(f"cannot write {path}: there is no such folder")
    if path.exists() and path.stat().st_size and not overwrite:
        raise SetupError(f"{path} exists; --overwrite replaces it")


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A hidden draft beside `path`, which takes its place unless there is an exception."""
    draft = path.resolve().with_name(f".figleaf-{os.urandom(8).hex()}{path.suffix}")
    draft.touch(exist_ok=False)
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path.resolve())
    finally:
        draft.unlink(missing_ok=True)
