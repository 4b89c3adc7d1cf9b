"""Finds the cuts inside segments with a shot model, from tiny copies of every tick's frame."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import NamedTuple

import numpy as np

from figleaf.media.picture import Pixels
from figleaf.models.network import Floats
from figleaf.models.transnet import CONTEXT, WINDOW, TransNet
from figleaf.models.visual.card import Preprocessing
from figleaf.scanning.visual.sequencing import Features
from figleaf.timeline.grouping import Span, within

_STEP = WINDOW - 2 * CONTEXT


class Thumbnails(Features):
    def __init__(self, network: TransNet) -> None:
        super().__init__(_Copier(network.steps), network.rate)
        self._network = network

    def cuts_in(
        self, spans: list[Span], threads: int, heartbeat: Callable[[], None]
    ) -> list[float]:
        """The network costs far more than decoding, so it runs only on these times."""
        starts, reading = np.array(self.starts), Lock()
        parts = [within(starts, span) for span in spans]
        blocks = sorted({n for it in parts for n in range(it.start // _STEP, -(-it.stop // _STEP))})

        def judge(block: int) -> Floats:
            heartbeat()
            wanted = (block * _STEP - CONTEXT + np.arange(WINDOW)).clip(0, len(starts) - 1)
            with reading:
                frames = self.rows(wanted[0], wanted[-1] + 1)[wanted - wanted[0]]
            return self._network.ends_of_shots(frames)

        is_ending = np.zeros(len(starts) + _STEP, bool)
        with ThreadPoolExecutor(threads) as pool:
            for block, scores in zip(blocks, pool.map(judge, blocks), strict=True):
                is_ending[block * _STEP :][:_STEP] = scores >= self._network.model.card.threshold
        # A fade is a run of such frames, and the new shot begins after its middle.
        runs = np.flatnonzero(np.diff(is_ending[: len(starts) - 1], prepend=False, append=False))
        return [float(starts[(first + stop + 1) // 2]) for first, stop in runs.reshape(-1, 2)]


class _Copier(NamedTuple):
    steps: Preprocessing

    def run(self, pixels: Pixels) -> Floats:
        return pixels.astype(np.float32).reshape(-1)
