"""RAR archives and their volumes. Volumes with no gap between them are read under the first."""

import re
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from itertools import count
from pathlib import PurePath
from typing import NamedTuple

from figleaf.media.archives.libarchive import libarchive_members
from figleaf.media.archives.rar_blocks import RAR4, RAR5, BlockKind, blocks
from figleaf.media.archives.volumes import Volume, missing, read_elsewhere, set_members, starts_of
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget, Members
from figleaf.media.errors import NotMedia, Unreadable

_NEW_NAME = re.compile(r"(.*)(\.part)(\d{1,6})(\.rar)", re.DOTALL | re.ASCII | re.IGNORECASE)
_OLD_NAME = re.compile(r"(.*)\.(?:rar|([r-z])(\d\d))", re.DOTALL | re.ASCII | re.IGNORECASE)


class _Naming(NamedTuple):
    stem: str
    number: int
    """Of the volume at hand, from 0."""
    width: int | None
    """Of the number in `.part01.rar`. None is for `.rar`, `.r00`, `.r01` and so on."""

    @staticmethod
    def of(name: str) -> "_Naming":
        if found := _NEW_NAME.fullmatch(name):
            return _Naming(found[1], int(found[3]) - 1, len(found[3]))
        if (found := _OLD_NAME.fullmatch(name)) and found[2]:
            hundreds = ord(found[2].lower()) - ord("r")
            return _Naming(found[1], 1 + 100 * hundreds + int(found[3]), None)
        return _Naming(found[1] if found else name, 0 if found else -1, None)

    def ending(self, number: int) -> str:
        if self.width:
            return f".part{number + 1:0{self.width}}.rar"
        hundreds, rest = divmod(number - 1, 100)
        return f".{chr(ord('r') + hundreds)}{rest:02}" if number else ".rar"

    def name(self, number: int) -> str:
        return self.stem + self.ending(number)

    def volume(self, holder: Holder, number: int) -> Volume | None:
        volume = Volume.beside(holder, self.stem, self.ending(number))
        return volume if volume and _may_be_volume(volume.holder(holder)) else None


def _may_be_volume(holder: Holder) -> bool:
    first = next(blocks(holder.shared, 0, holder.size), None)
    return holder.head.startswith((RAR4, RAR5)) and first is not None and first.continues


def _run(holder: Holder) -> list[Volume]:
    naming, volumes = _Naming.of(PurePath(holder.name).name), [Volume.of(holder)]
    if naming.number >= 0 and _may_be_volume(holder):
        for number in count(naming.number + 1):
            if (volume := naming.volume(holder, number)) is None:
                break
            volumes.append(volume)
    return volumes


def _first_of(holder: Holder, naming: _Naming) -> Volume | None:
    """Another volume whose run takes this one in."""
    first, number = None, naming.number
    while number > 0 and (before := naming.volume(holder, number - 1)):
        first, number = before, number - 1
    own = first and _Naming.of(first.name).volume(holder, naming.number)
    return first if own and own.is_same(holder) else None


def rar_members(holder: Holder, budget: ExpansionBudget) -> Members:
    naming = _Naming.of(PurePath(holder.name).name)
    if first := _first_of(holder, naming):
        raise read_elsewhere(holder, first)
    volumes = _run(holder)
    yield from set_members(holder, budget, volumes, partial(_members, naming, volumes))


def _members(
    naming: _Naming, volumes: Sequence[Volume], whole: Holder, budget: ExpansionBudget
) -> Members:
    layout = _Layout(whole, volumes, budget)
    is_damaged, lacks_next, done = layout.is_cut, layout.lacks_next, 0
    if find_spec("unrar") is None:
        yield from libarchive_members(whole, budget, "rar5" if layout.is_rar5 else "rar")
        layout.cover(range(len(volumes)), whole.size, set())
        done = len(volumes)
    while done < len(volumes):  # damage ends a pass, and the next volume can be read anew
        from figleaf.media.archives import unrar
        from figleaf.media.archives.rar_files import RarFiles

        files = RarFiles(volumes[done:], whole.passwords, budget)
        try:
            yield from files.members()
        except NotMedia:
            whole.covered.add(0, len(RAR5))
            raise
        layout.cover(range(done, done := done + files.volumes_read), files.count, files.unread)
        lacks_next |= files.code == unrar.NO_VOLUME
        is_damaged |= files.code not in (unrar.END, unrar.NO_VOLUME)
    is_later = naming.number > 0 and layout.is_volume
    absent = [naming.name(naming.number - 1)] if is_later else []
    if lacks_next and naming.number >= 0:
        absent.append(naming.name(naming.number + len(volumes)))
    if absent:
        raise missing(absent)
    if lacks_next or layout.lacks_last:
        raise Unreadable("a volume of a split archive, whose other volumes are missing", "other")
    if is_damaged:
        raise Unreadable("the archive is damaged or cut short, and may have held more", "other")


class _Layout:
    def __init__(self, whole: Holder, volumes: Sequence[Volume], budget: ExpansionBudget) -> None:
        self._whole, self._files = whole, []
        self.is_rar5, self.is_volume = whole.head.startswith(RAR5), _may_be_volume(whole)
        self.is_cut = self.lacks_next = False
        for start, volume in zip(starts_of(volumes), volumes, strict=True):
            end, last, files = start + volume.size, None, []
            whole.covered.add(start, start + len(RAR4))
            for last in blocks(whole.shared, start, end):
                budget.spend(256)
                own_end = last.end if last.kind is BlockKind.RECOVERY else last.data
                whole.covered.add(last.start, min(own_end, end))
                if last.kind is BlockKind.FILE:
                    files.append(last._replace(end=min(last.end, end)))
            self._files.append(files)
            has_end = last is not None and last.kind in (BlockKind.END, BlockKind.ENCRYPTION)
            # Before RAR 3, nothing marks the end.
            self.is_cut |= not has_end and (self.is_rar5 or last is None or last.end != end)
            self.lacks_next = last is not None and last.kind is BlockKind.END and last.continues
        self.lacks_last = any(block.continues for block in self._files[0][:1])

    def cover(self, volumes: range, count: int, unread: set[int]) -> None:
        """The data of the first `count` files that begin in these volumes."""
        number = -1
        for block in (block for it in self._files[volumes.start : volumes.stop] for block in it):
            number += not block.continues
            if 0 <= number < count and number not in unread:
                self._whole.covered.add(block.data, block.end)
