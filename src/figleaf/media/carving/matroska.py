"""The structure of Matroska and WebM files."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from figleaf.media.carving.layout import Layout, Read
from figleaf.media.carving.recording import Payload, resume

MAGIC = b"\x1a\x45\xdf\xa3"
TRACKS, CLUSTER, ATTACHMENTS, SEEK_HEAD = 0x1654AE6B, 0x1F43B675, 0x1941A469, 0x114D9B74
_SEGMENT, _CUES, _VOID, _DOCUMENT_TYPE = 0x18538067, 0x1C53BB6B, 0xEC, 0x4282
_INFO, _CHAPTERS, _TAGS, _CHECKSUM = 0x1549A966, 0x1043A770, 0x1254C367, 0xBF
_IN_SEGMENT = {TRACKS, CLUSTER, ATTACHMENTS, SEEK_HEAD, _CUES, _INFO, _CHAPTERS, _TAGS}
_IN_CLUSTER = {0xE7, 0xA3, 0xA0, 0xA7, 0xAB, 0xAF, 0x5854}
_NEXT_CLUSTER = re.compile(rb"\x1f\x43\xb6\x75|(\x1a\x45\xdf\xa3)")
_MOST_LEADING_ELEMENTS = 16


class Element(NamedTuple):
    id: int
    start: int
    body: int
    end: int
    """It is `body` if the size is unknown, as in a live recording, so that its children follow."""


def element_at(read: Read, start: int) -> Element | None:
    header = read(start, 12)
    if len(header) < 2 or (at := 9 - header[0].bit_length()) > min(4, len(header) - 1):
        return None
    if (length := at + 9 - header[at].bit_length()) > min(at + 8, len(header)):
        return None
    unknown = (1 << 7 * (length - at)) - 1
    size, body = int.from_bytes(header[at:length]) & unknown, start + length
    return Element(int.from_bytes(header[:at]), start, body, body + (size != unknown) * size)


def elements(read: Read, start: int, limit: int) -> Iterator[Element]:
    """The last one may end past the limit."""
    while start < limit and (element := element_at(read, start)):
        yield element
        start = element.end


def segment_of(read: Read, start: int, limit: int) -> Element | None:
    leading = list(islice(elements(read, start, limit), 3))
    return next((it for it in leading if it.id == _SEGMENT), None)


def parts_of(read: Read, segment: Element, limit: int) -> Iterator[Element]:
    """Its children, and those of any cluster of unknown size. It goes on after damage."""
    limit = min(limit, segment.end) if segment.end > segment.body else limit
    position: int | None = segment.body
    known = _IN_SEGMENT | {_VOID, _CHECKSUM}
    while position is not None and position < limit:
        if (part := element_at(read, position)) and part.id in known:
            if part.id == CLUSTER and part.end == part.body:
                known |= _IN_CLUSTER
            yield part
            position = part.end
        else:
            found = resume(read, position, limit, _NEXT_CLUSTER)
            position = found and max(found, position + 1)


def measure(read: Read, start: int, limit: int) -> Layout | None:
    if not (header := element_at(read, start)) or not (segment := segment_of(read, start, limit)):
        return None
    fields = islice(elements(read, header.body, header.end), _MOST_LEADING_ELEMENTS)
    name = next((read(it.body, 4) for it in fields if it.id == _DOCUMENT_TYPE), b"matr")
    payload, end = Payload(limit), segment.body
    for part in parts_of(read, segment, limit):
        if part.id in (CLUSTER, _CUES) or part.id in _IN_CLUSTER:
            payload.add(part.start, part.end)
        end = part.end
    if end == segment.body or name not in (b"matr", b"webm"):
        return None
    return payload.layout("webm" if name == b"webm" else "mkv", end, end < segment.end)
