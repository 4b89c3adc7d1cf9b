"""The files in OLE compound files: .doc, .xls, .ppt and Thumbs.db, and Outlook's .msg."""

import os
import re
import struct
from collections import Counter
from collections.abc import Iterator
from typing import BinaryIO

from figleaf.media.carving.inner import files_in
from figleaf.media.containers.extents import Extent, Extents
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget, Members, Role, encrypted
from figleaf.media.containers.window import SharedFile
from figleaf.media.documents.ole_storage import Storage, streams_under
from figleaf.media.errors import NotMedia, Unreadable
from figleaf.media.mail.msg import is_message, message_members

_WORD_IS_ENCRYPTED = 0x01  # in byte 11 of its main stream
_EXCEL_PASSWORD, _EXCEL_DRAWINGS, _EXCEL_CONTINUE = 0x2F, 0xEB, 0x3C
_THUMBNAIL = re.compile(r"\d+(_[0-9a-f]+)?")
_THUMBNAIL_HEADER_BYTES = 64


def compound_members(holder: Holder, budget: ExpansionBudget) -> Members:
    storage = Storage(holder, budget)
    if {"encryptedpackage", "encryptedsummary"} & storage.root.kids_dict.keys():
        raise encrypted()
    if is_message(storage.root):
        yield from message_members(holder, storage, budget)
    else:
        yield from _document_members(storage, budget)
    if storage.damage:
        raise Unreadable(f"damaged OLE file: {storage.damage}", "other")


def _document_members(storage: Storage, budget: ExpansionBudget) -> Members:
    numbers: Counter[str] = Counter()
    is_only_thumbnails = True
    for entry in streams_under(storage.root):
        stream, left = storage.open(entry), entry.size
        if (
            entry.name == "WordDocument"
            and int.from_bytes(stream.read(12)[11:]) & _WORD_IS_ENCRYPTED
        ):
            raise encrypted()
        search = _files_in_workbook if entry.name == "Workbook" else files_in
        for member in search(stream, budget):
            # Cases store decisions by name, so other kinds of file must not shift the numbers.
            stem = "picture" if member.name in ("jpg", "png") else "file"
            numbers[stem] += 1
            member.name = f"{stem}-{numbers[stem]}.{member.name}"
            member.role, member.offset = Role.FILE, None
            if not isinstance(member.content, Exception):
                left -= member.content.seek(0, os.SEEK_END)
            yield member
        is_thumbnail = bool(_THUMBNAIL.fullmatch(entry.name)) and left <= _THUMBNAIL_HEADER_BYTES
        is_only_thumbnails &= is_thumbnail or entry.name == "Catalog"
    if not (storage.damage or (is_only_thumbnails and numbers)):
        raise NotMedia("of this older format (OLE), text and drawings cannot be judged")


def _files_in_workbook(workbook: BinaryIO, budget: ExpansionBudget) -> Members:
    """Excel cuts its pictures into records of 8 KB."""
    records, shared = list(_drawing_records(workbook)), SharedFile(workbook)
    drawings = Extents(Extent(shared, start, end - start) for start, end in records)
    yield from files_in(drawings.opened(), budget)
    yield from files_in(workbook, budget, covered=records)


def _drawing_records(workbook: BinaryIO) -> Iterator[tuple[int, int]]:
    end, is_drawing = workbook.seek(0), False
    while len(header := workbook.read(4)) == 4:
        kind, size = struct.unpack("<HH", header)
        if kind == _EXCEL_PASSWORD:
            raise encrypted()
        is_drawing = kind == _EXCEL_DRAWINGS or (is_drawing and kind == _EXCEL_CONTINUE)
        end = workbook.seek(end + 4 + size)
        if is_drawing and size:
            yield end - size, end
