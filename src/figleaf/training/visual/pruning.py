"""Gradual magnitude pruning (Zhu and Gupta 2018)."""

import torch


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
