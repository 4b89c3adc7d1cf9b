"""Means weighted by time, so that looking more often at a stretch never gives it more weight."""

import numpy as np
from numpy.typing import NDArray

Series = NDArray[np.float64]


def trailing_mean(starts: Series, ends: Series, values: Series, window: float) -> Series:
    """At each span's end, the mean of the last `window` seconds that the spans cover.

    Until they cover that much, it is the first such mean, or else the mean of all.
    """
    lengths = ends - starts
    clock = np.concatenate([[0.0], lengths.cumsum()])
    area = np.concatenate([[0.0], (lengths * values).cumsum()])
    window = min(window, clock[-1])
    now = clock[1:].clip(min=window)
    mean: Series = (np.interp(now, clock, area) - np.interp(now - window, clock, area)) / window
    return mean
