"""Archives that are split into several files. A set is read once, under one of its volumes."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from io import BufferedIOBase
from itertools import accumulate, count
from pathlib import PurePath
from typing import BinaryIO, NamedTuple, cast

import filetype

from figleaf.encoding import looks_like_text
from figleaf.media.archives.zip import zip_members
from figleaf.media.archives.zip_entries import END_MARK, LOCAL_MARK, last_ends
from figleaf.media.carving.search import carved_members
from figleaf.media.containers.holder import ContainerFormat, Holder
from figleaf.media.containers.members import ExpansionBudget, Members, TooLarge
from figleaf.media.containers.window import ReadAt, in_a_row
from figleaf.media.errors import NotMedia, Unreadable

MOST_MISSING_IN_A_ROW = 8
_NUMBERED = re.compile(r"(.+)\.(\d{3,4})", re.DOTALL | re.ASCII)
_SPANNED = re.compile(r"(.+)\.z(x?)(\d{2,5})", re.DOTALL | re.ASCII | re.IGNORECASE)
_ARCHIVE_NAME = re.compile(r"\.(?:7z|zip|rar|tar|tgz|gz|bz2|xz|zst)\.\d+\Z", re.IGNORECASE)
_BUFFER_BYTES = 128 << 10
_MOST_NAMED = 3

ReadMembers = Callable[[Holder, ExpansionBudget], Members]


class Volume(NamedTuple):
    name: str
    size: int
    open: Callable[[], AbstractContextManager[BinaryIO]]
    read_at: ReadAt

    @staticmethod
    def of(holder: Holder) -> "Volume":
        name = PurePath(holder.name).name
        return Volume(name, holder.size, lambda: nullcontext(holder.file), holder.shared.read_at)

    @staticmethod
    def beside(holder: Holder, stem: str, ending: str) -> "Volume | None":
        """In any letter case that programs and file systems give it. No file is held open, since
        a set can have more volumes than a process can have files."""

        def opened() -> BinaryIO:
            if (file := holder.open_beside(name)) is None:
                raise OSError(f"its volume {name} has gone")
            return file

        def read_at(start: int, buffer: memoryview) -> int:
            with opened() as file:
                file.seek(start)
                return cast(BufferedIOBase, file).readinto(buffer)

        *inner, last = ending.split(".")
        endings = [
            ending,
            *(f"{case('.'.join(inner))}.{other(last)}" for case in _CASES for other in _CASES),
        ]
        stems = (stem, stem.lower(), stem.upper())
        for name in dict.fromkeys(each + end for each in stems for end in endings):
            if (file := holder.open_beside(name)) is not None:
                with file:
                    return Volume(name, file.seek(0, os.SEEK_END), opened, read_at)
        return None

    def holder(self, neighbour: Holder) -> Holder:
        file = in_a_row([(self.size, self.read_at)])
        return Holder(file, self.name, open_beside=neighbour.open_beside)

    def is_same(self, holder: Holder) -> bool:
        """A name alone does not tell, since some file systems ignore letter case."""
        it = self.holder(holder)
        return (it.size, it.head, it.tail) == (holder.size, holder.head, holder.tail)


_CASES = (str.lower, str.upper, str.title)


def read_elsewhere(holder: Holder, main: Volume) -> NotMedia:
    holder.covered.add(0, holder.size)
    reason = f"a volume of a split archive, whose files are listed under {main.name}"
    return NotMedia(reason, "part of")


def missing(names: Sequence[str]) -> Unreadable:
    listed = ", ".join(names[:_MOST_NAMED])
    listed += f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    fault = f"the volumes {listed} are" if len(names) > 1 else f"the volume {listed} is"
    return Unreadable(f"a split archive, of which {fault} missing from its folder on disk", "other")


def set_members(
    holder: Holder, budget: ExpansionBudget, volumes: Sequence[Volume], read: ReadMembers
) -> Members:
    """The volumes are read and searched as one file, so offsets count through all of them."""
    if len(volumes) == 1:
        yield from read(holder, budget)
        return
    budget.widen(sum(it.size for it in volumes if it.read_at is not _zeros) - holder.size)
    holder.covered.add(0, holder.size)
    file = in_a_row([(it.size, it.read_at) for it in volumes], _BUFFER_BYTES)
    whole, fault = Holder(file, PurePath(holder.name).stem, holder.passwords), None
    for start, volume in zip(starts_of(volumes), volumes, strict=True):
        if volume.read_at is _zeros:
            whole.covered.add(start, start + volume.size)
    try:
        yield from read(whole, budget)
    except TooLarge:
        raise
    except Exception as error:
        fault = error
    yield from carved_members(whole, budget)
    if fault:
        raise fault


def starts_of(volumes: Sequence[Volume]) -> list[int]:
    return [0, *accumulate(volume.size for volume in volumes[:-1])]


def _zeros(_: int, buffer: memoryview) -> int:
    buffer[:] = bytes(len(buffer))
    return len(buffer)


class NumberedSet(NamedTuple):
    """Any archive, cut into `.001`, `.002` and so on."""

    formats: Sequence[ContainerFormat]

    def matches(self, holder: Holder) -> bool:
        if not (found := _NUMBERED.fullmatch(PurePath(holder.name).name)):
            return False
        if int(found[2]) == 1:
            return self._format_of(holder) is not None
        return self._first_of(holder, found) is not None

    def members(self, holder: Holder, budget: ExpansionBudget) -> Members:
        found = cast(re.Match[str], _NUMBERED.fullmatch(PurePath(holder.name).name))
        if int(found[2]) != 1 and (first := self._first_of(holder, found)):
            raise read_elsewhere(holder, first)
        volumes, absent = [Volume.of(holder)], []
        for number, volume in _following(holder):
            for gap in range(len(volumes) + 1, number):  # all but the last are of one size
                absent.append(f"{found[1]}.{gap:0{len(found[2])}}")
                volumes.append(volumes[0]._replace(read_at=_zeros))
            volumes.append(volume)
        try:
            read = cast(ContainerFormat, self._format_of(holder)).members
            is_cut = False
            for member in set_members(holder, budget, volumes, read):
                is_cut = member.damage is not None
                yield member
        except TooLarge:
            raise
        except Unreadable:
            if not absent and volumes[-1].size != holder.size:
                raise
            is_cut = True
        if is_cut and not absent and volumes[-1].size == holder.size:
            absent.append(f"{found[1]}.{len(volumes) + 1:0{len(found[2])}}")
        if absent:
            raise missing(absent)

    def _format_of(self, first: Holder) -> ContainerFormat | None:
        return next((each for each in self.formats if each.matches(first)), None)

    def _first_of(self, holder: Holder, found: re.Match[str]) -> Volume | None:
        """If that one's set takes this volume in."""
        first = _numbered(holder, found, 1)
        if first is None or self._format_of(first_holder := first.holder(holder)) is None:
            return None
        own = next((it for n, it in _following(first_holder) if n == int(found[2])), None)
        return first if own and own.is_same(holder) else None


def _numbered(holder: Holder, found: re.Match[str], number: int) -> Volume | None:
    stem, dot, kind = found[1].rpartition(".")
    stem, kind = (stem, dot + kind) if stem else (found[1], "")
    return Volume.beside(holder, stem, f"{kind}.{number:0{len(found[2])}}")


def _following(first: Holder) -> Iterator[tuple[int, Volume]]:
    found, last = cast(re.Match[str], _NUMBERED.fullmatch(PurePath(first.name).name)), 1
    for number in count(2):
        if volume := _numbered(first, found, number):
            yield (last := number), volume
        elif number - last > MOST_MISSING_IN_A_ROW:
            return


def is_spanned_zip(holder: Holder) -> bool:
    """`.z01`, `.z02` and so on, and then `.zip`, which has the directory."""
    return _last_volume_number(holder) > 0 or _main_of(holder) is not None


def spanned_zip_members(holder: Holder, budget: ExpansionBudget) -> Members:
    if main := _main_of(holder):
        raise read_elsewhere(holder, main)
    last, stem = _last_volume_number(holder), PurePath(holder.name).stem
    budget.spend(last * len(stem))
    present, absent = {}, []
    for number in range(last):
        budget.report()
        if volume := Volume.beside(holder, stem, ending := _spanned_ending(holder, number + 1)):
            present[number] = volume
        else:
            absent.append(stem + ending)
    volumes = [*present.values(), Volume.of(holder)]
    starts = dict(zip([*present, last], starts_of(volumes), strict=True))
    try:
        yield from set_members(holder, budget, volumes, partial(zip_members, volumes=starts))
    except Unreadable as fault:
        if not absent or isinstance(fault, TooLarge):
            raise
    if absent:
        raise missing(absent)


def _spanned_ending(main: Holder, number: int) -> str:
    return f".z{main.suffix.removeprefix('zip')}{number:02}"


def _last_volume_number(holder: Holder) -> int:
    if not holder.name.lower().endswith((".zip", ".zipx")):
        return 0
    end = next(last_ends(holder), None)
    if end is None or not end.directory_volume <= end.volume < 0xFFFF:
        return 0
    # Some programs count the one volume of a whole archive from 1.
    if end.volume == 1 and holder.head.startswith((LOCAL_MARK, END_MARK)):
        first = Volume.beside(holder, PurePath(holder.name).stem, _spanned_ending(holder, 1))
        return end.volume if first else 0
    return end.volume


def _main_of(holder: Holder) -> Volume | None:
    if not (found := _SPANNED.fullmatch(PurePath(holder.name).name)):
        return None
    if not (main := Volume.beside(holder, found[1], f".zip{found[2]}")):
        return None
    if not 0 < (number := int(found[3])) <= _last_volume_number(it := main.holder(holder)):
        return None
    own = Volume.beside(holder, PurePath(main.name).stem, _spanned_ending(it, number))
    return main if own and own.is_same(holder) else None


def is_lone_volume(holder: Holder) -> bool:
    """Unless it is a picture, video or text under the name of a volume."""
    if _absent_main(holder) is None:
        return False
    is_text = looks_like_text(holder.head) and looks_like_text(holder.tail)
    return not is_text and not (filetype.is_image(holder.head) or filetype.is_video(holder.head))


def _absent_main(holder: Holder) -> str | None:
    """The name of the volume without which this one is on its own."""
    name = PurePath(holder.name).name if holder.name[-1:].isdigit() else ""
    if (found := _NUMBERED.fullmatch(name)) and _ARCHIVE_NAME.search(name) and int(found[2]) > 1:
        is_there = _numbered(holder, found, 1) is not None
        return None if is_there else f"{found[1]}.{1:0{len(found[2])}}"
    if found := _SPANNED.fullmatch(name):
        ending = f".zip{found[2]}"
        return None if Volume.beside(holder, found[1], ending) else found[1] + ending
    return None


def lone_volume_members(holder: Holder, budget: ExpansionBudget) -> Members:
    """The search finds what is whole in it."""
    try:
        if LOCAL_MARK in holder.head[:8]:
            yield from zip_members(holder, budget)
    except Unreadable as fault:
        if isinstance(fault, TooLarge):
            raise
    raise missing([cast(str, _absent_main(holder))])
