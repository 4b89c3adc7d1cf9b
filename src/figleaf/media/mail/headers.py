"""Tells mail by its headers, and decodes them."""

import re
from contextlib import suppress
from datetime import datetime

FIELD = re.compile(rb"([!-9;-~]{1,200})[ \t]{0,8}:([^\n]*+(?:\n[ \t][^\n]*+)*+)(?:\n|\Z)")
# A sentence that begins with "From" has more than one word and no time of day.
FROM_LINE = rb"From (?:(?=[^\n]{0,300}?\d:\d\d)[^\n]{0,400}+|\S{0,300}+[ \r]{0,8}+)\n"
START = re.compile(
    rb"(?:\xef\xbb\xbf)?\s{0,1000}+(?:(?P<emlx>\d{1,12}) {0,12}\r?\n)?(?P<mbox>(?:>?%b){1,4})?"
    % FROM_LINE
)
_DELIVERY = {
    *(b"received", b"return-path", b"delivered-to", b"message-id", b"newsgroups"),
    *(b"dkim-signature", b"arc-seal", b"x-received", b"x-mozilla-status", b"x-gm-thrid"),
}
_WRITTEN = {b"from", b"to", b"cc", b"subject", b"date"}
_HTTP = {b"host", b"server"}
_ENCODED_WORD = r"=\?[^?\s]{1,60}+\?[qQbB]\?[^?]*+\?="
_ENCODED_WORDS = re.compile(rf"{_ENCODED_WORD}(?:\s*+{_ENCODED_WORD}){{0,100}}+")


def is_mail(head: bytes, suffix: str) -> bool:
    """Other formats have such fields too, and a memo may begin with a name and a subject."""
    start = START.match(head)
    assert start is not None
    position, names, values = start.end(), [], {}
    while field := FIELD.match(head, position):
        position = field.end()
        names.append(field[1].lower())
        values[names[-1]] = field[2]
    if not names:
        return False
    delivered, written = sum(name in _DELIVERY for name in names), len(_WRITTEN & values.keys())
    is_mime = b"mime-version" in values or b"boundary" in values.get(b"content-type", b"").lower()
    if start["mbox"] or suffix in ("eml", "emlx", "mht", "mhtml"):
        return bool(delivered or written or is_mime or b"content-type" in values)
    if delivered and (delivered + written + is_mime > 1 or position == len(head)):
        return True
    has_sender = b"@" in values.get(b"from", b"")
    return not _HTTP & values.keys() and (is_mime or (has_sender and written > 1))


def header_text(value: bytes, charset: str | None = None) -> str:
    """`charset` is that of the body, which a careless program uses for its headers too."""
    from email.errors import HeaderParseError
    from email.header import decode_header

    from figleaf.media.mail.bodies import any_text

    def decoded(words: re.Match[str]) -> str:
        try:
            return "".join(
                it if isinstance(it, str) else any_text(it, (name or "").partition("*")[0])
                for it, name in decode_header(words[0])
            )
        except (HeaderParseError, ValueError):
            return words[0]

    is_plain = value.isascii() and b"\x1b" not in value
    text = " ".join((value.decode() if is_plain else any_text(value, charset)).split())
    return _ENCODED_WORDS.sub(decoded, text).encode("utf-8", "replace").decode()


def header_date(value: str) -> datetime | None:
    from email.utils import parsedate_to_datetime

    with suppress(ValueError, OverflowError, IndexError):
        return parsedate_to_datetime(value[:200])
    return None
