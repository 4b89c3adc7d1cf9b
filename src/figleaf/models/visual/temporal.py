"""A score for every frame from a sequence of features, in overlapping windows."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from figleaf.models.card_files import loading
from figleaf.models.graphs import Engine
from figleaf.models.network import Floats
from figleaf.models.visual.card import SEQUENCE, Sequence, VisualModel
from figleaf.models.visual.classifier import FEATURES, PictureNetwork

Rows = Callable[[int, int], Floats]
"""Gives the features of the frames from one number up to another."""

_WINDOWS_A_FRAME = 3


def window_of(rows: Rows, count: int, start: int, sequence: Sequence) -> Floats:
    """The network's input from frame `start` on. A video that is too short runs to and fro."""
    stop = min(count, start + sequence.window)
    features = rows(max(0, start - 1), stop)
    if sequence.changes:
        changes = np.abs(np.diff(features, axis=0))
        if not start:  # the first frame has none before it, and borrows the second's change
            changes = np.vstack([changes[:1], changes]) if len(changes) else np.zeros_like(features)
        features = np.hstack([features[start > 0 :], changes])
    else:
        features = features[start > 0 :]
    return features[to_and_fro(stop - start, sequence.window)]


def to_and_fro(count: int, length: int) -> NDArray[np.int64]:
    return np.pad(np.arange(count), (0, length - count), "symmetric")


def window_starts(count: int, window: int) -> list[int]:
    last = max(0, count - window)
    return [*range(0, last, max(1, window // _WINDOWS_A_FRAME)), last]


def frame_odds(
    rows: Rows, count: int, sequence: Sequence, run: Callable[[Floats], Floats]
) -> NDArray[np.float64]:
    """Each frame's log-odds: the mean over its windows, weighing most where it is mid-window."""
    window = sequence.window
    weights = np.minimum(np.arange(1, window + 1), np.arange(window, 0, -1))
    sums, totals = np.zeros((2, count))
    for start in window_starts(count, window):
        logits, used = run(window_of(rows, count, start, sequence)[None])[0], min(window, count)
        sums[start : start + used] += (weights * (logits[:, 1] - logits[:, 0]))[:used]
        totals[start : start + used] += weights[:used]
    return np.asarray(sums / totals)


class Temporal:
    def __init__(self, model: VisualModel, engine: Engine) -> None:
        assert model.card.sequence is not None  # the card has checked it
        self.sequence = sequence = model.card.sequence
        self.encoder = PictureNetwork(model, engine, FEATURES)
        shape = (1, sequence.window, sequence.features * (1 + sequence.changes))
        self.run = engine.load(model.path / SEQUENCE, shape)
        with loading(model.path / SEQUENCE):
            features = self.encoder.run(self.encoder.blank)[None]
            frame_odds(lambda *_: features, 1, sequence, self.run)
