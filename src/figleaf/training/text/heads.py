"""Fitted classifiers as ONNX. The usual converter needs dense input, a vocabulary wide."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from figleaf.training.text.features import Features

_LEAF = -1


def linear(estimator: Any, features: Features) -> str:
    return features.graph.op("Add", features.times(estimator.coef_), estimator.intercept_)


def rbf(estimator: Any, features: Features) -> str:
    op, weights = features.graph.op, estimator.dual_coef_
    distances = _square_distances(features, estimator.support_vectors_)
    kernel = op("Exp", op("Mul", distances, -float(estimator.gamma)))
    weights = weights.toarray() if sparse.issparse(weights) else weights
    return op("Add", op("MatMul", kernel, weights.T), estimator.intercept_)


def neighbours(estimator: Any, features: Features) -> str:
    graph, distances = features.graph, _square_distances(features, estimator._fit_X)
    nearest = graph.ops("TopK", 2, distances, [estimator.n_neighbors], largest=0)[1]
    votes = (estimator._y - 0.5) / estimator.n_neighbors
    return graph.sum(graph.op("Gather", votes, nearest), 1)


def _square_distances(features: Features, points: Any) -> str:
    op = features.graph.op
    norms = op("Add", features.square_norm(), row_norms(points, squared=True))
    return op("Sub", norms, op("Mul", features.times(points), 2.0))


def forest(estimator: Any, features: Features) -> str:
    graph, trees = features.graph, [each.tree_ for each in estimator.estimators_]

    def of_nodes(name: str) -> np.ndarray:
        return np.concatenate([getattr(tree, name) for tree in trees])

    tree_ids = np.repeat(np.arange(len(trees)), [tree.node_count for tree in trees])
    node_ids = np.concatenate([np.arange(tree.node_count) for tree in trees])
    is_leaf = of_nodes("children_left") == _LEAF
    used, feature_ids = np.unique(of_nodes("feature").clip(0), return_inverse=True)
    chooser = sparse.eye_array(estimator.n_features_in_, format="csr")[used]
    # scikit-learn compares single-precision features with double-precision cuts.
    exact = of_nodes("threshold")
    cuts = exact.astype(np.float32)
    cuts = np.where(cuts > exact, np.nextafter(cuts, np.float32(-np.inf)), cuts)
    votes = graph.op(
        "TreeEnsembleRegressor",
        graph.cast(features.times(chooser), np.float32),
        domain="ai.onnx.ml",
        n_targets=1,
        aggregate_function="AVERAGE",
        nodes_treeids=tree_ids.tolist(),
        nodes_nodeids=node_ids.tolist(),
        nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=feature_ids.tolist(),
        nodes_values=cuts.tolist(),
        nodes_truenodeids=of_nodes("children_left").clip(0).tolist(),
        nodes_falsenodeids=of_nodes("children_right").clip(0).tolist(),
        target_treeids=tree_ids[is_leaf].tolist(),
        target_nodeids=node_ids[is_leaf].tolist(),
        target_ids=[0] * int(is_leaf.sum()),
        target_weights=(of_nodes("value")[is_leaf, 0, 1] - 0.5).tolist(),
    )
    return graph.cast(votes, np.float64)
