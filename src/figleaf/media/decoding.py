"""Packets to frames in order of time, noting every stretch that is damaged."""

import bisect
import heapq
import math
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial

import av
from av.video.stream import VideoStream

from figleaf.media import faults
from figleaf.media.contents import Losses
from figleaf.media.demuxing import Demuxer, VideoPacket
from figleaf.media.faults import refuse_over
from figleaf.media.packet_choice import Choice
from figleaf.media.sampling import Shown
from figleaf.media.video_picture import LARGEST_HELD_PIXELS, Geometry, VideoPicture
from figleaf.settings import usable_cores

# These store frames in decoding order without saying when each is shown.
UNORDERED_FORMATS = ("avi", "asf", "h264", "hevc", "vvc", "m4v", "mpegvideo", "vc1", "dhav", "mxf")
_SHUFFLE_DEPTH = 4
_PLACEHOLDER_BYTES = 16  # a packet this small may repeat a frame without giving one
_HOLE_SECONDS = 0.25
_DAMAGED = "the video is damaged"


class Decoder:
    def __init__(self, stream: VideoStream, demuxer: Demuxer, losses: Losses) -> None:
        self._stream, self._demuxer, self._losses = stream, demuxer, losses
        self._codec = stream.codec_context
        pixels = self._codec.width * self._codec.height
        refuse_over(faults.MAX_FRAME_PIXELS, pixels, "pixels a frame", "video")
        self._codec.options = {"max_pixels": str(faults.MAX_FRAME_PIXELS)}
        self._codec.thread_type = "AUTO"
        # Each thread holds frames. The count must not follow the number of workers,
        # since it changes how damage is concealed.
        most_threads = 8 if pixels <= LARGEST_HELD_PIXELS else 4 if pixels < 10_000_000 else 2
        self._codec.thread_count = min(usable_cores() + 1, most_threads)
        self._expected: list[float] = []
        self._key_times: list[float] = []
        self._damage_times: list[float] = []
        self._holes: list[tuple[float, float]] = []
        self._geometry: tuple[tuple[int, int], Geometry] | None = None

    def shown(self, choices: Iterable[Choice]) -> Iterator[Shown]:
        held: tuple[float, av.VideoFrame] | None = None
        for time, frame in self._in_order(self._decode(choices)):
            if held is None:
                self._is_hole(-math.inf, time)
            else:
                yield self._until(*held, time)
            held = time, frame
        if held is not None:
            yield self._until(*held, max(self._demuxer.end, held[0] + 0.001))
        self._report_damage()

    def _until(self, time: float, frame: av.VideoFrame, next_time: float) -> Shown:
        end = time + self._demuxer.step if self._is_hole(time, next_time) else next_time
        return Shown(time, min(end, next_time), partial(self._picture, frame))

    def _picture(self, frame: av.VideoFrame) -> VideoPicture:
        size = frame.width, frame.height
        if self._geometry is None or self._geometry[0] != size:
            # After a change of size, the container's ratio is that of the old one.
            declared = self._stream.sample_aspect_ratio if self._geometry is None else None
            aspect = float(declared or self._codec.sample_aspect_ratio or 1)
            self._geometry = size, Geometry.of(frame, aspect if 0.1 < aspect < 10 else 1)
        return VideoPicture(frame, self._geometry[1])

    def _decode(self, choices: Iterable[Choice]) -> Iterator[av.VideoFrame]:
        # With threads, an error comes back this many packets after the one that caused it.
        recent: deque[float] = deque(maxlen=self._codec.thread_count + 1)
        skipping = False
        for timed, wanted in choices:
            packet = timed.packet
            if timed.restarts:  # or the decoder takes the leap for disorder, and drops frames
                yield from self._drain(recent)
                self._codec.flush_buffers()
                recent.clear()
            recent.append(timed.time)
            if packet.is_keyframe:
                self._key_times.append(timed.time)
            if timed.lost_since is not None:
                self._holes.append((timed.lost_since, timed.time))
            if packet.is_corrupt:
                self._damage_times += [min(recent), timed.time]
            if wanted and packet.size >= _PLACEHOLDER_BYTES and not packet.is_discard:
                bisect.insort(self._expected, timed.time)
            if skipping == wanted:
                skipping = not wanted
                self._codec.skip_frame = "NONREF" if skipping else "DEFAULT"
            yield from self._send(packet, recent)
        yield from self._drain(recent)

    def _drain(self, recent: Iterable[float]) -> Iterator[av.VideoFrame]:
        for _ in recent:  # an error ends a call, and the threads may hold frames behind it
            yield from self._send(None, recent)

    def _send(self, packet: "VideoPacket | None", recent: Iterable[float]) -> list[av.VideoFrame]:
        try:
            return self._codec.decode(packet)
        except av.EOFError:
            return []
        except av.FFmpegError:
            self._damage_times += recent
            return []

    def _in_order(self, frames: Iterable[av.VideoFrame]) -> Iterator[tuple[float, av.VideoFrame]]:
        """Frames come in the right order, but in some formats their times come shuffled."""
        depth = _SHUFFLE_DEPTH if self._demuxer.format in UNORDERED_FORMATS else 0
        waiting: deque[av.VideoFrame] = deque()
        times: list[float] = []
        latest = -math.inf

        def release() -> tuple[float, av.VideoFrame]:
            nonlocal latest
            time, frame = max(0.0, heapq.heappop(times)), waiting.popleft()
            latest = time if time > latest else latest + 0.001
            if frame.is_corrupt:
                self._damage_times.append(latest)
            return latest, frame

        for frame in frames:
            guess = max([latest, *times, 0.0]) + self._demuxer.step
            heapq.heappush(times, guess if frame.pts is None else frame.pts * self._demuxer.tick)
            waiting.append(frame)
            if len(waiting) > depth:
                yield release()
        while waiting:
            yield release()

    def _is_hole(self, after: float, before: float) -> bool:
        """Whether frames are lost between two that were decoded; some decoders never say."""
        passed = bisect.bisect_left(self._expected, before - 0.001)
        lost = [time for time in self._expected[:passed] if time > max(after + 0.001, -0.001)]
        del self._expected[:passed]
        if lost and before - lost[0] > _HOLE_SECONDS:
            self._holes.append((lost[0], before))
            return True
        return any(start < before and end > after for start, end in self._holes[-2:])

    def _report_damage(self) -> None:
        """Damage spreads from frame to frame until the next key frame."""
        keys = sorted(self._key_times)

        def healed_after(time: float) -> float:
            index = bisect.bisect_right(keys, time)
            return keys[index] if index < len(keys) else max(self._demuxer.end, time + 0.001)

        for time in self._damage_times:
            self._losses.add(_DAMAGED, (max(0.0, time), healed_after(time)))
        for start, end in self._holes:
            self._losses.add(_DAMAGED, (max(0.0, start), healed_after(end - 0.001)))
