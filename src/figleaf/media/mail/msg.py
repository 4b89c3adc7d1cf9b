"""Outlook's .msg, in the format of MS-OXMSG: an OLE file with a stream for each property."""

import re
import struct
from collections.abc import Iterator

from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget, MailHeaders, Member, Members
from figleaf.media.documents.ole_storage import Entry, Storage, is_stream, streams_under
from figleaf.media.errors import NotMedia
from figleaf.media.limits import refuse_over
from figleaf.media.mail import mapi

MAX_NESTING = 30
_PROPERTY = re.compile(r"__substg1\.0_([0-9a-f]{4})([0-9a-f]{4})(-[0-9a-f]{8})?", re.IGNORECASE)
_FIXED_PROPERTIES, _ATTACHMENT, _RECIPIENT = "__properties_version1.0", "__attach", "__recip"
_INTEGER, _TIME = 0x03, 0x40
_LEAST_FILE_BYTES = 64


def is_message(entry: Entry) -> bool:
    return any(_PROPERTY.fullmatch(it.name) or it.name == _FIXED_PROPERTIES for it in entry.kids)


def message_members(holder: Holder, storage: Storage, budget: ExpansionBudget) -> Members:
    for member in _Reader(holder, storage, budget).message(storage.root, None, 0):
        budget.spend()
        yield member


class _Reader:
    def __init__(self, holder: Holder, storage: Storage, budget: ExpansionBudget) -> None:
        self._holder, self._storage, self._budget = holder, storage, budget
        self._text_bytes = 0

    def message(self, entry: Entry, outer: mapi.Properties | None, depth: int) -> Members:
        """An attached message is no file of its own, so its members stand in a folder."""
        refuse_over(MAX_NESTING, depth, "levels of attached messages", "other")
        properties, rest = self._properties(entry, outer, 24 if depth else 32)
        mail: MailHeaders = properties.headers()
        self._holder.mail = self._holder.mail or mail
        for member in self._members(properties, rest, depth):
            member.mail = member.mail or mail
            yield member

    def _members(self, message: mapi.Properties, entries: list[Entry], depth: int) -> Members:
        yield from message.content(self._budget)
        texts = message.other_texts()
        for entry in entries:
            if is_stream(entry) or not entry.name.lower().startswith((_ATTACHMENT, _RECIPIENT)):
                yield from self._searched(entry, "property")
                continue
            properties, rest = self._properties(entry, message, 8)
            texts += properties.other_texts()
            for each in rest:
                if _tag(each)[0] == mapi.ATTACHMENT:
                    yield from self._attachment(each, properties, depth)
                else:
                    yield from self._searched(each, "property")
        yield from mapi.properties_member(texts)

    def _attachment(self, entry: Entry, properties: mapi.Properties, depth: int) -> Members:
        name = properties.file_name()
        if is_stream(entry):
            yield Member(name, self._storage.open(entry))
        elif is_message(entry):
            for member in self.message(entry, properties, depth + 1):
                member.name = f"{name}/{member.name}"
                yield member
        else:
            yield from self._searched(entry, f"{name}/file")
            yield Member(name, NotMedia("of an OLE object, text and drawings cannot be judged"))

    def _searched(self, entry: Entry, stem: str) -> Members:
        for stream in streams_under(entry):
            for member in (
                self._storage.files_in(stream) if stream.size >= _LEAST_FILE_BYTES else ()
            ):
                member.name, member.offset = f"{stem}.{member.name}", None
                yield member

    def _properties(
        self, entry: Entry, outer: mapi.Properties | None, header_bytes: int
    ) -> tuple[mapi.Properties, list[Entry]]:
        """And the entries that are no text or number."""
        properties, rest = mapi.Properties(outer), []
        for kid in entry.kids:
            number, kind = _tag(kid)
            is_text = kind in (mapi.STRING_8, mapi.STRING) and number != mapi.ATTACHMENT
            if is_stream(kid) and kid.name == _FIXED_PROPERTIES:
                for fixed in _fixed_properties(self._read(kid)[header_bytes:]):
                    properties.add(*fixed)
            elif is_stream(kid) and (is_text or number in mapi.CONTENT):
                properties.add(number, kind, self._read(kid))
            else:
                rest.append(kid)
        return properties, rest

    def _read(self, entry: Entry) -> bytes:
        self._text_bytes += min(entry.size, self._holder.size)
        refuse_over(mapi.MAX_TEXT_BYTES, self._text_bytes, "bytes of text", "other")
        return self._storage.open(entry).read()


def _tag(entry: Entry) -> tuple[int, int]:
    """The number and type of the property, or of the one value of several, that it holds."""
    if not (tag := _PROPERTY.fullmatch(entry.name)):
        return -1, 0
    return int(tag[1], 16), int(tag[2], 16) & (~mapi.IS_MULTIPLE if tag[3] else ~0)


def _fixed_properties(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    for kind, number, value in struct.iter_unpack("<HH4x8s", data[: len(data) // 16 * 16]):
        if kind in (_INTEGER, _TIME) and number not in mapi.CONTENT:
            yield number, kind, value
