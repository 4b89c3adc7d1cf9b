"""Text files: plain, marked up or timed."""

import re
from collections.abc import Iterator
from functools import partial
from io import SEEK_END
from itertools import chain
from typing import BinaryIO, cast

from figleaf.encoding import ByteStream, decode, is_unicode
from figleaf.media.containers.window import SharedFile
from figleaf.media.contents import Contents, Progress, ReadErrors, TextTrack
from figleaf.media.errors import NotMedia
from figleaf.media.limits import MAX_MARKUP_BYTES, refuse_over
from figleaf.media.text.encoded import without_runs
from figleaf.media.text.markup import EMBEDDED_PICTURES, holds_picture, is_markup, read_markup
from figleaf.media.text.passages import TextSpan, cut_stream
from figleaf.media.text.subtitles import is_subtitles, read_subtitles
from figleaf.media.text.wrapping import is_dense_anywhere

_HEAD_CHARACTERS = 4096
_BLOCK_BYTES = 1 << 18
_MOST_UNDECODED = 0.2
_WORD = re.compile(r"(?<!\S)(?!https?:|www\.|@)\S*?[^\W\d_]{2}")
_DRAWING = re.compile(r"\s*(?:<\?[^<>]*>\s*|<!--.*?-->\s*)*+<(?:!DOCTYPE\s+)?svg[\s>]", re.DOTALL)
_LETTERING = re.compile(
    r"<(?:svg:)?(?:(?:text|flowRoot|foreignObject)[\s>]|(?:title|desc)[^<>]*+>\s*+(?:[^\s<]++\s++){4})"
)
_IS_DRAWING = "a drawing (SVG), which cannot be judged"


def open_text(file: BinaryIO, progress: Progress) -> Contents:
    errors = ReadErrors()
    return Contents([], [], errors, [TextTrack(_spans(file, progress, errors))], is_text=True)


def _spans(file: BinaryIO, progress: Progress, errors: ReadErrors) -> Iterator[TextSpan]:
    size = file.seek(0, SEEK_END)
    file.seek(0)
    blocks = decode(cast(ByteStream, file))
    first, source = next(blocks, ""), ""
    head = first[:_HEAD_CHARACTERS]
    blocks = _without_files(chain([first], blocks), file, size, progress)
    if _DRAWING.match(head):
        source = "".join(blocks) if size <= MAX_MARKUP_BYTES else ""
        if not _LETTERING.search(source):
            raise NotMedia(_IS_DRAWING)
        errors.add(_IS_DRAWING)
        spans = read_markup(source, errors)
    elif (is_timed := is_subtitles(head)) or is_markup(head):
        refuse_over(MAX_MARKUP_BYTES, size, "bytes of markup or subtitles", "text")
        source = "".join(blocks)
        spans = read_subtitles(source) if is_timed else read_markup(source, errors)
    else:
        spans = cut_stream(blocks)
    has_words, characters, undecoded = False, 0, 0
    for span in spans:
        has_words = has_words or bool(_WORD.search(span.text))
        characters += len(span.text)
        undecoded += span.text.count("\ufffd")
        progress(min(1.0, span.end / size))
        yield span
    if not has_words and holds_picture(source):  # so the picture is all that there is to judge
        errors.add(EMBEDDED_PICTURES)
    # Any bytes are symbols in some code page.
    if undecoded > _MOST_UNDECODED * characters or not (has_words or _is_all_unicode(file)):
        errors.add("it holds bytes that are not text")


def _without_files(
    blocks: Iterator[str], file: BinaryIO, size: int, progress: Progress
) -> Iterator[str]:
    """With spaces for the encoded files, which are judged as members."""
    if is_dense_anywhere(again := SharedFile(file).window(0, size)):
        again.seek(0)
        blocks = without_runs(blocks, _reporting(decode(cast(ByteStream, again)), progress))
    yield from blocks


def _reporting(blocks: Iterator[str], progress: Progress) -> Iterator[str]:
    for block in blocks:
        progress(0.0)
        yield block


def _is_all_unicode(file: BinaryIO) -> bool:
    file.seek(0)
    return all(map(is_unicode, iter(partial(file.read, _BLOCK_BYTES), b"")))
