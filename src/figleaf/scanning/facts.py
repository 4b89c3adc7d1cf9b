"""A file's size, times and hashes."""

import hashlib
import os
from datetime import UTC, datetime, timedelta
from typing import BinaryIO

from figleaf.media.contents import Progress
from figleaf.scanning.clerk import Digests

NO_FACTS = dict.fromkeys(("size", "modified", "accessed", "changed", "md5", "sha1", "sha256"))
_BLOCK_BYTES = 1 << 18
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def digest(file: BinaryIO, progress: Progress) -> tuple[int, Digests]:
    """Its size and hashes, from one pass."""
    file.seek(0)
    hashes = [hashlib.new(name, usedforsecurity=False) for name in Digests._fields]
    while block := file.read(_BLOCK_BYTES):
        for each in hashes:
            each.update(block)
        progress(0.0)
    return file.tell(), Digests(*(each.hexdigest() for each in hashes))


def times_of(info: os.stat_result) -> dict[str, str | None]:
    return {
        "modified": iso_time(info.st_mtime),
        "accessed": iso_time(info.st_atime),
        "changed": iso_time(info.st_ctime),
    }


def iso_time(seconds: float | None) -> str | None:
    try:
        return None if seconds is None else (_EPOCH + timedelta(seconds=seconds)).isoformat()
    except (OverflowError, ValueError):  # damaged file systems hold any number
        return None
