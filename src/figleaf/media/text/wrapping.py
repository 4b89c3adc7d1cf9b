"""Where text is dense enough to be encoded data, and which of its lines belong together."""

import re
import string
from functools import partial
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from figleaf.media.text.byte_arrays import has_byte_array
from figleaf.media.text.escapes import UUENCODED_LINES, Indices

SHORTEST_RUN = 80  # characters: 60 bytes hold a picture of one pixel at most
LONG_LINE = 24
_WIDEST_GAP, _WIDEST_GAP_IN_A_LINE = 256, 8
_BLOCK_BYTES = 1 << 16
_TEXT_STRIDE, _BINARY_STRIDE = 7, 31  # of a first look; odd, to meet the letters of UTF-16
_CELL, _FEW_BYTES = 32, 4096
_WRAPPING = b"\0\t\n\r \"'`,>*"
_UPPER, _LOWER, _ESCAPING = string.ascii_uppercase, string.ascii_lowercase, "=\\%&#;"
_CLASS = bytes(
    (it in _UPPER) + 2 * (it in _LOWER) + 3 * (it in _ESCAPING) for it in map(chr, range(256))
)
_WEIGHT = bytes(
    1 if it in _UPPER + string.digits else 0 if it in f"{_LOWER}{_ESCAPING}+/-_" else 256 - 4
    for it in map(chr, range(256))
)  # as signed bytes
_IS_PRINTABLE = bytes(chr(byte) in string.printable for byte in range(256))
PERCENT_ENCODED = re.compile(rb"%00[^\s\"<>]{80}")  # no text has a zero byte, and all media do
_PLAIN_HEADER = re.compile(rb"AAAAAAAA|0000002800")  # a bitmap may begin with one colour


class _Density(NamedTuple):
    """Half of base64 is capitals and digits, none of it is punctuation, and most of its
    characters are of another class than the one before."""

    characters: int
    least_weight: int
    least_changes: int


_IN_TEXT = _Density(characters=128, least_weight=50, least_changes=44)
_IN_BINARY = _Density(characters=512, least_weight=250, least_changes=200)


def is_dense_text(data: bytes) -> bool:
    """Whether it has a stretch that is worth decoding."""
    if b"%" in data and PERCENT_ENCODED.search(data):
        return True
    sample = data[::_TEXT_STRIDE].translate(_IS_PRINTABLE, b"\0")
    is_text = b"\1" * (_IN_TEXT.characters // _TEXT_STRIDE) in sample
    return is_text and (_is_dense(data, _IN_TEXT) or has_byte_array(data))


def has_dense_string(data: bytes) -> bool:
    """For binary files. It asks for more, since programs are full of tables and symbols."""
    size, sample = _IN_BINARY.characters, data[::_BINARY_STRIDE].translate(_IS_PRINTABLE)
    is_string = b"\1\0" * (size // _BINARY_STRIDE) in sample
    if not is_string and b"\1" * (size // _BINARY_STRIDE) in sample:
        cells = np.frombuffer(data, np.uint8, len(data) // _CELL * _CELL).reshape(-1, _CELL)
        is_unbroken = np.einsum("ij->i", (cells == 0).view(np.uint8)) == 0
        is_string = b"\1" * (size // _CELL - 1) in is_unbroken.tobytes()
    return is_string and _is_dense(data, _IN_BINARY)


def _is_dense(data: bytes, density: _Density) -> bool:
    size, least_weight, least_changes = density
    weights = data.translate(_WEIGHT, _WRAPPING)
    if len(data) < _FEW_BYTES and weights.count(1) < least_weight:  # NumPy takes longer
        return False
    if (is_heavy := _sums(np.frombuffer(weights, np.int8), size) >= least_weight).any():
        packed = data.translate(None, _WRAPPING)
        classes = np.frombuffer(packed.translate(_CLASS), np.int8)
        changes = np.append(classes[1:] != classes[:-1], False).view(np.int8)
        if (is_heavy & (_sums(changes, size) >= least_changes)).any():
            return True
        if density is _IN_TEXT and _PLAIN_HEADER.search(packed):
            return True
    return bool(UUENCODED_LINES.search(data.replace(b"\0", b"") if density is _IN_TEXT else data))


def _sums(values: NDArray[np.int8], size: int) -> Indices:
    """Of each `size` in a row, a cell apart."""
    cells = values[: len(values) // _CELL * _CELL].reshape(-1, _CELL)
    totals = np.append(0, np.einsum("ij->i", cells)).cumsum()
    sums: Indices = totals[size // _CELL :] - totals[: -size // _CELL]
    return sums


def is_dense_anywhere(file: BinaryIO) -> bool:
    file.seek(0)
    return any(map(is_dense_text, iter(partial(file.read, _BLOCK_BYTES), b"")))


class Lines(NamedTuple):
    """The unbroken rows of an alphabet's characters in a text."""

    starts: Indices
    lengths: Indices
    runs: list[tuple[int, int]]
    """The first line of each run, and the one after its last."""


def lines_of(text: bytes, is_in_alphabet: NDArray[np.bool_]) -> Lines:
    edges = np.flatnonzero(np.diff(is_in_alphabet, prepend=False, append=False))
    starts, ends = edges[::2], edges[1::2]
    lengths = ends - starts
    if not len(starts):
        return Lines(starts, lengths, [])
    afters = np.flatnonzero(~_goes_on(np.frombuffer(text + b"\0", np.uint8), starts, ends)) + 1
    firsts = np.append(0, afters[:-1])
    is_long = np.add.reduceat(lengths, firsts) >= SHORTEST_RUN
    runs = zip(firsts[is_long].tolist(), afters[is_long].tolist(), strict=True)
    return Lines(starts, lengths, list(runs))


def _goes_on(text: NDArray[np.uint8], starts: Indices, ends: Indices) -> NDArray[np.bool_]:
    """Whether each line's run continues in the next. It must not take in the words after it."""
    lengths, gaps, mark = ends - starts, np.append(starts[1:], len(text)) - ends, text[ends]
    breaks = np.flatnonzero((text == ord("\n")) | (text == ord("\r")))
    has_break = np.searchsorted(breaks, ends + gaps) > np.searchsorted(breaks, ends)
    is_bare = (mark == ord("\n")) | (mark == ord("\r"))
    is_long, is_as_long = lengths >= LONG_LINE, _repeats(lengths)
    is_same_gap = _repeats(gaps << 8 | mark)
    is_closed = np.isin(mark, list(b"\"'<)=")) & (gaps > 1)
    is_ragged = is_long & _at(is_long, -1) & ~_at(is_as_long, -1)
    is_wrapped = is_as_long | _at(is_long, 1) & is_long
    goes_on: NDArray[np.bool_] = (
        is_long & _at(is_long, 1) & (has_break | (gaps <= _WIDEST_GAP_IN_A_LINE))
        | is_as_long & _at(is_as_long, 1) & _at(is_as_long, 2)
        # To a last line,
        | is_same_gap & (is_as_long | is_ragged)
        | is_long & is_bare & _at(is_closed, 1)
        # from a first line,
        | _at(is_same_gap, 1) & (_at(is_wrapped, 1) | _at(is_same_gap & is_as_long, 2))
        | is_bare & _at(is_long, 1)
        # and over one short line.
        | is_long & is_bare & _at(is_bare, 1) & _at(is_long, 2)
    ) & ((mark != ord("=")) & (gaps <= _WIDEST_GAP))
    goes_on[-1] = False
    return goes_on


def _repeats(values: Indices) -> NDArray[np.bool_]:
    return np.append(False, values[1:] == values[:-1])


def _at(flags: NDArray[np.bool_], step: int) -> NDArray[np.bool_]:
    """Those of the line that is `step` further on."""
    padded = np.concatenate(([False] * 2, flags, [False] * 2))
    return padded[2 + step : 2 + step + len(flags)]
