"""Opens a file that a case lists, if it still has the bytes that were scanned."""

import os
from contextlib import closing
from functools import lru_cache
from pathlib import PurePath
from typing import BinaryIO, NamedTuple, cast

from figleaf.fileio import sha256_of, stamp_of
from figleaf.media.errors import Unreadable
from figleaf.options import with_password_advice
from figleaf.passwords import Password
from figleaf.results import Listed, Result
from figleaf.scanning.item import Item
from figleaf.scanning.unpacking import Address


class Retrieved(NamedTuple):
    result: Result
    file: BinaryIO
    """It is kept open for the next call, so do not close it."""
    suffix: str


def retrieve(listed: Listed, passwords: tuple[Password, ...]) -> Retrieved:
    name = (listed.result.path or "").removesuffix(listed.member)
    address = Address(PurePath(name).name, listed.location, listed.member, passwords)
    with closing(address._replace(member="").open()) as disk:
        disk.opened()
        now = stamp_of(cast(os.stat_result, disk.on_disk))
    item = _checked(address, listed.result.sha256, now, now == listed.stamp)
    return Retrieved(listed.result, cast(BinaryIO, item.file), item.suffix)


@lru_cache(1)
def _checked(address: Address, sha256: str | None, stamp: str, is_same: bool) -> Item:
    """A member has no stamp of its own, so its hash is always checked."""
    item = address.open()
    is_same &= item.on_disk is not None and stamp_of(item.on_disk) == stamp
    if (file := item.file) is None:
        raise Unreadable(with_password_advice(str(item.member.content)), "other")
    if not is_same and sha256_of(file) != sha256:
        raise Unreadable("it has changed since it was scanned", "other")
    return item
