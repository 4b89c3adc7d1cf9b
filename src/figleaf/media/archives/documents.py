"""Which parts of an Office, OpenDocument or EPUB file a reader would see."""

import html
import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import unquote

from figleaf.media.archives.members import Role

_MARKS = (
    {"[Content_Types].xml"},
    {"mimetype", "META-INF/manifest.xml"},
    {"META-INF/container.xml"},
)
_MACHINERY = re.compile(
    r"""mimetype | \[Content_Types\]\.xml | (?:settings|styles|meta)\.xml | layout-cache
    | (?:META-INF|Configurations2|docProps|customXml|docMetadata)/.*
    | .*\.(?:rels|rdf|vml|opf|ncx|css|xpgt|plist|ttf|otf|odttf|fntdata|woff2?)
    | (?:word|xl|ppt)/(?:
        (?:theme|printerSettings|slideLayouts|slideMasters|notesMasters|handoutMasters
          |glossary|webextensions|persons|tags)/.*
        | (?:styles\w*|settings|webSettings|fontTable|numbering|people|calcChain|workbook
          |presentation|presProps|viewProps|tableStyles)\.xml
        | (?:charts|diagrams)/(?:style|colors|layout|quickStyle)\d*\.xml )""",
    re.VERBOSE | re.IGNORECASE,
)
_LOCKED_IN_EPUB = re.compile(r"""CipherReference\s+URI\s*=\s*["']([^"']+)""")
_LOCKED_IN_OPENDOCUMENT = re.compile(
    r"""full-path="([^"<]+)"[^<]*+<(?:\w+:)?encryption-data""",
)


class Document(NamedTuple):
    locked: frozenset[str]

    @staticmethod
    def among(names: list[str], read: Callable[[str], str]) -> "Document | None":
        if not any(mark.issubset(names) for mark in _MARKS):
            return None
        locked = [
            *map(unquote, _LOCKED_IN_EPUB.findall(read("META-INF/encryption.xml"))),
            *_LOCKED_IN_OPENDOCUMENT.findall(read("META-INF/manifest.xml")),
        ]
        return Document(frozenset(map(html.unescape, locked)))

    def encrypts(self, name: str) -> bool:
        return name in self.locked

    def role_of(self, name: str) -> Role:
        return Role.MACHINERY if _MACHINERY.fullmatch(name) else Role.PART
