"""Any detector that Ultralytics has exported, behind the default detector's seam."""

import cv2
import numpy as np
from numpy.typing import NDArray

from figleaf.models.card_files import loading
from figleaf.models.cards import DetectorCard, default_detector
from figleaf.models.graphs import Engine
from figleaf.models.network import Floats, Output
from figleaf.models.visual.card import VisualModel

_PADDING = 114  # the grey of their letterbox
_MOST_EXTRA_VALUES = 200  # masks' coefficients or key points, after the scores


def detector_card(model: VisualModel) -> DetectorCard:
    default, steps = default_detector(), model.card.preprocessing
    if model.is_default or steps is None:
        return default
    return DetectorCard(
        name=model.card.name,
        path=model.network,
        labels=tuple(model.labels),
        side=max(steps.size),
        stride=0,
        threshold=model.card.threshold,
        severity=model.severities,
        rivals=tuple(group for group in default.rivals if set(group) <= set(model.labels)),
        feature_tensors=(),
        logit_tensors=(),
    )


class UltralyticsNetwork:
    """Always at the size that it was exported with, since most exports take no other."""

    precision = "f32"

    def __init__(self, model: VisualModel, engine: Engine) -> None:
        assert model.card.preprocessing is not None  # the card has checked it
        self.runtime, self._size = engine.runtime, model.card.preprocessing.size
        self._graph, self._labels = (
            engine.load(model.network, (1, 3, *self._size)),
            len(model.labels),
        )
        with loading(model.network):
            self.run(np.zeros((*self._size, 3), np.uint8), np.ones(self._labels, np.float32))

    def run(self, pixels: NDArray[np.uint8], thresholds: Floats) -> Output:
        shrink = max(1.0, *np.divide(pixels.shape[:2], self._size))
        if shrink > 1:  # an export that is not square, and a picture that is turned the other way
            sides = (np.array(pixels.shape[1::-1]) / shrink).astype(int).clip(min=1)
            pixels = np.asarray(
                cv2.resize(pixels, sides.tolist(), interpolation=cv2.INTER_AREA), np.uint8
            )
        planes = np.full((1, 3, *self._size), _PADDING, np.float32)
        planes[0, :, : len(pixels), : pixels.shape[1]] = pixels.transpose(2, 0, 1)
        anchors = self._as_columns(self._graph(planes / np.float32(255))[0])
        anchors[:4] *= shrink
        peaks = anchors[4:].max(axis=1, initial=0)
        return Output(peaks, (lambda: anchors) if (peaks >= thresholds).any() else None)

    def _as_columns(self, output: Floats) -> Floats:
        labels = self._labels
        if output.ndim == 2 and output.shape[1] > output.shape[0]:
            if 0 <= len(output) - 4 - labels <= _MOST_EXTRA_VALUES:
                return output[: 4 + labels].copy()
        elif output.ndim == 2 and output.shape[1] >= 6:
            rows = output.T
            if (rows[5] == rows[5].round()).all() and 0 <= rows[5].min() <= rows[5].max() < labels:
                # Suppressed in the graph: corners, a score and the label's number.
                scores = rows[4] * (rows[5] == np.arange(labels)[:, None])
                return np.vstack([(rows[:2] + rows[2:4]) / 2, rows[2:4] - rows[:2], scores])
            if len(rows) >= 5 + labels:  # YOLOv5: a box, how likely any object is, and the labels
                return np.vstack([rows[:4], rows[4] * rows[5 : 5 + labels]])
        raise ValueError(f"its output of shape {output.shape} does not fit its {labels} labels")
