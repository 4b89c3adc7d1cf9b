"""The attachments of a Matroska file and the thumbnails of an MP4 or MOV file, read in place."""

from collections.abc import Iterator
from itertools import islice

from figleaf.media.carving import bmff, matroska
from figleaf.media.carving.matroska import Element, element_at, elements
from figleaf.media.carving.recording import cover_picture
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget, Member, Members, Role
from figleaf.media.reader import SniffedFile

_SEEK, _SEEK_POSITION = 0x4DBB, 0x53AC
_TRACK, _TRACK_TYPE, _VIDEO = 0xAE, 0x83, 1
_FILE, _NAME, _MEDIA_TYPE, _DATA = 0x61A7, 0x466E, 0x4660, 0x465C
_COVER_TYPES = (b"image/jpeg", b"image/png", b"image/gif", b"image/tiff")  # to FFmpeg
_JPEG = b"\xff\xd8\xff"
_MOST_ELEMENTS = 1024
_MOST_FIELDS = 16
_LONGEST_FIELD = 1024
_THUMBNAIL_HEADER_BYTES = 20


def thumbnails(holder: Holder, budget: ExpansionBudget) -> Members:
    """Each maker of cameras has its own box for one in the user data."""
    data = bmff.child(holder.read, bmff.Box(b"", 0, 0, holder.size), b"moov", b"udta")
    for box in bmff.boxes(holder.read, data.body, data.end) if data else ():
        if (at := bmff.body_of(holder.read, box, _THUMBNAIL_HEADER_BYTES).find(_JPEG)) >= 0:
            start, end = box.body + at, min(box.end, holder.size)
            yield from holder.member_at(f"thumbnail-{start}.jpg", start, end, Role.REPEAT, budget)


def attachments(holder: Holder, budget: ExpansionBudget) -> Members:
    """Any that stand after the frames without an entry in the index are left to the search."""
    parts = _indexed_parts(holder)
    tracks = _children(holder, parts.get(matroska.TRACKS), _TRACK)
    is_video = any(
        int.from_bytes(_value(holder, _fields(holder, it).get(_TRACK_TYPE))) == _VIDEO
        for it in islice(tracks, _MOST_ELEMENTS)
    )
    for number, entry in enumerate(_children(holder, parts.get(matroska.ATTACHMENTS), _FILE), 1):
        budget.spend()
        fields = _fields(holder, entry)
        if (data := fields.get(_DATA)) is None or data.body >= holder.size:
            continue
        name = _value(holder, fields.get(_NAME)).rstrip(b"\0").decode(errors="replace")
        media_type = _value(holder, fields.get(_MEDIA_TYPE))
        is_cover = is_video and bool(name) and media_type.startswith(_COVER_TYPES)
        end = min(data.end, entry.end, holder.size)
        if is_cover and holder.read(data.body, 3) == _JPEG:
            holder.covered.add(*cover_picture(data.body))
            continue
        holder.covered.add(data.body, end)
        if budget.wants(name := name or f"attachment-{number}"):
            budget.spend(size := max(0, end - data.body))
            content = holder.shared.window(data.body, size)
            # The video reader sees neither a cover's later frames nor what it hides.
            role = Role.REPEAT if is_cover else _role_of(Holder(content, name))
            damage = "it is cut short" if end < data.end else None
            yield Member(name, content, damage=damage, role=role)


def _role_of(attached: Holder) -> Role:
    """Words count even if they cannot be judged. Fonts and the like do not."""
    counts = attached.head and SniffedFile(attached.file, attached.suffix, attached.head).is_text()
    return Role.FILE if counts else Role.BOILERPLATE


def _indexed_parts(holder: Holder) -> dict[int, Element]:
    """The first of each kind that precedes the frames or that an index points to."""
    if (segment := matroska.segment_of(holder.read, 0, holder.size)) is None:
        return {}
    found: list[Element] = []
    for part in islice(elements(holder.read, segment.body, holder.size), _MOST_ELEMENTS):
        if part.id == matroska.CLUSTER:
            break
        found.append(part)
    starts, left = {it.start for it in found}, _MOST_ELEMENTS
    for part in found:  # it grows, since one index may point to another
        if part.id != matroska.SEEK_HEAD:
            continue
        for entry in islice(_children(holder, part, _SEEK), left):
            left -= 1
            position = _value(holder, _fields(holder, entry).get(_SEEK_POSITION))
            start = segment.body + int.from_bytes(position)
            if start < holder.size and start not in starts:
                starts.add(start)
                found += filter(None, [element_at(holder.read, start)])
    return {it.id: it for it in reversed(found)}


def _children(holder: Holder, parent: Element | None, kind: int) -> Iterator[Element]:
    others = 0
    for it in elements(holder.read, parent.body, min(parent.end, holder.size)) if parent else ():
        if it.id == kind:
            yield it
        elif (others := others + 1) > _MOST_FIELDS:
            return


def _fields(holder: Holder, parent: Element) -> dict[int, Element]:
    found = elements(holder.read, parent.body, min(parent.end, holder.size))
    return {it.id: it for it in islice(found, _MOST_FIELDS)}


def _value(holder: Holder, field: Element | None) -> bytes:
    return holder.read(field.body, min(field.end - field.body, _LONGEST_FIELD)) if field else b""
