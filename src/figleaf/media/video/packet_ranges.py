"""Which bytes the video reader judges in a file that no signature measures from its start."""

import re
from contextlib import suppress

import filetype

from figleaf.media.carving import mpeg
from figleaf.media.carving.recording import Payload
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget, Members

# NUT, IVF, RealMedia, Flash, NSV, Dahua's DAV and multipart JPEG: their frames may be pictures.
_ANY_CODEC = re.compile(
    rb"nut/multimedia|DKIF|\.RMF|FWS|NSV[fs]|DHAV|DAHUA|\s{0,4}--[ -~]+\r?\n(?i:content-)"
)
_PICTURE_CODECS = (
    *("mjpeg", "mjpegb", "ljpeg", "jpegls", "jpeg2000", "jpegxl"),
    *("png", "apng", "gif", "bmp", "tiff", "webp"),
)
_LONGEST_PACKET = 204
_HEADER_BYTES = 12


def is_unmeasured(holder: Holder) -> bool:
    head = holder.head
    if head.startswith((b"\xff\xd8\xff", b"\x89PNG", mpeg.PACK)) or head[4:8] == b"ftyp":
        return False
    return bool(_ANY_CODEC.match(head)) or mpeg.first_stream(head) is not None


def cover_packets(holder: Holder, budget: ExpansionBudget) -> Members:
    """Gives no member, and keeps a search from taking the file's own frames for some."""
    import av

    from figleaf.media.video.container import moving_tracks, open_container

    if not (filetype.guess_mime(holder.head) or "video/").startswith(
        ("video/", "application/x-sh")
    ):
        return
    payload, stream = Payload(holder.size), mpeg.first_stream(holder.head)
    with suppress(av.FFmpegError, ValueError, IndexError):  # the reader has reported it
        if stream and stream.is_transport and stream.start < _LONGEST_PACKET:
            name = "mpegts"  # opening it takes as long as judging a few frames
        else:
            with open_container(holder.shared.window(0, holder.size), None) as container:
                name = container.format.name
                codecs = ((it, it.codec_context) for it in moving_tracks(container))
                tracks = [it for it, codec in codecs if codec and codec.name in _PICTURE_CODECS]
                # FFmpeg takes anything with a few JPEGs for Motion JPEG, but the reader does not.
                for packet in container.demux(tracks) if tracks and name != "mjpeg" else ():
                    if packet.pos is not None:  # of the packet's header, in some formats
                        payload.add(packet.pos, packet.pos + packet.size + _HEADER_BYTES)
                    budget.report()
        if stream and name == ("mpegts" if stream.is_transport else "mpeg"):
            measure = mpeg.measure_transport if stream.is_transport else mpeg.measure_program
            layout = measure(holder.read, stream.start, holder.size)
            payload.ranges = list(layout.payload) if layout else []
    for each in payload.ranges:
        holder.covered.add(*each)
    yield from ()
