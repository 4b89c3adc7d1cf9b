"""One video track's packets with their times, and whether the file holds all of them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from figleaf.media.contents import Losses
from figleaf.media.faults import describe
from figleaf.media.sampling import SLACK
from figleaf.media.video.av1 import SpareFrames
from figleaf.media.video.clock import Clock
from figleaf.media.video.containers import VideoPacket
from figleaf.media.video.framing import Bytes, lacks_bytes
from figleaf.media.video.ledger import AviLedger, ByteLedger

_BROADCAST_FORMATS = ("mpegts", "mpeg", "ogg")
# These store frames in decoding order without saying when each is shown.
_UNTIMED_FORMATS = ("avi", "asf", "h264", "hevc", "vvc", "m4v", "mpegvideo", "vc1", "dhav", "mxf")
_PLACEHOLDER_BYTES = 16
_END_SLACK = 0.3


@dataclass(slots=True)
class TimedPacket:
    packet: VideoPacket
    time: float
    share: float
    """How far into the file it lies."""
    lost_since: float | None
    """The time from which data just before this packet is absent."""
    spare_from: int | None
    """In AV1, the byte at which a frame begins that no other refers to."""

    @property
    def is_placeholder(self) -> bool:
        """So small that it may repeat a frame without giving one, whatever it is marked as."""
        return self.packet.size < _PLACEHOLDER_BYTES

    @property
    def is_key(self) -> bool:
        return self.packet.is_keyframe and not self.is_placeholder


class Demuxer:
    def __init__(
        self, container: InputContainer, stream: VideoStream, file: BinaryIO, losses: Losses
    ) -> None:
        self._container, self._stream, self._losses = container, stream, losses
        self.format = container.format.name.split(",")[0]
        self.has_shuffled_times = self.format in _UNTIMED_FORMATS and (
            stream.codec_context.has_b_frames or stream.codec_context.name == "mpeg4"
        )
        self.tick = float(stream.time_base or 1)
        self.step = 1 / float(stream.guessed_rate or stream.average_rate or 25)
        self._start = (container.start_time or 0) / av.time_base
        self._ticks = [float(each.time_base or 0) for each in container.streams]
        self._end_of_any_track = 0.0
        self._furthest_byte = 0
        self.clock = Clock(self.tick, self.step, self._start, self.format in _BROADCAST_FORMATS)
        self._file = Bytes(file)
        known_ids = {each.id for each in container.streams}
        self._bytes = ByteLedger(self.format, self._file, known_ids, losses)
        self._ledger = AviLedger(stream.index_entries) if self.format == "avi" else self._bytes
        self._can_seek = self.format in ("mov", "matroska")
        self.spares = SpareFrames() if stream.codec_context.name == "libdav1d" else None

    @property
    def end(self) -> float:
        """The time up to which the packets so far reach."""
        return self.clock.end

    def declared_duration(self) -> float | None:
        stream = self._stream
        if self.format == "avi" and stream.frames:
            return stream.frames * self.tick  # FFmpeg shortens `duration` to fit a truncated file
        if stream.duration and self.format == "mov":
            return ((stream.start_time or 0) + stream.duration) * self.tick - self._start
        return self._container.duration / av.time_base if self._container.duration else None

    def packets(
        self,
        heartbeat: Callable[[], None],
        on_other: "Callable[[av.Packet[Any]], None] | None" = None,
    ) -> Iterator[TimedPacket]:
        ours = self._stream.index
        try:
            for packet in self._container.demux():
                if packet.pts is None and packet.dts is None and not packet.size:
                    continue  # PyAV's marker for the end
                heartbeat()
                self._note_reach(packet)
                video = cast("VideoPacket", packet)
                is_ours = packet.stream_index == ours
                lost_bytes = self._ledger.bytes_lost_before(video, is_ours)
                if is_ours:
                    lost_seconds = lost_bytes * self.end / max(1, self._furthest_byte - lost_bytes)
                    time, lost_since = self.clock.stamp(video, lost_seconds)
                    if packet.size:  # an empty one repeats a frame, and would flush the decoder
                        share = self._furthest_byte / self._file.size
                        spare = self.spares.start_in(memoryview(video)) if self.spares else None
                        yield TimedPacket(video, time, share, lost_since, spare)
                elif on_other is not None:
                    on_other(packet)
        except (av.FFmpegError, OSError) as error:
            self._losses.add(f"reading stopped early: {describe(error)}")

    def _note_reach(self, packet: "av.Packet[Any]") -> None:
        self._furthest_byte = max(self._furthest_byte, packet.pos or 0)
        if packet.pts is not None:
            end = (packet.pts + (packet.duration or 0)) * self._ticks[packet.stream_index]
            self._end_of_any_track = max(self._end_of_any_track, end)

    def key_frame_ahead(self, time: float, at_least: float, at_most: float) -> int | None:
        """The timestamp of the next key frame, if the index lists one that many seconds on."""
        index = self._stream.index_entries
        if not self._can_seek or not len(index):
            return None
        # MP4 indexes by decoding time, which is a few frames early.
        lead = max(0, (self._stream.start_time or 0) - index[0].timestamp)
        now = round((time + self._start) / self.tick) - lead
        found = index.search_timestamp(now + round(at_least / self.tick), backward=False)
        if found < 0 or index[found].pos >= self._file.size:
            return None
        timestamp = index[found].timestamp
        return timestamp if (timestamp - now) * self.tick <= at_most + SLACK else None

    def seek(self, timestamp: int) -> None:
        """Goes on from the first key frame at or after it. The decoder loses what it holds."""
        try:
            self._container.seek(timestamp, backward=False, stream=self._stream)
            self.clock.forget_position()
            self._bytes.forget_position()
        except av.FFmpegError:
            self._can_seek = False

    def rewind_to(self, time: float) -> None:
        """Goes to a key frame before that time, if the format can seek. Call it before reading."""
        if self._can_seek:
            with suppress(av.FFmpegError):  # it is then read from the start
                self._container.seek(round((time + self._start) / self.tick), stream=self._stream)
                self._bytes.forget_position()

    def load_index(self) -> None:
        """Matroska reads its index on the first seek."""
        if self.format == "matroska":
            try:
                self._container.seek(0, stream=self._stream)
            except av.FFmpegError:
                self._can_seek = False

    def playing_time(self) -> float:
        """The container's duration if its packets bear it out, or else 0."""
        declared = (self._container.duration or 0) / av.time_base
        reached = self._end_of_any_track - self._start
        is_borne_out = declared <= reached + max(_END_SLACK, 2 * self.step)
        return declared if is_borne_out and len(self.clock.offsets) == 1 else 0.0

    def check_ending(self) -> float:
        """Records a missing end, and gives the track's duration including it."""
        declared = self.declared_duration() or 0.0
        index = self._stream.index_entries
        slack = max(_END_SLACK, 2 * self.step)
        if self.format == "mov" and len(index):
            last = index[len(index) - 1]
            is_cut = last.pos + last.size > self._file.size or self._furthest_byte < last.pos
            is_cut |= len(index) < self._stream.frames and self.end < declared - slack
        elif self.format == "avi":
            is_cut = self.end < declared - slack
        elif self.format in _BROADCAST_FORMATS:
            # These declare nothing: FFmpeg takes the duration from whatever end the file has.
            declared = 0.0
            is_cut = self._bytes.leaves_bytes_unread(self._furthest_byte)
        else:
            # Some muxers count the duration from time zero, others from the first packet.
            if self._end_of_any_track <= declared + slack:
                declared -= self._start
            is_cut = self._end_of_any_track - self._start < declared - slack
        if not is_cut and not lacks_bytes(self.format, self._file):
            return self.end
        end = max(declared, self.end + self.step)
        self._losses.add("the file is cut short", (self.end, end))
        return end
