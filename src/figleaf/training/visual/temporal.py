"""`figleaf train temporal`: a recurrent network on a picture network's features."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch

from figleaf.errors import SetupError
from figleaf.evaluation.media_labels import inside
from figleaf.evaluation.platt import Doubles
from figleaf.models.folder import TRAINED_ON, Calibration, digest_of, new_folder, read_keys
from figleaf.models.resolve import find_model
from figleaf.models.runtime.engine import Engine
from figleaf.models.visual.classifier import FEATURES, PictureNetwork
from figleaf.models.visual.config import NETWORK, SEQUENCE, Sequence, VisualConfig, VisualModel
from figleaf.models.visual.temporal import frame_odds
from figleaf.options import FULL_RATE, Runtime
from figleaf.scanning.scorers.temporal import LONGEST_GAP
from figleaf.timeline.scenes import LEAST_SHARE
from figleaf.timeline.scores import log_odds, probability
from figleaf.training.onnx_export import export_checked
from figleaf.training.visual.dataset import Sample, TrainingWindows, gather, write_features
from figleaf.training.visual.loop import TrainingLoop, TrainingSchedule, choose_device
from figleaf.training.visual.rnn import WINDOW, Recurrent, RnnConfig
from figleaf.training.visual.run import TrainingRun, timeline_of, workspace

_SHARES = (LEAST_SHARE, 0.8, 0.7, 0.9, 0.6, 1.0, 0.5)  # in the order in which ties go


class FittedSequence(NamedTuple):
    network: Recurrent
    sequence: Sequence
    losses: list[float]
    sample: torch.Tensor

    def export(self, path: Path) -> float:
        return export_checked(self.network, self.sample, path)

    @torch.no_grad()
    def odds(self, sample: Sample) -> Doubles:
        return frame_odds(
            sample.rows,
            len(sample),
            self.sequence,
            lambda window: self.network(torch.from_numpy(window)).numpy(),
        )


class TemporalTraining:
    """The labels and their features, on which any number of designs can be fitted."""

    def __init__(self, training_run: TrainingRun, backbone: str) -> None:
        self._training_run, self._device = training_run, choose_device(training_run.device)
        training_run.read_labels(("video",))
        self.model, engine = _backbone(backbone, training_run), Engine("cpu", Runtime.AUTO)
        self.encoder = PictureNetwork(self.model, engine, FEATURES)
        self._recipe = (
            f"{digest_of([self.model.network])} {self.encoder.steps.model_dump_json()} "
            f"{FULL_RATE} {engine.runtime}"
        )
        self._parts: dict[str, list[Sample]] = {}

    def identity(self, design: RnnConfig) -> object:
        return self._training_run.identity(self._recipe, design.model_dump())

    def gather(self, folder: Path) -> dict[str, list[Sample]]:
        training_run, write = self._training_run, partial(write_features, self.encoder, FULL_RATE)
        samples = gather(
            training_run.examples, folder, self._recipe, write, training_run.step("Features")
        )
        self._parts = training_run.split(samples)
        return self._parts

    def fit(
        self,
        design: RnnConfig,
        seed: int,
        checkpoint: Path,
        say: Callable[[str], None],
        progress: Callable[[float], None],
    ) -> FittedSequence:
        sequence = Sequence(
            rate=FULL_RATE,
            window=WINDOW,
            features=len(self.encoder.run(self.encoder.blank)),
            changes=design.changes,
            least_share=LEAST_SHARE,
        )
        windows, held = (
            TrainingWindows(self._parts[part], sequence, design)
            for part in ("training", "validation")
        )
        torch.manual_seed(seed)
        network = Recurrent(
            design, *windows.scale(np.random.default_rng(seed)), len(windows.pieces)
        )
        schedule = TrainingSchedule(
            self._training_run.epochs, windows.steps, rate=0.001, warm_up=2, patience=10
        )
        fitting = TrainingLoop(
            network, schedule, seed, self._device, checkpoint, sparsity=design.sparsity
        )
        fitting.run(windows.shuffled, held.in_order, say, progress)
        return FittedSequence(network, sequence, fitting.losses, next(held.in_order())[0][:1])


def train_temporal(
    training_run: TrainingRun, backbone: str, design: RnnConfig, cache: Path | None
) -> VisualConfig:
    temporal = TemporalTraining(training_run, backbone)
    with workspace(training_run.out, temporal.identity(design)) as work:
        parts, model = temporal.gather(cache or work.folder), temporal.model
        fitted = temporal.fit(
            design,
            training_run.seed,
            work.checkpoint,
            training_run.say,
            training_run.step("Training"),
        )
        odds = {
            part: list(map(fitted.odds, samples))
            for part, samples in parts.items()
            if part not in ("training", "validation")
        }
        calibration, threshold = training_run.fit_verdicts(parts, odds)
        share = _best_share(parts["tuning"], odds["tuning"], calibration, threshold)
        with new_folder(training_run.out) as folder:
            shutil.copyfile(model.network, folder / NETWORK)
            notes = {
                "backbone": model.config.name,
                **design.model_dump(),
                "export_error": fitted.export(folder / SEQUENCE),
                "validation_losses": np.round(fitted.losses, 4).tolist(),
            }
            fields = {
                "kind": "temporal",
                "labels": [training_run.label],
                "threshold": threshold,
                "calibration": calibration,
                "preprocessing": temporal.encoder.steps,
                "sequence": fitted.sequence.model_copy(update={"least_share": share}),
                "training": notes,
            }
            return training_run.finish(
                folder, fields, parts, odds, read_keys(model.path / TRAINED_ON)
            )


def _backbone(reference: str, training_run: TrainingRun) -> VisualModel:
    model = find_model(reference)
    steps = model.config.preprocessing if isinstance(model, VisualModel) else None
    outputs = onnx.load(model.network).graph.output if isinstance(model, VisualModel) else ()
    if (
        not isinstance(model, VisualModel)
        or not steps
        or FEATURES not in [it.name for it in outputs]
    ):
        raise SetupError(
            f"{reference} gives no features: name a timm network, or a folder from train image"
        )
    tuned_on = read_keys(model.path / TRAINED_ON)
    if seen := sum(
        it.key in tuned_on and part == "test"
        for it, part in zip(training_run.examples, training_run.parts, strict=True)
    ):
        training_run.say(
            f"The backbone was tuned on {seen:,} of the test files, which flatters the figures."
        )
    whole = steps.of_the_whole()
    return VisualModel(
        model.path, model.config.model_copy(update={"preprocessing": whole}), model.source
    )


def _best_share(
    samples: list[Sample], odds: list[Doubles], calibration: Calibration | None, threshold: float
) -> float:
    """The method's tau: the one whose segments get the fewest frames wrong."""
    fit = calibration or Calibration(slope=1, intercept=0)
    limit = float(probability((log_odds(threshold) - fit.intercept) / fit.slope))
    wrong = dict.fromkeys(_SHARES, 0)
    for sample, own in zip(samples, odds, strict=True):
        timeline = timeline_of(sample, probability(own), limit, 1 / FULL_RATE)
        for share in wrong:
            segments = timeline.segments(sample.example.duration, LONGEST_GAP, share)
            wrong[share] += int((inside(segments, sample.times) != sample.truth).sum())
    return min(wrong, key=wrong.__getitem__)
