"""Internet mail: one message, a web page saved as MHT, or an mbox.

The parts are found as ranges of the file, because `email` holds a whole message in memory
several times over.
"""

import binascii
import mimetypes
import re
from collections.abc import Iterator
from contextlib import suppress
from email.message import Message
from io import BytesIO
from itertools import chain, pairwise
from typing import BinaryIO, NamedTuple

from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import (
    IN_MEMORY_BYTES,
    ExpansionBudget,
    MailHeaders,
    Member,
    Members,
    Role,
    encrypted,
    unpack,
)
from figleaf.media.errors import Unreadable
from figleaf.media.mail.bodies import body_members, file_name, text_members
from figleaf.media.mail.headers import FIELD, FROM_LINE, START, header_date, header_text

MAX_PARTS = 10_000
MAX_NESTING = 30
MAX_HEADER_BYTES = 4_000_000  # of a message and all its parts
_VALUE_BYTES = 2048  # of a field that `email` parses, which takes quadratic time
_SHOWN_CHARACTERS = 1000
_BLOCK_BYTES, _MATCH_BYTES = 1 << 20, 2048

_NEXT_MESSAGE = re.compile(rb"\n(?=%b(?:>From |[!-9;-~]{1,200}:))" % FROM_LINE)
_ANY_BOUNDARY = re.compile(
    rb"\n--([!-~][ -~]{0,200}?)[ \t]{0,80}\r?\n(?i:content-[a-z-]{1,30}|mime-version):"
)
_UU_BEGIN = re.compile(rb"\nbegin [0-7]{3,4} ([^\r\n]{1,255})\r?\n(?=[!-M][ -`]{2,90}\r?\n)")
_UU_END = re.compile(rb"\nend[ \t]{0,80}\r?(?=\n)")
_NOTICE = re.compile(rb"(?i)\bMIME\b|multi-?part|multipartbound")
_NOTICE_BYTES = 500
_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
_NOT_BASE64 = bytes(set(range(256)) - set(_BASE64))
_BOILERPLATE = re.compile(
    r"text/(css|rfc822-headers)$|.*/(x-)?(javascript|ecmascript|pgp-encrypted|pgp-keys)$"
    r"|application/(x-)?(pgp|pkcs7)-signature|font/|application/(x-)?font|application/applefile"
    r"|message/(global-)?(delivery-status|disposition-notification|feedback-report)"
)
_ENVELOPED_DATA = re.compile(rb"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x03")
_SUFFIXES = mimetypes.MimeTypes().types_map_inv[True]  # Python's own, and so the same everywhere


class _Part(NamedTuple):
    headers: Message
    start: int
    end: int
    """Of its body."""
    label: str = "body"

    @property
    def encoding(self) -> str:
        words = re.findall(r"[\w-]+", self.headers.get("content-transfer-encoding", "").lower())
        name = words[0] if words else ""
        return "uuencode" if "uu" in name else name

    @property
    def is_encoded(self) -> bool:
        return self.encoding in ("base64", "quoted-printable", "uuencode")

    def parameter(self, name: str, header: str = "content-type") -> bytes:
        with suppress(TypeError, ValueError):  # from continuations that are out of order
            value = self.headers.get_param(name, "", header)
            if isinstance(value, tuple):
                return header_text(value[2].encode("latin-1"), value[0]).encode()
            return value.encode("latin-1")
        return b""

    @property
    def charset(self) -> str:
        return self.parameter("charset").decode("latin-1").strip()

    @property
    def name(self) -> str:
        name = self.parameter("filename", "content-disposition") or self.parameter("name")
        return file_name(header_text(name))


def mail_members(holder: Holder, budget: ExpansionBudget) -> Members:
    first = START.match(holder.head)
    assert first is not None
    starts = _found(holder, _NEXT_MESSAGE, first.end(), holder.size) if first["mbox"] else iter(())
    if (second := next(starts, None)) is None:
        yield from _Reader(holder, budget).members(first)
        return
    places = chain([0, second[0]], (start for start, _, _ in starts), [holder.size])
    for number, (start, end) in enumerate(pairwise(places), 1):
        holder.covered.add(start, end)
        if budget.wants(name := f"message-{number}.eml"):
            budget.spend(end - start)
            budget.spend()
            yield Member(name, holder.shared.window(start, end - start))


def _found(
    holder: Holder, pattern: re.Pattern[bytes], start: int, end: int
) -> Iterator[tuple[int, int, re.Match[bytes]]]:
    """The start and end of each match of a pattern that begins with the end of the line before.
    The range counts as whole lines."""
    size, before = 1 << 12, b"\n"  # it grows, since a caller may want only a match that is near
    while start < end:
        block = before + holder.read(start, min(size + _MATCH_BYTES, end - start))
        for match in pattern.finditer(block + b"\n" if start + len(block) > end else block):
            if match.start() >= size:
                break
            yield start + match.start(), min(end, start + match.end() - 1), match
        start, before, size = start + size, block[size : size + 1], min(4 * size, _BLOCK_BYTES)


class _Reader:
    def __init__(self, holder: Holder, budget: ExpansionBudget) -> None:
        self._holder, self._budget = holder, budget
        self._parts = self._header_bytes = 0
        self._boilerplate: list[str] = []

    def members(self, first: re.Match[bytes]) -> Members:
        holder = self._holder
        end = holder.size
        if first["emlx"]:
            end = min(end, holder.head.index(b"\n", first.end("emlx")) + 1 + int(first["emlx"]))
        self._boilerplate.append(header_text(first[0]))
        part, fields = self._part(first.end(), max(end, first.end()))
        subjects = [header_text(it, part.charset) for name, it in fields if name == b"subject"]
        named = dict(reversed(fields))
        holder.mail = MailHeaders(
            header_text(named.get(b"from", b""), part.charset)[:_SHOWN_CHARACTERS] or None,
            header_date(header_text(named.get(b"date", b""))),
            "".join(subjects[:1])[:_SHOWN_CHARACTERS] or None,
        )
        for member in chain(
            text_members("subject.txt", "\n".join(subjects)),
            self._members(part, 0),
            self._after_emlx(part.end),
            self._headers(),
        ):
            self._budget.spend()
            member.mail = holder.mail
            yield member
        holder.covered.add(0, holder.size)

    def _after_emlx(self, start: int) -> Members:
        """Apple's list of properties, unless the count before the message is wrong."""
        holder = self._holder
        if holder.read(start, 100).lstrip().startswith(b"<?xml"):
            rest = holder.shared.window(start, holder.size - start)
            yield Member("properties.plist", rest, role=Role.BOILERPLATE)
        else:
            yield from self._members(_Part(Message(), start, holder.size, "epilogue"), 0)

    def _headers(self) -> Members:
        # The first line keeps them from being read as a message again.
        text = "\n".join(("Headers", *self._boilerplate)).replace("<", " ")
        yield from text_members("headers.txt", text, Role.BOILERPLATE)

    def _part(self, start: int, end: int) -> tuple[_Part, list[tuple[bytes, bytes]]]:
        size = 1 << 12
        while True:
            block = self._holder.read(start, min(size, end - start))
            position, fields = 0, []
            while field := FIELD.match(block, position):
                position = field.end()
                fields.append((field[1].lower(), field[2]))
            if self._header_bytes + position > MAX_HEADER_BYTES:
                raise _too_many(f"{MAX_HEADER_BYTES:,} bytes of headers")
            if len(block) < size or position + 256 < size:
                break
            size *= 8
        self._header_bytes += position
        headers = Message()
        for name, value in dict(reversed(fields)).items():
            if name.startswith(b"content-"):
                unfolded = value[:_VALUE_BYTES].translate(None, b"\r\n").strip()
                headers[name.decode()] = unfolded.decode("latin-1")
        self._boilerplate += [
            f"{name.decode()}: {header_text(value)}" for name, value in fields if name != b"subject"
        ]
        position += next((len(it) for it in (b"\n", b"\r\n") if block.startswith(it, position)), 0)
        return _Part(headers, start + position, end), fields

    def _members(self, part: _Part, depth: int) -> Members:
        if part.start >= part.end:
            return
        if depth > MAX_NESTING:
            raise _too_many(f"{MAX_NESTING} levels of parts")
        kind = part.headers.get_content_type()
        is_multipart = kind.startswith("multipart/")
        boundary = part.parameter("boundary").rstrip()[:500] if is_multipart else b""
        if boundary and next(self._delimiters(part, boundary), None):
            yield from self._multipart(part, boundary, depth)
        elif (is_multipart or kind == "text/plain") and not (part.is_encoded or part.name):
            # Its boundary is wrong, or it quotes a whole message, as a bounce does.
            if guess := next(_found(self._holder, _ANY_BOUNDARY, part.start, part.end), None):
                yield from self._multipart(part, guess[2][1], depth)
            else:
                yield from self._text_and_uuencoded(part)
        else:
            yield from self._content(part)

    def _delimiters(
        self, part: _Part, boundary: bytes
    ) -> Iterator[tuple[int, int, re.Match[bytes]]]:
        line = re.compile(rb"\n--%b(--)?[ \t]{0,1000}+\r?(?=\n)" % re.escape(boundary))
        return _found(self._holder, line, part.start, part.end)

    def _multipart(self, whole: _Part, boundary: bytes, depth: int) -> Members:
        is_text = whole.headers.get_content_maintype() == "text"
        label: str | None = whole.label if is_text else "preamble"
        start = whole.start
        last = (whole.end, whole.end, None)
        for end, after, line in chain(self._delimiters(whole, boundary), [last]):
            self._count_part()
            if line:  # the end of the line before is part of the delimiter
                end -= 2 if self._holder.read(max(0, end - 2), 2) == b"\r\n" else 1
            end = max(start, end)
            if label:
                part = _Part(whole.headers if is_text else Message(), start, end, label)
            else:
                part, fields = self._part(start, end)
                if not fields and whole.headers.get_content_subtype() == "digest":
                    part.headers.set_default_type("message/rfc822")
                for name, value in fields:
                    if name == b"subject":
                        yield from text_members("subject.txt", header_text(value))
            if label == "preamble" and (notice := self._notice(part)):
                self._boilerplate.append(header_text(notice))
            else:
                yield from self._members(part, depth + 1)
            start, label = min(after + 1, whole.end), "epilogue" if line and line[1] else None

    def _notice(self, preamble: _Part) -> bytes | None:
        """What a mail program writes for those that know no MIME."""
        text = self._holder.read(preamble.start, min(_NOTICE_BYTES, preamble.end - preamble.start))
        return text if len(text) < _NOTICE_BYTES and _NOTICE.search(text) else None

    def _count_part(self) -> None:
        self._parts += 1
        if self._parts > MAX_PARTS:
            raise _too_many(f"{MAX_PARTS:,} parts")

    def _text_and_uuencoded(self, part: _Part) -> Members:
        start = part.start
        while begin := next(_found(self._holder, _UU_BEGIN, start, part.end), None):
            self._count_part()
            yield from self._content(part._replace(start=start, end=begin[0]))
            ends = _found(self._holder, _UU_END, begin[1], part.end)
            start = next(ends, (0, part.end))[1]
            name = file_name(header_text(begin[2][1])) or "attachment"
            yield self._decoded(name, "uuencode", begin[0], start)
        yield from self._content(part._replace(start=start))

    def _content(self, part: _Part) -> Members:
        kind, name, role = part.headers.get_content_type(), part.name, Role.FILE
        is_text = kind.startswith(("text/", "multipart/"))
        if not name:
            role = Role.DOCUMENT_PART if is_text else role
            name = _name_by_type(part, kind, is_text)
        member = self._decoded(name, part.encoding, part.start, part.end)
        member.role = Role.BOILERPLATE if _BOILERPLATE.match(kind) else role
        if kind == "message/partial":
            member.damage = "it is one piece of a message that was sent in several"
        if isinstance(file := member.content, Exception):
            yield member
            return
        size = file.seek(0, 2)
        file.seek(0)
        head = file.read(64)
        file.seek(0)
        if _ENVELOPED_DATA.search(head, 0, 20):
            file.close()
            yield Member(name, encrypted())
        elif size <= IN_MEMORY_BYTES and (is_text or head.lstrip().startswith(b"-----BEGIN PGP")):
            with file:
                data = file.read()
            if member.damage and not data.strip():
                yield Member(name, Unreadable(member.damage, "other"))
            for each in body_members(name, data, part.charset, member.role):
                each.damage = member.damage
                yield each
        elif size or member.damage:
            yield member
        else:
            file.close()

    def _decoded(self, name: str, encoding: str, start: int, end: int) -> Member:
        raw = self._holder.shared.window(start, end - start)
        if encoding not in ("base64", "quoted-printable", "uuencode"):
            return Member(name, raw)
        with raw:
            member = unpack(name, decoder := _Decoder(raw, encoding), self._budget.spend)
        if decoder.is_broken:
            member.damage = f"its {encoding} is broken"
        return member


def _too_many(limit: str) -> Unreadable:
    return Unreadable(f"too large: the message has more than the limit of {limit}", "other")


def _name_by_type(part: _Part, kind: str, is_text: bool) -> str:
    """A part of a saved web page goes by the end of its address."""
    address = header_text(part.headers.get("content-location", "").encode("latin-1"))
    name = file_name(re.split(r"[/\\]", re.split(r"[?#]", address)[0])[-1])
    if kind == "text/html":
        return f"{name.rpartition('.')[0] or name or part.label}.html"
    if name:
        return name
    if kind.startswith("message/") and not _BOILERPLATE.match(kind):
        return "message.eml"
    suffix = _SUFFIXES.get(kind, [".txt" if is_text else ""])[0]
    return f"{part.label if is_text else 'attachment'}{suffix}"


class _Decoder:
    """Decodes all that a mail program might show, and notes if anything else was there."""

    def __init__(self, raw: BinaryIO, encoding: str) -> None:
        self._raw, self.is_broken = raw, False
        decode = {"base64": self._base64, "uuencode": self._uuencoded}
        self._blocks = filter(None, decode.get(encoding, self._quoted)())

    def read1(self, size: int, /) -> bytes:
        return next(self._blocks, b"")

    def _lines(self) -> Iterator[bytes]:
        while block := self._raw.read(_BLOCK_BYTES):
            yield block + self._raw.readline(_BLOCK_BYTES)

    def _quoted(self) -> Iterator[bytes]:
        rest = b""
        for block in self._lines():
            block = rest + block
            cut = block.find(b"=", -2) if not block.endswith(b"\n") else -1
            block, rest = (block, b"") if cut < 0 else (block[:cut], block[cut:])
            yield binascii.a2b_qp(block)
        yield binascii.a2b_qp(rest)

    def _base64(self) -> Iterator[bytes]:
        rest, has_ended = b"", False
        for block in self._lines():
            letters = block.translate(None, _NOT_BASE64)
            self.is_broken |= len(letters) < len(block.translate(None, b" \t\r\n"))
            *padded, rest = (rest + letters).replace(b"==", b"=").split(b"=", 1000)
            rest, decoded = rest.replace(b"=", b""), []
            for piece in padded:
                self.is_broken |= bool(piece) and (has_ended or len(piece) % 4 < 2)
                decoded.append(_from_base64(piece))
                has_ended = True
            self.is_broken |= has_ended and bool(rest)
            whole = len(rest) // 4 * 4
            yield b"".join(decoded) + _from_base64(rest[:whole])
            rest = rest[whole:]
        self.is_broken |= len(rest) == 1
        yield _from_base64(rest)

    def _uuencoded(self) -> Iterator[bytes]:
        for block in self._lines():
            decoded = BytesIO()
            for line in block.splitlines():
                if line.strip() not in (b"", b"end") and not line.startswith(b"begin "):
                    size = 1 + (((line[0] - 32) & 63) * 4 + 2) // 3
                    self.is_broken |= len(line.rstrip()) > size + 3
                    try:
                        decoded.write(binascii.a2b_uu(line[:size]))
                    except binascii.Error:
                        self.is_broken = True
            yield decoded.getvalue()


def _from_base64(letters: bytes) -> bytes:
    return binascii.a2b_base64((letters[:-1] if len(letters) % 4 == 1 else letters) + b"==")
