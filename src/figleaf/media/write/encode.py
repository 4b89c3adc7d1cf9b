"""Encodes one video track again, with its shape, turn and colour tags."""

import math
from fractions import Fraction
from typing import NamedTuple, cast

import av
import numpy as np
from av.codec.context import Flags
from av.container import OutputContainer
from av.packet import PacketSideData, packet_sidedata_type_from_literal
from av.video.codeccontext import VideoCodecContext
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from figleaf.media.blur import obscure, part_of
from figleaf.media.picture import Area
from figleaf.media.video.playback import Playback
from figleaf.media.write.verify import FrameLog, VideoLog

_ENCODERS = {"h264": "libx264", "hevc": "libx265", "vp9": "libvpx-vp9"}
_USUAL_CRF = {"h264": 18, "hevc": 20, "vp9": 24}
_VP9_SPEEDS = {"ultrafast": 8, "veryfast": 6, "fast": 4, "medium": 3}
_BT601, _LIMITED = 5, 1  # what the scaler makes of RGB
_QUICKTIME = ("mp4", "mov", "3gp")
_LEAST_AVI_RATE = 23


class Quality(NamedTuple):
    codec: str | None = None
    crf: int | None = None
    preset: str = "veryfast"


class _Shape(NamedTuple):
    width: int
    height: int
    aspect: Fraction
    """Of a pixel."""


class VideoEncoder:
    """Where the input changes its shape, a new encoder takes over within the same track."""

    def __init__(
        self, out: OutputContainer, playback: Playback, first: av.VideoFrame, quality: Quality
    ) -> None:
        source = playback.stream
        self._out, self._playback, self._scaler = out, playback, VideoReformatter()
        self._format, self._quality = out.format.name, quality
        self._time_base = Fraction(source.time_base or Fraction(1, 90_000))
        self._time_base /= math.ceil(1000 * self._time_base)  # a cut may lie between timestamps
        self._rate = Fraction(source.guessed_rate or source.average_rate or 25)
        if self._format == "avi":  # which has a slot for every timestamp
            self._rate *= math.ceil(_LEAST_AVI_RATE / self._rate)
            self._time_base = 1 / self._rate
        self._lengths: dict[int, int] = {}
        self._latest = -1
        is_deep = max(component.bits for component in first.format.components) > 8
        self._codec = quality.codec or (
            "vp9" if self._format == "webm" else "hevc" if is_deep else "h264"
        )
        self._is_deep = is_deep and self._codec != "vp9"
        self._coded_shape = self._coded_shape_of(first)
        aspect = source.sample_aspect_ratio or self._coded_shape.aspect
        # VP9 cannot state a pixel's shape, and QuickTime states one for the whole track.
        self._fixed_aspect = aspect if self._format in _QUICKTIME else None
        self._fixed_aspect = Fraction(1) if self._codec == "vp9" else self._fixed_aspect
        self.stream = cast(VideoStream, out.add_stream(_ENCODERS[self._codec], self._rate))
        self.stream.time_base, self._context = self._time_base, self.stream.codec_context
        self._configure(first, self._coded_shape._replace(aspect=aspect))
        if self._format == "avi":
            self._context.max_b_frames = 0
        if self._codec == "hevc" and self._format in ("mp4", "mov"):
            self._context.codec_tag = "hvc1"  # the only tag that Apple's players take
        self.stream.set_display_matrix(playback.display.matrix)
        self._owes_headers = False
        self.log = VideoLog(self._codec, playback.display.matrix)

    def add(
        self, frame: av.VideoFrame, start: float, end: float, source_time: float, areas: list[Area]
    ) -> None:
        # The decoder runs a few frames ahead, but what it reads takes effect at a key frame.
        is_resized = (frame.width, frame.height) != self._coded_shape[:2]
        if (is_resized or frame.key_frame) and self._coded_shape_of(frame) != self._coded_shape:
            self._restart(frame)
        context = self._context
        colours = {"dst_colorspace": _BT601, "dst_color_range": _LIMITED} if self._is_rgb else {}
        frame = self._scaler.reformat(
            frame, context.width, context.height, context.pix_fmt, **colours
        )
        if areas:
            _obscure(frame, [self._playback.display.stored_area(area) for area in areas])
        frame.pts = self._latest = max(self._latest + 1, round(start / self._time_base))
        frame.time_base, frame.pict_type = self._time_base, PictureType.NONE
        self._lengths[self._latest] = frame.duration = max(
            1, round((end - start) / self._time_base)
        )
        self.log.frames.append(FrameLog(start, source_time, (frame.width, frame.height), areas))
        self.log.has_packets = True
        self._write(frame)

    def finish(self) -> None:
        self._write(None)

    def _coded_shape_of(self, frame: av.VideoFrame) -> _Shape:
        aspect = self._playback.stream.codec_context.sample_aspect_ratio
        return _Shape(frame.width, frame.height, Fraction(aspect or 1))

    def _restart(self, frame: av.VideoFrame) -> None:
        self.finish()
        self._context = cast(VideoCodecContext, av.CodecContext.create(_ENCODERS[self._codec], "w"))
        self._coded_shape = self._coded_shape_of(frame)
        self._configure(frame, self._coded_shape)
        self._context.max_b_frames = 0  # their decoding times would reach back past the change
        if self._format in _QUICKTIME and self._codec != "vp9":
            self._context.flags |= Flags.global_header
            self._owes_headers = True

    def _configure(self, frame: av.VideoFrame, shape: _Shape) -> None:
        context, aspect = self._context, self._fixed_aspect or shape.aspect
        context.width, context.height = shape.width, shape.height
        if aspect != shape.aspect:
            context.width = 2 * max(1, round(shape.width * shape.aspect / aspect / 2))
        context.sample_aspect_ratio, context.thread_type = aspect, "AUTO"
        context.time_base, context.framerate = self._time_base, self._rate
        context.options = _options(self._codec, self._quality, frame)
        context.pix_fmt = _pixel_format(frame, self._is_deep, self._codec)
        self._is_rgb = frame.format.is_rgb or frame.format.has_palette
        context.colorspace = _BT601 if self._is_rgb else frame.colorspace
        context.color_range = _LIMITED if self._is_rgb else frame.color_range
        context.color_primaries, context.color_trc = frame.color_primaries, frame.color_trc

    def _write(self, frame: av.VideoFrame | None) -> None:
        for packet in self._context.encode(frame):
            packet.duration = self._lengths.pop(packet.pts or 0, packet.duration)
            if self._owes_headers and (headers := self._context.extradata):
                kind = packet_sidedata_type_from_literal("new_extradata")
                (side_data := PacketSideData(kind, len(headers))).update(headers)  # type: ignore[call-arg]
                packet.set_sidedata(side_data)
                self._owes_headers = False
            packet.stream = self.stream
            self._out.mux(packet)


def _options(codec: str, quality: Quality, first: av.VideoFrame) -> dict[str, str]:
    options = {"crf": str(_USUAL_CRF[codec] if quality.crf is None else quality.crf)}
    if codec == "vp9":
        speed = _VP9_SPEEDS.get(quality.preset, 1)
        deadline = "realtime" if speed > 4 else "good"
        return options | {"b": "0", "cpu-used": str(speed), "deadline": deadline, "row-mt": "1"}
    # With headers at every key frame, a player can seek across a change of size.
    if codec == "hevc":
        options["x265-params"] = "log-level=none:repeat-headers=1"
    else:
        options["x264-params"] = "repeat-headers=1"
        options |= {"flags": "+ildct+ilme"} if first.interlaced_frame else {}
    # Or the encoder takes the closed captions along, flagged ones too.
    return options | {"preset": quality.preset, "a53cc": "0"}


def _pixel_format(frame: av.VideoFrame, is_deep: bool, codec: str) -> str:
    name = frame.format.name
    layout = next((each for each in ("422", "444") if each in name), "420")
    if codec != "vp9" and (frame.width % 2 or frame.height % 2):
        layout = "444"  # halved colour needs even sides
    is_full = name.startswith("yuvj") and codec != "vp9"
    return f"yuv{'j' * is_full}{layout}p{'10le' * is_deep}"


def _obscure(frame: av.VideoFrame, areas: list[Area]) -> None:
    frame.make_writable()  # the decoder predicts later frames from this one
    bits = frame.format.components[0].bits
    for number, plane in enumerate(frame.planes):
        values = np.frombuffer(cast(bytes, plane), np.uint8 if bits == 8 else np.uint16)
        values = values.reshape(-1, plane.line_size // values.itemsize)[
            : plane.height, : plane.width
        ]
        for area in areas:
            if number == 0:
                obscure(values, area)
            else:
                part_of(values, area)[:] = 1 << (bits - 1)
