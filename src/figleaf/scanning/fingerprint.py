"""All that decides a verdict apart from the file, worked out without loading a model."""

import os
from pathlib import Path
from typing import Any

from figleaf.errors import SetupError
from figleaf.models.cards import default_detector
from figleaf.models.text.card import DEFAULT_FOLDER, TextFolder
from figleaf.policy import Policy
from figleaf.settings import DEPTH, Precision, Runtime, choose, effort_and_rate
from figleaf.version import __version__


def fingerprint(settings: dict[str, Any]) -> dict[str, Any]:
    """`settings` are `Scanner`'s arguments. The answer is made of JSON's types."""
    effort, rate = effort_and_rate(settings.get("effort"), settings.get("fps"))
    detector = default_detector()
    models = [{"name": detector.name, "sha256": detector.sha256()}]
    for path in model_paths(settings.get("model")) or [DEFAULT_FOLDER]:
        folder = TextFolder.open(path)
        try:
            models.append({"name": folder.card.name, "sha256": folder.sha256()})
        except OSError as error:
            raise SetupError(f"cannot load {error.filename}: {error.strerror}") from None
    return {
        "version": __version__,
        "models": models,
        "policy": Policy.of(settings.get("policy")).model_dump(),
        "effort": effort.value,
        "fps": f"{rate:g}".replace("inf", "all"),
        "depth": settings.get("depth", DEPTH),
        "device": settings.get("device", "cpu"),
        "runtime": choose(Runtime, settings.get("runtime", Runtime.AUTO)).value,
        "precision": choose(Precision, settings.get("precision", Precision.AUTO)).value,
    }


def model_paths(given: Any) -> list[Path]:
    return [Path(one) for one in ([given] if isinstance(given, str | os.PathLike) else given or ())]
