"""`figleaf train image`: fine-tunes a timm network on still pictures."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torchvision.transforms import v2

from figleaf.models.card_files import digest_of
from figleaf.models.hub import WEIGHTS
from figleaf.models.visual.card import NETWORK, Preprocessing, VisualCard
from figleaf.models.visual.classifier import normalised
from figleaf.models.writing import new_folder
from figleaf.training.visual.course import Course
from figleaf.training.visual.exporting import WithFeatures, export_checked
from figleaf.training.visual.fitting import Batch, Fitting, Schedule, choose_device
from figleaf.training.visual.samples import Sample, gather, write_pixels
from figleaf.training.visual.timm_models import folder_of, load_timm, preprocessing_of
from figleaf.training.visual.workspace import workspace

BATCH = 16
_MOST_PROBED = 4096
_SMOOTHING = 0.05


class _Tuned(torch.nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: torch.Tensor) -> Any:
        return self.network(pixels)

    def train(self, mode: bool = True) -> "_Tuned":
        """Batches this small would spoil the statistics of batch norm."""
        super().train(mode)
        for layer in self.modules():
            if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm):
                layer.eval()
        return self


def train_image(course: Course, backbone: str) -> VisualCard:
    device = choose_device(course.device)
    course.read_labels(("image", "video"))
    torch.manual_seed(course.seed)
    network = load_timm(source := folder_of(backbone), num_classes=2)
    # The whole picture, since a crop would hide what is at its sides.
    steps = preprocessing_of(network).model_copy(
        update={"resize": "stretch", "resized": None, "interpolation": "bilinear"}
    )
    with workspace(course.out, course.identity(digest_of([source / WEIGHTS]))) as work:
        write = partial(write_pixels, steps)
        parts = course.split(
            gather(
                course.examples, work.folder, steps.model_dump_json(), write, course.step("Reading")
            )
        )
        pictures = {part: _Pictures(samples, steps) for part, samples in parts.items()}
        if not work.checkpoint.exists():
            _fit_last_layer(
                network.to(device), pictures["training"], np.random.default_rng(course.seed)
            )
        schedule = Schedule(
            course.epochs, pictures["training"].steps, rate=5e-5, warm_up=1, patience=3
        )
        fitting = Fitting(_Tuned(network), schedule, course.seed, device, work.checkpoint)
        fitting.run(
            pictures["training"].augmented,
            pictures["validation"].in_order,
            course.say,
            course.step("Training"),
        )
        held = [part for part in parts if part not in ("training", "validation")]
        odds = {part: [_odds(network.to(device), pictures[part])] for part in held}
        calibration, threshold = course.fit_verdicts(parts, odds)
        with new_folder(course.out) as folder:
            sample = next(pictures["validation"].in_order())[0][:1]
            error = export_checked(WithFeatures(network), sample, folder / NETWORK)
            losses = np.round(fitting.losses, 4).tolist()
            fields = {
                "kind": "classifier",
                "labels": ["OTHER", course.label],
                "threshold": threshold,
                "calibration": calibration,
                "preprocessing": steps,
                "outputs": "logits",
                "training": {
                    "backbone": Path(backbone).name,
                    "export_error": error,
                    "validation_losses": losses,
                },
            }
            return course.finish(folder, fields, parts, odds, set())


class _Pictures:
    def __init__(self, samples: list[Sample], steps: Preprocessing) -> None:
        self._places = [(sample, row) for sample in samples for row in range(len(sample))]
        self._steps, self.steps = steps, -(-len(self._places) // BATCH)
        crop = v2.RandomResizedCrop(steps.size, scale=(0.75, 1), ratio=(0.85, 1.18))
        self._vary = v2.Compose([crop, v2.RandomHorizontalFlip(), v2.ColorJitter(0.2, 0.2, 0.1)])

    def in_order(self) -> Iterator[Batch]:
        return self._batches(np.arange(len(self._places)), is_varied=False)

    def shuffled(self, chance: np.random.Generator, most: int) -> Iterator[Batch]:
        """With both classes among the first, however rare one is."""
        order = chance.permutation(len(self._places))
        truth = np.array([sample.truth[row] for sample, row in self._places])[order]
        return self._batches(
            np.concatenate([order[truth][: most // 2], order[~truth][: most // 2]]), is_varied=False
        )

    def augmented(self, chance: np.random.Generator) -> Iterator[Batch]:
        return self._batches(chance.permutation(len(self._places)), is_varied=True)

    def _batches(self, order: Any, is_varied: bool) -> Iterator[Batch]:
        for start in range(0, len(order), BATCH):
            places = [self._places[number] for number in order[start : start + BATCH]]
            pixels = np.concatenate([sample.rows(row, row + 1) for sample, row in places])
            if is_varied:
                planes = torch.from_numpy(pixels).permute(0, 3, 1, 2)
                pixels = (
                    torch.stack([self._vary(each) for each in planes]).permute(0, 2, 3, 1).numpy()
                )
            truth = torch.tensor([bool(sample.truth[row]) for sample, row in places])
            yield (
                torch.from_numpy(normalised(pixels, self._steps)),
                torch.where(truth, 1 - _SMOOTHING, _SMOOTHING),
            )


@torch.no_grad()
def _fit_last_layer(network: Any, pictures: _Pictures, chance: np.random.Generator) -> None:
    """First, since the errors of a random last layer would wreck the features below it."""
    layer = network.get_classifier()
    if not hasattr(layer, "weight"):
        return
    features, truth = [], []
    for inputs, wanted in pictures.shuffled(chance, _MOST_PROBED):
        features.append(WithFeatures(network)(inputs.to(layer.weight.device))[1].cpu().numpy())
        truth.append(wanted.numpy() > 0.5)
    rows = np.concatenate(features)
    spread = float(rows.std(axis=0).mean()) + 1e-6
    fit = LogisticRegression(C=0.01, max_iter=500).fit(rows / spread, np.concatenate(truth))
    sides = np.array([[-0.5], [0.5]])
    layer.weight.copy_(torch.tensor(sides * fit.coef_ / spread).reshape(layer.weight.shape))
    layer.bias.copy_(torch.tensor(sides[:, 0] * fit.intercept_))


@torch.no_grad()
def _odds(network: Any, pictures: _Pictures) -> Any:
    device = next(network.parameters()).device
    logits = torch.cat([network(inputs.to(device)).cpu() for inputs, _ in pictures.in_order()])
    return (logits[:, 1] - logits[:, 0]).double().numpy()
