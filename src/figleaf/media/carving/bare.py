"""Streams whose signatures are too short to be sought anywhere but at the start of a range."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from figleaf.media.carving.recording import Range
from figleaf.media.containers.holder import Holder
from figleaf.media.image.jpeg_xl import read_header

_MOST_CANDIDATES = 8
_OPENING_BYTES = 1 << 16
_MOST_TRIED_PIXELS = 1 << 26
_MOST_TRIED_BYTES = 1 << 28
# A delimiter, parameters or a note, in H.264 and then in HEVC.
_BEGINNING = re.compile(rb"\xff\n|\0{2,3}\x01(?:[\x06\x09\x27\x47\x67]|[\x40\x46\x4e]\x01)")
_UNIT = re.compile(rb"\0\0\x01(?=([\0-\x7f]))")


def bare_streams(holder: Holder, ranges: Iterable[Range]) -> Iterator[tuple[int, int, str]]:
    """The start, end and suffix of each. None tells its length, so it takes all of its range."""
    # At 1 stands the rest of the holder's own signature.
    candidates = (it for it in ranges if it[0] > 1 and _BEGINNING.match(holder.read(it[0], 6)))
    for start, end in islice(candidates, _MOST_CANDIDATES):
        opening = holder.read(start, min(end - start, _OPENING_BYTES))
        if opening.startswith(b"\xff"):
            suffix = "jxl" if _is_jpeg_xl(holder, opening, start, end) else None
        else:
            suffix = _video_codec(opening)
        if suffix:
            yield start, end, suffix


def _is_jpeg_xl(holder: Holder, opening: bytes, start: int, end: int) -> bool:
    """Nearly any bytes make a header, so only the decoder can tell."""
    import imagecodecs

    try:
        width, height = read_header(opening).size
        if width * height > _MOST_TRIED_PIXELS:
            return False
        data = holder.read(start, min(end - start, _MOST_TRIED_BYTES))
        imagecodecs.jpegxl_decode(data, index=0, numthreads=1)
    except (EOFError, RuntimeError, ValueError, IndexError, MemoryError):
        return False
    return True


def _video_codec(opening: bytes) -> str | None:
    """By its sets of parameters, and a slice."""
    headers = {it[0] for it in _UNIT.findall(opening)}
    if (kinds := {it >> 1 for it in headers}) >= {32, 33, 34} and min(kinds) < 22:
        return "hevc"
    kinds = {it & 0x1F for it in headers}
    return "h264" if kinds >= {7, 8} and kinds & {1, 5} else None
