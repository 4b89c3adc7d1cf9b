"""Chooses the frames to look at: some always, and those between where there is doubt."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from itertools import islice
from typing import Protocol

from figleaf.media.sampling import Frame
from figleaf.scanning.judge import Judge, Look
from figleaf.timeline.scenes import Run

_STOPS_IN_VIEW = 2  # the stops after this one that decide about its frames


class Record(Protocol):
    def add(self, frame: Frame, look: Look) -> None: ...

    def pass_over(self, frames: list[Frame]) -> None: ...

    def open_run(self, time: float) -> Run | None: ...


@dataclass
class _Stop:
    frame: Frame
    look: Future[Look]
    between: list[Frame] = field(default_factory=list)
    """The frames up to the next stop, kept so that looking closer never decodes again."""


def look_through(
    frames: Iterable[Frame], stride: int, judge: Judge, pool: Executor, ahead: int, record: Record
) -> None:
    """Stops at every `stride`-th tick. Looks run `ahead` stops early, and are recorded in order.

    Each choice depends on scores alone, never on timing, so every run makes the same ones.
    """
    stops = _stops(frames, stride, judge, pool)
    window = deque(islice(stops, _STOPS_IN_VIEW + ahead))
    while window:
        stop = window.popleft()
        window.extend(islice(stops, 1))
        record.add(stop.frame, look := stop.look.result())
        if not stop.between:
            continue
        coming = [later.look for later in islice(window, _STOPS_IN_VIEW)]
        if _is_settled(look, coming, record.open_run(stop.between[0].time)):
            record.pass_over(stop.between)
            continue
        closer = pool.map(judge.look, [frame.picture for frame in stop.between])
        for frame, closer_look in zip(stop.between, closer, strict=True):
            record.add(frame, closer_look)


def _stops(frames: Iterable[Frame], stride: int, judge: Judge, pool: Executor) -> Iterator[_Stop]:
    stop = None
    for frame in frames:
        on_stride = -frame.ticks.start % stride < len(frame.ticks)
        if stop is not None and not (on_stride or frame.at_edge):
            stop.between.append(frame)
            continue
        finished, stop = stop, _Stop(frame, pool.submit(judge.look, frame.picture))
        if finished is not None:
            yield finished
    if stop is not None:
        yield stop


def _is_settled(look: Look, coming: list[Future[Look]], run: Run | None) -> bool:
    """Whether the frames between this look and the next could not move a scene's edge."""
    following = coming[0].result()
    if run is not None:
        # Any dip between two hits is too short to end the scene.
        return run.is_scene and bool(look.hits) and bool(following.hits)
    # A scene often flickers before it holds, so start looking closer a stop early.
    return not (look.is_near or following.is_near or coming[-1].result().hits)
