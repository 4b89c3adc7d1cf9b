"""TransNet V2 (Souček and Lokoč 2020), as an ONNX file: how likely each frame is to end a shot."""

from figleaf.models.graphs import Engine
from figleaf.models.network import Floats, sigmoid
from figleaf.models.visual.card import VisualModel

RATE = 25.0  # as it was trained; at half of that it misses cuts
WINDOW, CONTEXT = 100, 25
"""In frames. Those within the context of a window's ends are judged by its neighbours."""


class TransNet:
    def __init__(self, model: VisualModel, engine: Engine) -> None:
        assert model.card.preprocessing is not None  # the card has checked it
        self.model, self.steps = model, model.card.preprocessing
        self._shape = (1, WINDOW, *self.steps.size, 3)
        self._graph = engine.load(model.network, self._shape)

    def ends_of_shots(self, frames: Floats) -> Floats:
        """For the middle of a window of RGB frames, with levels from 0 to 255."""
        values = self._graph(frames.reshape(self._shape)).reshape(WINDOW)[CONTEXT:-CONTEXT]
        return values if self.model.card.outputs == "probabilities" else sigmoid(values)
