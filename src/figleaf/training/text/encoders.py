"""The ways of turning texts into numbers. Each is fitted on given rows, and sees no others."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from figleaf.errors import SetupError
from figleaf.models.text.base import Integers
from figleaf.models.text.config import WordEncoder
from figleaf.models.text.normalize import Speller, chunks
from figleaf.models.text.word_model import Preparation
from figleaf.training.onnx_graph import Graph
from figleaf.training.text.to_onnx import Bag, GraphFeatures, Vectors

_LEAST_COUNT = 3
_TOO_FEW = f"no word is in {_LEAST_COUNT} of the training texts; there are too few of them"


class Fitted(NamedTuple):
    matrix: Any
    """A row of features for every text, fitted on or not."""
    terms: list[str]
    export: Callable[[], GraphFeatures]


class TextEncoder(Protocol):
    @property
    def name(self) -> str: ...

    def fit(self, rows: Integers, seed: int) -> Fitted: ...


def prepare(texts: list[str], settings: WordEncoder) -> list[list[str]]:
    speller, preparation = Speller(settings.language), Preparation(settings)

    @cache
    def terms(chunk: str) -> list[str]:
        return [term for word in speller.words(chunk) if (term := preparation.term(word))]

    return [[term for chunk in chunks(text) for term in terms(chunk)] for text in texts]


def _with_pairs(words: list[str]) -> list[str]:
    """Each pair stands between its words, so that Word2Vec sees it in its context."""
    return words[:1] + [term for a, b in pairwise(words) for term in (f"{a} {b}", b)]


class Counts:
    """Counting learns nothing, so it is done once for all folds."""

    def __init__(self, documents: list[list[str]], pairs: bool) -> None:
        self.analyse: Callable[[list[str]], list[str]] = _with_pairs if pairs else list
        self.suffix = ", word pairs" if pairs else ""
        if not any(documents):
            raise SetupError(_TOO_FEW)
        counter = CountVectorizer(analyzer=self.analyse, dtype=np.float64)
        matrix = counter.fit_transform(documents)
        # No fold could keep the others, and they are most of the memory.
        frequent = np.flatnonzero(matrix.sum(0).A1 >= _LEAST_COUNT)
        self.matrix, self.terms = matrix[:, frequent], counter.get_feature_names_out()[frequent]

    def columns(self, frequency: np.ndarray) -> tuple[Any, list[str]]:
        if not len(kept := np.flatnonzero(frequency >= _LEAST_COUNT)):
            raise SetupError(_TOO_FEW)
        return self.matrix[:, kept], self.terms[kept].tolist()


@dataclass
class BagOfWords:
    counts: Counts
    tf_idf: bool

    @property
    def name(self) -> str:
        return ("TF-IDF" if self.tf_idf else "Bag of words") + self.counts.suffix

    def fit(self, rows: Integers, seed: int) -> Fitted:
        matrix, terms = self.counts.columns(self.counts.matrix[rows].getnnz(0))
        if not self.tf_idf:
            return Fitted(matrix, terms, Bag)
        weighting = TfidfTransformer().fit(matrix[rows])
        return Fitted(weighting.transform(matrix), terms, partial(Bag, weighting.idf_))


@dataclass
class Word2Vec:
    counts: Counts
    documents: list[list[str]]

    @property
    def name(self) -> str:
        return "Word2Vec" + self.counts.suffix

    def fit(self, rows: Integers, seed: int) -> Fitted:
        import gensim

        matrix, terms = self.counts.columns(self.counts.matrix[rows].sum(0).A1)
        vectors = gensim.models.Word2Vec(
            [self.counts.analyse(self.documents[row]) for row in rows],
            sg=0,
            vector_size=500,
            window=5,
            epochs=30,
            min_count=_LEAST_COUNT,
            negative=5,
            sample=0.001,
            seed=seed,
            workers=1,  # more would make it unrepeatable
        ).wv[terms]

        def export() -> GraphFeatures:
            bag = Bag()
            return Vectors(bag.graph, bag.summed(vectors))

        return Fitted(matrix @ vectors, terms, export)


@dataclass
class Embeddings:
    """A pretrained encoder has nothing to fit."""

    name: str
    vectors: np.ndarray

    def fit(self, rows: Integers, seed: int) -> Fitted:
        def export() -> GraphFeatures:
            graph = Graph()
            given = graph.input("vectors", np.float32, "texts", self.vectors.shape[1])
            return Vectors(graph, graph.cast(given, np.float64))

        return Fitted(self.vectors.astype(np.float64), [], export)
