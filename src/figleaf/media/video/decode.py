"""Decodes one chunk's packets in order of time, and works out which times are lost."""

import bisect
import heapq
import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import cast

import av
from av.video.codeccontext import VideoCodecContext

from figleaf.media import limits
from figleaf.media.contents import Progress
from figleaf.media.errors import CannotSplit
from figleaf.media.sampling import SLACK, Focus
from figleaf.media.video.chunks import PacketChunk
from figleaf.media.video.container import VideoPacket
from figleaf.media.video.demux import Demuxer, TimedPacket
from figleaf.media.video.packet_selection import Choice, Need

_JOIN_PACKETS = 2
_HOLE_SECONDS = 0.25  # some packets hold only half a frame, or one that is never shown

_SHUFFLE_DEPTH = 17  # no encoder puts more than 16 B-frames in a row
_COPIED_SETTINGS = (
    "extradata",
    "width",
    "height",
    "bits_per_coded_sample",
    "color_range",
    "color_primaries",
    "color_trc",
    "colorspace",
    "reorder_depth",
)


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


def twin_of(codec: VideoCodecContext) -> VideoCodecContext:
    twin = av.CodecContext.create(codec.codec, "r")
    assert isinstance(twin, VideoCodecContext)
    for name in _COPIED_SETTINGS:
        setattr(twin, name, getattr(codec, name))
    if codec.name == "prores":  # the one codec here whose tag gives its layout
        twin.codec_tag = codec.codec_tag
    return twin


def _cut(packet: "VideoPacket", size: int) -> "VideoPacket":
    part = cast("VideoPacket", av.Packet(memoryview(packet)[:size].tobytes()))
    part.pts, part.dts = packet.pts, packet.dts
    return part


class Decoder:
    def __init__(self, codec: VideoCodecContext, demuxer: Demuxer, progress: Progress) -> None:
        self.codec, self._demuxer, self._progress = codec, demuxer, progress
        self.damage = Damage(may_be_joined=demuxer.format == "mpegts")
        self.focus = Focus()
        self._awaited: set[int] = set()  # shuffled timestamps that no frame has had yet
        codec.options = {"max_pixels": str(limits.MAX_FRAME_PIXELS)}
        # On one thread an error names its own packet, and concealment is the same every time.
        codec.thread_count = 1

    def frames(self, chunk: PacketChunk) -> Iterator[tuple[float, float, av.VideoFrame]]:
        """Each frame with the times at which it appears and goes."""
        held: tuple[float, av.VideoFrame] | None = None
        for time, frame in self._in_order(self._decode(chunk.choices)):
            if not chunk.start - SLACK <= time < chunk.end - SLACK:
                continue
            if frame.is_corrupt:
                self.damage.note_fault(time)
            if held is None:
                self.damage.is_hole(chunk.start - 2 * SLACK, time)
            else:
                yield self._until(*held, time)
            held = time, frame
        end = self._demuxer.end if math.isinf(chunk.end) else chunk.end
        if held is None:
            self.damage.is_hole(chunk.start - 2 * SLACK, end)
        else:
            time, until, frame = self._until(*held, max(end, held[0] + SLACK))
            if math.isinf(chunk.end) and until >= end:
                until = max(until, self._demuxer.shown_until)
            yield time, until, frame

    def first_frame(self, chunk: PacketChunk) -> av.VideoFrame:
        """Leaves the chunk to be decoded again."""
        frame = next(self._decode(chunk.choices), None) if chunk.is_detached else None
        if frame is None:
            raise CannotSplit
        return frame

    def _until(
        self, time: float, frame: av.VideoFrame, next_time: float
    ) -> tuple[float, float, av.VideoFrame]:
        if self.damage.is_hole(time, next_time):
            next_time = min(next_time, time + self._demuxer.step)
        return time, next_time, frame

    def _decode(self, choices: Iterable[Choice]) -> Iterator[av.VideoFrame]:
        time, skipping = 0.0, False
        for choice in choices:
            if choice is None:  # or the decoder takes the leap for disorder, and drops frames
                if self.codec.is_open:
                    yield from self._send(None, time)
                    self.codec.flush_buffers()
                    self._awaited.clear()
                continue
            timed, need = choice
            wanted = need is Need.ALWAYS or (
                need is Need.IF_EXACT and self.focus.needs_exact_frames
            )
            time = timed.time
            self._progress(timed.share)
            self.damage.note_packet(timed, wanted)
            if not wanted and timed.spare_from is not None:
                if timed.spare_from:
                    yield from self._send(_cut(timed.packet, timed.spare_from), time)
                continue
            # dav1d would keep to whatever this was when it opened.
            if skipping == wanted and not self._demuxer.spares:
                skipping = not wanted
                self.codec.skip_frame = "NONREF" if skipping else "DEFAULT"
            if self._demuxer.has_shuffled_times:
                self._awaited.add(timed.packet.pts or 0)
            yield from self._send(timed.packet, time)
        yield from self._send(None, time)

    def _send(self, packet: "VideoPacket | None", time: float) -> list[av.VideoFrame]:
        try:
            return self.codec.decode(packet)
        except av.FFmpegError:
            self.damage.note_fault(time)
            return []

    def _in_order(self, frames: Iterable[av.VideoFrame]) -> Iterator[tuple[float, av.VideoFrame]]:
        """Frames come in the right order, but in some formats their times come shuffled."""
        time_base, awaited = self._demuxer.time_base, self._awaited
        waiting: deque[av.VideoFrame] = deque()
        times: list[float] = []
        latest = -math.inf

        def release() -> tuple[float, av.VideoFrame]:
            nonlocal latest
            time = max(0.0, heapq.heappop(times))
            latest = time if time > latest else latest + SLACK
            return latest, waiting.popleft()

        for frame in frames:
            if frame.pts is None:
                heapq.heappush(times, max([latest, *times]) + self._demuxer.step)
            else:
                heapq.heappush(times, frame.pts * time_base)
                awaited.discard(frame.pts)
            waiting.append(frame)
            while len(waiting) > _SHUFFLE_DEPTH and awaited and min(awaited) * time_base < times[0]:
                awaited.remove(min(awaited))  # its packet gave no frame
            while waiting and not (awaited and min(awaited) * time_base < times[0]):
                yield release()
        while waiting:
            yield release()
