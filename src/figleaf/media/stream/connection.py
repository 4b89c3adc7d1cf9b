"""One connection to a source, as pieces that another thread decodes."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
from av.stream import Discard
from av.subtitles.subtitle import AssSubtitle

from figleaf.media import limits
from figleaf.media.errors import NotMedia
from figleaf.media.stream import hls
from figleaf.media.stream.addresses import Origin, StreamAddress
from figleaf.media.stream.container import Input
from figleaf.media.stream.decode import Gap, TrackDecoder, TrackFrame
from figleaf.media.stream.demux import TrackDemuxer
from figleaf.media.stream.http import SILENT, RequestFailed
from figleaf.media.text.subtitles import read_cue
from figleaf.media.video.captions import has_caption_data
from figleaf.media.video.container import is_cover, moving_tracks
from figleaf.media.video.demux import TimedPacket
from figleaf.media.video.frame import Geometry, VideoPicture
from figleaf.media.video.subtitles import subtitle_tracks

_LISTING_SECONDS = 1.0  # between two searches for a new track
_FIELDS_BEFORE_TEXT = 8  # FFmpeg gives every kind of text subtitle as a SubStation event
_NEW_TRACK = "a video track that began in mid-stream is not watched"


class Opened(NamedTuple):
    can_be_reread: bool
    has_text_subtitles: bool = False
    has_picture_subtitles: bool = False
    reads_subtitles: bool = True
    has_captions: bool = False
    """It is told again if a packet turns out to have room for them."""


class Packet(NamedTuple):
    decoder: TrackDecoder
    timed: TimedPacket


class ReadError(NamedTuple):
    """Of something after the track's latest packet."""

    decoder: TrackDecoder
    reason: str


class TrackEnd(NamedTuple):
    decoder: TrackDecoder
    time: float


class Unwatched(NamedTuple):
    """A track that is not watched, from now on."""

    gap: Gap


class Cue(NamedTuple):
    track: int
    start: float
    end: float
    text: str | None
    """None if it cannot be decoded."""


Arrival = Opened | Packet | ReadError | TrackEnd | Unwatched | Cue | Gap | TrackFrame


class Dropped(Exception):
    """The connection is lost, and another may succeed."""


def arrivals(
    address: StreamAddress, certificates: str, on_read: Callable[[], None]
) -> Iterator[Arrival]:
    """Ends if the source has an end. Raises `Dropped`, `CertificateRefused`, or `NotMedia` if
    trying again is no use."""
    if address.origin is Origin.CAMERA:
        yield from _from_camera(int(address.target))
        return
    with ExitStack() as stack:
        try:
            source = Input(address, certificates, stack)
        except (av.FFmpegError, OSError, RequestFailed) as error:
            is_remote = address.origin is Origin.NETWORK
            raise (Dropped if is_remote else NotMedia)(_cause(error)) from None
        yield from _Reader(source, on_read).arrivals()


def _cause(error: Exception) -> str:
    """Never FFmpeg's message, which repeats the address with its password."""
    if isinstance(error, av.error.ExitError):
        return SILENT
    if isinstance(error, RequestFailed):
        return str(error)
    return getattr(error, "strerror", None) or type(error).__name__


class _Reader:
    def __init__(self, source: Input, on_read: Callable[[], None]) -> None:
        self._source, self._on_read, container = source, on_read, source.container
        self._packets, self._failure, self._listed_at = self._demux(), "", time.monotonic()
        self._has_errors = False
        self._whole_until: float | None = 0.0  # when it last had no new track; None once told
        moving = moving_tracks(container)
        if not any(it.codec_context for it in moving):
            raise NotMedia("it has no video that can be decoded")
        if len(container.streams.video) > limits.MAX_TRACKS:
            raise NotMedia(f"it has more than {limits.MAX_TRACKS} video tracks")
        if container.format.name == "hls":
            moving = hls.best_variant(moving)
        self._moving = {it.index for it in moving}
        covers = [it for it in container.streams.video if is_cover(it)]
        texts, of_pictures = subtitle_tracks(container)
        # FFmpeg loses cues of a playlist's subtitles, and ignores the map of their times.
        reads_subtitles = container.format.name != "hls"
        self._subtitles = texts if reads_subtitles else {}
        self._opened = Opened(source.can_be_reread, bool(texts), of_pictures > 0, reads_subtitles)
        self._tracks: dict[int, tuple[TrackDemuxer, TrackDecoder]] = {}
        self._pending: deque[Arrival] = deque()
        for number, stream in enumerate([*moving, *covers]):
            if stream.codec_context is None:
                gap = Gap(number, 0, 0, "there is no decoder for this track")
                self._pending.append(Unwatched(gap))
                continue
            demuxer = TrackDemuxer(container, stream, source.file, self._read)
            decoder = TrackDecoder(number, stream, demuxer, is_live=not source.is_finite)
            self._tracks[stream.index] = demuxer, decoder
        if container.format.name in ("hls", "rtsp"):  # or HLS would fetch every variant
            # Sound says how long a last frame stays.
            playlists = {it.id for it in moving if source.is_finite}
            for other in container.streams:
                is_judged = other.index in self._tracks or other.index in self._subtitles
                if not is_judged and other.id not in playlists:
                    other.discard = Discard.all
        self._first = next(iter(self._tracks.values()))[0]

    def arrivals(self) -> Iterator[Arrival]:
        source = self._source
        yield self._opened
        has_more = True
        while has_more:
            has_more = self._read()
            for demuxer, decoder in self._tracks.values():
                while (demuxer.waiting or not has_more) and (
                    timed := next(demuxer.timed_packets, None)
                ):
                    yield from self._errors()
                    if not self._opened.has_captions and has_caption_data(
                        decoder.codec_name, memoryview(timed.packet)
                    ):
                        self._opened = self._opened._replace(has_captions=True)
                        yield self._opened
                    yield Packet(decoder, timed)
            while self._pending:
                yield self._pending.popleft()
        failure = source.failure or self._failure
        if not source.is_finite:
            yield from self._errors()
            yield from (TrackEnd(it, demuxer.end) for demuxer, it in self._tracks.values())
            raise Dropped(failure or "the source closed the connection")
        self._look_for_new_video()
        yield from self._pending
        yield from self._finish(failure)

    def _demux(self) -> "Iterator[av.Packet[Any]]":
        try:
            # PyAV's last packets are empty ones, and it fails to make them for a new stream.
            with suppress(IndexError):
                for packet in self._source.container.demux():
                    self._on_read()
                    if packet.size or packet.pts is not None or packet.dts is not None:
                        yield packet
                    if time.monotonic() - self._listed_at >= _LISTING_SECONDS:
                        self._look_for_new_video()
                    if self._failure:
                        return
        except (av.FFmpegError, OSError) as error:
            self._failure = _cause(error)

    def _read(self) -> bool:
        if (packet := next(self._packets, None)) is None:
            return False
        for demuxer, _ in self._tracks.values():
            demuxer.add(packet)
        if packet.stream_index in self._subtitles and packet.size:
            self._pending += self._cues(packet)
        return True

    def _look_for_new_video(self) -> None:
        self._listed_at, now = time.monotonic(), self._first.end
        if self._whole_until is None:
            return
        if not self._source.has_new_video():
            self._whole_until = now
        elif self._source.is_finite:
            self._pending.append(Unwatched(Gap(None, self._whole_until, now, _NEW_TRACK)))
            self._whole_until = None
        else:
            self._failure = "a new video track began"  # the next connection has it

    def _errors(self) -> Iterator[ReadError]:
        while self._source.errors:
            reason, self._has_errors = self._source.errors.popleft(), True
            yield from (ReadError(decoder, reason) for _, decoder in self._tracks.values())
        for demuxer, decoder in self._tracks.values():
            while demuxer.errors.reasons:
                yield ReadError(decoder, demuxer.errors.reasons.pop())

    def _finish(self, failure: str) -> Iterator[Arrival]:
        told = [f"reading stopped early: {failure}"] if failure else list(self._source.errors)
        for index, (demuxer, decoder) in self._tracks.items():
            if index not in self._moving:
                yield TrackEnd(decoder, self._first.end)
                continue
            shown_until = demuxer.finish(self._has_errors)
            reasons = [*told, *demuxer.errors.reasons]
            yield TrackEnd(decoder, demuxer.end if reasons else shown_until)
            if reasons:
                end = max(demuxer.end + demuxer.step, demuxer.declared_duration() or 0.0)
                yield Gap(decoder.number, demuxer.end, end, reasons[0])

    def _cues(self, packet: "av.Packet[Any]") -> Iterator[Cue]:
        track, time_base = self._subtitles[packet.stream_index], float(packet.time_base or 0)
        start = max(0.0, (packet.pts or 0) * time_base + self._first.clock.offsets[-1])
        end = start + (packet.duration or 0) * time_base
        try:
            cues = packet.decode() if packet.stream.codec_context else None
        except av.FFmpegError:
            cues = None
        if cues is None:
            yield Cue(track, start, end, None)
        for cue in (it for it in cues or () if isinstance(it, AssSubtitle)):
            styled = cue.ass.decode(errors="replace").split(",", _FIELDS_BEFORE_TEXT)[-1]
            if text := " ".join(it.text for it in read_cue(styled, 0, len(styled), None)):
                yield Cue(track, start, end, text)


def _from_camera(number: int) -> Iterator[Arrival]:
    """Through OpenCV, since PyAV's wheels cannot open every system's cameras."""
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    camera, began = cv2.VideoCapture(number), time.monotonic()
    try:
        if not camera.isOpened():
            raise Dropped("there is no such camera, or it is in use")
        yield Opened(can_be_reread=False)
        while (pixels := camera.read()[1]) is not None:
            at, (height, width) = time.monotonic() - began, pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.asarray(pixels, np.uint8), "bgr24")
            picture = partial(VideoPicture, frame, Geometry(width, height, False, False, False))
            yield TrackFrame(
                0,
                at,
                at + 1 / 30,
                picture,
            )
        raise Dropped("the camera gave no picture")
    finally:
        camera.release()
