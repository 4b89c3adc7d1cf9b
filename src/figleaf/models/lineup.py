"""The models of one scan."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from figleaf.errors import SetupError
from figleaf.models.sources import find_model
from figleaf.models.text.card import DEFAULT_FOLDER, TextFolder
from figleaf.models.visual.card import VisualModel, default_model

ModelRef = str | os.PathLike[str]
ModelRefs = ModelRef | Sequence[ModelRef] | None


@dataclass(frozen=True)
class Lineup:
    text: TextFolder
    is_text_named: bool
    named: list[VisualModel]
    shots: VisualModel | None

    @classmethod
    def of(cls, given: ModelRefs) -> Self:
        references = [given] if isinstance(given, str | os.PathLike) else given or ()
        found = [find_model(reference) for reference in references]
        texts = [model for model in found if isinstance(model, TextFolder)]
        if len(texts) > 1:
            raise SetupError(f"one text model can be used at a time, and {len(texts)} are named")
        named = {model.source: model for model in found if isinstance(model, VisualModel)}
        shots = [named.pop(it.source) for it in [*named.values()] if it.card.kind == "shots"]
        if len(shots) > 1:
            raise SetupError(f"one shot model can be used at a time, and {len(shots)} are named")
        text = texts[0] if texts else TextFolder.open(DEFAULT_FOLDER)
        return cls(text, bool(texts), [*named.values()], shots[0] if shots else None)

    @property
    def visual(self) -> list[VisualModel]:
        """With the default detector last, unless it or a calibration of it was named."""
        return self.named + ([] if any(it.is_default for it in self.named) else [default_model()])

    @property
    def of_pictures(self) -> list[VisualModel]:
        """All that a result names."""
        return [*self.visual, *filter(None, [self.shots])]

    @property
    def sources(self) -> list[str]:
        text = [str(self.text.path)] if self.is_text_named else []
        return [*(model.source for model in (*self.named, self.shots) if model), *text]
