"""The driver's record of the members that one worker has handed over to idle ones."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

Worker = TypeVar("Worker", bound=Hashable)


@dataclass
class SharedGroup(Generic[Worker]):
    takers: list[Worker]
    """Set aside for it, and not yet given their members."""
    outcomes: list[object] = field(default_factory=list)
    pending: dict[Worker, slice] = field(default_factory=dict)
    is_awaited: bool = False

    def divide(self, members: Sequence[object]) -> Iterator[tuple[Worker, Sequence[object]]]:
        takers, self.takers, self.outcomes = self.takers, [], [None] * len(members)
        for number, taker in enumerate(takers):
            self.pending[taker] = turns = slice(number, None, len(takers))
            yield taker, members[turns]

    def end(self, taker: Worker, outcomes: Sequence[object] | None) -> None:
        """`outcomes` is None if the taker was lost."""
        if taker in self.takers:
            self.takers.remove(taker)
        if (turns := self.pending.pop(taker, None)) and outcomes is not None:
            self.outcomes[turns] = outcomes
