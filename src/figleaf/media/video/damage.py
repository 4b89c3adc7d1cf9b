"""Works out which times are lost, from what a decoder says and from what it fails to give."""

import bisect
from collections import deque

from figleaf.media.sampling import SLACK
from figleaf.media.video.demuxing import TimedPacket

_JOIN_PACKETS = 2
_HOLE_SECONDS = 0.25  # some packets hold only half a frame, or one that is never shown


class Damage:
    def __init__(self, may_be_joined: bool) -> None:
        self._may_be_joined = may_be_joined
        self._suspects: deque[float | None] = deque()
        self._expected: list[float] = []
        self._key_times: list[float] = []
        self._faults: list[tuple[float, float]] = []
        self._absent: list[tuple[float, float]] = []

    def note_packet(self, timed: TimedPacket, wanted: bool) -> None:
        packet = timed.packet
        if timed.is_key:
            bisect.insort(self._key_times, timed.time)
        if timed.lost_since is not None:
            self._absent.append((timed.lost_since, timed.time))
            self._faults.append((timed.lost_since, timed.time - 2 * SLACK))
        if packet.is_corrupt and not self._may_be_joined:
            self.note_fault(timed.time)
        # Where recordings were joined, a counter skips just before a key frame and nothing is lost.
        self._suspects.append(timed.time if packet.is_corrupt else None)
        if timed.is_key:
            self._suspects.clear()
        elif len(self._suspects) > _JOIN_PACKETS and (time := self._suspects.popleft()) is not None:
            self.note_fault(time)
        if wanted and not timed.is_placeholder and not packet.is_discard:
            bisect.insort(self._expected, timed.time)

    def note_fault(self, time: float) -> None:
        self._faults.append((time, time))

    def is_hole(self, after: float, before: float) -> bool:
        """Whether frames are lost between two that came one after the other."""
        passed = bisect.bisect_left(self._expected, before - SLACK)
        lost = [time for time in self._expected[:passed] if time > after + SLACK]
        del self._expected[:passed]
        if lost and before - lost[0] > _HOLE_SECONDS:
            self._faults.append((lost[0], lost[-1]))
            return True
        return any(start < before and end > after for start, end in self._absent[-2:])

    def begins_before(self, time: float) -> bool:
        return any(start < time for start, _ in self._faults)

    def spans(self, end: float) -> list[tuple[float, float]]:
        """Damage spreads from frame to frame until the next key frame, or else the `end`."""
        healed = [*self._key_times, end]
        return [
            (max(0.0, first), healed[bisect.bisect_right(self._key_times, last)])
            for first, last in self._faults
        ]
