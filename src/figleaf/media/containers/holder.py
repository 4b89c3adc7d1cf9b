"""A file that may hold others, and the parts of it that its readers have accounted for."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import BinaryIO, NamedTuple

from figleaf.fileio import suffix_of
from figleaf.media.containers.members import ExpansionBudget, MailHeaders, Member, Members, Role
from figleaf.media.containers.window import SharedFile
from figleaf.media.picture import Picture
from figleaf.options import SIGNATURE_BYTES
from figleaf.passwords import Password

_TAIL_BYTES = 1024


class ByteRanges:
    def __init__(self) -> None:
        self._ranges: list[tuple[int, int]] = []

    def add(self, start: int, end: int) -> None:
        if self._ranges and self._ranges[-1][0] <= start <= self._ranges[-1][1]:
            before, last = self._ranges.pop()
            start, end = before, max(end, last)
        if start < end:
            self._ranges.append((start, end))

    def gaps(self, size: int) -> Iterator[tuple[int, int]]:
        """All that is in no range, in order."""
        position = 0
        for start, end in (*sorted(self._ranges), (size, size)):
            if position < min(start, size):
                yield position, min(start, size)
            position = max(position, end)


@dataclass
class Holder:
    file: BinaryIO
    name: str
    passwords: Sequence[Password] = ()
    open_beside: Callable[[str], BinaryIO | None] = lambda _: None
    """Opens another file of its folder by name, such as an archive's next volume."""
    covered: ByteRanges = field(default_factory=ByteRanges)
    """What a reader has given as members or knows to hold none. The rest is searched."""
    picture: Picture | None = None
    """Its own first picture, if a scan has just judged that."""
    mail: MailHeaders | None = None
    """For a reader to set, if it is one message."""

    @cached_property
    def size(self) -> int:
        return self.file.seek(0, os.SEEK_END)

    @cached_property
    def head(self) -> bytes:
        return self.read(0, SIGNATURE_BYTES)

    @cached_property
    def tail(self) -> bytes:
        return self.read(max(0, self.size - _TAIL_BYTES), _TAIL_BYTES)

    @property
    def suffix(self) -> str:
        return suffix_of(self.name)

    @cached_property
    def shared(self) -> SharedFile:
        """Gives windows for members that are read in place."""
        return SharedFile(self.file)

    def read(self, start: int, size: int) -> bytes:
        self.file.seek(start)
        return self.file.read(size)

    def member_at(
        self, name: str, start: int, end: int, role: Role, budget: ExpansionBudget
    ) -> Members:
        """Covers those bytes, and gives them in place if the budget wants that name."""
        self.covered.add(start, end)
        budget.spend()
        if budget.wants(name):
            budget.spend(end - start)
            yield Member(name, self.shared.window(start, end - start), role=role, offset=start)


class ContainerFormat(NamedTuple):
    file_type: str
    matches: Callable[[Holder], object]
    """Is asked of every file, so it must be quick."""
    members: Callable[[Holder, ExpansionBudget], Members]
    """Gives the same names for the same bytes, so that a member can be found again."""
