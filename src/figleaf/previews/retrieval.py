"""Opens a file that a case lists, provided that it still has the bytes that were judged."""

import os
from contextlib import closing
from functools import lru_cache
from pathlib import PurePath
from typing import BinaryIO, cast

from figleaf.disk import sha256_of, stamp_of
from figleaf.media.archives.members import Allowance
from figleaf.media.archives.opening import container_in
from figleaf.media.faults import Unreadable
from figleaf.results import Listed
from figleaf.scanning.clerk import Clerk
from figleaf.scanning.items import Item
from figleaf.scanning.unpacking import Unpacking


def retrieve(listed: Listed) -> tuple[BinaryIO, str]:
    """The file and its suffix. It is kept open for the next call, so do not close it."""
    name = (listed.result.path or "").removesuffix(listed.member)
    disk = Item.at(PurePath(name).name, listed.location)
    with closing(disk):
        if isinstance(disk.member.content, Exception):
            raise disk.member.content
        now = stamp_of(cast(os.stat_result, disk.on_disk))
    item = _checked(
        disk.member.name,
        listed.location,
        listed.member,
        listed.result.sha256,
        now,
        now == listed.stamp,
    )
    return cast(BinaryIO, item.file), item.suffix


@lru_cache(1)
def _checked(
    name: str, location: str, member: str, sha256: str | None, stamp: str, is_same: bool
) -> Item:
    item = Item.at(name, location)
    is_same &= item.on_disk is not None and stamp_of(item.on_disk) == stamp
    if member and item.file is not None:
        item.path = ""
        item.allowance = Allowance(item.file.seek(0, os.SEEK_END), lambda _: None, only=member)
        item = _member(item, member)
    if (file := item.file) is None:
        raise Unreadable(str(item.member.content), "other")
    if (member or not is_same) and sha256_of(file) != sha256:
        raise Unreadable("it has changed since it was scanned", "other")
    return item


def _member(outer: Item, path: str) -> Item:
    with closing(outer):
        container = outer.file and container_in(outer.file, outer.member.name)
        if outer.file and container and outer.allowance:
            unpacking = Unpacking(outer, container.members(outer.file, outer.allowance), Clerk())
            while group := unpacking.next_group():
                for item in group:
                    if item.path == path:
                        return item
                    if path.startswith(f"{item.path}!/"):
                        return _member(item, path)
    raise Unreadable("it is no longer in its container", "other")
