"""Members of one container, as other workers take them and give their results back."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from io import BytesIO
from typing import NamedTuple, cast

from figleaf.media.containers.members import IN_MEMORY_BYTES, ExpansionBudget, Member, Role, Usage
from figleaf.scanning.hooks import Finding, ScanHooks
from figleaf.scanning.item import Item

_MEMBERS_BEFORE_SHARING = 256  # fewer are done before another worker has started


class SharedMember(NamedTuple):
    path: str | None
    member: Member
    depth: int


class Outcome(NamedTuple):
    findings: list[Finding]
    """The member's own comes last."""
    usage: Usage


class Sharing:
    """The side of the worker that reads the container."""

    def __init__(self, hooks: ScanHooks) -> None:
        self._hooks, self._met = hooks, 0

    def offer(self, items: list[Item]) -> tuple[list[Item], list[Item]]:
        """Gives those that it keeps, and those that others are now scanning."""
        self._met += len(items)
        is_worth_it = self._met >= _MEMBERS_BEFORE_SHARING and any(map(_may_go, items))
        kept = len(items) - (self._hooks.offer(len(items)) if is_worth_it else 0)
        if taken := items[kept:]:
            self._hooks.hand_over([_packed(item) if _may_go(item) else None for item in taken])
        return items[:kept], taken

    def outcomes(self, taken: list[Item]) -> Iterator[tuple[Item, list[Finding] | None]]:
        """None for one that it must scan after all, such as one whose worker was lost."""
        outcomes = cast(list[Outcome | None], self._hooks.collect()) if taken else []
        for item, outcome in zip(taken, outcomes, strict=True):
            # The limit on expansion is that of the whole file, however it was shared.
            if outcome is not None and item.budget and item.budget.absorb(outcome.usage):
                yield item, [finding._replace(origin=item.origin) for finding in outcome.findings]
            else:
                yield item, None


def scan_shared(
    members: Sequence[SharedMember | None],
    scan: Callable[[list[Item]], Iterator[Finding]],
    hooks: ScanHooks,
) -> list[Outcome | None]:
    """The side of a worker that takes some."""
    items = [
        it and Item(it.path, it.member, depth=it.depth, budget=ExpansionBudget(0, hooks.progress))
        for it in members
    ]
    findings: dict[int, list[Finding]] = {}
    for finding in scan([item for item in items if item]):
        findings.setdefault(finding.origin, []).append(finding)
    return [
        Outcome(findings[item.origin], usage)
        if item and item.budget and (usage := item.budget.usage())
        else None
        for item in items
    ]


def _may_go(item: Item) -> bool:
    """A larger one is a video or the like, which one worker shares among its threads."""
    if item.file is None or item.member.role not in (Role.FILE, Role.EMBEDDED):
        return False
    return item.file.seek(0, os.SEEK_END) <= IN_MEMORY_BYTES


def _packed(item: Item) -> SharedMember:
    (file := item.opened()).seek(0)
    return SharedMember(item.path, replace(item.member, content=BytesIO(file.read())), item.depth)
