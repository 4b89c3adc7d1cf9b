"""Where one recording ends, in a file that was made by joining several."""

from typing import BinaryIO

from figleaf.media.carving.layout import Layout
from figleaf.media.carving.videos import SIGNATURES
from figleaf.media.containers.holder import Holder

_HEADER_BYTES = 32
_MOST_RIFF_CHUNKS = 1024  # of a gigabyte each


def first_recording(holder: Holder) -> BinaryIO:
    """The search gives the others as members. FFmpeg would read on into them, with the settings
    of the first."""
    first = _recording_at(holder, 0) if _is_worth_measuring(holder) else None
    if first and not first.is_cut and first.end < holder.size and _recording_at(holder, first.end):
        return holder.shared.window(0, first.end)
    return holder.file


def _is_worth_measuring(holder: Holder) -> bool:
    """AVI and FLV take a step for each packet. FFmpeg stops at the end of an FLV by itself."""
    end = 0
    for _ in range(_MOST_RIFF_CHUNKS):
        header = holder.read(end, 12)
        if header[:4] != b"RIFF" or (end and header[8:] != b"AVIX"):
            break
        end += 8 + int.from_bytes(header[4:8], "little")
    return end != holder.size and not holder.head.startswith(b"FLV")


def _recording_at(holder: Holder, start: int) -> Layout | None:
    header = holder.read(start, _HEADER_BYTES)
    fitting = (it for it in SIGNATURES if header.startswith(it.magic, it.at))
    return next(filter(None, (it.measure(holder.read, start, holder.size) for it in fitting)), None)
