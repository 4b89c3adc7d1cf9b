"""A container's members, each under a path of its own, and the way back to one of them."""

import os
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from figleaf.media.containers.members import (
    IN_MEMORY_BYTES,
    ExpansionBudget,
    Member,
    Members,
    path_part,
)
from figleaf.media.errors import NotMedia, Unreadable, describe
from figleaf.passwords import Password
from figleaf.results import Status
from figleaf.scanning.hooks import ScanHooks
from figleaf.scanning.item import Item

_MEMBERS_AT_ONCE = 32


class Address(NamedTuple):
    """Where a file is, on disk or inside others. Any process can open it from this."""

    name: str
    """Of the file on disk, as a scan called it."""
    location: str
    member: str = ""
    """The rest of the path, such as !/b.jpg."""
    passwords: tuple[Password, ...] = ()

    def open(self) -> Item:
        """Never raises: the item holds any fault. Closing it closes its containers."""
        item = Item.at(self.name, self.location)
        if self.member and item.file is not None:
            size = item.file.seek(0, os.SEEK_END)
            item.path, item.budget = "", ExpansionBudget(size, lambda _: None, only=self.member)
            while item.path != self.member and item.file is not None:
                item = _step_towards(self.member, item, self.passwords)
        return item


def _step_towards(path: str, outer: Item, passwords: Sequence[Password]) -> Item:
    """The member of `outer` that is at `path`, or holds it."""
    reason = "it is not in its container"
    if (container := outer.find_container(passwords)) and outer.budget:
        unpacking = Unpacking(outer, container.members(outer.budget), ScanHooks())
        for item in chain.from_iterable(iter(unpacking.next_group, [])):
            if f"{path}!/".startswith(f"{item.path}!/"):
                item.owned_container = outer
                return item
        reason = f"its container cannot be read: {unpacking.gap[1]}" if unpacking.gap else reason
    outer.close()
    return Item(path, Member(path, Unreadable(reason, "other")))


def item_named(path: str, passwords: tuple[Password, ...] = ()) -> Item:
    """A file, or one inside another, such as a.zip!/b.jpg."""
    outer, mark, member = (path, "", "") if Path(path).exists() else path.partition("!/")
    return Address(outer, outer, mark + member, passwords).open()


class Unpacking:
    def __init__(self, item: Item, members: Members, hooks: ScanHooks) -> None:
        self._item, self._members, self._hooks = item, members, hooks
        self._names: Counter[str] = Counter()
        self.gap: tuple[Status, str] | None = None
        self.file_type: str | None = None

    def next_group(self) -> list[Item]:
        if not self.gap and (reason := self._hooks.enter(self._item.path, is_container=True)):
            self.gap = "error", reason
        group: list[Item] = []
        size = 0
        while not self.gap and len(group) < _MEMBERS_AT_ONCE and size < IN_MEMORY_BYTES:
            if (member := self._next()) is None:
                break
            outer = self._item
            member.mail = member.mail or outer.member.mail
            path = f"{outer.path or ''}!/{self._unique(member.name)}"
            group.append(Item(path, member, None, outer.depth + 1, outer.budget, outer.origin))
            group[-1].change_check = outer.change_check
            if file := group[-1].file:
                size += file.seek(0, os.SEEK_END)
                file.seek(0)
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
