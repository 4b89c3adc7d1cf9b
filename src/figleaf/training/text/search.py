"""Cross-validates every encoder with every classifier."""

from collections.abc import Callable
from typing import NamedTuple

import joblib
import numpy as np
from sklearn import metrics

from figleaf.evaluation.platt import Doubles, Labels
from figleaf.evaluation.splits import FOLDS
from figleaf.models.text.base import Integers
from figleaf.options import usable_cores
from figleaf.training.text.classifiers import TextClassifier, outputs
from figleaf.training.text.encoders import TextEncoder

_WORK_WORTH_PROCESSES = 16_000  # rows times classifiers


class FoldFigures(NamedTuple):
    """Means over the folds."""

    accuracy: float
    precision: float
    recall: float
    f_score: float
    average_precision: float


class Trial(NamedTuple):
    encoder: TextEncoder
    classifier: TextClassifier
    figures: FoldFigures
    outputs: Doubles
    """Each row's, from the fold that left it out."""

    def summary(self) -> dict[str, str | float]:
        return {
            "encoder": self.encoder.name,
            "classifier": self.classifier.name,
            "settings": self.classifier.settings,
            **self.figures._asdict(),
        }


def cross_validate(
    encoders: list[TextEncoder],
    classifiers: list[TextClassifier],
    labels: Labels,
    folds: Integers,
    seed: int,
    progress: Callable[[float], None],
) -> list[Trial]:
    """The best first: by F-score, as published, then by average precision."""
    tasks = [(number, folds == fold) for number in range(len(encoders)) for fold in range(FOLDS)]
    is_small = len(labels) * len(classifiers) < _WORK_WORTH_PROCESSES
    results = joblib.Parallel(1 if is_small else usable_cores(), return_as="generator")(
        joblib.delayed(_try_fold)(encoders[number], classifiers, labels, held_out, seed)
        for number, held_out in tasks
    )
    found = np.empty((len(encoders), len(classifiers), len(labels)))
    for done, ((number, held_out), result) in enumerate(zip(tasks, results, strict=True), 1):
        found[number][:, held_out] = result
        progress(done / len(tasks))
    trials = [
        Trial(encoder, classifier, _figures(own, labels, folds), own)
        for encoder, rows in zip(encoders, found, strict=True)
        for classifier, own in zip(classifiers, rows, strict=True)
    ]
    return sorted(trials, key=lambda t: (-t.figures.f_score, -t.figures.average_precision))


def _try_fold(
    encoder: TextEncoder,
    classifiers: list[TextClassifier],
    labels: Labels,
    held_out: Labels,
    seed: int,
) -> list[Doubles]:
    rows = np.flatnonzero(~held_out)
    matrix = encoder.fit(rows, seed).matrix
    return [outputs(each.fit(matrix, labels, rows, seed), matrix[held_out]) for each in classifiers]


def _figures(found: Doubles, labels: Labels, folds: Integers) -> FoldFigures:
    by_fold = []
    for fold in range(FOLDS):
        truth, own = labels[folds == fold], found[folds == fold]
        published = metrics.precision_recall_fscore_support(
            truth, own > 0, average="binary", zero_division=0
        )[:3]
        ranking = metrics.average_precision_score(truth, own) if truth.any() else 0.0
        by_fold.append([np.mean(truth == (own > 0)), *published, ranking])
    return FoldFigures(*np.mean(by_fold, axis=0).round(4).tolist())
