"""Chooses the frames to score, in a file or in a stream.

Coarse samples come at a fixed stride. The frames between them are scored only near the threshold.
"""

from abc import ABC, abstractmethod
from collections import deque
from dataclasses import dataclass, field

import cv2
import numpy as np

from figleaf.media.preprocess import View
from figleaf.media.sampling import Frame, Sampling
from figleaf.options import FULL_RATE
from figleaf.scanning.scorers.base import FrameScorer, Prediction, VideoScorer
from figleaf.scanning.visual.track_scores import PredictionScores, TrackScores, WholeFrameScores
from figleaf.timeline.scenes import Run
from figleaf.timeline.scores import strength

_SIDE = 64
_TOLERANCE = np.full(4, 12.0)  # levels in each channel, as OpenCV takes a scalar
# Half of this square must be new: a twentieth of the picture across, and less than a model can see.
_SQUARE = (5, 5)
_SAME_AREA = 0.02
_NEARBY = np.ones((3, 3), np.uint8)

_LOOKAHEAD = 2  # the coarse samples after this one that decide about its frames
# Until so many coarse samples are clearly on one side, frames are those that `thorough` scores.
_CLEAR_SAMPLES = 4
CLEARLY_BELOW = 0.3  # of the threshold
_CLEARLY_ABOVE = 0.3  # in strength

_STREAM_STRIDE = 3


def shows_nothing_new(before: list[View], now: list[View], after: list[View]) -> bool:
    return len(before) == len(now) == len(after) and all(map(_is_explained, now, before, after))


def _is_explained(view: View, *neighbours: View) -> bool:
    """Each cell must have a colour that one of them has in that cell or the next."""
    reach = max(view.area.width, view.area.height)
    areas = np.array([it.area for it in neighbours])
    if abs(areas - view.area).max() > _SAME_AREA * reach:
        return False
    size = view.area.size_at(_SIDE / reach)
    own, *others = (
        cv2.resize(it.pixels, size, interpolation=cv2.INTER_AREA) for it in (view, *neighbours)
    )
    known = (
        cv2.inRange(
            own,
            cv2.subtract(cv2.erode(other, _NEARBY), _TOLERANCE),
            cv2.add(cv2.dilate(other, _NEARBY), _TOLERANCE),
        )
        for other in others
    )
    is_new = cv2.bitwise_or(*known) == 0
    return bool(cv2.blur(is_new.astype(np.float32), _SQUARE).max() < 0.5)


def most_deferred(stride: int) -> int:
    """How many coarse samples in a row may go without the model."""
    return 2 if stride == 1 else 1


@dataclass
class _CoarseSample:
    frame: Frame
    prediction: Prediction
    between: list[Frame] = field(default_factory=list)
    """The frames up to the next one, kept so that scoring them never decodes again."""


class AdaptiveSampler:
    """For a chunk of a file. Scores the coarse samples, and each end of an unbroken stretch."""

    def __init__(self, scorer: FrameScorer, sampling: Sampling) -> None:
        self._scorer, self._sampling, self._scores = scorer, sampling, PredictionScores(scorer)
        self._pending: deque[_CoarseSample] = deque()
        self._recent: deque[str] = deque(maxlen=_CLEAR_SAMPLES)
        self._deferred: list[list[Frame]] = []  # each a coarse sample, and the frames after it
        self._room = 0  # for more of them
        self.needs_exact_frames = True

    def add(self, frame: Frame) -> None:
        if self._pending and not (
            frame.at_edge or self._sampling.has_coarse_sample(frame.sample_numbers)
        ):
            (self._deferred[-1] if self._deferred else self._pending[-1].between).append(frame)
        elif self._room and not frame.at_edge and self._is_brief(frame):
            self._deferred.append([frame])
            self._room -= 1
        else:
            prediction = self._scorer.predict(frame.picture)
            self._resolve_deferred(prediction)
            self._queue(_CoarseSample(frame, prediction))
            is_quiet = self._is_brief(frame) and set(self._recent) == {"below"}
            self._room = most_deferred(self._sampling.stride) if is_quiet else 0

    def _is_brief(self, frame: Frame) -> bool:
        """At any rate but the usual one, a caller has asked for those very samples."""
        return (
            self._sampling.rate == FULL_RATE and len(frame.sample_numbers) <= self._sampling.stride
        )

    def _resolve_deferred(self, after: Prediction) -> None:
        """Two low scores stand for a coarse sample between them, unless it shows something new.
        They are less than a second apart, so no scene of that length depends on this."""
        if not self._deferred:
            return
        before = self._pending[-1].prediction
        for frame, *between in self._deferred:
            views = self._scorer.views(frame.picture)
            is_quiet = _side(before) == _side(after) == "below"
            if is_quiet and shows_nothing_new(before.views, views, after.views):
                prediction = max(before, after, key=lambda it: it.score)
            else:
                prediction = before = self._scorer.predict(frame.picture, views)
            self._queue(_CoarseSample(frame, prediction, between))
        self._deferred = []

    def _queue(self, sample: _CoarseSample) -> None:
        self._pending.append(sample)
        self._recent.append(_side(sample.prediction))
        self.needs_exact_frames = set(self._recent) not in ({"below"}, {"above"})
        if len(self._pending) > _LOOKAHEAD:
            self._commit_oldest()

    def finish(self) -> PredictionScores:
        while self._pending:
            self._commit_oldest()
        return self._scores

    def _commit_oldest(self) -> None:
        scores, pending = self._scores, self._pending
        sample = pending.popleft()
        scores.add(sample.frame, sample.prediction)
        if not sample.between:
            return
        run = scores.timeline.open_run(sample.between[0].time)
        if pending and _may_skip(sample.prediction, pending, run):
            scores.skip(sample.between, sample.prediction, pending[0].prediction)
        else:
            for frame in sample.between:
                scores.add(frame, self._scorer.predict(frame.picture))


def _side(prediction: Prediction) -> str:
    score, threshold = prediction.score, prediction.threshold
    if score < CLEARLY_BELOW * threshold:
        return "below"
    return "above" if strength(score, threshold) >= _CLEARLY_ABOVE else "near"


def _may_skip(prediction: Prediction, pending: deque[_CoarseSample], run: Run | None) -> bool:
    """Whether the frames between this coarse sample and the next could not move a scene's edge."""
    following = pending[0].prediction
    if run is not None:
        # Any dip between two detections is too short to end the scene.
        return run.is_scene and bool(prediction.labels) and bool(following.labels)
    # A scene often flickers before it holds, so score every frame from one coarse sample earlier.
    return not (prediction.is_near or following.is_near or pending[-1].prediction.labels)


class StreamSampler(ABC):
    """For a live track, whose frames come once and in order."""

    scores: TrackScores
    samples = 0
    """How many frames it has scored in all."""
    scored_until = 0.0

    @abstractmethod
    def add(self, frame: Frame, stride: int) -> None:
        """A stride above 1 asks it to score only one frame in so many, to keep up."""

    @abstractmethod
    def interrupt(self) -> None:
        """The next frame will not follow on the last."""

    @abstractmethod
    def clear_scores(self) -> None: ...


class AdaptiveStreamSampler(StreamSampler):
    """Scores four frames a second, and near the threshold also those that it has just skipped."""

    scores: PredictionScores

    def __init__(self, scorer: FrameScorer) -> None:
        self._scorer, self._is_near = scorer, False
        self._skipped: list[Frame] = []
        self._last_number: int | None = None
        self.clear_scores()

    def add(self, frame: Frame, stride: int) -> None:
        is_free, predict = stride == 1, self._scorer.predict
        if is_free and not (self._is_near or self.scores.timeline.open_run(frame.time)):
            stride = _STREAM_STRIDE
        if self._last_number is not None and frame.sample_numbers[-1] - self._last_number < stride:
            self._skipped += [frame] * is_free
            return
        latest = predict(frame.picture)
        earlier = [(it, predict(it.picture)) for it in self._skipped if latest.is_near and is_free]
        for each, prediction in (*earlier, (frame, latest)):
            if self.scores.samples and self._last_number is not None:
                self.scores.timeline.extend_last(each.time)
            self.scores.add(each, prediction)
            self.samples += 1
        self._skipped, self._is_near, self._last_number = (
            [],
            latest.is_near,
            frame.sample_numbers[-1],
        )
        self.scored_until = frame.until

    def interrupt(self) -> None:
        self._skipped, self._last_number = [], None

    def clear_scores(self) -> None:
        self.scores = PredictionScores(self._scorer)


class FixedRateStreamSampler(StreamSampler):
    """Keeps its model's rate at any load, or the model would see movement that was not there."""

    scores: WholeFrameScores

    def __init__(self, scorer: VideoScorer) -> None:
        self._video_scorer, self._size = scorer, (0, 0)
        self.clear_scores()

    def clear_scores(self) -> None:
        self.scores = WholeFrameScores(self._video_scorer)

    def _add_score(self, start: float, end: float, score: float) -> None:
        self.scores.size, self.scored_until = self._size, end
        self.scores.add_score(start, end, score)
