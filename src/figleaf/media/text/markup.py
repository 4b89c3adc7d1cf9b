"""The words of HTML and XML, on the web and in office documents.

The standard parser gives no offsets for attributes, and takes quadratic time on unclosed tags.
"""

import html
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from figleaf.media.contents import ReadErrors
from figleaf.media.text.passages import OffsetText, TextSpan

_OFFICE = re.compile(
    r"""xmlns(?::\w+)?=["'](?:urn:oasis:names:tc:opendocument:xmlns:text:"""
    r"|http://(?:schemas.openxmlformats.org|purl.oclc.org/ooxml)/\w+ml/)"
)
_HEAD_CHARACTERS = 8192
_INLINE = (
    "a abbr b bdi bdo big cite code del em font i ins kbd mark q s small span strike strong sub "
    "sup tt u wbr"
)
_WEB_GAPS = {**dict.fromkeys(_INLINE.split(), ""), "br": "\n", "td": " ", "th": " ", "img": " "}
_OFFICE_GAPS = {
    **dict.fromkeys(("p", "h", "si", "row", "comment", "text", "title", "desc"), "\n\n"),
    **dict.fromkeys(("br", "cr", "line-break"), "\n"),
    **dict.fromkeys(
        ("c", "v", "s", "tab", "author", "creator", "note-citation", "oddheader", "oddfooter"), " "
    ),
}
_OFFICE_CODE = (
    "f formula formula1 formula2 c:f c:formatcode w:instrtext wp:posoffset wp:align a:tablestyleid "
    "p:attrname xdr:from xdr:to dc:date"
)

EMBEDDED_PICTURES = "pictures embedded in it are not judged"
_CHARACTERS_AT_ONCE = 1 << 18
_START = re.compile(
    r"\s*<(?:\?xml|!--)|\s*<[a-z][^<>]*>.*?</[a-z]|.{0,1000}?<(?:!doctype html|html|body)[\s>]",
    re.IGNORECASE | re.DOTALL,
)
_TAG = re.compile(
    r"""<(?P<closes>/?)(?P<name>[a-zA-Z][^\s/<>]*+)(?:[^<>=]++|=\s*+(?:"[^"<]*+"|'[^'<]*+')?)*+>"""
    r"|<!(?:--)?\[(?:end)?if\b[^\]<>]{0,80}\](?:--)?>"  # Office's conditional comments
    r"|<!--|-->|<!\[CDATA\[|\]\]>|<[!?][a-zA-Z][^<>]*+>"
)
_ENTITY = re.compile(r"&#?\w{1,32};?")
_WORDY_ATTRIBUTE = re.compile(
    r"""\s(alt|descr|title|content|aria-label|placeholder|value)\s*=\s*(["'])(.*?)\2""",
    re.IGNORECASE | re.DOTALL,
)
_DESCRIBES_PAGE = re.compile(r"description|keywords|title", re.IGNORECASE)
_PICTURE_DATA = re.compile(r"data:(?:image/(?:jpe?g|png|gif|webp|avif|bmp)|video/)[^\s\"')]{2000}")
_ANY_PICTURE = re.compile(
    r"data:[a-z]+/[\w.+-]+[;,]|<svg[\s>]|/9j/|iVBORw0KGgo|R0lGOD|UklGR"  # and four in base64
)


class Dialect(NamedTuple):
    gap: Callable[[str], str]
    """What a tag of this name puts between words."""
    code: tuple[str, ...]
    """The tags that hold no prose."""


def dialect_of(source: str) -> Dialect:
    if _OFFICE.search(source, 0, _HEAD_CHARACTERS):
        # A word processor begins a new element in mid-word, wherever someone once edited.
        return Dialect(
            lambda name: _OFFICE_GAPS.get(name.rpartition(":")[2], ""), tuple(_OFFICE_CODE.split())
        )
    return Dialect(
        lambda name: _WEB_GAPS.get(name, "\n\n"),
        ("script", "style", "w:worddocument", "o:officedocumentsettings"),
    )


def holds_picture(source: str) -> bool:
    """Even one as small as an icon."""
    return bool(_ANY_PICTURE.search(source))


def is_markup(head: str) -> bool:
    return bool(_START.match(head))


def read_markup(source: str, errors: ReadErrors) -> Iterator[TextSpan]:
    if _PICTURE_DATA.search(source):
        errors.add(EMBEDDED_PICTURES)
    offset_text, position, flushed = OffsetText(), 0, 0
    dialect = dialect_of(source)
    code_ends = {name: re.compile(rf"</{name}(?![\w:])", re.IGNORECASE) for name in dialect.code}
    while tag := _TAG.search(source, position):
        add_with_entities(offset_text, source, position, tag.start())
        name, position = (tag["name"] or "").lower(), tag.end()
        if gap := dialect.gap(name):
            offset_text.add(gap, tag.start(), tag.start())
            if position - flushed > _CHARACTERS_AT_ONCE:
                yield from offset_text.spans()
                offset_text, flushed = OffsetText(), position
        if name != "meta" or _DESCRIBES_PAGE.search(tag[0]):
            for attribute in _WORDY_ATTRIBUTE.finditer(source, *tag.span()):
                offset_text.add(" ", tag.start(), tag.start())
                add_with_entities(offset_text, source, *attribute.span(3))
                offset_text.add(" ", position, position)
        if name in code_ends and not tag["closes"] and not tag[0].endswith("/>"):
            if end := code_ends[name].search(source, position):
                position = end.start()
            else:  # so it is no code, and must not hide the rest
                del code_ends[name]
    add_with_entities(offset_text, source, position, len(source))
    yield from offset_text.spans()


def add_with_entities(offset_text: OffsetText, source: str, start: int, end: int) -> None:
    for entity in _ENTITY.finditer(source, start, end):
        offset_text.add(source[start : entity.start()], start, entity.start())
        offset_text.add(html.unescape(entity[0]), *entity.span())
        start = entity.end()
    offset_text.add(source[start:end], start, end)
