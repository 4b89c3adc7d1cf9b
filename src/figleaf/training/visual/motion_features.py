"""A video's pictures of change on disk, made by the same code that scans."""

import math
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from figleaf.evaluation.media_labels import Example
from figleaf.evaluation.platt import Doubles
from figleaf.fileio import temporary_folder, writing_temporary
from figleaf.media.contents import Contents
from figleaf.media.sampling import Frame, Sampling
from figleaf.models.visual.config import Preprocessing
from figleaf.models.visual.motion import DESCRIPTORS, STILL, describe
from figleaf.options import FULL_RATE
from figleaf.scanning.scorers.motion import MotionSample, motion_samples
from figleaf.scanning.visual.video import decode_track
from figleaf.training.visual.dataset import Sample

INPUTS = (STILL, *DESCRIPTORS)


class Channel:
    """One of a sample's pictures, for each of its frames."""

    def __init__(self, sample: Sample, name: str) -> None:
        self._sample, self._place, self.truth = sample, INPUTS.index(name), sample.truth

    def __len__(self) -> int:
        return len(self._sample)

    def rows(self, start: int, stop: int) -> NDArray[Any]:
        return self._sample.rows(start, stop)[:, self._place]


class _MotionSamples:
    """Their pixels wait in a nameless file, since a long video's would fill the memory."""

    needs_exact_frames = True

    def __init__(self, steps: Preprocessing, interval: float) -> None:
        self._steps, self._interval = steps, interval
        self._file = tempfile.SpooledTemporaryFile(16 << 20, dir=temporary_folder())  # noqa: SIM115
        self.sample_spans: list[tuple[int, int]] = []

    def add(self, frame: Frame) -> None:
        for shot in motion_samples(frame, self._interval, self._steps):
            self._keep(shot)

    def _keep(self, shot: MotionSample) -> None:
        self.sample_spans.append((shot.first, shot.stop))
        with writing_temporary():
            self._file.write(shot.pixels.tobytes())

    def finish(self) -> "_MotionSamples":
        return self

    def extend(self, later: "_MotionSamples") -> None:
        for shot in later.read_once():
            self._keep(shot)

    def read_once(self) -> Iterator[MotionSample]:
        shape = (*self._steps.size, 3)
        with self._file as file:
            file.seek(0)
            for first, stop in self.sample_spans:
                yield MotionSample(
                    first, stop, np.frombuffer(file.read(math.prod(shape)), np.uint8).reshape(shape)
                )


def write_changes(
    steps: Preprocessing, interval: float, _: Example, contents: Contents, path: Path
) -> Doubles:
    """Without the frames after a cut, which scanning gives no score of their own."""
    [shots] = decode_track(
        contents.tracks[0], Sampling(FULL_RATE), [partial(_MotionSamples, steps, interval)], 1
    )
    shape = (max(1, len(shots.sample_spans)), len(INPUTS), *steps.size, 3)
    saved, times, was_cut = (
        np.lib.format.open_memmap(path, "w+", np.uint8, shape),
        list[float](),
        False,
    )
    for before, now in pairwise(shots.read_once()):
        change = describe(before.pixels, now.pixels)
        if was_cut or not change.is_cut:
            saved[len(times)] = [change.pictures[name] for name in INPUTS]
            times.append(now.first * interval)
        was_cut = change.is_cut
    saved.flush()
    return np.array(times)
