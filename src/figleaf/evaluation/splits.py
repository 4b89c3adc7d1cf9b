"""Folds and splits that nothing leaks across."""

from collections.abc import Hashable, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from figleaf.errors import SetupError
from figleaf.evaluation.platt import Doubles, Labels

FOLDS = 5
PARTS = {"training": 0.56, "validation": 0.14, "calibration": 0.1, "tuning": 0.1, "test": 0.1}
"""Training and validation stand as 80 to 20."""
_GROUPS_FOR_A_TEST = 20


def assign_folds(
    labels: Labels, ties: Sequence[Sequence[Hashable | None]], seed: int
) -> NDArray[np.int64]:
    """Each row's fold. Rows that share a key in any column of `ties` share a fold."""
    groups = connected(len(labels), ties)
    sizes = np.stack([np.bincount(groups, labels == label) for label in (False, True)], axis=1)
    for name, count in zip(("negative", "positive"), (sizes > 0).sum(0), strict=True):
        if count < FOLDS:
            raise SetupError(
                f"{FOLDS} folds need {FOLDS} distinct {name} rows or groups, and there are {count}"
            )
    # Dealt out largest first, each to the fold that most lacks what it holds. scikit-learn's
    # splitter for groups takes minutes when nearly every row is a group of its own.
    shares = sizes / sizes.sum(0)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    held, folds = np.zeros((FOLDS, 2)), np.empty(len(sizes), np.int64)
    for group in shuffled[np.argsort(-shares[shuffled].sum(1), kind="stable")]:
        folds[group] = (held @ shares[group]).argmin()
        held[folds[group]] += shares[group]
    return folds[groups]


def assign_parts(
    amounts: Doubles,
    ties: Sequence[Sequence[Hashable | None]],
    seed: int,
    plan: dict[str, float] = PARTS,
) -> list[str]:
    """Each row's split, from how much of it is negative and positive. Every split has both."""
    if not len(amounts):
        raise SetupError("no label can be used")
    groups = connected(len(amounts), ties)
    sizes = np.stack([np.bincount(groups, column) for column in amounts.T], axis=1)
    counts = (sizes > 0).sum(0)
    names = list(plan)[: -1 if plan is PARTS and counts.min() < _GROUPS_FOR_A_TEST else None]
    for name, count in zip(("negative", "positive"), counts, strict=True):
        if not count:
            raise SetupError(f"it has one class only: nothing is {name}")
        if count < len(names):
            raise SetupError(
                f"too few groups: {', '.join(names)} each need one with something "
                f"{name}, and there are {count}"
            )
    shares, wanted = sizes / sizes.sum(0), np.array([plan[name] for name in names])
    waiting = np.random.default_rng(seed).permutation(len(sizes)).tolist()
    held, parts = np.zeros((len(names), 2)), np.empty(len(sizes), np.int64)

    def give(group: int, part: int) -> None:
        parts[group] = part
        held[part] += shares[group]

    for side, part in product(np.argsort(counts), range(len(names))):
        if not held[part, side]:
            waiting.remove(group := next(it for it in waiting if sizes[it, side]))
            give(group, part)
    for group in waiting:  # each to the split that most lacks what it holds
        give(group, int(((held + shares[group] / 2) @ shares[group] / wanted).argmin()))
    return [names[part] for part in parts[groups]]


def connected(count: int, ties: Sequence[Sequence[Hashable | None]]) -> NDArray[np.int64]:
    """Each row's group, numbered in the order of their first rows. A shared key joins two rows."""
    parents = list(range(count))

    def first_of(row: int) -> int:
        while parents[row] != row:
            parents[row] = parents[parents[row]]
            row = parents[row]
        return row

    for keys in ties:
        seen: dict[Hashable, int] = {}
        for row, key in enumerate(keys):
            if key is not None and (other := seen.setdefault(key, row)) != row:
                earlier, later = sorted((first_of(row), first_of(other)))
                parents[later] = earlier
    firsts = [first_of(row) for row in range(count)]
    return np.unique(firsts, return_inverse=True)[1].astype(np.int64)
