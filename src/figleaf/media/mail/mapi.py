"""A message as Outlook sees it: numbered properties. Both .msg and winmail.dat store these."""

import struct
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from io import BytesIO

from figleaf.media.containers.members import ExpansionBudget, MailHeaders, Member, Members, Role
from figleaf.media.mail.bodies import any_text, body_members, file_name, text_members
from figleaf.media.mail.headers import FIELD, header_date, header_text

MAX_TEXT_BYTES = 256_000_000
STRING_8, STRING, BINARY, OBJECT, IS_MULTIPLE = 0x1E, 0x1F, 0x102, 0x0D, 0x1000
SUBJECT, BODY, RTF_BODY, HTML_BODY = 0x0037, 0x1000, 0x1009, 0x1013
SUBMIT_TIME, SENDER_NAME, SENDER_ADDRESS = 0x0039, 0x0C1A, 0x0C1F
ATTACHMENT, SHORT_NAME, CODE_PAGE = 0x3701, 0x3704, 0x3FFD
CONTENT = (SUBJECT, BODY, RTF_BODY, HTML_BODY)
_TRANSPORT_HEADERS, _DELIVERY_TIME, _INTERNET_CODE_PAGE = 0x007D, 0x0E06, 0x3FDE
_SENDER_NAMES, _SENDER_ADDRESSES = (0x0042, SENDER_NAME), (0x5D02, 0x0065, 0x5D01, SENDER_ADDRESS)
_FILE_NAMES = (0x3707, SHORT_NAME, 0x3001)
_CHARSETS = {
    **{28590 + part: f"iso8859-{part}" for part in range(1, 16)},
    **dict.fromkeys((50220, 50221, 50222), "iso2022_jp_ext"),
    **{20866: "koi8-r", 21866: "koi8-u", 51932: "euc_jp", 51949: "euc_kr", 54936: "gb18030"},
}
_SHOWN_CHARACTERS = 1000
EPOCH = datetime(1601, 1, 1, tzinfo=UTC)

# MS-OXRTFCP: what the window holds before the first byte.
_RTF_WINDOW = (
    rb"{\rtf1\ansi\mac\deff0\deftab720{\fonttbl;}{\f0\fnil \froman \fswiss \fmodern \fscript "
    rb"\fdecor MS Sans SerifSymbolArialTimes New RomanCourier{\colortbl\red0\green0\blue0"
    b"\r\n"
    rb"\par \pard\plain\f0\fs20\b\i\u\tab\tx"
)
_RTF_WINDOW_BYTES = 4096


class Properties:
    def __init__(self, outer: "Properties | None" = None) -> None:
        """`outer` is those of the message that holds it, whose code page it may share."""
        self._values: dict[int, tuple[int, bytes]] = {}
        self._outer = outer
        self._other_texts: list[tuple[int, bytes]] = []

    def add(self, number: int, kind: int, value: bytes) -> None:
        if number in self._values and kind in (STRING_8, STRING):
            if self._values[number][1] != value:
                self._other_texts.append((kind, value))
        else:
            self._values[number] = kind, value

    def data(self, number: int) -> bytes:
        return self._values.get(number, (0, b""))[1]

    def _charset(self, *numbers: int) -> str | None:
        for number in numbers:
            if page := int.from_bytes(self.data(number)[:4], "little"):
                return _CHARSETS.get(page, f"cp{page}")
        return self._outer._charset(*numbers) if self._outer else None

    def _decoded(self, kind: int, value: bytes) -> str:
        if kind == STRING:
            return value.decode("utf-16-le", "replace").replace("\0", " ").strip()
        charset = self._charset(CODE_PAGE, _INTERNET_CODE_PAGE)
        return any_text(value.replace(b"\0", b" ").strip(), charset)

    def text(self, *numbers: int) -> str:
        """The first that it has."""
        texts = (self._decoded(*self._values[it]) for it in numbers if it in self._values)
        return next(filter(None, texts), "")

    def file_name(self) -> str:
        return file_name(self.text(*_FILE_NAMES)) or "attachment"

    def headers(self) -> MailHeaders:
        block = self.text(_TRANSPORT_HEADERS)[:100_000].encode()
        lines = (FIELD.match(line) for line in block.split(b"\n"))
        fields = {it[1].lower(): it[2] for it in lines if it}
        name = self.text(*_SENDER_NAMES)
        address = next((it for it in map(self.text, _SENDER_ADDRESSES) if "@" in it), "")
        sender = f"{name} <{address}>" if address and name not in ("", address) else address or name
        date = None
        if ticks := self.data(SUBMIT_TIME) or self.data(_DELIVERY_TIME):
            with suppress(OverflowError):
                date = EPOCH + timedelta(microseconds=int.from_bytes(ticks[:8], "little") // 10)
        return MailHeaders(
            (sender or header_text(fields.get(b"from", b"")))[:_SHOWN_CHARACTERS] or None,
            date or header_date(header_text(fields.get(b"date", b""))),
            self.text(SUBJECT)[:_SHOWN_CHARACTERS] or None,
        )

    def content(self, budget: ExpansionBudget) -> Members:
        yield from text_members("subject.txt", self.text(SUBJECT))
        for name, number in (("body.txt", BODY), ("body.html", HTML_BODY)):
            kind, data = self._values.get(number, (STRING, b""))
            if kind == STRING:
                yield from text_members(name, self.text(number))
            else:
                pages = (_INTERNET_CODE_PAGE, CODE_PAGE)
                charset = self._charset(*(pages if kind == BINARY else reversed(pages)))
                yield from body_members(name, data.rstrip(b"\0"), charset, Role.DOCUMENT_PART)
        if compressed := self.data(RTF_BODY):
            rtf, is_whole = _expand_rtf(compressed, budget)
            damage = None if is_whole else "its compressed RTF is damaged or cut short"
            yield Member("body.rtf", BytesIO(rtf), damage=damage, role=Role.DOCUMENT_PART)

    def other_texts(self) -> list[str]:
        values = [it for number, it in self._values.items() if number not in CONTENT]
        strings = (it for it in values + self._other_texts if it[0] in (STRING_8, STRING))
        return [self._decoded(*it) for it in strings]


def properties_member(texts: list[str]) -> Members:
    # The first line keeps transport headers from being read as a message.
    text = "\n".join(dict.fromkeys(("Properties", *texts))).replace("<", " ")
    return text_members("properties.txt", text, Role.BOILERPLATE)


def _expand_rtf(data: bytes, budget: ExpansionBudget) -> tuple[bytes, bool]:
    """And whether it is whole."""
    if data[8:12] != b"LZFu":
        return data[16:].rstrip(b"\0"), data[8:12] == b"MELA"
    (size,) = struct.unpack_from("<I", data, 4)
    out = bytearray(_RTF_WINDOW_BYTES) + _RTF_WINDOW
    first, position, paid = len(out), 16, 0
    with suppress(IndexError):
        while True:
            if len(out) - paid > 1 << 16:
                budget.spend(len(out) - paid)
                paid = len(out)
            flags = data[position]
            position += 1
            for bit in range(8):
                if not flags >> bit & 1:
                    out.append(data[position])
                    position += 1
                    continue
                reference = data[position] << 8 | data[position + 1]
                position += 2
                back, count = (len(out) - (reference >> 4)) % _RTF_WINDOW_BYTES, reference % 16 + 2
                if not back:
                    return bytes(out[first:]).rstrip(b"\0"), len(data) - position < 16
                piece = out[len(out) - back : len(out) - back + count]
                out += piece if back >= count else (piece * count)[:count]
    return bytes(out[first:]).rstrip(b"\0"), len(out) - first >= size
