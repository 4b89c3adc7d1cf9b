"""One video track's packets with their times, and whether the file holds all of them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any, BinaryIO, cast

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from figleaf.media.contents import ReadErrors
from figleaf.media.errors import CannotSplit, describe
from figleaf.media.sampling import SLACK
from figleaf.media.video.av1 import SpareFrames
from figleaf.media.video.captions import has_caption_data
from figleaf.media.video.container import OPEN_ENDED_FORMATS, VideoPacket
from figleaf.media.video.integrity import (
    AviIndexCheck,
    Bytes,
    SkippedBytesCheck,
    empty_avi_chunks,
    lacks_bytes,
)
from figleaf.media.video.timestamps import Clock, Read, with_presentation_times

_BROADCAST_FORMATS = ("mpegts", "mpeg", "ogg")
# These store frames in decoding order without saying when each is shown.
_UNTIMED_FORMATS = ("avi", "asf", "h264", "hevc", "vvc", "m4v", "mpegvideo", "vc1", "dhav", "mxf")
# And in these, FFmpeg gives a guess as the presentation time.
_GUESSED_FORMATS = ("avi", "asf", "mpegvideo", "vc1")
_FROM_ZERO_FORMATS = ("matroska", "flv", "asf", "nut")  # their duration may count a late start
_PLACEHOLDER_BYTES = 16
_PADDING_SECONDS = 0.1  # encoders fill up their last block of sound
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
        self, container: InputContainer, stream: VideoStream, file: BinaryIO, errors: ReadErrors
    ) -> None:
        self._container, self._stream, self._errors = container, stream, errors
        self.format = container.format.name.split(",")[0]
        self.has_shuffled_times = self.format in _UNTIMED_FORMATS and (
            stream.codec_context.has_b_frames or stream.codec_context.name == "mpeg4"
        )
        self._delay = stream.codec_context.reorder_depth
        self.is_reordered_untimed = self.has_shuffled_times and self._delay > 0
        self.time_base = float(stream.time_base or 1)
        self.step = 1 / float(stream.guessed_rate or stream.average_rate or 25)
        self._start = (container.start_time or 0) / av.time_base
        self._declared = (container.duration or 0) / av.time_base
        if self.format == "asf" and stream.duration:  # FFmpeg adds each track's start to it
            self._declared = stream.duration * self.time_base
        elif self.format == "matroska" and len(index := stream.index_entries):
            # FFmpeg overlooks a track of so few frames that it cannot tell their order.
            self._start = min(self._start, index[0].timestamp * self.time_base)
        self._time_bases = [float(each.time_base or 0) for each in container.streams]
        self._end_of_any_track = 0.0
        self._furthest_byte = self._last_position = 0
        self._sound_tracks = {each.index for each in container.streams.audio}
        self._sound_runs: dict[int, tuple[float, float]] = {}  # each one's latest unbroken stretch
        self._cut_until: float | None = None
        self.duration = self.shown_until = 0.0
        """How long it plays, and when its last frame goes. Known after the last packet."""
        self._may_jump = self.format in _BROADCAST_FORMATS
        self.clock = Clock(self.time_base, self.step, self._start, self._may_jump)
        self._file = Bytes(file)
        self._bytes = SkippedBytesCheck(self.format, self._file)
        self._skip_check = (
            AviIndexCheck(stream.index_entries) if self.format == "avi" else self._bytes
        )
        self._can_seek = self.format in ("mov", "matroska")
        self.spares = SpareFrames() if stream.codec_context.name == "libdav1d" else None
        self._codec = stream.codec_context.codec.canonical_name
        self.has_captions = False
        """Whether a packet so far has had room for closed captions."""

    @property
    def end(self) -> float:
        """The time up to which the packets so far reach."""
        return self.clock.end

    def declared_duration(self) -> float | None:
        stream = self._stream
        if self.format == "avi" and stream.frames:
            return (
                stream.frames * self.time_base
            )  # FFmpeg shortens `duration` to fit a truncated file
        if stream.duration and self.format == "mov":
            return ((stream.start_time or 0) + stream.duration) * self.time_base - self._start
        return self._declared or None

    def packets(
        self,
        heartbeat: Callable[[], None],
        on_other: "Callable[[av.Packet[Any]], None] | None" = None,
    ) -> Iterator[TimedPacket]:
        packets = self._read(heartbeat, on_other)
        if self.format in _GUESSED_FORMATS:
            packets = with_presentation_times(packets, self._delay, self.time_base, self._start)
            packets = self._starting_the_clock(packets)
        for packet, lost_bytes in packets:
            lost_seconds = lost_bytes * self.end / max(1, self._furthest_byte - lost_bytes)
            time, lost_since = self.clock.stamp(packet, lost_seconds, self._sound_runs.values())
            if packet.size:  # an empty one repeats a frame, and would flush the decoder
                share = self._furthest_byte / self._file.size
                spare = self.spares.start_in(memoryview(packet)) if self.spares else None
                self.has_captions = self.has_captions or has_caption_data(
                    self._codec, memoryview(packet)
                )
                yield TimedPacket(packet, time, share, lost_since, spare)
        self._find_ending()

    def _starting_the_clock(self, packets: Iterator[Read]) -> Iterator[Read]:
        """Without presentation times, FFmpeg takes the start of the sound for that of the file."""
        for first in islice(packets, 1):
            if first[0].pts is not None and first[0].pts * self.time_base < self._start:
                self._start = first[0].pts * self.time_base
                self.clock.start_at(self._start)
            yield first
        yield from packets

    def _read(
        self, heartbeat: Callable[[], None], on_other: "Callable[[av.Packet[Any]], None] | None"
    ) -> Iterator[Read]:
        ours = self._stream.index
        try:
            for packet in self._container.demux():
                if packet.pts is None and packet.dts is None and not packet.size:
                    continue  # PyAV's marker for the end
                heartbeat()
                self._note_reach(packet)
                video = cast("VideoPacket", packet)
                is_ours = packet.stream_index == ours
                lost_bytes = self._skip_check.bytes_lost_before(video, is_ours)
                if is_ours:
                    self._last_position = packet.pos or self._last_position
                    yield video, lost_bytes
                elif on_other is not None:
                    on_other(packet)
        except IndexError:  # PyAV's, at the end of a file in which a track began late
            if self.format not in OPEN_ENDED_FORMATS:  # for which `LateTracks` tells reliably
                self._errors.add("a track that begins in mid-file cannot be read")
        except (av.FFmpegError, OSError) as error:
            self._errors.add(f"reading stopped early: {describe(error)}")

    def _note_reach(self, packet: "av.Packet[Any]") -> None:
        self._furthest_byte = max(self._furthest_byte, packet.pos or 0)
        if (pts := packet.pts) is None:
            return
        index = packet.stream_index
        end = (pts + (packet.duration or 0)) * self._time_bases[index]
        self._end_of_any_track = max(self._end_of_any_track, end)
        if index in self._sound_tracks and not packet.is_discard:
            first, last = self._sound_runs.get(index, (end, end))
            is_new = self._may_jump and self.clock.is_leap(end - last)
            self._sound_runs[index] = end if is_new else first, end

    def key_frame_ahead(self, time: float, at_least: float, at_most: float) -> int | None:
        """The timestamp of the next key frame, if the index lists one that many seconds on."""
        index = self._stream.index_entries
        if not self._can_seek or not len(index):
            return None
        # MP4 indexes by decoding time, which is a few frames early.
        lead = max(0, (self._stream.start_time or 0) - index[0].timestamp)
        now = round((time + self._start) / self.time_base) - lead
        found = index.search_timestamp(now + round(at_least / self.time_base), backward=False)
        if found < 0 or index[found].pos >= self._file.size:
            return None
        timestamp = index[found].timestamp
        return timestamp if (timestamp - now) * self.time_base <= at_most + SLACK else None

    def lists_a_pause(self, timestamp: int, within: float, seconds: float) -> bool:
        """Whether the index shows a frame that lasts `seconds`, in the time before a timestamp."""
        if self.format != "mov":  # no other lists every frame
            return False
        index, half = self._stream.index_entries, max(1, round(seconds / 2 / self.time_base))
        probes = range(timestamp, timestamp - round(within / self.time_base), -half)
        found = [index.search_timestamp(probe, any_frame=True) for probe in probes]
        return any(later == earlier >= 0 for later, earlier in pairwise(found))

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
                self._container.seek(
                    round((time + self._start) / self.time_base), stream=self._stream
                )
                self._bytes.forget_position()

    def load_index(self) -> None:
        """Matroska reads its index on the first seek."""
        if self.format == "matroska":
            try:
                self._container.seek(0, stream=self._stream)
            except av.FFmpegError as error:  # and the packets read so far are gone
                raise CannotSplit from error

    def check_ending(self) -> float:
        """Records a missing end, and gives the track's duration including it."""
        if self._cut_until is None:
            return self.shown_until
        self._errors.add("the file is cut short", (self.end, self._cut_until))
        return self._cut_until

    def _find_ending(self) -> None:
        """A player keeps the last frame on screen for as long as anything else plays."""
        declared, last = self.declared_duration() or 0.0, self.clock.last_time
        if self.format == "mov" and last + SLACK < declared < self.end:
            self.clock.end = declared  # its durations are in decoding order
        elif self.format == "avi" and self.end < declared - SLACK:
            repeats = empty_avi_chunks(self._file, self._last_position, self._stream.index)
            if last + (1 + repeats) * self.time_base >= declared - SLACK:
                self.clock.end = declared
        self._cut_until = self._missing_until()
        self.duration = max(self._cut_until or self.end, self._playing_time())
        is_held = self._cut_until is None and self.duration > self.end + _PADDING_SECONDS
        self.shown_until = self.duration if is_held else self.end

    def _playing_time(self) -> float:
        """The container's duration if its packets bear it out, or else that of the sound."""
        declared, reached = self._declared, self._end_of_any_track - self._start
        slack = max(_END_SLACK, 2 * self.step)
        offset = self.clock.offsets[-1]
        # Sound that began after the last frame is on another clock, as is another programme's.
        ends = (
            last + offset
            for first, last in self._sound_runs.values()
            if not self._may_jump or not self.clock.is_leap(max(0, first + offset - self.end))
        )
        sound = max(ends, default=0.0)
        if not 0 < declared <= reached + slack or len(self.clock.offsets) > 1:
            return sound
        if declared >= reached + self._start - slack and self.format in _FROM_ZERO_FORMATS:
            declared = min(declared, max(reached, declared - self._start))
        return sound if sound > declared + _END_SLACK and self.format != "mov" else declared

    def _missing_until(self) -> float | None:
        """If the file is cut short, the track's duration including what is missing."""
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
            return None
        return max(declared, self.end + self.step)
