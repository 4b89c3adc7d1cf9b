"""Folds for cross-validation that nothing leaks across."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from figleaf.errors import SetupError
from figleaf.evaluation.calibration import Labels

FOLDS = 5


def assign_folds(
    labels: Labels, ties: Sequence[Sequence[Hashable | None]], seed: int
) -> NDArray[np.int64]:
    """Each row's fold. Rows that share a key in any column of `ties` share a fold."""
    groups = _connected(len(labels), ties)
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


def _connected(count: int, ties: Sequence[Sequence[Hashable | None]]) -> NDArray[np.int64]:
    firsts = []
    for keys in ties:
        seen: dict[Hashable, int] = {}
        firsts += [
            row if key is None else seen.setdefault(key, row) for row, key in enumerate(keys)
        ]
    rows = np.tile(np.arange(count), len(ties))
    links = sparse.coo_array((np.ones(len(rows)), (rows, firsts)), shape=(count, count))
    return np.asarray(connected_components(links, directed=False)[1], np.int64)
