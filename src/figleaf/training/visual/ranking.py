"""Almost stochastic order (Dror et al. 2019) among the scores of repeated runs."""

import math
import warnings
from itertools import count

import numpy as np

from figleaf.evaluation.calibration import Doubles

RISK = 0.05
BETTER_BELOW = 0.2  # at the method's own bound of 0.5, far more than the risk of wins are luck


def lucky_wins(configurations: int, runs: int) -> float:
    """How often, among equals, all of one's runs would beat all of another's.

    Resampling never undoes such a win, so no correction of the confidence guards against it.
    """
    return configurations * (configurations - 1) / math.comb(2 * runs, runs)


def enough_runs(configurations: int) -> int:
    return next(runs for runs in count(5) if lucky_wins(configurations, runs) <= RISK)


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
