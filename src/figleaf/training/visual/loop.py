"""The training loop: warm-up, decay, pruning, early stopping, and a checkpoint after each epoch."""

import copy
import json
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file

from figleaf.errors import SetupError
from figleaf.fileio import drafting

Batch = tuple[torch.Tensor, torch.Tensor]
"""Inputs, and the probability of the positive class that is wanted for each output."""

_LAST_RATE = 0.01  # as a share of the first


class Pruning:
    """The share of zeros in each weight matrix grows by the epoch, fast at first, and is reached
    halfway through the training. Its masks follow from the weights, so it needs no checkpoint."""

    def __init__(self, model: torch.nn.Module, sparsity: float, epochs: int) -> None:
        self._weights = [it for it in model.parameters() if it.ndim == 2 and sparsity]
        self._sparsity, self._masks = sparsity, list[torch.Tensor]()
        self._last = epochs // 2 if sparsity else 0
        self.settled = self._last + bool(sparsity)
        """After this many epochs the model is as sparse as it will be."""

    def share_in(self, epoch: int) -> float:
        left = max(0.0, 1 - epoch / self._last) if self._last else 0.0
        return self._sparsity * (1 - left**3)

    def begin(self, epoch: int) -> None:
        self._masks = []
        for weights in self._weights:
            sizes = weights.detach().abs()
            count = round(self.share_in(epoch) * sizes.numel())
            self._masks.append(sizes <= (sizes.flatten().kthvalue(count).values if count else -1))
        self.apply()

    def apply(self) -> None:
        for weights, mask in zip(self._weights, self._masks, strict=True):
            weights.detach().masked_fill_(mask, 0)


class TrainingSchedule(NamedTuple):
    epochs: int
    steps: int
    rate: float
    warm_up: float
    patience: int

    def rate_at(self, epoch: float) -> float:
        if epoch < (warm_up := min(self.warm_up, self.epochs / 2)):
            return self.rate * epoch / warm_up
        way = (epoch - warm_up) / (self.epochs - warm_up)
        return self.rate * (_LAST_RATE + (1 - _LAST_RATE) * (1 + math.cos(math.pi * way)) / 2)


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        if (device := torch.device(name)).type in ("cpu", "cuda"):
            return torch.zeros(1, device=device).device
    except (RuntimeError, AssertionError):
        pass
    raise SetupError(f"device {name} is not available: use auto, cpu, or cuda with an NVIDIA GPU")


@dataclass
class TrainingLoop:
    """Leaves the model as it was at its best epoch. Each epoch has a seed of its own, so a
    training that was interrupted ends as one that was not."""

    model: torch.nn.Module
    schedule: TrainingSchedule
    seed: int
    device: torch.device
    checkpoint: Path
    split: str = "validation"
    sparsity: float = 0.0
    losses: list[float] = field(default_factory=list)
    """On that split: before training, and after each epoch."""

    def run(
        self,
        batches: Callable[[np.random.Generator], Iterable[Batch]],
        validation: Callable[[], Iterable[Batch]],
        say: Callable[[str], None],
        progress: Callable[[float], None],
    ) -> None:
        model, schedule = self.model.to(self.device), self.schedule
        optimiser = torch.optim.Adam(model.parameters())
        pruning = Pruning(model, self.sparsity, schedule.epochs)
        if self.checkpoint.exists():
            best = self._resume(optimiser)
            say(f"Carrying on after epoch {len(self.losses) - 1}.")
        else:
            best, self.losses = copy.deepcopy(model.state_dict()), [self._loss_on(validation())]
        for epoch in range(len(self.losses) - 1, schedule.epochs):
            # Only an epoch after the last pruning can be the best.
            eligible = self.losses[pruning.settled :]
            if eligible and len(eligible) - 1 - np.argmin(eligible) >= schedule.patience:
                break
            pruning.begin(epoch)
            chance = np.random.default_rng([self.seed, epoch])
            torch.manual_seed(int(chance.integers(1 << 62)))
            model.train()
            for step, batch in enumerate(batches(chance), 1):
                optimiser.param_groups[0]["lr"] = schedule.rate_at(epoch + step / schedule.steps)
                optimiser.zero_grad()
                self._loss(batch).backward()  # type: ignore[no-untyped-call]
                torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
                optimiser.step()
                pruning.apply()
                progress((epoch + step / schedule.steps) / schedule.epochs)
            self.losses.append(self._loss_on(validation()))
            if self.losses[-1] <= min(eligible, default=math.inf):
                best = copy.deepcopy(model.state_dict())
            self._save(optimiser, best)
            say(f"Epoch {epoch + 1}: {self.split} loss {self.losses[-1]:.4f}")
        model.load_state_dict(best)
        model.cpu().eval()

    def _loss(self, batch: Batch) -> torch.Tensor:
        inputs, wanted = (each.to(self.device) for each in batch)
        logits = self.model(inputs)
        return torch.nn.functional.binary_cross_entropy_with_logits(
            logits[..., 1] - logits[..., 0], wanted
        )

    def _loss_on(self, batches: Iterable[Batch]) -> float:
        self.model.eval()
        with torch.no_grad():
            losses, sizes = zip(
                *((self._loss(it).item(), len(it[0])) for it in batches), strict=True
            )
        if not math.isfinite(loss := float(np.average(losses, weights=sizes))):
            raise SetupError("training diverged: its loss is no number")
        return loss

    def _save(self, optimiser: torch.optim.Optimizer, best: dict[str, Any]) -> None:
        frames_from = {
            f"{number}/{name}": value
            for number, state in optimiser.state_dict()["state"].items()
            for name, value in state.items()
        }
        parts = {"model": self.model.state_dict(), "best": best, "optimiser": frames_from}
        tensors = {
            f"{part}/{name}": it.cpu().contiguous().clone()
            for part in parts
            for name, it in parts[part].items()
        }
        with drafting(self.checkpoint) as draft:
            save_file(tensors, draft, {"losses": json.dumps(self.losses)})

    def _resume(self, optimiser: torch.optim.Optimizer) -> dict[str, Any]:
        parts: dict[str, dict[str, Any]] = {"model": {}, "best": {}, "optimiser": {}}
        with safe_open(self.checkpoint, "pt") as file:
            self.losses = json.loads(file.metadata()["losses"])
            for key in file.keys():  # noqa: SIM118
                part, _, name = key.partition("/")
                parts[part][name] = file.get_tensor(key).clone()
        self.model.load_state_dict(parts["model"])
        state = optimiser.state_dict()
        for key, value in parts["optimiser"].items():
            number, _, name = key.partition("/")
            state["state"].setdefault(int(number), {})[name] = value
        optimiser.load_state_dict(state)
        return parts["best"]
