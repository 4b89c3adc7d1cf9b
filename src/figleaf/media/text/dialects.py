"""What each tag does to the words around it, on the web and in office documents."""

import re
from collections.abc import Callable
from typing import NamedTuple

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
    return Dialect(lambda name: _WEB_GAPS.get(name, "\n\n"), ("script", "style"))
