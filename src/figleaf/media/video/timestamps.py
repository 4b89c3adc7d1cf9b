"""Puts packets on a timeline that starts at zero and only runs forward.

FFmpeg guesses them from the packet after, which shows every frame a whole frame late.
"""

import statistics
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import Any

import av

from figleaf.media.video.container import VideoPacket

_JUMP_SECONDS = 10.0  # in a broadcast format, a longer leap is a new clock, as FFmpeg takes it
_BACKWARD_SECONDS = 0.5
_LEAST_GAP_SECONDS = 0.1  # padding is skipped too, but makes no leap
_LEAP_DELAY = 5
_FEW_FRAMES = 3
_SHORTEST_SLIDE, _LONGEST_SLIDE = 1.5, 600.0
_RATE_SWING = 10  # how far below its mean the bit rate of a lost stretch may lie

_SAMPLE_PACKETS = 24
_SLIDE_SECONDS = 0.25

Read = tuple[VideoPacket, float]
"""A packet, and the bytes that were lost just before it."""

_MOST_WAITING = 500


class Clock:
    def __init__(self, time_base: float, step: float, start: float, may_jump: bool) -> None:
        """`step` is how long a usual frame lasts. It and `time_base` are in seconds."""
        self._time_base, self._step, self._may_jump = time_base, step, may_jump
        self._offset = -round(start / time_base)
        self._latest: int | None = None  # the decoding time of the packet before
        # In Matroska, FFmpeg guesses decoding times, and a leap shows a few packets late.
        self._recent_gaps: deque[tuple[float, float]] = deque(maxlen=_LEAP_DELAY)
        self._in_a_row = 0  # packets in quick succession
        self.offsets = [-start]
        """The seconds that are added to timestamps: at first, and after each leap."""
        self.last_time = 0.0
        """When the latest frame so far appears."""
        self.end = 0.0
        """The time up to which the packets so far reach."""

    def start_at(self, start: float) -> None:
        """Call it before the first packet."""
        self._offset, self.offsets[0] = -round(start / self._time_base), -start

    def forget_position(self) -> None:
        """After a seek, a leap says nothing."""
        self._latest = None

    def is_leap(self, seconds: float, lost_seconds: float = 0.0) -> bool:
        """Whether a step of this size between two packets begins a new clock."""
        return seconds < -max(_BACKWARD_SECONDS, 4 * self._step) or (
            self._may_jump and seconds > _JUMP_SECONDS + _RATE_SWING * lost_seconds
        )

    def _is_pause(self, leap: float, sound: Iterable[tuple[float, float]]) -> bool:
        """Whether a frame stays on screen: no recording is a few frames long, and under a new
        clock the sound would leap too."""
        if leap < 0 or self._latest is None:
            return False
        since = (self._latest - self._offset) * self._time_base
        return (self._in_a_row <= _FEW_FRAMES and leap <= _LONGEST_SLIDE) or any(
            first <= since + _JUMP_SECONDS and last >= since + leap - _JUMP_SECONDS
            for first, last in sound
        )

    def stamp(
        self, packet: VideoPacket, lost_seconds: float, sound: Iterable[tuple[float, float]] = ()
    ) -> tuple[float, float | None]:
        """Rewrites its timestamps. Gives its time, and since when frames are lost, if any are.

        `lost_seconds` estimates what any bytes that were skipped just before it would have held.
        `sound` has the stretches, by their own timestamps, in which sound has played unbroken.
        """
        # A presentation time alone may run backwards, by as long as frames stay on screen.
        is_in_order = packet.dts is not None or packet.pts is None
        decoded_at = packet.dts if packet.dts is not None else packet.pts
        if decoded_at is None:
            decoded_at = round(self.end / self._time_base) - self._offset
        shown_at = packet.pts if packet.pts is not None else decoded_at
        leap = 0.0
        # An edit list repeats earlier packets, never to be shown, to start each of its cuts.
        if self._latest is not None and is_in_order and not packet.is_discard:
            leap = (decoded_at + self._offset - self._latest) * self._time_base
        self._recent_gaps.append((lost_seconds, self.end))
        lost_seconds, end_before_gap = max(self._recent_gaps)
        if self.is_leap(leap, lost_seconds) and not self._is_pause(leap, sound):
            self._offset, leap = round(self.end / self._time_base) - shown_at, 0.0
            self.offsets.append(self._offset * self._time_base)
        self._in_a_row = 1 if leap > _SHORTEST_SLIDE else self._in_a_row + 1
        packet.pts, packet.dts = shown_at + self._offset, decoded_at + self._offset
        time = packet.pts * self._time_base
        if not packet.is_discard:
            self._latest = packet.dts if is_in_order else self._latest
            if time >= self.last_time:  # a reordered packet may have another frame's duration
                length = packet.duration * self._time_base if packet.duration else self._step
                self.last_time, self.end = time, time + length
        if lost_seconds and leap > max(_LEAST_GAP_SECONDS, 2.5 * self._step):
            self._recent_gaps.clear()
            return time, min(end_before_gap, time - leap + self._step)
        return time, None


def with_presentation_times(
    packets: Iterator[Read], delay: int, time_base: float, start: float
) -> Iterator[Read]:
    """The n-th packet gets the time of the n-th frame shown, which may be another packet's frame.

    A decoder that holds `delay` frames back gives that frame for packet n + `delay`, so a pause
    between packets holds an earlier frame on screen. `start` is when the file's first track starts.
    """
    opening = list(islice(packets, _SAMPLE_PACKETS if delay else 0))
    times = [packet.dts for packet, _ in opening if packet.dts is not None]
    lag = spread = _lag(times, delay, time_base)
    if len(times) > delay:  # an ASF muxer may have put the sound back by as much
        lag = max(0, min(lag, times[delay] - round(start / time_base)))
    waiting: deque[Read] = deque()
    latest: int | None = None

    def release(time: int | None) -> Read:
        packet, lost = waiting.popleft()
        packet.pts = packet.dts = time
        return packet, lost

    def drain() -> Iterator[Read]:
        """Nothing says when the last frames are shown, so they share what is left."""
        while waiting:
            later = spread - spread * (len(waiting) - 1) // max(1, delay)
            yield release(None if latest is None else latest - lag + later)

    for packet, lost in chain(opening, packets):
        if lost:
            yield from drain()
        waiting.append((packet, lost))
        latest = packet.dts
        if len(waiting) > delay:
            yield release(None if latest is None else latest - lag)
    yield from drain()


def _lag(times: list[int], delay: int, time_base: float) -> int:
    """How far the decoder's output trails the frames' own times, in units of the time base."""
    if len(times) < 2:
        return 0
    if len(times) <= delay:
        return (times[-1] - times[0]) * delay // (len(times) - 1)
    usual = statistics.median_low(after - before for before, after in pairwise(times))
    until_first_frame = times[delay] - times[0]
    # In a film, a long wait for the first frame is a late start, and players keep it.
    is_slide_show = usual * time_base >= _SLIDE_SECONDS
    return max(0, until_first_frame if is_slide_show else min(until_first_frame, delay * usual))


class SideStreams:
    """Where recordings were joined, each stream's timestamps leap, though not at the same byte.
    Sound's second leap is matched with the video's second, and so on."""

    def __init__(self, clock: Clock) -> None:
        self.wanted: frozenset[int] = frozenset()
        self._clock = clock
        self._waiting: deque[tuple[int, av.Packet[Any]]] = deque()
        self._leaps: Counter[int] = Counter()
        self._latest: dict[int, float] = {}
        self._next: dict[int, int] = {}

    def add(self, packet: "av.Packet[Any]") -> None:
        if (index := packet.stream_index) not in self.wanted or not packet.size:
            return
        if packet.pts is None:
            packet.pts = self._next.get(index) if packet.dts is None else packet.dts
        if packet.pts is not None:
            self._next[index] = packet.pts + (packet.duration or 1)
        if packet.stream.type != "audio":
            self._leaps[index] = len(self._clock.offsets) - 1
        elif packet.pts is not None and not packet.is_discard:
            time = float(packet.pts * packet.time_base)
            self._leaps[index] += self._clock.is_leap(time - self._latest.get(index, time))
            self._latest[index] = time
        self._waiting.append((self._leaps[index], packet))

    def take(self, is_last: bool) -> Iterator[tuple[float, "av.Packet[Any]"]]:
        offsets = self._clock.offsets
        while self._waiting:
            leaps, packet = self._waiting[0]
            if leaps >= len(offsets):
                if not is_last and len(self._waiting) < _MOST_WAITING:
                    return
                leaps = self._leaps[packet.stream_index] = len(offsets) - 1  # it was only a gap
            self._waiting.popleft()
            if packet.pts is not None:
                packet.pts = packet.dts = packet.pts + round(offsets[leaps] / packet.time_base)
                yield float(packet.pts * packet.time_base), packet

    def forget_before(self, time: float) -> None:
        offsets = self._clock.offsets
        while self._waiting and (leaps := self._waiting[0][0]) < len(offsets):
            packet = self._waiting[0][1]
            if (packet.pts or 0) * packet.time_base + offsets[leaps] >= time:
                return
            self._waiting.popleft()
