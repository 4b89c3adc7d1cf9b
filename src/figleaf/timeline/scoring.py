"""Scores on a common footing, and the published score that ranks segments."""

from typing import TypeVar

import numpy as np

from figleaf.timeline.smoothing import Series

_LEAST_SCORE = 1e-3  # one blank frame must not sink a whole segment

Scores = TypeVar("Scores", float, Series)


def strength(score: Scores, threshold: Scores) -> Scores:
    """0 at the label's threshold and 1 at certainty, so that labels can be compared."""
    return (score - threshold) / (1.000001 - threshold)


def rank_score(scores: Series, seconds: Series | None = None) -> float:
    """Borg et al. 2022, equation 7."""
    return 1 + float(np.average(np.log(scores.clip(min=_LEAST_SCORE)), weights=seconds))
