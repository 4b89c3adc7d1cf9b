"""Scores video with a motion model: each frame with the one before it, never a later one."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from figleaf.media.errors import NotMedia
from figleaf.media.image.decode import still_from_array
from figleaf.media.picture import Picture, Pixels
from figleaf.media.sampling import Frame, Grid, Sampling
from figleaf.models.visual.config import Preprocessing
from figleaf.models.visual.motion import Change, Motion, describe
from figleaf.results import FoundObject
from figleaf.scanning.scorers.base import Backend, HeatmapInput, HeatmapTarget, VideoScorer, reduced
from figleaf.scanning.scorers.classifier import prepared
from figleaf.scanning.visual.sampler import FixedRateStreamSampler
from figleaf.scanning.visual.track_scores import TrackScores, WholeFrameScores


class MotionSample(NamedTuple):
    """The frame on screen from one sample time up to another."""

    first: int
    stop: int
    pixels: Pixels


class Step(NamedTuple):
    first: int
    stop: int
    score: float
    is_cut: bool


def motion_samples(frame: Frame, interval: float, steps: Preprocessing) -> Iterator[MotionSample]:
    """A frame that stays on screen comes a second time, for the samples in which nothing moves."""
    if sample_numbers := Grid(1 / interval).sample_numbers(frame.time, frame.until):
        pixels = prepared(frame.picture, steps, detail=1)
        yield MotionSample(sample_numbers.start, sample_numbers.start + 1, pixels)
        if len(sample_numbers) > 1:
            yield MotionSample(sample_numbers.start + 1, sample_numbers.stop, pixels)


class MotionScorer(VideoScorer):
    def load(self, backend: Backend) -> None:
        self.motion = motion = Motion(self.model, backend.engine)
        self.interval, self.verdict_share = motion.settings.interval, motion.settings.verdict_share
        self.rate = 1 / self.interval

    def for_file(self, sampling: Sampling) -> "_FileSampler":
        return _FileSampler(self)

    def for_stream(self) -> "_StreamSampler":
        return _StreamSampler(self)

    def for_heatmap(self, source: HeatmapInput, finding: FoundObject | None) -> HeatmapTarget:
        """Its CNNs are followed, since the trees that join them move in steps."""
        motion, number = self.motion, max(1, int(source.require_time() / self.interval + 0.01))
        pictures = list(source.frames_at([(number - 1) * self.interval, number * self.interval]))
        if len(pictures) < 2:
            raise NotMedia("it is too short for its model")

        def change(pair: Iterable[Picture]) -> Change:
            return describe(*(prepared(it, motion.steps, detail=1) for it in pair))

        def odds(frames: list[Pixels]) -> float:
            return float(np.diff(motion.logits(change(map(still_from_array, frames)))).mean())

        copies = [reduced(it, motion.steps.size) for it in pictures]
        score = motion.score(change(pictures))
        return HeatmapTarget(self, self.label, score, source.picture.whole, copies, odds)

    def step(self, before: MotionSample | None, now: MotionSample) -> Step:
        """Without a frame just before it, there is nothing to score."""
        if before is None or before.stop != now.first:
            return Step(now.first, now.stop, math.nan, False)
        change = describe(before.pixels, now.pixels)
        return Step(now.first, now.stop, self.motion.score(change), change.is_cut)


class _CutFilter:
    """A cut must not look like movement, so the score before it holds for one more interval.
    No shot lasts just that: what samples like a second cut in a row is wild movement."""

    def __init__(self) -> None:
        self._score, self._was_cut = 0.0, False

    def score(self, step: Step) -> float:
        if math.isnan(step.score):
            self._score = 0.0
        elif self._was_cut or not step.is_cut:
            self._score = step.score
        self._was_cut = step.is_cut
        return self._score


class _FileSampler(WholeFrameScores):
    needs_exact_frames = True

    def __init__(self, scorer: MotionScorer) -> None:
        super().__init__(scorer)
        self._scorer = scorer
        self._steps: list[Step] = []
        self._ends: list[MotionSample] = []  # the first and last, to join neighbouring chunks

    def add(self, frame: Frame) -> None:
        scorer = self._scorer
        for sample in motion_samples(frame, scorer.interval, scorer.motion.steps):
            self._steps.append(scorer.step(self._ends[-1] if self._ends else None, sample))
            self._ends[1:] = [sample]
            times = sample.first * scorer.interval, (sample.stop - 1) * scorer.interval
            self._cover(*times, (frame.picture.width, frame.picture.height), 1)

    def finish(self) -> "_FileSampler":
        return self

    def extend(self, later: TrackScores) -> None:
        assert isinstance(later, _FileSampler)
        super().extend(later)
        if self._ends and later._ends:
            later._steps[0] = self._scorer.step(self._ends[-1], later._ends[0])
        self._steps += later._steps
        self._ends = [*self._ends[:1], *later._ends] if later._ends else self._ends

    def finalize(self, end: float, heartbeat: Callable[[], None]) -> None:
        cut_filter, interval = _CutFilter(), self._scorer.interval
        if all(math.isnan(step.score) for step in self._steps):
            self.samples = 0
        for step in self._steps:
            self.add_score(
                step.first * interval, min(step.stop * interval, end), cut_filter.score(step)
            )
            if step.is_cut:
                self._shots.add_cut(step.first * interval)


class _StreamSampler(FixedRateStreamSampler):
    def __init__(self, scorer: MotionScorer) -> None:
        super().__init__(scorer)
        self._scorer, self._cut_filter = scorer, _CutFilter()
        self._before: MotionSample | None = None

    def add(self, frame: Frame, stride: int) -> None:
        scorer, self._size = self._scorer, (frame.picture.width, frame.picture.height)
        for sample in motion_samples(frame, scorer.interval, scorer.motion.steps):
            score = self._cut_filter.score(scorer.step(self._before, sample))
            self._add_score(sample.first * scorer.interval, sample.stop * scorer.interval, score)
            self._before = sample
            self.samples += 1

    def interrupt(self) -> None:
        self._before = None
