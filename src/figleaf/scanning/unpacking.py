"""A container's members in groups, each member under a path of its own."""

import os
from collections import Counter

from figleaf.media.archives.members import IN_MEMORY_BYTES, Member, Members, path_part
from figleaf.media.faults import NotMedia, Unreadable, describe
from figleaf.results import Status
from figleaf.scanning.clerk import Clerk
from figleaf.scanning.items import Item

_MEMBERS_AT_ONCE = 32


class Unpacking:
    def __init__(self, item: Item, members: Members, clerk: Clerk) -> None:
        self._item, self._members, self._clerk = item, members, clerk
        self._names: Counter[str] = Counter()
        self.gap: tuple[Status, str] | None = None
        self.file_type: str | None = None

    def next_group(self) -> list[Item]:
        if not self.gap and (reason := self._clerk.enter(self._item.path, is_container=True)):
            self.gap = "error", reason
        group: list[Item] = []
        size = 0
        while not self.gap and len(group) < _MEMBERS_AT_ONCE and size < IN_MEMORY_BYTES:
            if (member := self._next()) is None:
                break
            outer = self._item
            path = f"{outer.path or ''}!/{self._unique(member.name)}"
            group.append(Item(path, member, None, outer.depth + 1, outer.allowance, outer.origin))
            size += file.seek(0, os.SEEK_END) if (file := group[-1].file) else 0
        return group

    def _next(self) -> Member | None:
        try:
            return next(self._members, None)
        except NotMedia as why:
            self.gap, self.file_type = ("skipped", str(why)), why.file_type
        except Unreadable as why:
            self.gap = "error", str(why)
        except Exception as error:  # whatever one file provokes, it costs only that file
            self.gap = "error", f"cannot be unpacked: {describe(error)}"
        return None

    def _unique(self, name: str) -> str:
        """An archive may hold one name twice."""
        name = path_part(name)
        while self._names[name]:
            self._names[name] += 1
            name = f"{name} ({self._names[name]})"
        self._names[name] = 1
        return name
