"""Scores video with a temporal model: each frame's features, then windows of those."""

import shutil
import tempfile
from array import array
from collections.abc import Callable
from typing import Protocol

import numpy as np

from figleaf.fileio import temporary_folder, writing_temporary
from figleaf.media.image.decode import still_from_array
from figleaf.media.picture import Pixels
from figleaf.media.sampling import Frame, Grid, Sampling
from figleaf.models.runtime.base import Floats
from figleaf.models.visual.config import Preprocessing
from figleaf.models.visual.temporal import Temporal, Windows, frame_odds
from figleaf.results import FoundObject
from figleaf.scanning.scorers.base import Backend, HeatmapInput, HeatmapTarget, VideoScorer, reduced
from figleaf.scanning.scorers.classifier import prepared, thumbnail
from figleaf.scanning.visual.sampler import FixedRateStreamSampler
from figleaf.scanning.visual.track_scores import TrackScores, WholeFrameScores
from figleaf.timeline.scores import probability

LONGEST_GAP = 3.0
_IN_MEMORY_BYTES = 16 << 20
_MOST_REPEATS = 120  # of a frame that stays on screen; the last stands for the rest of its time


class FrameEncoder(Protocol):
    @property
    def steps(self) -> Preprocessing: ...

    def run(self, pixels: Pixels) -> Floats: ...


class Features:
    """One row a sample. Hours of them would fill the memory, so they go to a nameless file."""

    needs_exact_frames = True

    def __init__(self, encoder: FrameEncoder, rate: float) -> None:
        self._encoder, self._rate, self._grid = encoder, rate, Grid(rate)
        self._rows = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=temporary_folder())  # noqa: SIM115
        self._width = 0
        self.starts, self.ends = array("d"), array("d")

    def add(self, frame: Frame) -> bool:
        """Whether it is on screen at a sample time."""
        if not (sample_numbers := self._grid.sample_numbers(frame.time, frame.until)):
            return False
        features = self._encoder.run(prepared(frame.picture, self._encoder.steps, detail=1))
        self._width = len(features)
        for number in sample_numbers[:_MOST_REPEATS]:
            with writing_temporary():
                self._rows.write(features.tobytes())
            self.starts.append(number / self._rate)
            self.ends.append((number + 1) / self._rate)
        self.ends[-1] = sample_numbers.stop / self._rate
        return True

    def extend(self, later: "Features") -> None:
        with later._rows:
            later._rows.seek(0)
            with writing_temporary():
                shutil.copyfileobj(later._rows, self._rows)
        self.starts += later.starts
        self.ends += later.ends
        self._width = self._width or later._width

    def finish(self) -> "Features":
        return self

    def rows(self, start: int, stop: int) -> Floats:
        self._rows.seek(4 * self._width * start)
        data = self._rows.read(4 * self._width * (stop - start))
        return np.frombuffer(data, np.float32).reshape(-1, self._width)

    def close(self) -> None:
        self._rows.close()


class TemporalScorer(VideoScorer):
    longest_gap = LONGEST_GAP

    def load(self, backend: Backend) -> None:
        self.temporal = Temporal(self.model, backend.engine)
        sequence = self.temporal.sequence
        self.rate, self.least_share = sequence.rate, sequence.least_share
        self.delay = sequence.window / sequence.rate

    def for_file(self, sampling: Sampling) -> "_FileSampler":
        return _FileSampler(self)

    def for_stream(self) -> "_StreamSampler":
        return _StreamSampler(self)

    def for_heatmap(self, source: HeatmapInput, finding: FoundObject | None) -> HeatmapTarget:
        """Every frame of the window around the time is covered alike, or the cover would move."""
        encoder, sequence = self.temporal.encoder, self.temporal.sequence
        centre = int(source.require_time() * sequence.rate + 0.01)
        first = max(0, centre - sequence.window // 2)
        times = [(first + number) / sequence.rate for number in range(sequence.window)]
        copies = [reduced(it, encoder.steps.size) for it in source.frames_at(times)]

        def odds(frames: list[Pixels]) -> float:
            pictures = (prepared(still_from_array(it), encoder.steps, detail=1) for it in frames)
            rows = np.array(list(map(encoder.run, pictures)))
            every = frame_odds(lambda a, b: rows[a:b], len(rows), sequence, self.temporal.run)
            return float(every[min(centre - first, len(rows) - 1)])

        score = float(probability(odds(copies)))
        return HeatmapTarget(self, self.label, score, source.picture.whole, copies, odds)


class _FileSampler(WholeFrameScores):
    """Collects features, and scores them once all are in."""

    needs_exact_frames = True

    def __init__(self, scorer: TemporalScorer) -> None:
        super().__init__(scorer)
        self._temporal = scorer.temporal
        self._features = Features(scorer.temporal.encoder, scorer.temporal.sequence.rate)

    def add(self, frame: Frame) -> None:
        if self._features.add(frame):
            size = frame.picture.width, frame.picture.height
            self._cover(
                frame.time, max(frame.time, self._features.starts[-1], frame.seen_until), size, 1
            )
            self._shots.add(frame.time, thumbnail(frame.picture).pixels)

    def finish(self) -> "_FileSampler":
        return self

    def extend(self, later: TrackScores) -> None:
        assert isinstance(later, _FileSampler)
        super().extend(later)
        self._features.extend(later._features)

    def finalize(self, end: float, heartbeat: Callable[[], None]) -> None:
        temporal, features = self._temporal, self._features

        def run(window: Floats) -> Floats:
            heartbeat()
            return temporal.run(window)

        if count := len(features.starts):
            scores = probability(frame_odds(features.rows, count, temporal.sequence, run))
            for start, stop, score in zip(
                features.starts, features.ends, scores.tolist(), strict=True
            ):
                self.add_score(start, min(stop, end), score)
        features.close()


class _StreamSampler(FixedRateStreamSampler):
    """Scores each window as soon as it is full, and keeps the features of the last two."""

    def __init__(self, scorer: TemporalScorer) -> None:
        super().__init__(scorer)
        self._temporal, self._grid = scorer.temporal, Grid(scorer.temporal.sequence.rate)
        self._begin()

    def _begin(self) -> None:
        self._features: list[Floats] = []
        self._sample_numbers: list[int] = []
        self._dropped = 0
        self._windows = Windows(self._rows, self._temporal.sequence, self._temporal.run)

    def _rows(self, start: int, stop: int) -> Floats:
        return np.array(self._features[start - self._dropped : stop - self._dropped])

    def add(self, frame: Frame, stride: int) -> None:
        if not (sample_numbers := self._grid.sample_numbers(frame.time, frame.until)):
            return
        encoder, self._size = self._temporal.encoder, (frame.picture.width, frame.picture.height)
        features = encoder.run(prepared(frame.picture, encoder.steps, detail=1))
        self._features += [features] * len(sample_numbers)
        self._sample_numbers += sample_numbers
        self.samples += 1
        self._score(is_last=False)
        excess = max(0, len(self._features) - 2 * self._temporal.sequence.window)
        del self._features[:excess]
        self._dropped += excess

    def interrupt(self) -> None:
        if self._features:
            self._score(is_last=True)
        self._begin()

    def _score(self, is_last: bool) -> None:
        rate, count = self._temporal.sequence.rate, self._dropped + len(self._features)
        for score in probability(self._windows.advance(count, is_last)).tolist():
            number = self._sample_numbers.pop(0)
            self._add_score(number / rate, (number + 1) / rate, score)
