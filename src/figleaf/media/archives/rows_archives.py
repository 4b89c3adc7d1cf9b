"""The rows of the table of container formats for archives."""

import bz2
import gzip
import lzma
import re
import zipfile
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO

from figleaf.media.archives.holder import ContainerFormat, Holder
from figleaf.media.archives.members import ExpansionBudget, Members
from figleaf.media.archives.tar import compressed_members, is_tar, tar_members
from figleaf.media.archives.zip import zip_members

ReadMembers = Callable[[Holder, ExpansionBudget], Members]


def _begins(signature: bytes) -> Callable[[Holder], object]:
    pattern = re.compile(signature)
    return lambda it: pattern.match(it.head)


def _whole(read: Callable[[BinaryIO, ExpansionBudget], Members]) -> ReadMembers:
    def members(it: Holder, budget: ExpansionBudget) -> Members:
        it.covered.add(0, it.size)
        return read(it.file, budget)

    return members


def _compressed(decompress: Callable[[BinaryIO], Any]) -> ReadMembers:
    return lambda it, budget: _whole(partial(compressed_members, decompress, it.name))(it, budget)


def _ends_in_zip(it: Holder) -> bool:
    try:
        return b"PK\5\6" in it.tail and bool(zipfile.ZipFile(it.file).filelist)
    except (zipfile.BadZipFile, ValueError, NotImplementedError, OSError):
        return False


FORMATS = (
    ContainerFormat(
        "zip", _begins(rb"PK\x03\x04|PK\x05\x06|PK\x07\x08PK\x03\x04"), _whole(zip_members)
    ),
    ContainerFormat("tar", lambda it: is_tar(it.head), _whole(tar_members)),
    ContainerFormat("gz", _begins(rb"\x1f\x8b\x08"), _compressed(gzip.open)),
    ContainerFormat("bz2", _begins(rb"BZh[1-9]1AY&SY"), _compressed(bz2.open)),
    ContainerFormat("xz", _begins(rb"\xfd7zXZ\0"), _compressed(lzma.open)),
    ContainerFormat("zip", _ends_in_zip, _whole(zip_members), has_own_content=True),
)
