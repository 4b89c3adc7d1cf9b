"""Parts RTF into its words and its binary data."""

import binascii
import codecs
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, NamedTuple, cast

from figleaf.fileio import temporary_folder
from figleaf.media.errors import Unreadable

MOST_OPEN_GROUPS, MOST_OPEN_BLOBS, MOST_FONTS = 10_000, 16, 100_000
_BLOCK_BYTES, _LONGEST_CONTROL, _IN_MEMORY_BYTES = 1 << 16, 48, 8 << 20
_TOKEN = re.compile(
    rb"\\(?P<word>[a-zA-Z]{1,32})(?P<number>-?[0-9]{1,10})? ?|\\'(?P<byte>[0-9a-fA-F]{2})"
    rb"|\\(?P<symbol>.?)|(?P<brace>[{}])|[^\\{}]+",
    re.DOTALL,
)
_NOT_HEX = bytes(set(range(256)) - set(b"0123456789abcdefABCDEF"))
_BLOBS = ("pict", "objdata", "themedata", "datastore", "svb")
_PICTURE_TYPES = {
    **{"jpegblip": "jpg", "pngblip": "png", "emfblip": "emf", "wmetafile": "wmf"},
    **{"dibitmap": "dib", "wbitmap": "ddb", "macpict": "pict", "pmmetafile": "met"},
}
_PROSE = "annotation atnauthor doccomm footnote keywords shptxt dptxbxtext subject title ud"
_NO_PROSE = "colortbl fldinst fonttbl info listtext pntext sp stylesheet upr"
_IS_PROSE = dict.fromkeys(_PROSE.split(), True) | dict.fromkeys(_NO_PROSE.split(), False)
_CHARACTERS = {
    **dict.fromkeys(("par", "line", "row", "sect", "page", "column", "nestrow", "\n", "\r"), "\n"),
    **dict.fromkeys(("tab", "cell", "nestcell", "emspace", "enspace", "qmspace", "~"), " "),
    **{"lquote": "\u2018", "rquote": "\u2019", "ldblquote": "\u201c", "rdblquote": "\u201d"},
    **{"endash": "\u2013", "emdash": "\u2014", "bullet": "\u2022", "_": "-"},
}
_CODE_PAGES = {"ansi": 1252, "mac": 10000, "pc": 437, "pca": 850}
_CHARSETS = {
    **{77: 10000, 128: 932, 129: 949, 130: 1361, 134: 936, 136: 950, 161: 1253, 162: 1254},
    **{163: 1258, 177: 1255, 178: 1256, 186: 1257, 204: 1251, 222: 874, 238: 1250, 254: 437},
}


def _spool() -> BinaryIO:
    return cast(BinaryIO, SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=temporary_folder()))


def _codec(code_page: int) -> str:
    if 0 < code_page <= 0xFFFF:  # Python remembers each name that it is asked for
        with suppress(LookupError):
            return codecs.lookup("mac_roman" if code_page == 10000 else f"cp{code_page}").name
    return "cp1252"


class Words:
    """Collects text as UTF-8. One character may come in several escapes."""

    def __init__(self) -> None:
        self.file = _spool()
        self.file.write(codecs.BOM_UTF8)
        self._pending, self._codec = bytearray(), "ascii"

    def add(self, data: bytes, codec: str = "utf_8") -> None:
        if codec != self._codec or len(self._pending) > _IN_MEMORY_BYTES:
            self.flush()
        self._pending += data
        self._codec = codec

    def flush(self) -> None:
        text = self._pending.decode(self._codec, "replace").replace("\0", "")
        self.file.write(text.encode(errors="replace"))
        self._pending.clear()


@dataclass
class Blob:
    destination: str
    start: int
    is_fallback: bool
    """Whether it is there for readers that cannot show what comes before it."""
    file: BinaryIO
    end: int = 0
    suffix: str = "bin"
    _odd_digit: bytes = b""

    def add_hex(self, text: bytes) -> None:
        digits = self._odd_digit + text.translate(None, _NOT_HEX)
        self._odd_digit = digits[len(digits) & ~1 :]
        self.file.write(binascii.a2b_hex(digits[: len(digits) & ~1]))


class _Group(NamedTuple):
    blob: Blob | None = None
    is_prose: bool = True
    is_fallback: bool = False
    is_not_html: bool = False
    font: int | None = None
    substitutes: int = 1
    """The characters that follow a \\u for readers without Unicode."""


class Parser:
    def __init__(self, read: Callable[[int, int], bytes]) -> None:
        self.prose, self.other_words = Words(), Words()
        """The second has the names of fonts and styles, field codes, and all that is unknown."""
        self.is_html = self.is_whole = False
        self.position, self._read = 0, read
        self._group, self._outer, self._blobs = _Group(), list[_Group](), list[Blob]()
        self._fonts: dict[int | None, str] = {}
        self._codec, self._default_font = "cp1252", cast(int | None, None)
        self._to_skip, self._is_starred = 0, False

    def close(self) -> None:
        self.prose.file.close()
        self.other_words.file.close()
        for blob in self._blobs:
            blob.file.close()

    def blobs(self) -> Iterator[Blob]:
        """Each is open until the next is asked for. The words are complete after the last."""
        while not self.is_whole and (block := self._read(self.position, _BLOCK_BYTES)):
            start = self.position
            settled = len(block) - _LONGEST_CONTROL * (len(block) == _BLOCK_BYTES)
            for token in _TOKEN.finditer(block):
                end = self.position = start + token.end()
                if token["brace"] == b"}":
                    yield from self._close_group()
                else:
                    self._take(token)
                if self.is_whole or self.position != end or token.end() >= settled:
                    break
        while self._outer:
            yield from self._close_group()
            self.is_whole = False
        self.prose.flush()
        self.other_words.flush()

    def _close_group(self) -> Iterator[Blob]:
        inner, self._group = self._group, self._outer.pop() if self._outer else _Group()
        self._to_skip, self.is_whole = 0, not self._outer
        if inner.is_prose != self._group.is_prose:
            (self.prose if inner.is_prose else self.other_words).add(b"\n")
        if inner.blob and inner.blob is not self._group.blob:
            inner.blob.end = self.position
            yield inner.blob
            self._blobs.pop().file.close()

    def _take(self, token: re.Match[bytes]) -> None:
        word, number, byte, symbol, brace = token.groups()
        if brace:
            if len(self._outer) >= MOST_OPEN_GROUPS:
                raise _too_deep(MOST_OPEN_GROUPS, "groups")
            self._outer.append(self._group)
            self._to_skip = 0
        elif word == b"bin":
            self._binary(max(0, int(number or 0)))
        elif word:
            self._to_skip = 0
            self._control(word.decode(), None if number is None else int(number))
            self._is_starred = False
        elif byte or symbol in (b"\\", b"{", b"}"):
            self._text(binascii.a2b_hex(byte) if byte else symbol)
        elif symbol == b"*":
            self._is_starred = True
        elif symbol is None:
            self._text(token[0].translate(None, b"\r\n"))
        elif character := _CHARACTERS.get(symbol.decode("latin_1")):
            self._words().add(character.encode())

    def _words(self) -> Words:
        group = self._group
        return self.prose if group.is_prose and not group.is_not_html else self.other_words

    def _text(self, data: bytes) -> None:
        if blob := self._group.blob:
            blob.add_hex(data)
            return
        data, self._to_skip = data[self._to_skip :], max(0, self._to_skip - len(data))
        font = self._default_font if self._group.font is None else self._group.font
        if data:
            self._words().add(data, self._fonts.get(font, self._codec))

    def _binary(self, size: int) -> None:
        end, blob = self.position + size, self._group.blob
        while blob and (block := self._read(self.position, min(end - self.position, _BLOCK_BYTES))):
            blob.file.write(block)
            self.position += len(block)
        self.position = end

    def _control(self, word: str, number: int | None) -> None:
        group = self._group
        if word in _CHARACTERS:
            self._words().add(_CHARACTERS[word].encode())
        elif word == "u" and number is not None:
            self._words().add((number % 0x10000).to_bytes(2), "utf_16_be")
            self._to_skip = group.substitutes
        elif word in ("f", "plain"):
            self._group = group._replace(font=number)
        elif word == "uc":
            self._group = group._replace(substitutes=max(0, number or 0))
        elif word == "htmlrtf":
            self._group = group._replace(is_not_html=self.is_html and number != 0)
        elif word in _PICTURE_TYPES and group.blob:
            group.blob.suffix = _PICTURE_TYPES[word]
        elif not self._heading(word, number or 0):
            self._destination(word)

    def _heading(self, word: str, number: int) -> bool:
        """Whether it is one of the words that say how to read the rest."""
        if word in _CODE_PAGES or word == "ansicpg":
            self._codec = _codec(_CODE_PAGES.get(word, number))
        elif word == "cpg" or (word == "fcharset" and number in _CHARSETS):
            if len(self._fonts) < MOST_FONTS:
                self._fonts[self._group.font] = _codec(
                    number if word == "cpg" else _CHARSETS[number]
                )
        elif word == "deff":
            self._default_font = number
        elif word == "fromhtml":
            self.is_html = True
        else:
            return False
        return True

    def _destination(self, word: str) -> None:
        group = self._group
        if not self._outer or (group.blob and group.blob is not self._outer[-1].blob):
            return  # a blob lasts until its group ends
        if word in _BLOBS:
            if len(self._blobs) >= MOST_OPEN_BLOBS:
                raise _too_deep(MOST_OPEN_BLOBS, "pictures and objects")
            self._blobs.append(Blob(word, self.position, group.is_fallback, _spool()))
            self._group = group._replace(blob=self._blobs[-1])
        elif word in ("nonshppict", "shprslt"):
            self._group = group._replace(is_fallback=True)
        elif word == "htmltag" and self.is_html:
            self._group = group._replace(is_not_html=False)
        elif word in _IS_PROSE or self._is_starred:
            self._group = group._replace(blob=None, is_prose=_IS_PROSE.get(word, False))


def _too_deep(limit: int, things: str) -> Unreadable:
    return Unreadable(f"its {things} are nested deeper than the limit of {limit:,}", "other")
