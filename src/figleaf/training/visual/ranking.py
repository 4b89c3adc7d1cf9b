"""Almost stochastic order (Dror et al. 2019) among the scores of repeated runs."""

import math
import warnings
from itertools import count

import numpy as np
from scipy.stats import mannwhitneyu

from figleaf.evaluation.calibration import Doubles, Labels

RISK = 0.05
AHEAD_BELOW = 0.2  # as deepsig's makers advise; the method's own bound is 0.5


def enough_runs(configurations: int) -> int:
    """With fewer, not even winning every time would be beyond luck."""
    return next(
        runs for runs in count(2) if 1 / math.comb(2 * runs, runs) <= _risk_a_claim(configurations)
    )


def beyond_luck(scores: list[list[float]]) -> Labels:
    """For each row and column, an exact test of ranks. Resampling a handful of runs is too sure of
    itself: among equals, the order alone often puts one ahead."""
    rows = np.array(scores)
    chances = mannwhitneyu(
        rows[:, None], rows[None], alternative="greater", method="exact", axis=2
    ).pvalue
    return np.asarray(chances <= _risk_a_claim(len(scores)) * (1 + 1e-9))


def _risk_a_claim(configurations: int) -> float:
    return RISK / math.perm(configurations, 2)


def confidence_for(configurations: int) -> float:
    """Bonferroni's correction. deepsig's own gets weaker with every further comparison."""
    return 1 - RISK / math.comb(configurations, 2)


def violations(scores: list[list[float]]) -> Doubles:
    """For each row and column, a bound on how far the row is from always scoring higher."""
    from deepsig import multi_aso

    with warnings.catch_warnings(action="ignore"):  # about resamples that are equal
        bounds = multi_aso(
            scores,
            confidence_level=confidence_for(len(scores)),
            use_bonferroni=False,
            num_bootstrap_iterations=300,
            dt=0.01,
            show_progress=False,
            seed=0,
        )
    return np.asarray(bounds, float)
