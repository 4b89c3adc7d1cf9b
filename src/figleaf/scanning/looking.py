"""Chooses the frames to look at: some always, and those between where there is doubt."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from figleaf.media.sampling import Focus, Frame, Sampling
from figleaf.scanning.judge import Judge, Look
from figleaf.scanning.record import Record
from figleaf.timeline.scenes import Run
from figleaf.timeline.scoring import strength

_STOPS_IN_VIEW = 2  # the stops after this one that decide about its frames
# Until this many stops are clearly on one side, frames are the very ones that `thorough` sees.
_STOPS_IN_FOCUS = 4
_CLEARLY_BELOW = 0.3  # of the threshold
_CLEARLY_ABOVE = 0.3  # in strength


@dataclass
class _Stop:
    frame: Frame
    look: Look
    between: list[Frame] = field(default_factory=list)
    """The frames up to the next stop, kept so that looking closer never decodes again."""


def look_through(frames: Iterable[Frame], focus: Focus, sampling: Sampling, judge: Judge) -> Record:
    """Looks at every stop, and at each end of an unbroken stretch."""
    record = Record(judge)
    stops = _stops(frames, focus, sampling, judge)
    coming = deque(islice(stops, _STOPS_IN_VIEW))
    while coming:
        stop = coming.popleft()
        coming.extend(islice(stops, 1))
        record.add(stop.frame, stop.look)
        if not stop.between:
            continue
        if _is_settled(stop.look, coming, record.timeline.open_run(stop.between[0].time)):
            record.pass_over(stop.between, stop.look, coming[0].look)
        else:
            for frame in stop.between:
                record.add(frame, judge.look(frame.picture))
    return record


def _stops(
    frames: Iterable[Frame], focus: Focus, sampling: Sampling, judge: Judge
) -> Iterator[_Stop]:
    """A stop's `between` fills as the stop after it is sought."""
    stop = None
    recent: deque[str] = deque(maxlen=_STOPS_IN_FOCUS)
    for frame in frames:
        if stop is None or frame.at_edge or sampling.has_stop(frame.ticks):
            stop = _Stop(frame, judge.look(frame.picture))
            recent.append(_side(stop.look))
            focus.is_sharp = set(recent) not in ({"below"}, {"above"})
            yield stop
        else:
            stop.between.append(frame)


def _side(look: Look) -> str:
    if look.score < _CLEARLY_BELOW * look.threshold:
        return "below"
    return "above" if strength(look.score, look.threshold) >= _CLEARLY_ABOVE else "near"


def _is_settled(look: Look, coming: deque[_Stop], run: Run | None) -> bool:
    """Whether the frames between this look and the next could not move a scene's edge."""
    following = coming[0].look
    if run is not None:
        # Any dip between two hits is too short to end the scene.
        return run.is_scene and bool(look.labels) and bool(following.labels)
    # A scene often flickers before it holds, so start looking closer a stop early.
    return not (look.is_near or following.is_near or coming[-1].look.labels)
