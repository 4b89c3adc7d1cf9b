"""Batches of labelled pictures, and the tuning of a pretrained network on them."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torchvision.transforms import v2

from figleaf.evaluation.platt import Labels
from figleaf.models.runtime.base import Floats
from figleaf.models.visual.classifier import normalised
from figleaf.models.visual.config import Preprocessing
from figleaf.training.onnx_export import WithFeatures
from figleaf.training.visual.loop import Batch

BATCH = 16
_MOST_PROBED = 4096
_SMOOTHING = 0.05


class LabelledRows(Protocol):
    @property
    def truth(self) -> Labels: ...
    def __len__(self) -> int: ...
    def rows(self, start: int, stop: int) -> Any: ...


class Tuned(torch.nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: torch.Tensor) -> Any:
        return self.network(pixels)

    def train(self, mode: bool = True) -> "Tuned":
        """Batches this small would spoil the statistics of batch norm."""
        super().train(mode)
        for layer in self.modules():
            if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm):
                layer.eval()
        return self


class Pictures:
    def __init__(self, samples: Sequence[LabelledRows], steps: Preprocessing) -> None:
        self._places = [(sample, row) for sample in samples for row in range(len(sample))]
        self._steps, self.steps = steps, -(-len(self._places) // BATCH)
        crop = v2.RandomResizedCrop(steps.size, scale=(0.75, 1), ratio=(0.85, 1.18))
        self._vary = v2.Compose([crop, v2.RandomHorizontalFlip(), v2.ColorJitter(0.2, 0.2, 0.1)])

    def in_order(self) -> Iterator[Batch]:
        return self._batches(np.arange(len(self._places)), is_varied=False)

    def balanced(self, chance: np.random.Generator, most: int) -> Iterator[Batch]:
        """Up to half of them from each class, however rare one is."""
        order = chance.permutation(len(self._places))
        truth = np.array([sample.truth[row] for sample, row in self._places])[order]
        return self._batches(
            np.concatenate([order[truth][: most // 2], order[~truth][: most // 2]]), is_varied=False
        )

    def shuffled(self, chance: np.random.Generator) -> Iterator[Batch]:
        return self._batches(chance.permutation(len(self._places)), is_varied=False)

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
def fit_last_layer(network: Any, pictures: Pictures, chance: np.random.Generator) -> None:
    """First, since the errors of a random last layer would wreck the features below it."""
    layer = network.get_classifier()
    if not hasattr(layer, "weight"):
        return
    features, truth = [], []
    for inputs, wanted in pictures.balanced(chance, _MOST_PROBED):
        features.append(WithFeatures(network)(inputs.to(layer.weight.device))[1].cpu().numpy())
        truth.append(wanted.numpy() > 0.5)
    rows = np.concatenate(features)
    spread = float(rows.std(axis=0).mean()) + 1e-6
    fit = LogisticRegression(C=0.01, max_iter=500).fit(rows / spread, np.concatenate(truth))
    sides = np.array([[-0.5], [0.5]])
    layer.weight.copy_(torch.tensor(sides * fit.coef_ / spread).reshape(layer.weight.shape))
    layer.bias.copy_(torch.tensor(sides[:, 0] * fit.intercept_))


@torch.no_grad()
def logits_on(network: Any, pictures: Pictures) -> Floats:
    device = next(network.parameters()).device
    return np.concatenate(
        [network(inputs.to(device)).cpu().numpy() for inputs, _ in pictures.in_order()]
    )
