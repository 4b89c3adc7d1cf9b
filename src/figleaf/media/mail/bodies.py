"""The words of a message as members, whichever format stores it."""

import codecs
import re
from contextlib import suppress
from io import BytesIO

from figleaf.encoding import looks_like_text, text_of
from figleaf.media.containers.members import Member, Members, Role, encrypted
from figleaf.media.text.markup import is_markup

_PGP_MESSAGE = re.compile(rb"-----BEGIN PGP MESSAGE")
_CHARSET_NAME = re.compile(r"[\w.:-]{1,40}", re.ASCII)
_ALIAS_PARTS = re.compile(r"^x-|-[ie]$")
# Mail programs write the wider set under the narrower one's name.
_WIDER = {"iso8859-1": "cp1252", "gb2312": "gb18030", "euc_kr": "cp949", "shift_jis": "cp932"}
_NO_CHARSETS = ("idna", "punycode", "raw-unicode-escape", "unicode-escape")
_HEAD_CHARACTERS = 4096


def declared_text(data: bytes, charset: str | None) -> str | None:
    """None if the charset is unknown, or the bytes belie it."""
    if not charset or not _CHARSET_NAME.fullmatch(charset):
        return None
    with suppress(LookupError, ValueError):
        name = codecs.lookup(_ALIAS_PARTS.sub("", charset.lower()).replace("windows-", "cp")).name
        if name.startswith(("utf-16", "utf-32")):
            return None if data.isascii() and b"\0" not in data else data.decode(name)
        if name in _NO_CHARSETS or not looks_like_text(data.translate(None, b"\x0e\x0f")):
            return None
        if not data.isascii():
            with suppress(ValueError):
                return data.decode()  # no other charset is valid UTF-8 by chance
        return data.decode(_WIDER.get(name, name))
    return None


def any_text(data: bytes, charset: str | None = None) -> str:
    """For a header or a property: too short to guess a charset from, and too many to try."""
    text = declared_text(data, charset) or declared_text(data, "utf-8")
    return text or data.decode("cp1252", "replace")


def utf_8(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def body_members(name: str, data: bytes, charset: str | None, role: Role) -> Members:
    """The bytes stay as they are, and keep their hashes, unless they would be misread."""
    if (text := declared_text(data, charset)) is not None and text != text_of(data):
        data = utf_8(text)
    is_html = role is not Role.FILE and name.endswith(".html") and looks_like_text(data[:64])
    if is_html and b"\0" not in data[:64] and not is_markup(text_of(data[:_HEAD_CHARACTERS])):
        data = b"<html>" + data
    if data.strip():
        yield Member(name, BytesIO(data), role=role)
    if _PGP_MESSAGE.search(data):
        yield Member(f"{name}.pgp", encrypted())


def text_members(name: str, text: str | None, role: Role = Role.DOCUMENT_PART) -> Members:
    return body_members(name, utf_8(text or ""), None, role)


def file_name(name: str | None) -> str:
    """On one line, and short enough to show."""
    name = " ".join((name or "").replace("\0", " ").split())
    return name if len(name) <= 255 else f"{name[:200]}…{name[-50:]}"
