"""One video track's packets, on a clock that starts at zero and only runs forward."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO, TypeAlias

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from figleaf.media import faults
from figleaf.media.contents import Losses
from figleaf.media.faults import describe
from figleaf.media.sampling import SLACK

# Never concat, hls, dash or image2: they open other files and addresses.
_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,flv,live_flv,asf,ogg,rm,mxf,nut,dv,ivf,wtv,swf,nsv,dhav,bink,"
    "h264,hevc,vvc,obu,m4v,mpegvideo,h263,vc1,mjpeg,mpjpeg,yuv4mpegpipe"
)
_BROADCAST_FORMATS = ("mpegts", "mpeg", "ogg")
# These store frames in decoding order without saying when each is shown.
_UNTIMED_FORMATS = ("avi", "asf", "h264", "hevc", "vvc", "m4v", "mpegvideo", "vc1", "dhav", "mxf")
_JUMP_SECONDS = 10.0  # in a broadcast format, a longer leap is a new clock, as FFmpeg takes it
_END_SLACK = 0.3
_BLOCK_OVERHEAD = 256  # bytes of framing that may stand around a packet
_TS_PACKET_SIZES = (188, 192, 204)
_TS_TAIL_BYTES = 1 << 20

VideoPacket: TypeAlias = "av.Packet[VideoStream]"


def open_container(file: BinaryIO, container_format: str | None) -> InputContainer:
    file.seek(0)
    return av.open(
        file,
        "r",
        format=container_format,
        container_options={"protocol_whitelist": "none", "format_whitelist": _FORMATS},
        options={"max_pixels": str(faults.MAX_FRAME_PIXELS)},
        metadata_errors="replace",
    )


@dataclass(slots=True)
class TimedPacket:
    packet: VideoPacket
    time: float
    share: float
    """How far into the file it lies."""
    lost_since: float | None
    """The time from which data just before this packet is absent."""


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
        self.end = 0.0
        """The time up to which this track's packets reach."""
        self._start = (container.start_time or 0) / av.time_base
        self._end_of_any_track = 0.0
        self._furthest_byte = 0
        self._sought = False
        self._can_seek = self.format in ("mov", "matroska")
        position = file.tell()
        self._file_size = file.seek(0, os.SEEK_END)
        file.seek(position)

    def declared_duration(self) -> float | None:
        stream = self._stream
        if self.format == "avi" and stream.frames:
            return stream.frames * self.tick  # FFmpeg shortens `duration` to fit a truncated file
        if stream.duration and self.format == "mov":
            return ((stream.start_time or 0) + stream.duration) * self.tick - self._start
        return self._container.duration / av.time_base if self._container.duration else None

    def packets(self, heartbeat: Callable[[], None]) -> Iterator[TimedPacket]:
        step = max(1, round(self.step / self.tick))
        offset = -round(self._start / self.tick)
        may_jump = self.format in _BROADCAST_FORMATS
        latest: int | None = None  # the decoding time of the packet before
        for packet, bytes_were_lost in self._read(heartbeat):
            decoded_at = packet.dts if packet.dts is not None else packet.pts
            if decoded_at is None:
                decoded_at = (0 if latest is None else latest + step) - offset
            leap = 0.0 if latest is None else (decoded_at + offset - latest) * self.tick
            runs_backwards = leap < -max(0.5, 4 * self.step) and not self._sought
            if latest is not None and (runs_backwards or (may_jump and leap > _JUMP_SECONDS)):
                shown_at = packet.pts if packet.pts is not None else decoded_at
                offset = round(self.end / self.tick) - shown_at
            lost_since = self.end if bytes_were_lost and leap > 1.5 * self.step else None
            latest, self._sought = decoded_at + offset, False
            packet.pts = (packet.pts if packet.pts is not None else decoded_at) + offset
            packet.dts = latest
            time = packet.pts * self.tick
            if not packet.is_discard:
                length = packet.duration * self.tick if packet.duration else self.step
                self.end = max(self.end, time + length)
            if packet.size:  # an empty one repeats the frame before, and would flush the decoder
                yield TimedPacket(packet, time, self._furthest_byte / self._file_size, lost_since)

    def _read(self, heartbeat: Callable[[], None]) -> Iterator[tuple[VideoPacket, bool]]:
        """This track's packets, each with whether the demuxer passed over bytes to reach it."""
        # These two skip damage without a word; the others mark it or fail on it.
        skips_silently = self.format in ("matroska", "flv")
        next_byte, skipped = None, False
        try:
            for packet in self._container.demux():
                if packet.pts is None and packet.dts is None and not packet.size:
                    continue
                if packet.pts is not None and packet.time_base is not None:
                    end = (packet.pts + (packet.duration or 0)) * packet.time_base.numerator
                    self._end_of_any_track = max(
                        self._end_of_any_track, end / packet.time_base.denominator
                    )
                if (position := packet.pos) is not None and position >= 0:
                    if skips_silently and next_byte is not None and not self._sought:
                        skipped |= position - next_byte > _BLOCK_OVERHEAD
                    # Laced packets share one position.
                    laced = next_byte is not None and position == self._furthest_byte
                    next_byte = (next_byte if laced and next_byte else position) + packet.size
                    if packet.has_sidedata("matroska_block_additional"):
                        next_byte += packet.get_sidedata("matroska_block_additional").data_size
                    self._furthest_byte = max(self._furthest_byte, position)
                heartbeat()
                if packet.stream_index == self._stream.index:
                    yield packet, skipped  # type: ignore[misc]
                    skipped = False
        except (av.FFmpegError, OSError) as error:
            self._losses.add(f"reading stopped early: {describe(error)}")

    def key_frame_ahead(self, time: float, at_least: float, at_most: float) -> int | None:
        """The timestamp of the next key frame, if the index lists one that many seconds on."""
        index = self._stream.index_entries
        if not self._can_seek or not len(index):
            return None
        # MP4 indexes by decoding time, which is a few frames early.
        lead = max(0, (self._stream.start_time or 0) - index[0].timestamp)
        now = round((time + self._start) / self.tick) - lead
        found = index.search_timestamp(now + round(at_least / self.tick), backward=False)
        if found < 0 or index[found].pos >= self._file_size:
            return None
        timestamp = index[found].timestamp
        return timestamp if (timestamp - now) * self.tick <= at_most + SLACK else None

    def seek(self, timestamp: int) -> None:
        """Goes on from the first key frame at or after it. The decoder loses what it holds."""
        try:
            self._container.seek(timestamp, backward=False, stream=self._stream)
            self._sought = True
        except av.FFmpegError:
            self._can_seek = False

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
        return declared if declared <= reached + max(_END_SLACK, 2 * self.step) else 0.0

    def check_ending(self) -> float:
        """Records a missing end, and gives the track's duration including it."""
        declared = self.declared_duration() or 0.0
        index = self._stream.index_entries
        slack = max(_END_SLACK, 2 * self.step)
        if self.format == "mov" and len(index):
            last = index[len(index) - 1]
            is_cut = last.pos + last.size > self._file_size or self._furthest_byte < last.pos
            is_cut |= len(index) < self._stream.frames and self.end < declared - slack
        elif self.format == "avi":
            is_cut = self.end < declared - slack
        elif self.format in _BROADCAST_FORMATS:
            # These declare nothing: FFmpeg takes the duration from whatever end the file has.
            declared = 0.0
            is_cut = self._file_size - self._furthest_byte > _TS_TAIL_BYTES or (
                self.format == "mpegts" and all(self._file_size % n for n in _TS_PACKET_SIZES)
            )
        else:
            # Some muxers count the duration from time zero, others from the first packet.
            if self._end_of_any_track <= declared + slack:
                declared -= self._start
            is_cut = self._end_of_any_track - self._start < declared - slack
        if not is_cut:
            return self.end
        end = max(declared, self.end + self.step)
        self._losses.add("the file is cut short", (self.end, end))
        return end
