"""The sequence network of Borg et al. 2022, and its soft labels."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.special import entr
from torch import nn

from figleaf.evaluation.calibration import Doubles, Labels

WINDOW = 60
UNITS = 88
EPSILON, PHI = 0.2, 0.2  # the paper gives no phi; from 0.4, labels would turn around


class Design(NamedTuple):
    cell: str = "gru"
    layers: int = 2
    is_bidirectional: bool = True
    changes: bool = True
    dropout: float = 0.3


class Recurrent(nn.Module):
    mean: torch.Tensor
    spread: torch.Tensor

    def __init__(self, design: Design, mean: Doubles, spread: Doubles) -> None:
        super().__init__()
        for name, values in (("mean", mean), ("spread", spread)):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))
        self.before = nn.Dropout(design.dropout)
        self.cells = {"gru": nn.GRU, "lstm": nn.LSTM}[design.cell](
            len(mean),
            UNITS,
            design.layers,
            batch_first=True,
            dropout=design.dropout * (design.layers > 1),
            bidirectional=design.is_bidirectional,
        )
        width = UNITS * (1 + design.is_bidirectional)
        self.head = nn.Sequential(
            nn.BatchNorm1d(width),
            *(nn.Linear(width, 32), nn.ReLU(), nn.Dropout(design.dropout)),
            *(nn.Linear(32, 16), nn.ReLU(), nn.Dropout(design.dropout)),
            nn.Linear(16, 2),
        )

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        """Two logits for each frame of each window."""
        states, _ = self.cells(self.before((windows - self.mean) / self.spread))
        logits: torch.Tensor = self.head(states.flatten(0, 1))
        return logits.reshape(*states.shape[:2], 2)


def soft_labels(truth: Labels) -> Doubles:
    """The positive class's probability: less sure the more the window around a frame is mixed."""
    sums, frames = np.concatenate([[0], np.cumsum(truth)]), np.arange(len(truth))
    first, last = ((frames + side * WINDOW // 2).clip(0, len(truth)) for side in (-1, 1))
    share = (sums[last] - sums[first]) / (last - first)
    sureness = 1 - EPSILON / 2 - PHI * (entr(share) + entr(1 - share)) / np.log(2)
    return np.asarray(np.where(truth, sureness, 1 - sureness))
