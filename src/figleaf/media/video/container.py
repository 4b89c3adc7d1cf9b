"""Opens a container so that it can reach nothing but its own bytes."""

from typing import BinaryIO, TypeAlias

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from figleaf.media import limits

# Never concat, hls, dash or image2: they open other files and addresses.
FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,flv,live_flv,asf,ogg,rm,mxf,nut,dv,ivf,wtv,swf,nsv,dhav,bink,"
    "h264,hevc,vvc,obu,m4v,mpegvideo,h263,vc1,mjpeg,mpjpeg,yuv4mpegpipe"
)
OPEN_ENDED_FORMATS = ("flv", "live_flv", "mpegts", "mpeg")  # their tracks may begin anywhere
_LONG_PROBE = {"analyzeduration": str(600 * av.time_base), "probesize": str(32 << 20)}

VideoPacket: TypeAlias = "av.Packet[VideoStream]"


def open_container(file: BinaryIO, container_format: str | None) -> InputContainer:
    container = _open(file, container_format, {})
    codecs = [track.codec_context for track in moving_tracks(container)]
    is_listed = bool(codecs) or container.format.name not in OPEN_ENDED_FORMATS
    if is_listed and all(codec is None or codec.format is not None for codec in codecs):
        return container
    # FFmpeg looks at five seconds. Of pictures that start later, it knows neither rate nor order.
    container.close()
    return _open(file, container_format, _LONG_PROBE)


def _open(file: BinaryIO, container_format: str | None, probing: dict[str, str]) -> InputContainer:
    file.seek(0)
    return av.open(
        file,
        "r",
        format=container_format,
        container_options={"protocol_whitelist": "none", "format_whitelist": FORMATS, **probing},
        options={"max_pixels": str(limits.MAX_FRAME_PIXELS)},
        metadata_errors="replace",
    )


def moving_tracks(container: InputContainer) -> list[VideoStream]:
    """Its video streams without the cover pictures, or any that an edit list hides entirely."""
    tracks = [it for it in container.streams.video if not is_cover(it)]
    return [it for it in tracks if not _is_never_shown(it)] or tracks


def is_cover(stream: VideoStream) -> bool:
    return bool(stream.disposition & Disposition.attached_pic)


def _is_never_shown(stream: VideoStream) -> bool:
    index = stream.index_entries
    return len(index) > 0 and all(index[number].is_discard for number in range(len(index)))
