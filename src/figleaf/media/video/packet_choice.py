"""Which packets need decoding for a schedule. One that is not needed is still sent, in case
later frames refer to it, and the decoder drops it if none does."""

import bisect
import math
from collections import deque
from collections.abc import Iterable, Iterator
from enum import Enum, auto

from figleaf.media.sampling import MAX_SPARSE_GAP, SLACK, Grid, Marks, Sampling
from figleaf.media.video.demuxing import Demuxer, TimedPacket

_REORDER_DEPTH = 17  # H.264 and HEVC hold back at most 16 frames
_KEY_FRAME_SPACING = 1.0  # in some codecs every frame is a key frame
_STAND_IN_SECONDS = 0.13  # three frames at 24 a second


class Need(Enum):
    NONE = auto()
    IF_SHARP = auto()
    ALWAYS = auto()


Choice = tuple[TimedPacket, Need] | None
"""None marks a place where packets are left out."""


def on_grid(packets: Iterable[TimedPacket], grid: Grid, sampling: Sampling) -> Iterator[Choice]:
    """Needs each packet whose frame is on screen at a tick, which the next frame's time tells."""
    waiting: deque[TimedPacket] = deque()
    times: list[float] = []
    anchors = [-math.inf, -math.inf]  # the last two frames that were not stored after later ones

    def choose(timed: TimedPacket) -> Choice:
        time = timed.time
        is_anchor = time > anchors[1] and timed.spare_from is None
        if is_anchor:
            anchors[:] = anchors[1], time
        after = bisect.bisect_right(times, time)
        if after == len(times):
            return timed, Need.ALWAYS
        if not (ticks := grid.ticks(time, times[after])):
            return timed, Need.NONE
        reach = _STAND_IN_SECONDS + times[after] - time
        span = anchors[1] - anchors[0] if timed.spare_from is None else times[after] - anchors[1]
        has_stand_in = not is_anchor and span <= reach
        if has_stand_in and not sampling.has_stop(ticks):
            return timed, Need.IF_SHARP
        return timed, Need.ALWAYS

    for timed in packets:
        waiting.append(timed)
        if not timed.packet.is_discard:
            bisect.insort(times, timed.time)
        del times[: -4 * _REORDER_DEPTH]
        if len(waiting) > _REORDER_DEPTH:
            yield choose(waiting.popleft())
    yield from map(choose, waiting)


def on_key_frames(
    packets: Iterable[TimedPacket], demuxer: Demuxer, marks: Marks
) -> Iterator[Choice]:
    """Needs key frames, and others only to close a long gap or to make three looks."""
    duration = demuxer.declared_duration()
    unsent: list[TimedPacket] = []  # what follows the last packet sent, or a newer key frame
    looked = 0.0

    def longest_gap() -> float:
        # With no duration to divide, let the gaps grow with the time read so far.
        return min(MAX_SPARSE_GAP, 0.4 * duration if duration else max(looked, 0.1))

    def send_through(target: TimedPacket) -> Iterator[Choice]:
        nonlocal looked
        looked = target.time
        marks.times.append(looked)
        count = next(n for n, timed in enumerate(unsent, 1) if timed is target)
        key = max((n for n in range(count) if unsent[n].is_key), default=0)
        sent = unsent[key:count]
        if sent[0].is_key:
            yield None
        del unsent[:count]
        for timed in sent:
            yield timed, Need.ALWAYS if timed is target else Need.NONE

    def fill_up_to(time: float) -> Iterator[Choice]:
        while time - looked > longest_gap() + SLACK:
            later = [timed for timed in unsent if looked < timed.time < time]
            if not later:
                return
            goal = min(looked + longest_gap(), (looked + time) / 2)
            early = [timed for timed in later if timed.time <= goal]
            early = [timed for timed in early if not timed.is_placeholder] or early
            yield from send_through(max(early, key=_time) if early else min(later, key=_time))

    key_time = -math.inf
    for timed in packets:
        is_key = timed.is_key
        if is_key or timed.time - looked > 3 * longest_gap():
            yield from fill_up_to(timed.time if is_key else looked + 2 * longest_gap())
        if is_key:
            key_time = timed.time
        if timed.time < key_time:
            continue  # shown before its key frame, it needs the group before, which was left out
        unsent.append(timed)
        spacing = min(_KEY_FRAME_SPACING, longest_gap())
        is_due = is_key and timed.time - looked >= spacing - SLACK
        if not timed.packet.is_discard and (is_due or not marks.times):
            yield from send_through(timed)
            if (ahead := demuxer.key_frame_ahead(looked, spacing, longest_gap())) is not None:
                yield None
                demuxer.seek(ahead)
    yield from fill_up_to(demuxer.end)


def _time(timed: TimedPacket) -> float:
    return timed.time
