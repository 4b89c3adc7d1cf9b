"""Probabilities, log-odds and Platt scaling."""

from typing import Any

import numpy as np

_SUREST = 1e-12


def log_odds(probability: Any) -> Any:
    bounded = np.clip(np.asarray(probability, float), _SUREST, 1 - _SUREST)
    return np.log(bounded / (1 - bounded))


def probability(odds: Any) -> Any:
    return (1 + np.tanh(np.asarray(odds, float) / 2)) / 2
