"""Turns a classifier's outputs into probabilities, and finds where to cut them."""

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]
Labels = NDArray[np.bool_]

_AS_GOOD = 0.01
_RIDGE = 1e-6  # on the slope, which outputs that are all alike leave open
_MOST_STEPS, _SMALLEST_STEP = 100, 1e-10


def fit_platt(outputs: Doubles, labels: Labels) -> tuple[float, float]:
    """The slope and intercept that give log-odds. Fit it on outputs for unseen inputs."""
    positives, negatives = labels.sum(), (~labels).sum()
    # Platt's soft targets keep the slope finite when the classes do not overlap.
    targets = np.where(labels, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    middle = float(np.median(outputs))
    inputs = np.stack([outputs - middle, np.ones(len(outputs))], axis=1)
    ridge = np.diag([_RIDGE, 0])

    def loss(weights: Doubles) -> float:
        odds = inputs @ weights
        return float((np.logaddexp(0, odds) - targets * odds).sum() + weights @ ridge @ weights / 2)

    weights = np.zeros(2)
    for _ in range(_MOST_STEPS):  # Newton's method, halving any step that overshoots
        fitted = (1 + np.tanh(inputs @ weights / 2)) / 2
        hessian = (inputs.T * fitted * (1 - fitted)) @ inputs + ridge
        step = np.linalg.solve(hessian, inputs.T @ (fitted - targets) + ridge @ weights)
        before = loss(weights)
        while loss(weights - step) > before:
            step /= 2
        weights -= step
        if abs(inputs @ step).max() < _SMALLEST_STEP:
            break
    return float(weights[0]), float(weights[1] - weights[0] * middle)


def best_threshold(probabilities: Doubles, labels: Labels) -> float:
    """The cut with the highest F-score, midway between the scores on its two sides."""
    order = np.argsort(-probabilities)
    ranked = np.append(probabilities[order], 0.0)
    f_scores = 2 * np.cumsum(labels[order]) / (np.arange(1, len(labels) + 1) + labels.sum())
    best = np.where(ranked[:-1] > ranked[1:], f_scores, -1).argmax()
    return float((ranked[best] + ranked[best + 1]) / 2)


def roc_optimum(probabilities: Doubles, labels: Labels) -> float:
    """The cut with the most recall over false alarms; of near ties, the nearest to a half."""
    cuts = np.arange(1, 100) / 100
    false, found = (
        1 - np.searchsorted(np.sort(probabilities[side]), cuts) / side.sum()
        for side in (~labels, labels)
    )
    good = cuts[found - false >= (found - false).max() - _AS_GOOD]
    return float(good[abs(good - 0.5).argmin()])


def threshold_for_rate(negatives: Doubles, positives: Doubles, rate: float) -> float:
    """The cut that at most this share of the negatives reach, midway to the next score above."""
    highest_passed = np.sort(negatives)[::-1][int(rate * len(negatives))]
    scores = np.concatenate([negatives, positives])
    following = scores[scores > highest_passed].min(initial=highest_passed + 2)
    return float((highest_passed + following) / 2)
