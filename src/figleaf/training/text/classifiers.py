"""The published grid of classifiers."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, LinearSVC

from figleaf.evaluation.platt import Doubles, Labels
from figleaf.models.text.base import Integers
from figleaf.training.text import to_onnx
from figleaf.training.text.to_onnx import GraphFeatures

MOST_RBF_ROWS = 4000  # its time grows at least with the square of this


@dataclass(frozen=True)
class TextClassifier:
    name: str
    settings: str
    estimator: Any
    export: Callable[[Any, GraphFeatures], str]
    most_rows: int | None = None

    def fit(self, matrix: Any, labels: Labels, rows: Integers, seed: int) -> Any:
        if self.most_rows and len(rows) > self.most_rows:
            rows = _subsample(rows, labels[rows], self.most_rows, seed)
        estimator = clone(self.estimator)
        if "random_state" in estimator.get_params():
            estimator.set_params(random_state=seed)
        if isinstance(estimator, LinearSVC) and isinstance(matrix, np.ndarray):
            estimator.set_params(tol=0.01)  # liblinear's own; scikit-learn's takes many minutes
        # A setting that does not converge shows in the table as a poor one.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return estimator.fit(matrix[rows], labels[rows])


def outputs(estimator: Any, matrix: Any) -> Doubles:
    """Above 0 where the estimator predicts a positive."""
    if hasattr(estimator, "decision_function"):
        return np.asarray(estimator.decision_function(matrix))
    return np.asarray(estimator.predict_proba(matrix)[:, 1] - 0.5)


def _subsample(rows: Integers, labels: Labels, size: int, seed: int) -> Integers:
    """Keeps the classes' shares, and at least one row of each."""
    random = np.random.default_rng(seed)
    classes = (rows[labels], rows[~labels])
    return np.concatenate(
        [random.permutation(each)[: max(1, size * len(each) // len(rows))] for each in classes]
    )


_COSTS = (1, 10, 0.1, 100)  # the first wins a tie
LINEAR = [
    *(TextClassifier("Linear SVM", f"C {c}", LinearSVC(C=c), to_onnx.linear) for c in _COSTS),
    *(
        TextClassifier("Logistic", f"C {c}", LogisticRegression(C=c, max_iter=300), to_onnx.linear)
        for c in _COSTS
    ),
]
OTHERS = [
    *(
        TextClassifier(
            "RBF SVM", f"C {c}, gamma {g}", SVC(C=c, gamma=g), to_onnx.rbf, MOST_RBF_ROWS
        )
        for c in (0.1, 1, 10)
        for g in (0.1, 1)
    ),
    *(
        TextClassifier("Neighbours", f"k {k}", KNeighborsClassifier(k), to_onnx.neighbours)
        for k in (3, 5, 7)
    ),
    *(
        TextClassifier(
            "Random forest",
            f"{trees} trees, depth {depth or 'free'}",
            RandomForestClassifier(trees, max_depth=depth),
            to_onnx.forest,
        )
        for trees in (3, 10, 30)
        for depth in (5, None)
    ),
]
