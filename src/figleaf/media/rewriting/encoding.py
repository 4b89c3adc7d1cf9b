"""Encodes one video track again, with its shape, turn and colour tags."""

from fractions import Fraction
from typing import NamedTuple, cast

import av
import numpy as np
from av.container import OutputContainer
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from figleaf.media.obscuring import obscure, part_of
from figleaf.media.picture import Area
from figleaf.media.rewriting.carrying import describe_as
from figleaf.media.rewriting.edits import Unwritable
from figleaf.media.video.playback import Playback

_ENCODERS = {"h264": "libx264", "hevc": "libx265", "vp9": "libvpx-vp9"}
_USUAL_CRF = {"h264": 18, "hevc": 20, "vp9": 24}
_VP9_SPEEDS = {"ultrafast": 8, "veryfast": 6, "fast": 4, "medium": 3}
_BT601, _LIMITED = 5, 1  # what the scaler makes of RGB


class Quality(NamedTuple):
    codec: str | None = None
    crf: int | None = None
    preset: str = "veryfast"


class Encoder:
    def __init__(
        self, out: OutputContainer, playback: Playback, first: av.VideoFrame, quality: Quality
    ) -> None:
        source = playback.stream
        self._out, self._playback, self._scaler = out, playback, VideoReformatter()
        self._tick = Fraction(source.time_base or Fraction(1, 90_000))
        rate = source.guessed_rate or source.average_rate or Fraction(25)
        if out.format.name == "avi":  # which has a slot for every tick
            self._tick = 1 / Fraction(rate)
        self._lengths: dict[int, int] = {}
        self._latest = -1
        is_deep = max(component.bits for component in first.format.components) > 8
        codec = quality.codec or (
            "vp9" if out.format.name == "webm" else "hevc" if is_deep else "h264"
        )
        try:
            stream = out.add_stream(_ENCODERS[codec], rate, _options(codec, quality, first))
        except ValueError:
            raise Unwritable(f"this format cannot hold {codec} video") from None
        self._stream = cast(VideoStream, stream)
        context = self._stream.codec_context
        context.width, context.height, context.thread_type = first.width, first.height, "AUTO"
        context.time_base = self._stream.time_base = self._tick
        context.pix_fmt = _pixel_format(first, is_deep and codec != "vp9", codec)
        self._is_rgb = first.format.is_rgb or first.format.has_palette
        context.colorspace = _BT601 if self._is_rgb else first.colorspace
        context.color_range = _LIMITED if self._is_rgb else first.color_range
        context.color_primaries, context.color_trc = first.color_primaries, first.color_trc
        if aspect := source.sample_aspect_ratio or source.codec_context.sample_aspect_ratio:
            context.sample_aspect_ratio = aspect
        if out.format.name == "avi":
            context.max_b_frames = 0
        if codec == "hevc" and out.format.name in ("mp4", "mov"):
            context.codec_tag = "hvc1"  # the only tag that Apple's players take
        self._stream.set_display_matrix(playback.display.matrix)
        describe_as(self._stream, source)
        self.frames = self.obscured = 0

    def add(self, frame: av.VideoFrame, start: float, end: float, areas: list[Area]) -> None:
        context = self._stream.codec_context
        colours = {"dst_colorspace": _BT601, "dst_color_range": _LIMITED} if self._is_rgb else {}
        frame = self._scaler.reformat(
            frame, context.width, context.height, context.pix_fmt, **colours
        )
        if areas:
            _obscure(frame, [self._playback.display.stored_area(area) for area in areas])
        frame.pts = self._latest = max(self._latest + 1, round(start / self._tick))
        frame.time_base, frame.pict_type = self._tick, PictureType.NONE
        self._lengths[self._latest] = frame.duration = max(1, round((end - start) / self._tick))
        self.frames, self.obscured = self.frames + 1, self.obscured + bool(areas)
        self._write(frame)

    def finish(self) -> None:
        self._write(None)

    def _write(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._lengths.pop(packet.pts or 0, packet.duration)
            self._out.mux(packet)


def _options(codec: str, quality: Quality, first: av.VideoFrame) -> dict[str, str]:
    options = {"crf": str(_USUAL_CRF[codec] if quality.crf is None else quality.crf)}
    if codec == "vp9":
        speed = _VP9_SPEEDS.get(quality.preset, 1)
        deadline = "realtime" if speed > 4 else "good"
        return options | {"b": "0", "cpu-used": str(speed), "deadline": deadline, "row-mt": "1"}
    if codec == "hevc":
        options["x265-params"] = "log-level=none"
    elif first.interlaced_frame:
        options["flags"] = "+ildct+ilme"
    return options | {"preset": quality.preset}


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
