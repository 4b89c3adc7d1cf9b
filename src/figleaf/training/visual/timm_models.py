"""timm networks from a folder of safetensors, and what their configuration says."""

import math
from pathlib import Path
from typing import Any

import timm
from timm.data import ImageNetInfo, infer_imagenet_subset, resolve_model_data_config

from figleaf.errors import SetupError
from figleaf.models.card_files import loading
from figleaf.models.hub import WEIGHTS, download, is_hub_name
from figleaf.models.visual.card import Preprocessing

_RESIZES = {"center": "shorter", "squash": "stretch", "border": "longer"}


def folder_of(reference: str) -> Path:
    """A folder, a hub name, or a name that timm knows."""
    if Path(reference).is_dir():
        return Path(reference).absolute()
    if "/" not in reference and timm.is_model(reference):
        reference = getattr(timm.get_pretrained_cfg(reference), "hf_hub_id", "") or reference
    if not is_hub_name(reference):
        raise SetupError(f"{reference} is no folder, hub name or pretrained network of timm")
    return download(reference, needs_weights=True)


def load_timm(folder: Path, is_pretrained: bool = True, **changes: Any) -> Any:
    with loading(folder / WEIGHTS) as weights:
        weights.stat()  # without it, timm would turn to a pickle
        return timm.create_model(f"local-dir:{folder}", pretrained=is_pretrained, **changes).eval()


def preprocessing_of(network: Any) -> Preprocessing:
    config = resolve_model_data_config(network)
    _, height, width = config["input_size"]
    return Preprocessing.model_validate(
        {
            "size": (height, width),
            "resize": _RESIZES[config["crop_mode"]],
            "resized": [math.floor(side / config["crop_pct"]) for side in (height, width)],
            **{name: config[name] for name in ("interpolation", "mean", "std")},
        }
    )


def labels_of(network: Any) -> list[str]:
    if names := network.pretrained_cfg.get("label_names"):
        return list(map(str, names.values() if isinstance(names, dict) else names))
    numbers = range(network.num_classes)
    if subset := infer_imagenet_subset(network):
        info = ImageNetInfo(subset)
        return [info.index_to_description(number, detailed=False) for number in numbers]
    return [f"LABEL_{number}" for number in numbers]
