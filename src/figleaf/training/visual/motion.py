"""`figleaf train motion`: a CNN on each picture of change, and a classifier that joins them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from figleaf.evaluation.metrics import KINDS, summarize
from figleaf.evaluation.platt import Doubles
from figleaf.models.folder import TRAINED_ON, digest_of, new_folder, write_config, write_keys
from figleaf.models.hub import WEIGHTS
from figleaf.models.runtime.base import Floats
from figleaf.models.visual.classifier import softmax
from figleaf.models.visual.config import FUSION, MotionSettings, Preprocessing, VisualConfig
from figleaf.models.visual.motion import DESCRIPTORS, STILL, votes
from figleaf.options import FULL_RATE, Fusion
from figleaf.timeline.segments import Span
from figleaf.training.onnx_export import export_checked
from figleaf.training.visual.dataset import Sample, gather
from figleaf.training.visual.finetune import Pictures, Tuned, fit_last_layer, logits_on
from figleaf.training.visual.fusion import NAMES, export_fusion, fit_fusion, held_out_scores
from figleaf.training.visual.loop import TrainingLoop, TrainingSchedule, choose_device
from figleaf.training.visual.motion_features import INPUTS, Channel, write_changes
from figleaf.training.visual.run import TrainingRun, outcomes_of, timeline_of, truth_of, workspace
from figleaf.training.visual.timm_models import folder_of, load_timm, preprocessing_of
from figleaf.version import __version__

PARTS = {"training": 0.6, "validation": 0.2, "test": 0.2}
_TITLES = {
    STILL: "Still image",
    "flow": "Lucas-Kanade",
    "pyramid_flow": "Pyramidal Lucas-Kanade",
    "similarity": "Structural similarity",
}
_CHECKED_PICTURES = 128
_THRESHOLD = 0.5


class MotionConfig(NamedTuple):
    backbone: str
    is_pretrained: bool
    size: int
    interval: float
    fusion: Fusion
    with_still: bool


def train_motion(training_run: TrainingRun, design: MotionConfig) -> VisualConfig:
    device, interval = (
        choose_device(training_run.device),
        max(1, round(design.interval * FULL_RATE)) / FULL_RATE,
    )
    training_run.read_labels(("video",), PARTS)
    source, size = folder_of(design.backbone), (design.size, design.size)
    build = partial(_network, source, design)
    steps = preprocessing_of(build()).of_the_whole().model_copy(update={"size": size})
    inputs: list[Any] = [*DESCRIPTORS, *[STILL] * design.with_still]
    identity = training_run.identity(
        digest_of([source / WEIGHTS]), design.is_pretrained, size, interval
    )
    with workspace(training_run.out, identity) as work:
        write = partial(write_changes, steps, interval)
        recipe = f"{steps.model_dump_json()} {interval}"
        parts = training_run.split(
            gather(
                training_run.examples, work.folder, recipe, write, training_run.step("Descriptors")
            )
        )
        networks, logits = {}, {}
        for name in INPUTS:
            training_run.say(f"{_TITLES[name]}:")
            pictures = {
                part: Pictures([Channel(it, name) for it in held], steps)
                for part, held in parts.items()
            }
            checkpoint = work.checkpoint.with_stem(f"{work.checkpoint.stem}-{name}")
            networks[name] = _train(
                build,
                pictures["training"],
                training_run,
                device,
                checkpoint,
                design.is_pretrained,
                _TITLES[name],
            )
            logits[name] = {
                part: logits_on(networks[name].to(device), pictures[part])
                for part in ("validation", "test")
            }
        known, unseen = (
            votes(logits[name][part] for name in inputs) for part in ("validation", "test")
        )
        truth = truth_of(parts["validation"])
        fusions = {kind: fit_fusion(kind, known, truth, training_run.seed) for kind in Fusion}
        scores = {_TITLES[name]: softmax(logits[name]["test"])[:, 1] for name in _TITLES}
        scores |= {
            f"Fusion: {NAMES[kind]}": fit.predict_proba(unseen)[:, 1]
            for kind, fit in fusions.items()
        }
        share = _verdict_share(
            parts["validation"], known, design.fusion, interval, training_run.seed
        )
        with new_folder(training_run.out) as folder:
            sample = torch.randn(1, 3, *size)
            errors = [
                export_checked(networks[name], sample, folder / f"{name}.onnx") for name in inputs
            ]
            export_fusion(fusions[design.fusion], known, folder / FUSION)
            notes = {
                "figleaf": __version__,
                "seed": training_run.seed,
                "files": {part: len(held) for part, held in parts.items()},
                "backbone": Path(design.backbone).name,
                "is_pretrained": design.is_pretrained,
                "fusion": design.fusion.value,
                "export_error": max(errors),
                "table": {
                    title: summarize(
                        outcomes_of(parts["test"], each, _THRESHOLD), (*KINDS, "accuracy")
                    )
                    for title, each in scores.items()
                },
            }
            config = _config(
                training_run,
                steps,
                MotionSettings(interval=interval, inputs=inputs, verdict_share=share),
                notes,
            )
            write_keys(
                folder / TRAINED_ON,
                (it.example.key for it in parts["training"] + parts["validation"]),
            )
            write_config(config, folder)
            return config


def _network(source: Path, design: MotionConfig) -> Any:
    network = load_timm(source, num_classes=2)
    sized = {"img_size": design.size} if network.pretrained_cfg.get("fixed_input_size") else {}
    return (
        load_timm(source, design.is_pretrained, num_classes=2, **sized)
        if sized or not design.is_pretrained
        else network
    )


def _train(
    build: Callable[[], Any],
    pictures: Pictures,
    training_run: TrainingRun,
    device: torch.device,
    checkpoint: Path,
    is_pretrained: bool,
    title: str,
) -> Any:
    """It never sees the validation videos, not even to choose its epoch: those are the fusion's."""
    torch.manual_seed(training_run.seed)
    network = build()
    if is_pretrained and not checkpoint.exists():
        fit_last_layer(network.to(device), pictures, np.random.default_rng(training_run.seed))
    rate = 1e-4 if is_pretrained else 2e-3
    schedule = TrainingSchedule(
        training_run.epochs, pictures.steps, rate, warm_up=0.5, patience=training_run.epochs
    )
    fitting = TrainingLoop(
        Tuned(network) if is_pretrained else network,
        schedule,
        training_run.seed,
        device,
        checkpoint,
        split="training",
    )
    fitting.run(
        pictures.shuffled,
        lambda: pictures.balanced(np.random.default_rng(0), _CHECKED_PICTURES),
        training_run.say,
        training_run.step(title),
    )
    return network


def _verdict_share(
    samples: list[Sample], known: Floats, kind: Fusion, interval: float, seed: int
) -> float:
    """The lowest share of a video's time at which the most validation videos are judged rightly."""
    by_video = np.split(known, np.cumsum([len(it) for it in samples])[:-1])
    scores = held_out_scores(kind, by_video, [it.truth for it in samples], seed)
    shares = np.array([_share(it, own, interval) for it, own in zip(samples, scores, strict=True)])
    labels = np.array([it.example.label for it in samples])
    levels = np.unique([0.0, *shares, 1.0])
    cuts = [0.0, *(levels[1:-1] + np.minimum(np.diff(levels)[1:] / 2, 0.05))]
    return round(
        float(min(cuts, key=lambda cut: np.sum(((shares >= cut) & (shares > 0)) != labels))), 4
    )


def _share(sample: Sample, scores: Doubles, interval: float) -> float:
    spans: list[Span] = timeline_of(sample, scores, _THRESHOLD, interval).segments(
        sample.example.duration
    )
    return min(1.0, sum(end - start for start, end in spans) / sample.example.duration)


def _config(
    training_run: TrainingRun, steps: Preprocessing, motion: MotionSettings, notes: dict[str, Any]
) -> VisualConfig:
    return VisualConfig(
        kind="motion",
        name=training_run.out.resolve().name,
        network=FUSION,
        labels=[training_run.label],
        severities={training_run.label: training_run.severity},
        threshold=_THRESHOLD,
        preprocessing=steps,
        motion=motion,
        training=notes,
    )
