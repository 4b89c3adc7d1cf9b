"""One connection to a source, as pieces that another thread decodes."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.stream import Discard

from figleaf.media import faults
from figleaf.media.faults import NotMedia, Unreadable, describe
from figleaf.media.live.addresses import Address, Origin
from figleaf.media.picture import Picture
from figleaf.media.video.clock import Clock
from figleaf.media.video.containers import FORMATS, moving_tracks, open_container
from figleaf.media.video.display import Display
from figleaf.media.video.picture import Geometry, VideoPicture

TIMEOUT_SECONDS = 10.0
# Never file, concat or data: a playlist or a redirect could then read this machine's files.
_PROTOCOLS = "http,https,tcp,tls,crypto,rtsp,rtsps,rtp,srtp,udp,rtmp,rtmps,httpproxy"
_QUICK_START = {"analyzeduration": "500000", "fpsprobesize": "0"}

Decoded = list[tuple[float, Callable[[], Picture]]]


class Arrival(NamedTuple):
    time: float
    """From the start of the connection."""
    step: float
    """How long a frame usually lasts."""
    size: int
    is_key: bool
    decode: Callable[[bool, bool], Decoded]
    """Takes whether what came before was dropped, and whether frames that no other needs may be.
    Raises `Unreadable` for damage."""


class Dropped(Exception):
    """The connection is lost, and another may succeed."""


def arrivals(address: Address) -> Iterator[Arrival]:
    """Ends if the source has an end. Raises `Dropped`, or `NotMedia` if trying again is no use."""
    if address.origin is Origin.CAMERA:
        yield from _from_camera(int(address.target))
        return
    is_remote = address.origin is Origin.NETWORK
    try:
        with ExitStack() as stack:
            container = stack.enter_context(_open(address, stack))
            yield from _from_container(container)
            if is_remote and not _has_end(container, address):
                raise Dropped("the source closed the connection")
    except (av.FFmpegError, OSError) as error:
        # Only the cause, since FFmpeg's message repeats the address with its password.
        is_silent = isinstance(error, av.error.ExitError)
        cause = (
            f"no data for {TIMEOUT_SECONDS:g} s"
            if is_silent
            else error.strerror or type(error).__name__
        )
        raise (Dropped if is_remote else NotMedia)(cause) from None


def _open(address: Address, stack: ExitStack) -> InputContainer:
    if address.origin is Origin.FILE:
        if not Path(address.target).is_file():
            raise NotMedia("there is no such file")
        return open_container(stack.enter_context(Path(address.target).open("rb")), None)
    is_remote = address.origin is Origin.NETWORK
    settings = {
        **_QUICK_START,
        "protocol_whitelist": _PROTOCOLS if is_remote else "pipe",
        "format_whitelist": FORMATS + ",hls,rtsp,rtp,aac,mp3,ac3,webvtt" * is_remote,
        "rtsp_transport": "tcp",
    }
    return av.open(
        address.target,
        "r",
        container_options=settings,
        options={"max_pixels": str(faults.MAX_FRAME_PIXELS)},
        timeout=TIMEOUT_SECONDS if is_remote else None,
        metadata_errors="replace",
    )


def _has_end(container: InputContainer, address: Address) -> bool:
    if not address.target.startswith("http"):
        return False
    return bool(container.duration) or (
        container.format.name != "hls" and (container.size or 0) > 0
    )


def _from_container(container: InputContainer) -> Iterator[Arrival]:
    if not (tracks := moving_tracks(container)) or tracks[0].codec_context is None:
        raise NotMedia("it has no video that can be decoded")
    stream = max(tracks, key=lambda it: it.codec_context.width if it.codec_context else 0)
    for other in container.streams:  # or HLS would fetch every rendition
        other.discard = Discard.default if other is stream else Discard.all
    decoding = _Decoding(stream)
    clock = Clock(
        decoding.tick, decoding.step, (container.start_time or 0) / av.time_base, may_jump=True
    )
    at = 0.0
    for packet in container.demux(stream):
        if packet.size:
            at = clock.stamp(packet, 0.0)[0]
            yield Arrival(
                at, decoding.step, packet.size, packet.is_keyframe, partial(decoding.decode, packet)
            )
    yield Arrival(at, decoding.step, 0, False, partial(decoding.decode, None))


class _Decoding:
    def __init__(self, stream: Any) -> None:
        self.tick = float(stream.time_base or 1)
        rate = float(stream.guessed_rate or stream.average_rate or 0)
        self.step = 1 / rate if 1 <= rate <= 240 else 1 / 30
        self._display, self._codec = Display(stream), stream.codec_context
        self._codec.options = {"max_pixels": str(faults.MAX_FRAME_PIXELS)}
        self._codec.thread_count = 1  # each more thread holds a frame back
        self._latest = -1.0

    def decode(self, packet: Any, is_after_gap: bool, may_skip: bool) -> Decoded:
        codec, decoded = self._codec, []
        try:
            if is_after_gap and codec.is_open:
                codec.flush_buffers()
            codec.skip_frame = "NONREF" if may_skip else "DEFAULT"
            frames = codec.decode(packet)
        except av.FFmpegError as error:
            raise Unreadable(describe(error), "video") from None
        for frame in frames:
            told = self._latest + self.step if frame.pts is None else frame.pts * self.tick
            self._latest = max(0.0, told, self._latest + 1e-3)
            decoded.append((self._latest, partial(self._display.picture, frame, codec)))
        return list(decoded)


def _from_camera(number: int) -> Iterator[Arrival]:
    """Through OpenCV, since PyAV's wheels cannot open every system's cameras."""
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    camera, began = cv2.VideoCapture(number), time.monotonic()
    try:
        if not camera.isOpened():
            raise Dropped("there is no such camera, or it is in use")
        while (pixels := camera.read()[1]) is not None:
            at, (height, width) = time.monotonic() - began, pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.asarray(pixels, np.uint8), "bgr24")
            shown: Decoded = [
                (at, partial(VideoPicture, frame, Geometry(width, height, False, False, False)))
            ]
            yield Arrival(at, 1 / 30, pixels.size, True, partial(_as_it_is, shown))
        raise Dropped("the camera gave no picture")
    finally:
        camera.release()


def _as_it_is(shown: Decoded, is_after_gap: bool, may_skip: bool) -> Decoded:
    return shown
