"""A frame's score from a CNN on each picture of change, and a classifier that joins them."""

from collections.abc import Iterable

import numpy as np

from figleaf.models.card_files import loading
from figleaf.models.graphs import Engine
from figleaf.models.network import Floats
from figleaf.models.visual.card import FUSION, VisualModel
from figleaf.models.visual.classifier import normalised, softmax
from figleaf.models.visual.movement import Change, describe


def votes(logits: Iterable[Floats]) -> Floats:
    """For each frame, each CNN's label and its two confidences. The logits are by CNN."""
    sure = [softmax(each) for each in logits]
    return np.hstack([np.column_stack([each.argmax(1), each]) for each in sure]).astype(np.float32)


class Motion:
    def __init__(self, model: VisualModel, engine: Engine) -> None:
        from figleaf.models.onnx_network import onnx_graph  # which no other scan need load

        assert model.card.motion is not None and model.card.preprocessing is not None
        self.settings, self.steps = model.card.motion, model.card.preprocessing
        self._networks = {
            name: engine.load(model.path / f"{name}.onnx", (1, 3, *self.steps.size))
            for name in self.settings.inputs
        }
        with loading(model.path / FUSION) as path:
            self._fusion = onnx_graph(path, None, "probabilities")  # OpenVINO has no trees
            blank = np.zeros((*self.steps.size, 3), np.uint8)
            self.score(describe(blank, blank))

    def logits(self, change: Change) -> list[Floats]:
        return [
            run(normalised(change.pictures[name][None], self.steps))
            for name, run in self._networks.items()
        ]

    def score(self, change: Change) -> float:
        return float(np.clip(self._fusion(votes(self.logits(change)))[0, 1], 0, 1))
