"""The frames whose objects stand for a segment (Borg et al. 2022, equation 8)."""

from itertools import pairwise

import numpy as np

from figleaf.timeline.grouping import Span, within
from figleaf.timeline.smoothing import Series

K = 8  # each shot is cut into K equal parts, with a keyframe between each two


def keyframe_times(segment: Span, cuts: list[float], available: Series, k: int = K) -> set[float]:
    """For each shot, those of the sorted `available` times that are nearest to even spacing."""
    chosen: set[float] = set()
    for start, end in pairwise([segment[0], *cuts, segment[1]]):
        inside = available[within(available, (start, end))]
        if len(inside):
            ideal = np.linspace(start, end, k + 1)[1:-1]
            chosen.update(inside[abs(inside[:, np.newaxis] - ideal).argmin(axis=0)].tolist())
    return chosen
