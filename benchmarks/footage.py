"""Builds videos of any length, size and codec from real clips, at 30 frames a second."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import partial
from itertools import count
from pathlib import Path

import av
import numpy as np
from PIL import ImageOps

WIDTH, HEIGHT, RATE = 1280, 720, 30
CODECS = {
    "H.264": ("libx264", {}),
    "HEVC": ("libx265", {"preset": "superfast", "x265-params": "log-level=none"}),
    "VP9": ("libvpx-vp9", {"deadline": "realtime", "cpu-used": "7", "crf": "34", "b": "0"}),
    "AV1": ("libsvtav1", {"preset": "10"}),
}


def is_wide_hd(path: Path) -> bool:
    with av.open(path) as container:
        frame = next(container.decode(video=0))
        is_wide = abs(frame.width / frame.height - WIDTH / HEIGHT) < 0.01
        return is_wide and frame.height >= HEIGHT and not frame.rotation


def fitted(frame: av.VideoFrame, bars: bool) -> np.ndarray:
    """If its shape differs, it stands between black bars, or is cropped to fill the frame."""
    picture = frame.to_image()
    fit = ImageOps.pad if bars else partial(ImageOps.fit, centering=(0.5, 0.3))
    return np.asarray(fit(picture, (WIDTH, HEIGHT)))


def at_full_rate(
    clips: Iterable[Path], seconds_each: float, bars: bool = False
) -> Iterator[np.ndarray]:
    for clip in clips:
        with av.open(clip) as container:
            stream, shown = container.streams.video[0], 0
            for number, frame in enumerate(container.decode(stream), 1):
                due = round(min(number / stream.average_rate, seconds_each) * RATE)
                if due > shown:
                    yield from [fitted(frame, bars)] * (due - shown)
                    shown = due


def encode(
    pictures: Iterable[np.ndarray],
    out: Path,
    codec: str = "H.264",
    size: tuple[int, int] = (WIDTH, HEIGHT),
    **options: str,
) -> Path:
    """H.264 has x264's defaults."""
    name, usual = CODECS[codec]
    with av.open(out, "w") as container:
        stream = container.add_stream(name, RATE, usual | options, width=size[0], height=size[1])
        stream.codec_context.thread_type = "FRAME"  # or each frame is cut into slices
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
    return out


def cut(reel: Path, out: Path, start: float, end: float) -> Path:
    """Part of the endlessly repeated reel, from key frame to key frame, without re-encoding."""
    with av.open(reel) as source, av.open(out, "w") as container:
        video = source.streams.video[0]
        stream, origin = container.add_stream_from_template(video, opaque=True), None
        for time, packet in _repeated(reel, video.duration, video.time_base):
            if packet.is_keyframe and time >= end:
                break
            if origin is None and packet.is_keyframe and time >= start:
                origin = packet.pts
            if origin is not None:
                packet.pts, packet.dts, packet.stream = (
                    packet.pts - origin,
                    packet.dts - origin,
                    stream,
                )
                container.mux(packet)
    return out


def _repeated(reel: Path, length: int, time_base: Fraction) -> Iterator[tuple[float, av.Packet]]:
    for lap in count():
        with av.open(reel) as container:
            for packet in container.demux(video=0):
                if packet.size:
                    packet.pts, packet.dts = packet.pts + lap * length, packet.dts + lap * length
                    yield float(packet.pts * time_base), packet
