"""Temporal actionness grouping (Zhao et al. 2017), with a longest gap."""

from bisect import bisect_left
from collections.abc import Iterable

from figleaf.timeline.smoothing import Series

Span = tuple[float, float]


def merge(spans: Iterable[Span], longest_gap: float = 0.0, least_share: float = 0.0) -> list[Span]:
    """Joins neighbours while the given spans still fill `least_share` of the joined one."""
    merged: list[Span] = []
    filled = 0.0
    for start, end in sorted(spans):
        if merged:
            first, last = merged[-1]
            added = max(0.0, end - max(start, last))
            fills = filled + added >= least_share * (max(end, last) - first)
            if start <= last or (start - last <= longest_gap and fills):
                merged[-1] = (first, max(end, last))
                filled += added
                continue
        merged.append((start, end))
        filled = end - start
    return merged


def within(times: Series, span: Span) -> slice:
    """Of sorted times. NumPy's own search would first copy a table's column."""
    return slice(bisect_left(times, span[0]), bisect_left(times, span[1]))
