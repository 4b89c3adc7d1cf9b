"""A copied track's header, without the comments and files that no player needs."""

import re
from typing import Any

from av.container import OutputContainer

from figleaf.media.embedded import holds_files

_ASS_LINE = re.compile(
    rb"\[(?:Script Info|V4\+{0,2} Styles|Events)\]"
    rb"|(?:ScriptType|(?:Play|Layout)Res[XY]|WrapStyle|ScaledBorderAndShadow|YCbCr Matrix"
    rb"|Collisions|Timer|Kerning|Language) *:.{0,32}"
    rb"|Format *:[a-z, ]{0,400}|Style *:[^,]{0,128},[^,]{0,128}(?:,[^,]{0,24}){0,30}",
    re.IGNORECASE,
)
_VOBSUB_LINE = re.compile(
    rb"(?:size|org|scale|alpha|smooth|fadein/out|align|time offset|forced subs|palette"
    rb"|custom colors) *:.{0,160}",
    re.IGNORECASE,
)
_NEEDED_LINES = {"ass": _ASS_LINE, "ssa": _ASS_LINE, "dvd_subtitle": _VOBSUB_LINE}
_NO_VORBIS_COMMENTS = b"\3vorbis" + bytes(8) + b"\1"


def add_copy_of(source: Any, out: OutputContainer) -> Any:
    """A stream for the packets of a sound or subtitle track."""
    stream = out.add_stream_from_template(source)
    if header := source.codec_context.extradata:
        codec = source.codec_context.codec.canonical_name
        if needed := _NEEDED_LINES.get(codec):
            lines = header.removeprefix(b"\xef\xbb\xbf").replace(b"\0", b"").splitlines()
            kept = filter(needed.fullmatch, map(bytes.strip, lines))
            header = b"".join(line + b"\n" for line in kept)
        elif codec == "vorbis":
            header = _without_comments(header)
        elif source.type == "subtitle" and holds_files(header):
            header = b""
        stream.codec_context.extradata = header or None
    return stream


def _without_comments(header: bytes) -> bytes:
    """Vorbis has three packets, after the sizes of the first two. Covers are in the second."""
    if not (sizes := re.match(rb"\x02\x1e(\xff*+.)", header, re.DOTALL)):
        return header
    comments = sizes.end() + 30
    first, last = header[sizes.end() : comments], header[comments + sum(sizes[1]) :]
    return bytes([2, len(first), len(_NO_VORBIS_COMMENTS)]) + first + _NO_VORBIS_COMMENTS + last
