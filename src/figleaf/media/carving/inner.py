"""Searches data that a reader has put together from its holder, such as an OLE stream."""

from collections.abc import Iterable
from io import BytesIO
from typing import BinaryIO

from figleaf.media.carving.search import carved_members
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget, Members
from figleaf.media.containers.window import joined
from figleaf.media.text.encoded_files import encoded_members


class _WantingAll(ExpansionBudget):
    """The reader renames what is found, so the search cannot tell which find is sought."""

    def __init__(self, budget: ExpansionBudget) -> None:
        super().__init__(0, lambda _: None)
        self._budget = budget

    def spend(self, *size: int) -> None:
        self._budget.spend(*size)

    def report(self, _: float = 0.0) -> None:
        self._budget.report()


def files_in(
    data: BinaryIO, budget: ExpansionBudget, covered: Iterable[tuple[int, int]] = ()
) -> Members:
    """Each is named by its suffix alone, and its offset counts in `data`."""
    # The search passes over a file at the very start, which it takes for the holder itself.
    holder = Holder(joined([BytesIO(b"\0"), data]), "")
    for start, end in covered:
        holder.covered.add(start + 1, end + 1)
    for member in carved_members(holder, _WantingAll(budget)):
        member.name, member.offset = member.name.partition(".")[2], (member.offset or 1) - 1
        yield member


def files_of(holder: Holder, budget: ExpansionBudget) -> Members:
    """Those in base64 or hex too."""
    yield from encoded_members(holder, _WantingAll(budget))
    yield from carved_members(holder, _WantingAll(budget))


def all_files_in(data: BinaryIO, budget: ExpansionBudget) -> Members:
    """As `files_of`, with any at the very start. The numbers in their names count from 1."""
    return files_of(Holder(joined([BytesIO(b"\0"), data]), ""), budget)


def named_within(kind: str, start: int, members: Members) -> Members:
    """After the block of their holder that they come from, such as zTXt-41.jpg."""
    for number, member in enumerate(members, 1):
        stem = f"{kind}-{start}" + (f"-{number}" if number > 1 else "")
        member.name, member.offset = f"{stem}.{member.name.partition('.')[2]}", start
        yield member
