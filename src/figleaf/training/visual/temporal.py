"""`figleaf train temporal`: a recurrent network on a picture network's features."""

import shutil
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import onnx
import torch

from figleaf.errors import SetupError
from figleaf.evaluation.calibration import Doubles
from figleaf.evaluation.media_labels import inside
from figleaf.models.card_files import TRAINED_ON, Calibration, digest_of, read_keys
from figleaf.models.graphs import Engine
from figleaf.models.sources import find_model
from figleaf.models.visual.card import NETWORK, SEQUENCE, Sequence, VisualCard, VisualModel
from figleaf.models.visual.classifier import FEATURES, PictureNetwork
from figleaf.models.visual.temporal import frame_odds, to_and_fro, window_of
from figleaf.models.writing import new_folder
from figleaf.scanning.visual.sequencing import LONGEST_GAP
from figleaf.settings import FULL_RATE, Runtime
from figleaf.timeline.odds import log_odds, probability
from figleaf.timeline.scenes import LEAST_SHARE
from figleaf.training.visual.course import Course, timeline_of
from figleaf.training.visual.exporting import export_checked
from figleaf.training.visual.fitting import Batch, Fitting, Schedule, choose_device
from figleaf.training.visual.recurrent import WINDOW, Design, Recurrent, soft_labels
from figleaf.training.visual.samples import Sample, gather, write_features
from figleaf.training.visual.workspace import workspace

BATCH = 16
_PIECE = 30 * round(FULL_RATE)
_LEAST_STEPS = 16  # an epoch over a few minutes of video would otherwise be over in three
_WINDOWS_FOR_SCALE = 512
_SHARES = (LEAST_SHARE, 0.8, 0.7, 0.9, 0.6, 1.0, 0.5)  # in the order in which ties go

Place = tuple[Sample, int]


def train_temporal(course: Course, backbone: str, design: Design, cache: Path | None) -> VisualCard:
    device = choose_device(course.device)
    course.read_labels(("video",))
    model, engine = _backbone(backbone, course), Engine("cpu", Runtime.AUTO)
    encoder = PictureNetwork(model, engine, FEATURES)
    recipe = (
        f"{digest_of([model.network])} {encoder.steps.model_dump_json()} {FULL_RATE} "
        f"{engine.runtime}"
    )
    with workspace(course.out, course.identity(recipe, design)) as work:
        write = partial(write_features, encoder, FULL_RATE)
        parts = course.split(
            gather(course.examples, cache or work.folder, recipe, write, course.step("Features"))
        )
        width = len(encoder.run(encoder.blank))
        sequence = Sequence(
            rate=FULL_RATE,
            window=WINDOW,
            features=width,
            changes=design.changes,
            least_share=LEAST_SHARE,
        )
        windows, held = (_Windows(parts[part], sequence) for part in ("training", "validation"))
        torch.manual_seed(course.seed)
        network = Recurrent(
            design, *windows.scale(np.random.default_rng(course.seed)), len(windows.pieces)
        )
        schedule = Schedule(course.epochs, windows.steps, rate=0.001, warm_up=2, patience=10)
        fitting = Fitting(network, schedule, course.seed, device, work.checkpoint)
        fitting.run(windows.shuffled, held.in_order, course.say, course.step("Training"))
        with new_folder(course.out) as folder:
            shutil.copyfile(model.network, folder / NETWORK)
            error = export_checked(network, next(held.in_order())[0][:1], folder / SEQUENCE)
            run = engine.load(folder / SEQUENCE, (1, WINDOW, len(network.mean)))
            odds = {
                part: [frame_odds(it.rows, len(it), sequence, run) for it in samples]
                for part, samples in parts.items()
                if part not in ("training", "validation")
            }
            calibration, threshold = course.fit_verdicts(parts, odds)
            share = _best_share(parts["tuning"], odds["tuning"], calibration, threshold)
            notes = {"backbone": model.card.name, **design._asdict(), "export_error": error}
            fields = {
                "kind": "temporal",
                "labels": [course.label],
                "threshold": threshold,
                "calibration": calibration,
                "preprocessing": encoder.steps,
                "sequence": sequence.model_copy(update={"least_share": share}),
                "training": notes | {"validation_losses": np.round(fitting.losses, 4).tolist()},
            }
            return course.finish(folder, fields, parts, odds, read_keys(model.path / TRAINED_ON))


def _backbone(reference: str, course: Course) -> VisualModel:
    model = find_model(reference)
    steps = model.card.preprocessing if isinstance(model, VisualModel) else None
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
        for it, part in zip(course.examples, course.parts, strict=True)
    ):
        course.say(
            f"The backbone was tuned on {seen:,} of the test files, which flatters the figures."
        )
    whole = steps.of_the_whole()
    return VisualModel(
        model.path, model.card.model_copy(update={"preprocessing": whole}), model.source
    )


class _Windows:
    """Drawn from pieces of 30 s, so that an epoch takes from every part of every video."""

    def __init__(self, samples: list[Sample], sequence: Sequence) -> None:
        self._sequence = sequence
        self._targets = {sample: soft_labels(sample.truth).astype(np.float32) for sample in samples}
        self.pieces = [
            (sample, start, min(start + _PIECE, len(sample)))
            for sample in samples
            for start in range(0, len(sample), _PIECE)
        ]
        self._tiles = [
            (sample, start) for sample in samples for start in range(0, len(sample), WINDOW)
        ]
        self.steps = max(_LEAST_STEPS, -(-len(self._tiles) // BATCH))

    def shuffled(self, chance: np.random.Generator) -> Iterator[Batch]:
        turns = [piece for piece in self.pieces for _ in range(piece[1], piece[2], WINDOW)]
        order = np.resize(chance.permutation(len(turns)), self.steps * BATCH)
        for numbers in chance.permutation(order).reshape(-1, BATCH):
            drawn = (turns[number] for number in numbers)
            yield self._batch(
                [
                    (sample, int(chance.integers(first, last)) - WINDOW // 2)
                    for sample, first, last in drawn
                ]
            )

    def in_order(self) -> Iterator[Batch]:
        for start in range(0, len(self._tiles), BATCH):
            yield self._batch(self._tiles[start : start + BATCH])

    def scale(self, chance: np.random.Generator) -> tuple[Doubles, Doubles]:
        """Each input's mean and spread. One that hardly ever moves must not be blown up."""
        batches = islice(self.shuffled(chance), _WINDOWS_FOR_SCALE // BATCH)
        rows = np.concatenate([inputs.flatten(0, 1)[::4].numpy() for inputs, _ in batches])
        spreads = rows.std(axis=0).reshape(-1, self._sequence.features)
        return rows.mean(axis=0), (
            spreads + spreads.mean(axis=1, keepdims=True) / 2 + 1e-6
        ).reshape(-1)

    def _batch(self, places: list[Place]) -> Batch:
        inputs, targets = [], []
        for sample, wanted in places:
            start = max(0, min(wanted, len(sample) - WINDOW))
            inputs.append(window_of(sample.rows, len(sample), start, self._sequence))
            targets.append(
                self._targets[sample][start + to_and_fro(min(WINDOW, len(sample)), WINDOW)]
            )
        return torch.from_numpy(np.stack(inputs)), torch.from_numpy(np.stack(targets))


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
