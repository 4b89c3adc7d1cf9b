"""Bytes to text, for every file that a person may have saved: texts, tables and settings."""

import codecs
import re
from collections.abc import Iterator
from io import BytesIO
from typing import Protocol

STRAY_CONTROL_SHARE = 0.02  # of the bytes of what still counts as text
_BLOCK_BYTES = 1 << 18
_MARKS_OF_UNICODE = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_CONTROL_BYTES = bytes([*range(0x08), *range(0x0E, 0x1A), *range(0x1C, 0x20)])
_LATIN_IN_UTF16 = re.compile(rb"\0?(?:[\t\n\r -\xff]\0){8}")
# Offered every code page, the library takes a curly quote for a letter of some rare one.
_ENCODINGS = (
    "utf_16 utf_16_le utf_16_be utf_32 cp1252 cp1250 cp1251 cp1253 cp1254 cp1255 cp1256 "
    "cp932 cp949 gb18030 big5"
)


class ByteStream(Protocol):
    def read1(self, size: int, /) -> bytes: ...


def looks_like_text(head: bytes, stray_share: float = 0.0) -> bool:
    """`stray_share` of its bytes may be control codes."""
    if _is_wide(head):
        return True
    return len(head) - len(head.translate(None, _CONTROL_BYTES)) <= stray_share * len(head)


def decode(stream: ByteStream) -> Iterator[str]:
    """Gives what has arrived without waiting for more. Line ends stay as they are."""
    decoder, is_first = None, True
    while block := stream.read1(_BLOCK_BYTES):
        if decoder is None and (not block.isascii() or (is_first and _is_wide(block))):
            decoder = codecs.getincrementaldecoder(encoding_of(block))("replace")
        text = block.decode("ascii") if decoder is None else decoder.decode(block)
        yield text.removeprefix("\ufeff") if is_first else text
        is_first = False
    if decoder is not None:
        yield decoder.decode(b"", final=True)


def text_of(data: bytes) -> str:
    return "".join(decode(BytesIO(data)))


def is_unicode(block: bytes) -> bool:
    """If not, its encoding is a guess."""
    return _is_wide(block) or _is_utf_8(block)


def _is_utf_8(block: bytes) -> bool:
    text = codecs.utf_8_decode(block, "replace", False)[0]
    return 2 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore"))


def encoding_of(block: bytes) -> str:
    if not _is_wide(block):
        # The library takes UTF-8 for a code page when it holds zero-width or look-alike letters
        # or one stray byte, or when the block ends in mid-character.
        if _is_utf_8(block):
            return "utf_8"
        block = block[: block.rfind(b"\n", len(block) // 2) + 1 or None]  # not in mid-character
    from charset_normalizer import from_bytes

    guess = from_bytes(block, cp_isolation=_ENCODINGS.split(), threshold=1.0).best()
    return guess.encoding if guess else "utf_8"


def _is_wide(head: bytes) -> bool:
    return head.startswith(_MARKS_OF_UNICODE) or bool(_LATIN_IN_UTF16.match(head))
