"""Puts the packets of sound and subtitles on their video's clock."""

from collections import Counter, deque
from collections.abc import Iterator
from typing import Any

import av

from figleaf.media.video.clock import Clock

_MOST_WAITING = 500


class Companions:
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
