"""Fitted text classifiers as ONNX. The usual converter needs dense input, a vocabulary wide."""

from typing import Any, Protocol

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from figleaf.models.text.base import Doubles
from figleaf.training.onnx_graph import Graph

_LEAF = -1


class GraphFeatures(Protocol):
    graph: Graph

    def times(self, matrix: Any) -> str:
        """Each text's dot product with each row of a dense or sparse matrix."""

    def square_norm(self) -> str:
        """As a column."""


class Vectors:
    def __init__(self, graph: Graph, tensor: str) -> None:
        self.graph, self._tensor = graph, tensor

    def times(self, matrix: Any) -> str:
        dense = matrix.toarray() if sparse.issparse(matrix) else matrix
        return self.graph.op("MatMul", self._tensor, dense.T.astype(np.float64))

    def square_norm(self) -> str:
        return self.graph.op("ReduceSumSquare", self._tensor, [1])


class Bag:
    """Term ids with their values. It is never made as wide as the vocabulary."""

    def __init__(self, idf: Doubles | None = None) -> None:
        graph = self.graph = Graph()
        self._ids = graph.input("ids", np.int64, "texts", "terms")
        self._values = graph.cast(graph.input("counts", np.float32, "texts", "terms"), np.float64)
        if idf is not None:
            self._values = graph.op("Mul", self._values, self._look_up(idf))
            norm = graph.op("Max", graph.op("Sqrt", self.square_norm()), 1e-12)
            self._values = graph.op("Div", self._values, norm)

    def _look_up(self, table: np.ndarray) -> str:
        """Id 0 is the padding."""
        return self.graph.op("Gather", np.insert(table, 0, 0, axis=0), self._ids)

    def square_norm(self) -> str:
        return self.graph.op("ReduceSumSquare", self._values, [1])

    def summed(self, vectors: np.ndarray) -> str:
        """The sum of the terms' rows of `vectors`, each times its value."""
        op, rows = self.graph.op, self.graph.cast(self._look_up(vectors), np.float64)
        return op("Squeeze", op("MatMul", op("Unsqueeze", self._values, [1]), rows), [1])

    def times(self, matrix: Any) -> str:
        if matrix.shape[0] == 1 and not sparse.issparse(matrix):
            products = self.graph.op("Mul", self._look_up(matrix[0]), self._values)
            return self.graph.sum(products, 1, keep=True)
        return self._through_index(sparse.csc_array(matrix, dtype=np.float64))

    def _through_index(self, columns: Any) -> str:
        """Walks each term's stored entries, as a search engine walks an inverted index."""
        graph, op, width = self.graph, self.graph.op, columns.shape[0]
        bounds = columns.indptr.astype(np.int64)
        lengths, stops, values = (
            op("Reshape", tensor, [-1])
            for tensor in (self._look_up(np.diff(bounds)), self._look_up(bounds[1:]), self._values)
        )
        ends, total = op("CumSum", lengths, 0), graph.sum(lengths, 0, keep=True)
        # One step for each entry of each term: a mark at each term's end counts the terms off.
        blank = graph.zeros(op("Add", total, 1), np.int64)
        ones = op("Expand", [1], op("Shape", ends))
        marks = op("ScatterElements", blank, ends, ones, reduction="add")
        term = op("Slice", op("CumSum", marks, 0), [0], total)
        steps = op("Range", 0, op("Squeeze", total), 1)
        entry = op("Add", steps, op("Gather", op("Sub", stops, ends), term))

        texts, terms = op("Shape", self._ids, end=1), op("Shape", self._ids, start=1)
        row_start = op("Mul", op("Div", term, terms), width)
        cell = op("Add", row_start, op("Gather", columns.indices.astype(np.int64), entry))
        amount = op("Mul", op("Gather", values, term), op("Gather", columns.data, entry))
        blank = graph.zeros(op("Mul", texts, width), np.float64)
        products = op("ScatterElements", blank, cell, amount, reduction="add")
        return op("Reshape", products, [-1, width])


def linear(estimator: Any, features: GraphFeatures) -> str:
    return features.graph.op("Add", features.times(estimator.coef_), estimator.intercept_)


def rbf(estimator: Any, features: GraphFeatures) -> str:
    op, weights = features.graph.op, estimator.dual_coef_
    distances = _square_distances(features, estimator.support_vectors_)
    kernel = op("Exp", op("Mul", distances, -float(estimator.gamma)))
    weights = weights.toarray() if sparse.issparse(weights) else weights
    return op("Add", op("MatMul", kernel, weights.T), estimator.intercept_)


def neighbours(estimator: Any, features: GraphFeatures) -> str:
    graph, distances = features.graph, _square_distances(features, estimator._fit_X)
    nearest = graph.ops("TopK", 2, distances, [estimator.n_neighbors], largest=0)[1]
    votes = (estimator._y - 0.5) / estimator.n_neighbors
    return graph.sum(graph.op("Gather", votes, nearest), 1)


def _square_distances(features: GraphFeatures, points: Any) -> str:
    op = features.graph.op
    norms = op("Add", features.square_norm(), row_norms(points, squared=True))
    return op("Sub", norms, op("Mul", features.times(points), 2.0))


def forest(estimator: Any, features: GraphFeatures) -> str:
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
