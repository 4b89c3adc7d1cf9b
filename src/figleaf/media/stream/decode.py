"""One video track of a source: its packets as they arrive, to frames and gaps."""

import heapq
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import av
from av.video.stream import VideoStream

from figleaf.media import limits
from figleaf.media.picture import Picture
from figleaf.media.sampling import SLACK
from figleaf.media.stream.demux import TrackDemuxer
from figleaf.media.video.container import VideoPacket
from figleaf.media.video.decode import Damage
from figleaf.media.video.demux import TimedPacket
from figleaf.media.video.frame import Display

_LONGEST_STEP = 1.1  # between two frames; cameras send at least one a second
_SHORTEST_HOLD = 0.15  # any less is jitter, or frames that were skipped
_LONGEST_HOLD = 3600.0  # a damaged timestamp must not keep a temporal model busy for days
_LONGEST_UNTOLD = 30.0  # a gap that goes on is told in parts
_MOST_UNDECODED = 64  # a decoder that waits for a key frame raises nothing
_MOST_KEY_FRAMES = 1000  # that a `Damage` lists


class TrackFrame(NamedTuple):
    track: int
    start: float
    end: float
    picture: Callable[[], Picture]


class Gap(NamedTuple):
    track: int | None
    start: float
    end: float
    reason: str


class TrackDecoder:
    def __init__(self, number: int, stream: VideoStream, demuxer: TrackDemuxer, is_live: bool):
        """A live source is joined at any packet, so its watch begins at its first frame."""
        self.number, self._demuxer, self._is_joining = number, demuxer, is_live
        self._step = demuxer.step if 1 / 240 <= demuxer.step <= 1 else 1 / 30
        self._display, self._codec = Display(stream), stream.codec_context
        self.codec_name = self._codec.codec.canonical_name
        self._codec.options = {"max_pixels": str(limits.MAX_FRAME_PIXELS)}
        self._codec.thread_count = 1  # each more thread holds a frame back
        self._last: TrackFrame | None = None
        self._packet_time, self._needs_key = 0.0, False
        self._undecoded = 0  # packets since the last frame
        self._times: list[float] = []  # a heap, where frames come with each other's times
        self._renew()

    @property
    def is_whole(self) -> bool:
        """Whether no gap has begun."""
        return not self._damage.begins_before(math.inf)

    def _renew(self) -> None:
        self._damage = Damage(may_be_joined=self._demuxer.format in ("mpegts", "hls"))
        self._reason: str | None = None
        self._key_frames = 0

    def lose(self, reason: str) -> None:
        """Something after the latest packet is missing."""
        self._reason = self._reason or reason
        self._damage.note_fault(self._packet_time + SLACK)

    def drop(self, timed: TimedPacket, reason: str | None) -> Iterator[Gap]:
        """Without a reason, it is no loss."""
        if reason is not None:
            self.lose(reason)
            self._is_joining = False
        self._packet_time, self._needs_key, self._last = timed.time, True, None
        yield from self._overdue()

    def decode(self, timed: TimedPacket, may_skip: bool) -> Iterator[TrackFrame | Gap]:
        """With `may_skip`, frames that no other needs are left out."""
        if self._needs_key:
            if not timed.is_key:
                yield from self.drop(timed, self._reason)
                return
            self._needs_key, self._times = False, []
            if self._codec.is_open:
                self._codec.flush_buffers()
        self._key_frames += timed.is_key
        if self._key_frames > _MOST_KEY_FRAMES and self.is_whole:
            self._renew()
        if self._demuxer.has_shuffled_times:
            may_skip = False
            while len(self._times) > self._codec.reorder_depth:
                heapq.heappop(self._times)  # its packet gave no frame
            heapq.heappush(self._times, timed.time)
        self._damage.note_packet(timed, wanted=not may_skip)
        self._packet_time = timed.time
        self._codec.skip_frame = "NONREF" if may_skip else "DEFAULT"
        self._undecoded += not (timed.is_placeholder or timed.packet.is_discard)
        if self._undecoded > _MOST_UNDECODED:
            self._damage.note_fault(timed.time)
        yield from self._frames(timed.packet)
        yield from self._overdue()

    def finish(self, end: float) -> Iterator[TrackFrame | Gap]:
        """The last frame stays on screen until `end`."""
        if not self._needs_key:
            yield from self._frames(None)
        self._damage.is_hole(self._last.start if self._last else -math.inf, self._demuxer.end)
        if not self.is_whole and not self._is_joining:
            yield self._gap(self._demuxer.end)
        elif self._last is not None:
            yield from self._hold(self._last, end)

    def _frames(self, packet: "VideoPacket | None") -> Iterator[TrackFrame | Gap]:
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError:
            self._damage.note_fault(self._packet_time)
            return
        for frame in frames:
            last, self._undecoded = self._last, 0
            latest = -self._step if last is None else last.start
            told = latest + self._step if frame.pts is None else frame.pts * self._demuxer.time_base
            at = max(0.0, heapq.heappop(self._times) if self._times else told, latest + SLACK)
            self._damage.is_hole(-math.inf if last is None else last.start, at)
            if self._is_joining:
                self._is_joining = False
                self._renew()
            if frame.is_corrupt:
                self._damage.note_fault(at)
            if not self.is_whole:
                if max(end for _, end in self._damage.spans(math.inf)) <= at + SLACK:
                    yield self._gap(at)
            elif last is not None:
                yield from self._hold(last, at)
                longest = _LONGEST_HOLD if self._demuxer.has_every_time else _LONGEST_STEP
                if at - last.end > longest:
                    yield Gap(self.number, last.end, at, "no frames came")
            picture = partial(self._display.picture, frame, self._codec)
            self._last = TrackFrame(self.number, at, at + self._step, picture)
            yield self._last

    def _hold(self, frame: TrackFrame, until: float) -> Iterator[TrackFrame]:
        if until - frame.end > _SHORTEST_HOLD:
            yield frame._replace(start=frame.end, end=min(until, frame.end + _LONGEST_HOLD))

    def _overdue(self) -> Iterator[Gap]:
        if self._damage.begins_before(self._packet_time - _LONGEST_UNTOLD):
            reason = self._reason
            yield self._gap(self._packet_time)
            self._reason = reason
            self._damage.note_fault(self._packet_time)

    def _gap(self, end: float) -> Gap:
        start = min(start for start, _ in self._damage.spans(end))
        if self._last is not None:
            start = min(start, self._last.end)
        gap = Gap(self.number, min(start, end), end, self._reason or "the video is damaged")
        self._renew()
        return gap
