"""The words, pictures and objects of an RTF document."""

import re
from collections import Counter
from contextlib import closing
from itertools import chain
from typing import BinaryIO, cast

from figleaf.encoding import ByteStream
from figleaf.media.carving.search import carved_members
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import (
    ExpansionBudget,
    Member,
    Members,
    Role,
    TooLarge,
    unpack,
)
from figleaf.media.documents.metafile import bitmap_file, bitmaps_in
from figleaf.media.errors import Unreadable
from figleaf.media.text.rtf import Blob, Parser

_BLOCK_BYTES = 1 << 20
_SIGN_OF_PICTURES = re.compile(rb"\xff\xd8\xff[\xdb-\xef]|\x89PNG|GIF8[79]a|/media/")
_WRAPPED_EMF = b"WMFC"  # the same drawing again, in pieces that a search takes for damaged files
_EMBEDDED_OBJECT = b"\2\0\0\0"
_PACKAGE = re.compile(rb"\x02\0([^\0]*)\0[^\0]*\0\0\0\x03\0")  # its label and its old path
_PRESENTATION, _PRESENTATION_FIELDS_BYTES = b"METAFILEPICT\0", 20


def rtf_members(holder: Holder, budget: ExpansionBudget) -> Members:
    def read(start: int, size: int) -> bytes:
        budget.report()
        return holder.read(start, size)

    counts: Counter[str] = Counter()
    follows_picture = False
    with closing(Parser(read)) as parser:
        for blob in parser.blobs():
            holder.covered.add(blob.start, blob.end)
            if not (data := Holder(blob.file, "")).size:
                continue
            counts[kind := blob.destination] += 1
            if kind == "pict":
                is_repeat = blob.is_fallback and follows_picture
                members = _picture(data, f"picture-{counts[kind]}", blob, is_repeat, budget)
                follows_picture = not blob.is_fallback
            elif kind == "objdata":
                members = _object(data, f"object-{counts[kind]}", budget)
            else:
                members = _setting(data, f"{kind}-{counts[kind]}")
            for member in members:
                yield from _copied(member, budget, blob.start)
        for name, words, role in (
            ("text.html" if parser.is_html else "text.txt", parser.prose, Role.DOCUMENT_PART),
            ("settings.txt", parser.other_words, Role.BOILERPLATE),
        ):
            yield from _copied(Member(name, words.file, role=role), budget, None)
    if not parser.is_whole:
        raise Unreadable("the RTF is cut short", "other")
    start, size = parser.position, holder.size - parser.position
    if size > _BLOCK_BYTES or holder.read(start, size).strip(b"\0\t\n\r \x1a}"):
        budget.spend(size)
        holder.covered.add(start, holder.size)
        yield Member("trailer", holder.shared.window(start, size), role=Role.EMBEDDED, offset=start)


def _copied(member: Member, budget: ExpansionBudget, offset: int | None) -> Members:
    """So that it outlives the parser's own copy."""
    budget.spend()
    if budget.wants(member.name):
        cast(BinaryIO, member.content).seek(0)
        copy = unpack(member.name, cast(ByteStream, member.content), budget.spend)
        copy.role, copy.offset = member.role, offset
        yield copy


def _picture(
    data: Holder, stem: str, blob: Blob, is_repeat: bool, budget: ExpansionBudget
) -> Members:
    if is_repeat and blob.suffix in ("wmf", "emf"):
        yield from _repeats(data, stem, budget)
    elif blob.suffix == "dib" and not data.head.startswith(b"BM"):
        suffix, content = bitmap_file(data, range(data.size))
        yield Member(f"{stem}.{suffix}", content)
    else:
        yield Member(f"{stem}.{blob.suffix}", data.file)


def _repeats(metafile: Holder, stem: str, budget: ExpansionBudget) -> Members:
    """Its bitmaps are judged all the same, since nothing makes them agree with the picture."""
    try:
        found = bitmaps_in(metafile, budget)
        if _WRAPPED_EMF not in metafile.head:
            found = chain(found, carved_members(metafile, budget))
        for it in found:
            yield Member(f"{stem}-{it.name}", it.content, role=Role.LAYER)
    except TooLarge:
        raise
    except Unreadable:
        yield Member(f"{stem}.wmf", metafile.file)


def _object(data: Holder, stem: str, budget: ExpansionBudget) -> Members:
    """OLE 1: three names, the object's own bytes, and a picture of it."""
    native = range(8)
    for _ in range(4):
        native = _counted(data, native.stop)
    if data.head[4:8] != _EMBEDDED_OBJECT or not native or native.stop > data.size:
        yield Member(stem, data.file)
        return
    name, content = stem, native
    if package := _PACKAGE.match(data.read(native.start, min(len(native), 4096))):
        packed = _counted(data, _counted(data, native.start + package.end()).stop)
        if packed and packed.stop <= native.stop:
            name, content = f"{stem}/{package[1].decode('cp1252', 'replace')}", packed
    yield Member(name, data.shared.window(content.start, len(content)))
    start = content.stop
    if (at := data.read(native.stop, 64).find(_PRESENTATION)) >= 0:
        start = native.stop + at + len(_PRESENTATION) + _PRESENTATION_FIELDS_BYTES
    rest = Holder(data.shared.window(start, max(0, data.size - start)), "")
    yield from _repeats(rest, stem, budget) if at >= 0 else _setting(rest, f"{stem}-rest")


def _counted(data: Holder, position: int) -> range:
    """The bytes that follow their number."""
    return range(position + 4, position + 4 + int.from_bytes(data.read(position, 4), "little"))


def _setting(data: Holder, name: str) -> Members:
    """Such as a theme, which is of no interest unless there are pictures in it."""
    starts = range(0, data.size, _BLOCK_BYTES)
    if any(_SIGN_OF_PICTURES.search(data.read(at, _BLOCK_BYTES + 8)) for at in starts):
        yield Member(name, data.file, role=Role.BOILERPLATE)
