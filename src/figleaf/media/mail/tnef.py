"""Outlook's winmail.dat, in the format of MS-OXTNEF."""

import struct
from contextlib import suppress
from datetime import datetime

from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget, Member, Members
from figleaf.media.errors import Unreadable
from figleaf.media.limits import refuse_over
from figleaf.media.mail import mapi

MAX_PROPERTIES = 200_000
_FROM, _SENT, _CODE_PAGE, _RECIPIENTS = 0x8000, 0x8005, 0x9007, 0x9004
_NEW_ATTACHMENT, _ATTACHMENT_DATA, _LISTS = 0x9002, 0x800F, (0x9003, 0x9005)
_STRINGS = {0x8004: mapi.SUBJECT, 0x800C: mapi.BODY, 0x8010: mapi.SHORT_NAME}
_OF_ATTACHMENT, _FIRST_NAMED = 2, 0x8000
_FIXED_BYTES = {
    **dict.fromkeys((0x01, 0x02, 0x03, 0x04, 0x0A, 0x0B), 4),
    **dict.fromkeys((0x05, 0x06, 0x07, 0x14, 0x40), 8),
    0x48: 16,
}
_VARIABLE = (mapi.STRING_8, mapi.STRING, mapi.BINARY, mapi.OBJECT)
_GUID_BYTES = 16


def tnef_members(holder: Holder, budget: ExpansionBudget) -> Members:
    reader, fault = _Reader(holder), None
    try:
        reader.read()
    except (struct.error, ValueError) as error:
        fault = Unreadable(f"damaged winmail.dat: {error}", "other")
    own = reader.message.headers()
    own = own._replace(date=own.date or reader.sent)
    # Outlook leaves the sender to the message that this is attached to.
    mail = own if own.sender else None
    holder.mail = mail
    for member in reader.members(budget):
        budget.spend()
        member.mail = mail
        yield member
    if fault:
        raise fault


class _Reader:
    """Covers only the values that it uses, so that all else is searched."""

    def __init__(self, holder: Holder) -> None:
        self._holder = holder
        self.message = mapi.Properties()
        self.sent: datetime | None = None
        self._attachments: list[mapi.Properties] = []
        self._files: list[tuple[mapi.Properties, int, int]] = []
        self._position = self._end = self._count = self._text_bytes = 0

    def members(self, budget: ExpansionBudget) -> Members:
        yield from self.message.content(budget)
        for properties, start, size in self._files:
            self._holder.covered.add(start, start + size)
            yield Member(properties.file_name(), self._holder.shared.window(start, size))
        everything = (self.message, *self._attachments)
        yield from mapi.properties_member([text for it in everything for text in it.other_texts()])

    def read(self) -> None:
        position, size = 6, self._holder.size
        while size - position >= 11:
            level, name, _, length = struct.unpack("<BHHI", self._holder.read(position, 9))
            if level not in (1, _OF_ATTACHMENT):
                raise ValueError(f"no attribute begins at byte {position:,}")
            self._count_one()
            self._position, self._end = position + 9, min(size, position + 9 + length)
            is_of_attachment = level == _OF_ATTACHMENT
            if is_of_attachment and (name == _NEW_ATTACHMENT or not self._attachments):
                self._attachments.append(mapi.Properties(self.message))
            self._attribute(name, self._attachments[-1] if is_of_attachment else self.message)
            if position + 9 + length > size:
                raise ValueError("it is cut short")
            position += 11 + length

    def _attribute(self, name: int, properties: mapi.Properties) -> None:
        start, size = self._position, self._end - self._position
        if name == _ATTACHMENT_DATA:
            self._value(properties, mapi.ATTACHMENT, mapi.BINARY, start, size)
        elif name in _STRINGS:
            self._value(properties, _STRINGS[name], mapi.STRING_8, start, size)
        elif name in _LISTS:
            for _ in range(self._number()):
                self._property(properties)
        elif name == _CODE_PAGE:
            properties.add(mapi.CODE_PAGE, 3, self._holder.read(start, 4))
        elif name == _SENT:
            with suppress(ValueError, struct.error):
                self.sent = datetime(*struct.unpack("<6H", self._holder.read(start, 12)))
        elif name == _FROM:
            fields = self._holder.read(start + 8, min(max(0, size - 8), 2000)).split(b"\0")
            numbers = (mapi.SENDER_NAME, mapi.SENDER_ADDRESS)
            for number, value in zip(numbers, filter(None, fields), strict=False):
                properties.add(number, mapi.STRING_8, value.removeprefix(b"SMTP:"))

    def _property(self, properties: mapi.Properties) -> None:
        number, kind = divmod(self._number(), 1 << 16)
        self._count_one()
        if number >= _FIRST_NAMED:
            self._skip(_GUID_BYTES)
            has_name, name_bytes = self._number(), self._number()
            self._skip(name_bytes if has_name else 0)
        is_multiple, kind = kind & mapi.IS_MULTIPLE, kind & ~mapi.IS_MULTIPLE
        if kind not in _VARIABLE and kind not in _FIXED_BYTES:
            raise ValueError(f"a property is of the unknown type {kind:#x}")
        for _ in range(self._number() if is_multiple or kind in _VARIABLE else 1):
            self._count_one()
            size = _FIXED_BYTES.get(kind) or self._number()
            self._value(properties, number, kind, self._skip(size), size)

    def _value(
        self, properties: mapi.Properties, number: int, kind: int, start: int, size: int
    ) -> None:
        if number == mapi.ATTACHMENT:
            skipped = _GUID_BYTES if kind == mapi.OBJECT else 0
            if size > skipped:
                self._files.append((properties, start + skipped, size - skipped))
        elif kind not in (mapi.BINARY, mapi.OBJECT) or number in mapi.CONTENT:
            self._text_bytes += size
            refuse_over(mapi.MAX_TEXT_BYTES, self._text_bytes, "bytes of text", "other")
            properties.add(number, kind, self._holder.read(start, size))
            self._holder.covered.add(start, start + size)

    def _number(self) -> int:
        return int.from_bytes(self._holder.read(self._skip(4), 4), "little")

    def _skip(self, size: int) -> int:
        """Gives where the skipped bytes begin. Each field is padded to four."""
        if (start := self._position) + size > self._end:
            raise ValueError("a property is cut short")
        self._position += size + -size % 4
        return start

    def _count_one(self) -> None:
        self._count += 1
        refuse_over(MAX_PROPERTIES, self._count, "properties", "other")
