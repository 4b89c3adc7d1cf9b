"""What the core works out in NumPy, against scikit-learn and SciPy."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.linear_model import LogisticRegression

from figleaf.evaluation.platt import fit_platt
from figleaf.evaluation.splits import connected


@pytest.mark.parametrize("seed", range(60))
def test_platt_scaling_agrees_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    labels = random.random(random.choice([2, 5, 40, 3000])) < random.choice([0.01, 0.5, 0.9])
    noise = random.standard_t(random.choice([1, 30]), len(labels))  # with and without outliers
    apart, scale = random.choice([-2, 0, 1, 50]), random.choice([0.01, 1, 30])
    outputs = scale * (labels * apart + noise + random.choice([0, 20]))
    targets = np.where(labels, 1 - 1 / (labels.sum() + 2), 1 / ((~labels).sum() + 2))
    expected = LogisticRegression(C=1e6, tol=1e-10, solver="newton-cholesky").fit(
        np.tile(outputs, 2)[:, None],
        np.repeat([1, 0], len(labels)),
        sample_weight=np.concatenate([targets, 1 - targets]),
    )
    slope, intercept = fit_platt(outputs, labels)
    assert slope * outputs + intercept == pytest.approx(
        expected.decision_function(outputs[:, None]), rel=1e-5, abs=1e-5
    )


@pytest.mark.parametrize("output", [0.0, -13.8, 1e6])
def test_outputs_that_are_all_alike_get_no_slope(output):
    slope, _ = fit_platt(np.full(30, output), np.arange(30) < 10)
    assert slope == 0


@pytest.mark.parametrize("seed", range(40))
def test_groups_agree_with_scipy(seed):
    random = np.random.default_rng(seed)
    count = random.integers(1, 200)
    keys = random.integers(-count // 2, random.integers(1, 2 * count), (seed % 4, count))
    links = ((keys[:, :, None] == keys[:, None]) & (keys[:, None] >= 0)).any(axis=0)
    ties = [[key if key >= 0 else None for key in column] for column in keys.tolist()]
    expected = connected_components(sparse.csr_array(links), directed=False)[1]
    assert connected(count, ties).tolist() == expected.tolist()
