"""Which packets need decoding for a schedule. One that is not needed is still sent, in case
later frames refer to it, and the decoder drops it if none does."""

import bisect
import math
from collections import deque
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from itertools import zip_longest

from figleaf.media.errors import CannotSplit
from figleaf.media.sampling import MAX_SPARSE_GAP, SLACK, Grid, Marks, Sampling
from figleaf.media.video.demux import Demuxer, TimedPacket

_REORDER_DEPTH = 17  # H.264 and HEVC hold back at most 16 frames
_KEY_FRAME_SPACING = 1.0  # in some codecs every frame is a key frame
HELD_SECONDS = 2.0  # a frame that stays this long is looked at like a key frame
LAST_FRAME_SECONDS = 0.5  # and so is a last one that stays this long
_STAND_IN_SECONDS = 0.13  # three frames at 24 a second


class Need(Enum):
    NONE = auto()
    IF_EXACT = auto()
    ALWAYS = auto()


Choice = tuple[TimedPacket, Need] | None
"""None marks a place where packets are left out."""


def on_grid(packets: Iterable[TimedPacket], grid: Grid, sampling: Sampling) -> Iterator[Choice]:
    """Needs each packet whose frame is on screen at a sample time, as the next frame tells."""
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
        if not (sample_numbers := grid.sample_numbers(time, times[after])):
            return timed, Need.NONE
        reach = _STAND_IN_SECONDS + times[after] - time
        span = anchors[1] - anchors[0] if timed.spare_from is None else times[after] - anchors[1]
        has_stand_in = not is_anchor and span <= reach
        if has_stand_in and not sampling.has_coarse_sample(sample_numbers):
            return timed, Need.IF_EXACT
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
    """Needs key frames and frames that stay on screen, and others only to close a long gap or to
    make three samples. Raises `CannotSplit` where key frames do not lead to one that stays."""
    return _KeyFrameChoice(demuxer, marks).choose(packets)


class _KeyFrameChoice:
    def __init__(self, demuxer: Demuxer, marks: Marks) -> None:
        self._demuxer, self._marks = demuxer, marks
        self._duration = demuxer.declared_duration()
        self._unsent: list[TimedPacket] = []  # what follows the last packet sent
        self._shown: list[TimedPacket] = []  # the last frame looked at, and all later ones
        self._looked = 0.0
        self._has_pauses = False

    def choose(self, packets: Iterable[TimedPacket]) -> Iterator[Choice]:
        demuxer, key_time, latest, after_pause = self._demuxer, -math.inf, math.inf, False
        for timed in packets:
            is_key, is_shown = timed.is_key, not timed.packet.is_discard
            if timed.lost_since is not None:
                self._shown.clear()
            is_pause = timed.time - latest >= HELD_SECONDS - SLACK and bool(self._shown)
            if is_pause and demuxer.is_reordered_untimed:
                raise CannotSplit
            self._has_pauses |= is_pause
            if is_shown:
                latest = max(latest, timed.time) if self._shown else timed.time
            if is_key:
                yield from self._held_before(timed.time)
                yield from self._fill_up_to(timed.time)
                key_time, after_pause = timed.time, is_pause
            elif timed.time - self._looked > 3 * self._longest_gap():
                limit = self._looked + 2 * self._longest_gap()
                if self._has_pauses:  # frames that are yet to be read may be shown within one
                    limit = min(map(_time, self._shown[-_REORDER_DEPTH:]), default=0.0)
                yield from self._held_before(limit)
                yield from self._fill_up_to(limit)
            if timed.time < key_time:
                # Shown before its key frame, it needs the group before, which was left out.
                if after_pause and is_shown:
                    raise CannotSplit
                continue
            self._unsent.append(timed)
            if not is_shown:
                continue
            self._shown.append(timed)
            spacing = min(_KEY_FRAME_SPACING, self._longest_gap())
            if (is_key and timed.time - self._looked >= spacing - SLACK) or not self._marks.times:
                yield from self._look_at(timed)
                yield from self._seek_next_key(spacing)
        yield from self._ending()

    def _longest_gap(self) -> float:
        # With no duration to divide, let the gaps grow with the time read so far.
        duration = self._duration
        return min(MAX_SPARSE_GAP, 0.4 * duration if duration else max(self._looked, 0.1))

    def _seek_next_key(self, spacing: float) -> Iterator[Choice]:
        """Not in the first group of frames, which tells a slide show from a film."""
        if self._has_pauses or len(self._marks.times) < 2:
            return
        demuxer, gap = self._demuxer, self._longest_gap()
        ahead = demuxer.key_frame_ahead(self._looked, spacing, gap)
        if ahead is not None and not demuxer.lists_a_pause(ahead, gap, HELD_SECONDS):
            yield None
            demuxer.seek(ahead)
            self._shown.clear()

    def _look_at(self, target: TimedPacket) -> Iterator[Choice]:
        self._looked = target.time
        self._marks.times.append(target.time)
        self._shown = [timed for timed in self._shown if timed.time >= target.time]
        unsent = self._unsent
        # One that is stored before a frame that was looked at has been sent, for it to refer to.
        count = next((n for n, timed in enumerate(unsent, 1) if timed is target), 0)
        key = max((n for n in range(count) if unsent[n].is_key), default=0)
        sent = unsent[key:count]
        if sent and sent[0].is_key:
            yield None
        del unsent[:count]
        for timed in sent:
            yield timed, Need.ALWAYS if timed is target else Need.NONE

    def _held_before(self, time: float) -> Iterator[Choice]:
        """Each frame that stays, and the one that ends its stay."""
        if not self._has_pauses:
            return
        shown = sorted((timed for timed in self._shown if timed.time <= time), key=_time)
        for timed, following in zip_longest(shown, shown[1:]):
            until = following.time if following else time
            if until - timed.time >= HELD_SECONDS - SLACK:
                yield from self._look_at_held(timed, until)
                if following:
                    yield from self._look_at(following)

    def _look_at_held(self, timed: TimedPacket, until: float) -> Iterator[Choice]:
        self._marks.held_until[timed.time] = until
        if timed.time > self._looked:
            yield from self._fill_up_to(timed.time)
            yield from self._look_at(timed)

    def _fill_up_to(self, time: float) -> Iterator[Choice]:
        while time - (looked := self._looked) > self._longest_gap() + SLACK:
            later = [timed for timed in self._unsent if looked < timed.time < time]
            if not later:
                return
            goal = min(looked + self._longest_gap(), (looked + time) / 2)
            early = [timed for timed in later if timed.time <= goal]
            early = [timed for timed in early if not timed.is_placeholder] or early
            yield from self._look_at(max(early, key=_time) if early else min(later, key=_time))

    def _ending(self) -> Iterator[Choice]:
        end = self._demuxer.shown_until
        if last := max(self._shown, key=_time, default=None):
            yield from self._held_before(last.time)
            if end - last.time >= LAST_FRAME_SECONDS:
                yield from self._look_at_held(last, end)
        yield from self._fill_up_to(self._demuxer.end)


def _time(timed: TimedPacket) -> float:
    return timed.time
