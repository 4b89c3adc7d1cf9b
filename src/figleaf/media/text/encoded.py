"""Finds runs of base64, hex, uuencode and decimal bytes, and tells them by what they decode to."""

import binascii
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from io import BytesIO
from typing import IO, NamedTuple
from urllib.parse import unquote_to_bytes

import numpy as np

from figleaf.fileio import temporary_folder
from figleaf.media.errors import Unreadable
from figleaf.media.text.byte_arrays import ARRAY, NEXT_NUMBERS, bytes_of, has_byte_array
from figleaf.media.text.escapes import BASE64, Indices, unescaped
from figleaf.media.text.signatures import ANY_SIGNATURE, HARMLESS, suffix_by_content
from figleaf.media.text.wrapping import LONG_LINE, SHORTEST_RUN, Lines, is_dense_text, lines_of

BLOCK_BYTES = 1 << 16
_CONTEXT_BYTES = 2048  # on each side of a block: no rule looks further
_IN_MEMORY_BYTES = 32 << 20
_LONGEST_WORD = 256  # that may be glued to the start of a run
_LONGEST_POST = 400
_FREE_CANDIDATES, _BYTES_A_CANDIDATE = 10_000, 256

_DATA_URL = re.compile(
    rb"(?:data:|(?=image/|video/))(?:(?:image|video)/(?!svg)(?:x-)?(?P<type>\w{1,8}))?"
    rb"[\w/.+;=-]{0,100}base64,\s*\Z",
    re.IGNORECASE,
)
_BROKEN_START = re.compile(
    rb"(?:/9j/|iVBORw0K|R0lGOD|UklGR)(?:[\w+/]*+[^\w+/=\"'<>()]{1,4}+){1,8}+\Z"
)


class Encoding(NamedTuple):
    name: str
    digits: bytes
    """A table for `bytes.translate`, with 0 for what is not of its alphabet."""
    group: int
    """The characters that make whole bytes."""
    group_bytes: int
    decode: Callable[[bytes], bytes]


def _from_base64(characters: bytes) -> bytes:
    return binascii.a2b_base64(
        (characters[:-1] if len(characters) % 4 == 1 else characters) + b"=="
    )


def _digits(alphabet: bytes, meanings: bytes) -> bytes:
    table = dict(zip(alphabet, meanings, strict=True))
    return bytes(table.get(byte, 0) for byte in range(256))


_HEX_DIGITS = b"0123456789abcdefABCDEF"
_BASE64 = Encoding("base64", _digits(BASE64 + b"-_", BASE64 + b"+/"), 4, 3, _from_base64)
_HEX = Encoding(
    "hex",
    _digits(_HEX_DIGITS, _HEX_DIGITS),
    2,
    1,
    lambda characters: binascii.a2b_hex(characters[: len(characters) & ~1]),
)
_PERCENT = Encoding("percent", b"", 1, 1, bytes)
_PERCENT_START = re.compile(rb"data:[\w/.+;=-]{0,100},|(?P<file>%FF%D8%FF|%89(?:PNG|%50))", re.I)
_END_OF_URL = re.compile(rb"[\s\"<>]")
_DECIMAL = Encoding("decimal", b"", 1, 1, bytes)  # its runs hold the bytes themselves
_IS_HEX = bytes(byte in _HEX_DIGITS for byte in range(256))
_IS_NOT_SPACE = bytes(byte > ord(" ") for byte in range(256))
_NOT_ALPHANUMERIC = bytes(byte for byte in range(256) if not bytes([byte]).isalnum())


@dataclass
class Run:
    encoding: Encoding
    start: int
    label_start: int
    """Of the data URL that it is in."""
    end: int = 0
    suffix: str | None = None
    """By what it begins with."""
    declared: str | None = None
    is_broken_off: bool = False
    """Whether a few stray characters part it from the start of a picture."""
    length: int = 0
    parts: dict[int, int] = field(default_factory=dict)
    """For each alignment at which it holds a file, the character to decode from."""
    characters: IO[bytes] = field(default_factory=BytesIO)

    def add(self, characters: bytes) -> None:
        self.characters.write(characters)
        self.length += len(characters)
        if self.length > _IN_MEMORY_BYTES and isinstance(held := self.characters, BytesIO):
            self.characters = tempfile.TemporaryFile(dir=temporary_folder())  # noqa: SIM115
            self.characters.write(held.getbuffer())

    def decoded(self, first: int) -> Iterator[bytes]:
        self.characters.seek(first)
        return map(self.encoding.decode, iter(partial(self.characters.read, BLOCK_BYTES), b""))

    def note_file_at(self, character: int) -> None:
        alignment = character % self.encoding.group
        self.parts.setdefault(alignment, character if self.parts else alignment)


def runs_in(
    blocks: Iterable[bytes], start: int = 0, is_dense: Callable[[bytes], bool] = is_dense_text
) -> Iterator[Run]:
    """Those that hold a file, a font or a key. Each can be decoded until the next is asked for."""
    base64, hexadecimal, decimal = searches = (
        _Search(_BASE64, start),
        _Search(_HEX, start),
        _ArraySearch(),
    )
    percent = _PercentSearch()
    try:
        for window, offset, own in _windows(blocks, start):
            if not (any(it.run for it in (*searches, percent)) or is_dense(window)):
                continue
            yield from percent.read(window, offset, own)
            text, places = unescaped(window)
            places += offset
            has_hex = b"\1" * (SHORTEST_RUN // 2) in text.translate(_IS_HEX, _NOT_ALPHANUMERIC)
            yield from base64.read(text, places, own)
            if has_hex or hexadecimal.run:
                yield from hexadecimal.read(text, places, own)
            if decimal.run or has_byte_array(text):
                yield from decimal.read(text, places, own)
        for search in searches:
            yield from search.finish()
        yield from percent.finish()
    finally:
        for run in filter(None, (percent.run, *(it.run for it in searches))):
            run.characters.close()


def _windows(blocks: Iterable[bytes], offset: int) -> Iterator[tuple[bytes, int, range]]:
    """Each block with its context, where that begins, and the offsets that are its own."""
    held, before = b"", 0
    for block in blocks:
        held, at = held + block, 0
        while len(held) - at >= before + BLOCK_BYTES + _CONTEXT_BYTES:
            end = before + BLOCK_BYTES
            yield held[at : at + end + _CONTEXT_BYTES], offset, range(offset + before, offset + end)
            step, before = end - _CONTEXT_BYTES, _CONTEXT_BYTES
            at, offset = at + step, offset + step
        held = held[at:]
    yield held, offset, range(offset + before, offset + len(held))


class _Window:
    """The characters of one alphabet, without what stands between them."""

    def __init__(self, text: bytes, places: Indices, encoding: Encoding) -> None:
        self.text, self.places = text, places
        digits = text.translate(encoding.digits)
        self.characters = digits.replace(b"\0", b"")
        self.lines: Lines = lines_of(text, np.frombuffer(digits, np.uint8) != 0)
        self.firsts = np.append(0, np.cumsum(self.lines.lengths))
        """The number of each line's first character."""

    def line_of(self, character: int) -> int:
        return int(self.firsts.searchsorted(character, "right")) - 1

    def in_text(self, character: int) -> int:
        line = self.line_of(character)
        return int(self.lines.starts[line] + character - self.firsts[line])

    def characters_before(self, offset: int) -> int:
        at = int(self.places.searchsorted(offset))
        if (line := int(self.lines.starts.searchsorted(at, "right")) - 1) < 0:
            return 0
        return int(self.firsts[line] + min(at - self.lines.starts[line], self.lines.lengths[line]))

    def follows_last_line(self, character: int) -> bool:
        line = self.line_of(character)
        if character != self.firsts[line]:
            return False
        lengths: list[int] = self.lines.lengths[max(0, line - 3) : line].tolist()
        third, second, last = [0, 0, 0, *lengths][-3:]
        return bool(last != second and (second == third or last > _LONGEST_WORD))


class _Search:
    def __init__(self, encoding: Encoding, start: int) -> None:
        self._encoding, self._start, self._candidates = encoding, start, 0
        self.run: Run | None = None

    def read(self, text: bytes, places: Indices, own: range) -> Iterator[Run]:
        window = _Window(text, places, self._encoding)
        low, high = window.characters_before(own.start), window.characters_before(own.stop)
        is_open = False
        for first_line, after_line in window.lines.runs:
            first, after = int(window.firsts[first_line]), int(window.firsts[after_line])
            if max(first, low) < min(after, high):
                if first >= low:
                    yield from self.finish()
                part = range(max(first, low), min(after, high))
                yield from self._read_run(window, part, first_line, after)
                is_open = after > high
        if not is_open:
            yield from self.finish()
        if self._candidates > _FREE_CANDIDATES + (own.stop - self._start) // _BYTES_A_CANDIDATE:
            raise Unreadable(
                f"too many encoded files: {self._candidates:,} by byte {own.stop:,}, and the limit "
                f"is {_FREE_CANDIDATES:,} and one for every {_BYTES_A_CANDIDATE} bytes",
                "other",
            )

    def _read_run(self, window: _Window, part: range, line: int, after: int) -> Iterator[Run]:
        position, group = part.start, self._encoding.group
        run = self.run or self._begin(window, position)
        for at, suffix, is_whole in sorted(self._signatures(window, part, line, after)):
            before, is_file = run.length + at - position, suffix not in ("xml", *HARMLESS)
            is_glued = not run.parts and not run.suffix and before < _LONGEST_WORD
            if is_whole and before and (before % group or is_glued or window.follows_last_line(at)):
                self._extend(run, window, position, at)
                yield from self.finish()
                run, position, before = self._begin(window, at), at, 0
            if is_whole and not before:
                run.suffix = suffix
                self._candidates += is_file
            if is_file:
                run.note_file_at(before)
        self._extend(run, window, position, part.stop)

    def _signatures(
        self, window: _Window, part: range, line: int, after: int
    ) -> set[tuple[int, str, bool]]:
        """The group of characters that each begins in, and whether it begins that group."""
        _, _, group, group_bytes, decode = self._encoding
        found = set()
        for first in range(part.start, part.start + group):
            data = decode(window.characters[first:after])
            for signature in ANY_SIGNATURE.finditer(data):
                groups, rest = divmod(signature.start(), group_bytes)
                if (at := first + group * groups) in part:
                    suffix = suffix_by_content(signature[0]) or "bin"
                    found.add((at, suffix, not rest and suffix != "tar"))
        for at in window.firsts[line : line + 2].tolist():  # a word may seem its first line
            if at in part and (
                opening := suffix_by_content(decode(window.characters[at : min(after, at + 1600)]))
            ):
                found.add((at, opening, opening != "tar"))
                break
        return found

    def _begin(self, window: _Window, character: int) -> Run:
        at = window.in_text(character)
        self.run = run = Run(self._encoding, int(window.places[at]), int(window.places[at]))
        if self._encoding is _BASE64:
            earliest = max(0, at - _LONGEST_WORD)
            if b"64," in window.text[max(0, at - 80) : at] and (
                url := _DATA_URL.search(window.text, earliest, at)
            ):
                run.label_start = int(window.places[url.start()])
                run.declared = url["type"].decode().lower() if url["type"] else None
            run.is_broken_off = bool(_BROKEN_START.search(window.text, earliest, at))
        return run

    def _extend(self, run: Run, window: _Window, first: int, after: int) -> None:
        if first < after:
            run.add(window.characters[first:after])
            end = window.in_text(after - 1) + 1
            end += window.text.startswith(b"=", end) + window.text.startswith(b"==", end)
            run.end = int(window.places[end])

    def finish(self) -> Iterator[Run]:
        run, self.run = self.run, None
        if run is None:
            return
        with closing(run.characters):
            if run.length < SHORTEST_RUN:
                return
            if not run.parts and run.suffix not in HARMLESS:
                _look_inside(run)
            if run.parts or run.suffix in HARMLESS:
                yield run


class _PercentSearch:
    """For a data URL without base64. Its run holds the decoded bytes."""

    def __init__(self) -> None:
        self.run: Run | None = None

    def read(self, window: bytes, offset: int, own: range) -> Iterator[Run]:
        position, stop = (self.run.end if self.run else own.start) - offset, own.stop - offset
        while position < stop:
            if self.run is None:
                found = _PERCENT_START.search(window, position)
                if found is None or found.start() >= stop:
                    return
                position = found.start("file") if found["file"] else found.end()
                suffix = suffix_by_content(unquote_to_bytes(window[position : position + 512]))
                if suffix is None or b"%00" not in window[position : position + _CONTEXT_BYTES]:
                    position = found.end()
                    continue
                self.run = Run(_PERCENT, offset + position, offset + found.start(), suffix=suffix)
                self.run.parts = {} if suffix in HARMLESS else {0: 0}
            ending = _END_OF_URL.search(window, position)
            end = ending.start() if ending else len(window)
            if not ending and (cut := window.rfind(b"%", max(position, end - 2))) >= 0:
                end = cut
            self.run.add(unquote_to_bytes(window[position:end]))
            self.run.end, position = offset + end, end
            if not ending:
                return
            yield from self.finish()

    def finish(self) -> Iterator[Run]:
        run, self.run = self.run, None
        if run is not None:
            with closing(run.characters):
                yield run


class _ArraySearch:
    def __init__(self) -> None:
        self.run: Run | None = None
        self._end = 0

    def read(self, text: bytes, places: Indices, own: range) -> Iterator[Run]:
        """A run takes in the context after its block, but for a last number that may be cut."""
        position = int(places.searchsorted(max(self._end, own.start - _CONTEXT_BYTES)))
        high = int(places.searchsorted(own.stop))
        stop = len(text) if high >= len(text) else max(high, text.rfind(b","))
        if self.run and (more := NEXT_NUMBERS.match(text, position, stop)):
            self.run.add(bytes_of(more[0]))
            position = more.end()
            self.run.end = self._end = int(places[position])
        if self.run and position >= high:
            return
        for array in ARRAY.finditer(text, position, stop):
            if array.start() >= high:
                break
            data = bytes_of(array[0]) if len(array[0]) >= 2 * SHORTEST_RUN else b""
            if (suffix := suffix_by_content(data)) or ANY_SIGNATURE.search(data):
                yield from self.finish()
                start, self._end = int(places[array.start()]), int(places[array.end()])
                self.run = Run(_DECIMAL, start, start, self._end, suffix)
                self.run.add(data)
        if self._end < own.stop:
            yield from self.finish()

    def finish(self) -> Iterator[Run]:
        run, self.run = self.run, None
        if run is not None:
            with closing(run.characters):
                if run.suffix not in HARMLESS:
                    run.note_file_at(0)
                yield run


def _look_inside(run: Run) -> None:
    """For a run without a signature, which may be encoded twice or have lost its start."""
    group = run.encoding.group
    for first in range(group if run.length >= _LONGEST_WORD else 0):
        if any(map(is_dense_text, run.decoded(first))) and any(
            inner.parts for inner in runs_in(run.decoded(first))
        ):
            run.note_file_at(first)
            return
    if run.suffix is None and (run.declared or run.is_broken_off):
        run.note_file_at(0)


def holds_encoded_file(text: str) -> bool:
    """For a string, which has no members. Is asked of every post, so it must be quick."""
    if len(text) < 2 * SHORTEST_RUN:
        return False
    data = text.encode("ascii", "replace")
    if len(data) < _LONGEST_POST and b"\1" * LONG_LINE not in data.translate(_IS_NOT_SPACE):
        return False
    try:
        return any(run.parts for run in runs_in([data]))
    except Unreadable:
        return True


def without_runs(blocks: Iterable[str], again: Iterable[str]) -> Iterator[str]:
    """The text with spaces for its encoded files, fonts and keys. `again` is the same text."""
    ranges: list[tuple[int, int]] = []
    with suppress(Unreadable):  # the search for members meets the same limit, and reports it
        runs = runs_in(block.encode("ascii", "replace") for block in again)
        ranges.extend((run.label_start, run.end) for run in runs)
    ranges.sort(reverse=True)
    offset = 0
    for block in blocks:
        pieces, position = [], 0
        while ranges and ranges[-1][0] < offset + len(block):
            start, end = (min(max(it - offset, position), len(block)) for it in ranges[-1])
            pieces += [block[position:start], " " * (end - start)]
            position = end
            if ranges[-1][1] > offset + len(block):
                break
            ranges.pop()
        yield "".join([*pieces, block[position:]])
        offset += len(block)
