"""Pictures and short clips for a browser, which shows them as they are: any blur is made here."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from fractions import Fraction
from io import BytesIO
from itertools import chain
from typing import BinaryIO, NamedTuple, cast

import av
import cv2
import numpy as np
from av.audio.stream import AudioStream
from av.container import OutputContainer
from av.video.stream import VideoStream
from PIL import Image

from figleaf.media.faults import NotMedia
from figleaf.media.image.animation import Animation
from figleaf.media.obscuring import smeared
from figleaf.media.opening import open_file
from figleaf.media.picture import Picture, Pixels
from figleaf.media.sampling import SLACK
from figleaf.media.video.playback import Playback

_BLUR_CELLS = 14
_BLURRED_SIDE, _CLIP_SIDE = 480, 854
_LEAST_FRAME_SECONDS = 1 / 31
_CLIP_FORMATS = {
    "mp4": ("libx264", {"preset": "ultrafast", "crf": "23"}, "aac"),
    "webm": ("libvpx", {"deadline": "realtime", "cpu-used": "12", "b": "2M"}, "libopus"),
}


class Exposure(NamedTuple):
    """How much the viewer has asked to see and hear."""

    is_sharp: bool = False
    has_colour: bool = False
    has_sound: bool = False


def still(file: BinaryIO, suffix: str, page: int, side: int, exposure: Exposure) -> bytes:
    for number, picture in open_file(file, suffix, _ignore).stills:
        if number == page:
            return _jpeg(_exposed(picture, side, exposure))
    raise NotMedia("it has no such picture")


def frame(
    file: BinaryIO, suffix: str, track: int, time: float, side: int, exposure: Exposure
) -> bytes:
    with ExitStack() as stack:
        for _, picture in _film(file, suffix, track, time + 2 * SLACK, False, stack)[0]:
            return _jpeg(_exposed(picture, side, exposure))
    raise NotMedia("it has no frame there")


def clip(
    file: BinaryIO,
    suffix: str,
    track: int,
    span: tuple[float, float],
    form: str,
    exposure: Exposure,
) -> bytes:
    (start, end), data = span, BytesIO()
    with ExitStack() as stack:
        pictures, playback = _film(file, suffix, track, start, exposure.has_sound, stack)
        if (first := next(pictures, None)) is None:
            raise NotMedia("it has no frame there")
        out = stack.enter_context(av.open(data, "w", form))
        writer = _ClipWriter(out, _exposed(first[1], _CLIP_SIDE, exposure), span)
        if exposure.has_sound and playback and playback.container.streams.audio:
            writer.add_sound_track()
        for time, picture in chain([first], pictures):
            if time >= end + (1 if writer.has_sound else 0):  # sound may be stored later
                break
            if writer.wants(time):
                writer.add_picture(time, _exposed(picture, _CLIP_SIDE, exposure))
            writer.add_sound(playback)
        writer.add_sound(playback)
        writer.finish()
    return data.getvalue()


class _ClipWriter:
    def __init__(self, out: OutputContainer, first: Pixels, span: tuple[float, float]) -> None:
        self._out, (self._start, self._end), self._last = out, span, first
        codec, options, self._sound_codec = _CLIP_FORMATS[out.format.name]
        self._video = cast(VideoStream, out.add_stream(codec, 30, dict(options)))
        context = self._video.codec_context
        context.height, context.width = (max(2, side // 2 * 2) for side in first.shape[:2])
        context.time_base, context.colorspace = Fraction(1, 1000), 5  # BT.601, as RGB is converted
        self._sound: AudioStream | None = None
        self._latest = -1.0

    @property
    def has_sound(self) -> bool:
        return self._sound is not None

    def add_sound_track(self) -> None:
        self._sound = cast(
            AudioStream, self._out.add_stream(self._sound_codec, 48_000, layout="stereo")
        )

    def wants(self, time: float) -> bool:
        return (
            self._latest < 0
            or self._latest + _LEAST_FRAME_SECONDS <= time - self._start < self._end - self._start
        )

    def add_picture(self, time: float, pixels: Pixels) -> None:
        self._latest, self._last = max(0.0, time - self._start) * (self._latest >= 0), pixels
        picture = av.VideoFrame.from_ndarray(pixels, "rgb24")
        picture.pts, picture.time_base = round(self._latest * 1000), Fraction(1, 1000)
        self._out.mux(self._video.encode(picture))

    def add_sound(self, playback: Playback | None) -> None:
        for time, packet in playback.companions() if playback and self._sound else ():
            with suppress(av.FFmpegError, ValueError):  # damaged sound must not hide the pictures
                for sound in packet.decode():
                    if self._start <= time < self._end and self._sound:
                        sound.pts = round((time - self._start) / packet.time_base)
                        self._out.mux(self._sound.encode(cast(av.AudioFrame, sound)))

    def finish(self) -> None:
        if self.wants(last := self._end - _LEAST_FRAME_SECONDS):  # a still scene lasts to the end
            self.add_picture(last, self._last)
        self._out.mux(self._video.encode())
        if self._sound is not None:
            self._out.mux(self._sound.encode())


def _film(
    file: BinaryIO, suffix: str, track: int, start: float, with_sound: bool, stack: ExitStack
) -> tuple[Iterator[tuple[float, Picture]], Playback | None]:
    tracks = open_file(file, suffix, _ignore).tracks
    if not tracks:
        raise NotMedia("it is no video")
    if isinstance(tracks[0], Animation):
        return ((it.start, it.picture()) for it in tracks[0].shown() if it.end > start), None
    playback = stack.enter_context(Playback(file, suffix, track))
    sound = frozenset(it.index for it in playback.container.streams.audio[:1] if with_sound)
    return (
        (it.start, playback.picture(it.frame)) for it in playback.moments(start, sound)
    ), playback


def _exposed(picture: Picture, side: int, exposure: Exposure) -> Pixels:
    side = side if exposure.is_sharp else min(side, _BLURRED_SIDE)
    pixels = picture.render(picture.whole, min(1.0, side / max(picture.width, picture.height)))
    if not exposure.has_colour:
        pixels = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)
    if not exposure.is_sharp:
        pixels = smeared(pixels, min(_BLUR_CELLS, max(pixels.shape[:2]) // 8))
    return (
        pixels
        if pixels.ndim == 3
        else np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB), np.uint8)
    )


def _jpeg(pixels: Pixels) -> bytes:
    Image.fromarray(pixels).save(data := BytesIO(), "JPEG", quality=88)
    return data.getvalue()


def _ignore(share: float) -> None:
    pass
