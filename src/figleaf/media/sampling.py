"""Which of a track's frames are kept: the one on screen at each sample time of a schedule."""

import bisect
import math
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from figleaf.media.picture import Picture

SLACK = 0.001  # containers round times to the millisecond
MAX_SPARSE_GAP = 10.0


class Sampling(NamedTuple):
    rate: float | None
    """Samples a second: infinite for every frame, or None for key frames."""
    stride: int = 1
    """Every this many is a coarse sample, whose frame is always decoded."""

    def has_coarse_sample(self, sample_numbers: range) -> bool:
        return -sample_numbers.start % self.stride < len(sample_numbers)


@dataclass
class Focus:
    """Lets whoever looks at frames tell their decoder how exact the next ones must be."""

    needs_exact_frames: bool = True
    """If not, a frame between coarse samples may give way to a reference frame just before it."""


@dataclass
class Frame:
    time: float
    until: float
    """When the next kept frame appears, or the pictures stop."""
    sample_numbers: range
    """The numbers of the sample times at which it is on screen."""
    seen_until: float
    picture: Picture
    at_edge: bool
    """Whether it is the first or last of an unbroken stretch."""


class Shown(NamedTuple):
    """A decoded frame and its time on screen."""

    start: float
    end: float
    picture: Callable[[], Picture]
    always_kept: bool = False


class Schedule(Protocol):
    def sample_numbers(self, start: float, end: float) -> range:
        """The numbers of the sample times from `start` up to, but not including, `end`."""

    def seen_until(self, start: float, sample_numbers: range) -> float:
        """Up to when a score of the frame that appears at `start` covers the video."""


class Grid:
    """Evenly spaced sample times from zero, so that every effort sees the same frames."""

    def __init__(self, rate: float) -> None:
        self._rate = min(rate, 1e6)

    def sample_numbers(self, start: float, end: float) -> range:
        return range(math.ceil((start - SLACK) * self._rate), math.ceil((end - SLACK) * self._rate))

    def seen_until(self, start: float, sample_numbers: range) -> float:
        return max(start, sample_numbers[-1] / self._rate) if sample_numbers else start


class Marks:
    """Sample times that are chosen, in order, while reading."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self.held_until: dict[float, float] = {}
        """For some of the times, when the next frame is known to appear."""

    def sample_numbers(self, start: float, end: float) -> range:
        return range(*(bisect.bisect_left(self.times, time - SLACK) for time in (start, end)))

    def seen_until(self, start: float, sample_numbers: range) -> float:
        # Otherwise the frames after it were not decoded.
        return (
            self.held_until.get(self.times[sample_numbers[-1]], start) if sample_numbers else start
        )


def keep_sampled(shown: Iterable[Shown], schedule: Schedule) -> Generator[Frame, None, None]:
    held: Frame | None = None
    for start, end, picture, always_kept in shown:
        sample_numbers = schedule.sample_numbers(start, end)
        after_break = held is None or always_kept or start > held.until + SLACK
        if held is not None:
            if not sample_numbers and not after_break:
                held.until = end
                continue
            held.at_edge |= after_break
            yield held
        held = Frame(
            start,
            end,
            sample_numbers,
            schedule.seen_until(start, sample_numbers),
            picture(),
            after_break,
        )
    if held is not None:
        held.at_edge = True
        yield held
