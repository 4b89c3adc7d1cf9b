"""Where text is dense enough to be encoded data, and which of its lines belong together."""

import string
from functools import partial
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from figleaf.media.text.escapes import UUENCODED_LINES, Indices

SHORTEST_RUN = 80  # characters: 60 bytes hold a picture of one pixel at most
_LONG_LINE = 24
_WIDEST_GAP, _WIDEST_GAP_IN_A_LINE = 256, 8
_BLOCK_BYTES = 1 << 16
_STRIDE = 7  # odd, so that it meets the letters of UTF-16
_CELL, _LEAST_DENSITY = 32, 20
_IS_PRINTABLE = bytes(chr(byte) in string.printable for byte in range(256))
_WRAPPING = b"\0\t\n\r \"'`,>*"
_DENSITY = bytes(
    1 if it.isupper() or it.isdigit() else 0 if it.islower() or it in b"+/-_=\\%&#;" else 256 - 4
    for it in (bytes([byte]) for byte in range(256))
)


def may_be_encoded(data: bytes) -> bool:
    """Half of base64 is capitals and digits, and none of it is punctuation."""
    if b"\1" * (SHORTEST_RUN // _STRIDE) not in data[::_STRIDE].translate(_IS_PRINTABLE, b"\0"):
        return False
    packed = data.translate(_DENSITY, _WRAPPING)
    cells = np.frombuffer(packed, np.int8, len(packed) // _CELL * _CELL).reshape(-1, _CELL)
    density = np.einsum("ij->i", cells).astype(np.int16)
    is_dense = (density[1:] + density[:-1] >= _LEAST_DENSITY).any()
    return bool(is_dense or UUENCODED_LINES.search(data))


def is_dense_anywhere(file: BinaryIO) -> bool:
    file.seek(0)
    return any(map(may_be_encoded, iter(partial(file.read, _BLOCK_BYTES), b"")))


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
    is_long, is_as_long = lengths >= _LONG_LINE, _repeats(lengths)
    is_same_gap = _repeats(gaps << 8 | mark)
    is_closed = np.isin(mark, list(b"\"'<)=")) & (gaps > 1)
    is_ragged = is_long & _at(is_long, -1) & ~_at(is_as_long, -1)
    is_wrapped = is_as_long | _at(is_long, 1) & is_long
    goes_on: NDArray[np.bool_] = (
        is_long & _at(is_long, 1) & (has_break | (gaps <= _WIDEST_GAP_IN_A_LINE))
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
