"""Text files: plain, marked up or timed."""

import re
from collections.abc import Iterator
from io import SEEK_END
from itertools import chain
from typing import BinaryIO, cast

from figleaf.media.contents import Contents, Losses, Progress, Script
from figleaf.media.faults import MAX_MARKUP_BYTES, NotMedia, refuse_over
from figleaf.media.text.decoding import Stream, decode
from figleaf.media.text.markup import is_markup, read_markup
from figleaf.media.text.passages import Excerpt, cut_stream
from figleaf.media.text.subtitles import is_subtitles, read_subtitles

_HEAD_CHARACTERS = 4096
_DRAWING = re.compile(r"\s*(?:<\?[^<>]*>\s*|<!--.*?-->\s*)*+<(?:!DOCTYPE\s+)?svg[\s>]", re.DOTALL)


def open_text(file: BinaryIO, progress: Progress) -> Contents:
    losses = Losses()
    return Contents([], [], losses, [Script(_excerpts(file, progress, losses))], is_text=True)


def _excerpts(file: BinaryIO, progress: Progress, losses: Losses) -> Iterator[Excerpt]:
    size = file.seek(0, SEEK_END)
    file.seek(0)
    blocks = decode(cast(Stream, file))
    first = next(blocks)
    head, blocks = first[:_HEAD_CHARACTERS], chain([first], blocks)
    if _DRAWING.match(head):
        raise NotMedia("a drawing (SVG), which cannot be judged")
    if (is_timed := is_subtitles(head)) or is_markup(head):
        refuse_over(MAX_MARKUP_BYTES, size, "bytes of markup or subtitles", "text")
        source = "".join(blocks)
        excerpts = read_subtitles(source) if is_timed else read_markup(source, losses)
    else:
        excerpts = cut_stream(blocks)
    for excerpt in excerpts:
        progress(min(1.0, excerpt.end / size))
        yield excerpt
