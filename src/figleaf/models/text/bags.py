"""Counts each text's terms, in the padded form that a classifier takes."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from figleaf.models.text.reading import Integers

MOST_TEXTS = 256  # a classifier may compare each with every text that it was trained on
_CELLS_AT_ONCE = 2048  # what a graph makes of these still fits in the processor's cache


class Vocabulary:
    """Numbers terms from 1. A term is a word, or two of those words with a space between."""

    def __init__(self, terms: Sequence[str]) -> None:
        self.size = len(terms) + 1
        self.ids = {term: number for number, term in enumerate(terms, 1) if " " not in term}
        pairs = sorted(
            (self.ids[words[0]] * self.size + self.ids[words[1]], number)
            for number, term in enumerate(terms, 1)
            if " " in term and (words := term.split(" "))
        )
        self._pair_keys, self._pair_ids = np.array(pairs, np.int64).reshape(-1, 2).T.copy()

    def bags(
        self, rows: Integers, ids: Integers, count: int
    ) -> Iterator[tuple[Integers, Integers, NDArray[np.float32]]]:
        """Takes each word's text and id, in order; an unknown word has id 0. Gives batches of
        texts' numbers, with a row of ids and a row of counts for each."""
        if len(self._pair_keys):
            keys = ids[:-1] * self.size + ids[1:]
            places = np.searchsorted(self._pair_keys[:-1], keys)
            is_pair = (self._pair_keys[places] == keys) & (rows[:-1] == rows[1:])
            rows = np.concatenate([rows, rows[1:][is_pair]])
            ids = np.concatenate([ids, self._pair_ids[places[is_pair]]])
        cells, counts = np.unique((rows * self.size + ids)[ids > 0], return_counts=True)
        lengths = np.bincount(cells // self.size, minlength=count)
        starts = np.cumsum(lengths) - lengths
        # The added last cell is the padding.
        all_ids, all_counts = np.append(cells % self.size, 0), np.append(counts, 0)
        for batch in similar_lengths(lengths, _CELLS_AT_ONCE):
            columns = np.arange(max(1, lengths[batch[0]]))
            places = np.where(columns < lengths[batch, None], starts[batch, None] + columns, -1)
            yield batch, all_ids[places], all_counts[places].astype(np.float32)


def similar_lengths(lengths: Integers, most_cells: int) -> Iterator[Integers]:
    """Batches of indexes, the longest first, so that little of each is padding."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        size = min(max(1, most_cells // max(1, lengths[order[0]])), MOST_TEXTS)
        yield order[:size]
        order = order[size:]
