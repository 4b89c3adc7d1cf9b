"""Undoes what programs do to base64 when they write it into other text."""

import html
import re
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]
_Undo = Callable[[re.Match[bytes]], bytes]
BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
UUENCODED_LINES = re.compile(rb"\nM[ -`]{60}(?:\r?\nM[ -`]{60})++(?:\r?\n[!-L][ -`]{2,60})?")

_MOST_LAYERS = 4  # as in a URL in a script in an attribute in JSON
_GONE = b"\1"  # fills the place of an escape, so that offsets stay as they are
_FROM_UUENCODE = bytes.maketrans(bytes(range(32, 97)), BASE64 + b"A")
_SPACES = {b"n": b"\n", b"r": b"\r", b"t": b"\t"}
_SOFT_BREAK = re.compile(rb"=\r?\n")
_SOFT_BREAK_COLUMNS, _LONGEST_LINE = range(70, 77), 88
_JOIN = rb"\s{0,80}+(?:\+|&(?: _)?|\|\|)\s{0,80}+[\"'`]"
# Each branch begins with a plain character, which makes the search several times as fast.
_ESCAPE = re.compile(
    rb"\\(?:u[0-9a-fA-F]{4}|u\{[0-9a-fA-F]{2,6}\}|0[0-7]{2}|\r?\n|[nrt/\\\"'+=_-]"
    rb"|x[0-9a-fA-F]{2}(?![0-9a-f]{32}))"  # PostgreSQL puts one \x before a whole file
    rb"|%[0-9a-fA-F]{2}|&(?:#[0-9]{1,7};?|#[xX][0-9a-fA-F]{1,6};|[a-zA-Z]{2,10};)"
    rb"|=(?:3D|2[027BCF]|3B|0[9AD])|<[bB][rR] ?/?>"
    rb"|\"%b|'%b|`%b".replace(b"%b", _JOIN)
)
_BYTE_ARRAY = re.compile(rb"0x[0-9a-fA-F]{2}(?:,\s{0,80}+0x[0-9a-fA-F]{2}){7,}+")
_OPENING = re.compile(rb"base64,(?:\s{0,80}+[\w+/]){32}")  # in which browsers pass over spaces
_COMMENT_MARK = re.compile(rb"//(?<=[\n\t ]//)/? ")  # its characters are those of base64
_SEPARATORS = bytes.maketrans(b", \t\r\n\f\v", 7 * _GONE)


def unescaped(data: bytes) -> tuple[bytes, Indices]:
    """With where each byte that is left stood, and last where they all end."""
    places = np.arange(len(data) + 1)
    if b"\0" in data:
        data, places = _kept(data, places, ~_widening(np.frombuffer(data, np.uint8) == 0))
    data = data.replace(_GONE, b"\0")
    for pattern, undo in _ONCE:
        data, places = _undone(data, places, pattern, undo)
    for _ in range(_MOST_LAYERS):
        size = len(data)
        data, places = _undone(data, places, _ESCAPE, lambda it: _meaning(it[0]))
        if len(data) == size:
            break
    return data, places


def _widening(is_zero: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The zeros that UTF-16 and UTF-32 add to ASCII. Others end a string."""
    size, around = len(is_zero), np.pad(is_zero, 4)
    is_padding = around[5 : 5 + size] & around[6 : 6 + size] & around[7 : 7 + size]
    return is_zero & (around[:size] | around[8:]) & ~is_padding


def _undone(
    data: bytes, places: Indices, pattern: re.Pattern[bytes], undo: _Undo
) -> tuple[bytes, Indices]:
    data, count = pattern.subn(undo, data)
    return _kept(data, places, np.frombuffer(data, np.uint8) != 1) if count else (data, places)


def _kept(data: bytes, places: Indices, keep: NDArray[np.bool_]) -> tuple[bytes, Indices]:
    return np.frombuffer(data, np.uint8)[keep].tobytes(), places[np.append(keep, True)]


@lru_cache(4096)
def _meaning(escape: bytes) -> bytes:
    mark, rest = escape[:1], escape[1:]
    if mark == b"&":
        if (text := html.unescape(escape.decode())).endswith(";") and len(text) > 1:
            return escape
        meant = _ascii(ord(text[0]) if text else 0)
    elif mark in b"%=" or (mark == b"\\" and rest[:1] in b"ux"):
        meant = _ascii(int(rest.strip(b"ux{}"), 16))
    elif mark == b"\\" and rest.isdigit():
        meant = _ascii(int(rest, 8))
    elif mark == b"\\" and not rest.isspace():
        meant = _SPACES.get(rest, rest)
    else:
        meant = b"\n" if mark == b"<" else b""
    return meant.ljust(len(escape), _GONE)


def _ascii(code: int) -> bytes:
    return bytes([code]) if 1 < code < 128 else b"?"


def _without_soft_break(found: re.Match[bytes]) -> bytes:
    """Quoted-printable ends a full line with one, or several lines in a row. Others are padding."""
    source, at = found.string, found.start()
    line_end = source.rfind(b"\n", max(0, at - _SOFT_BREAK_COLUMNS.stop), at)
    around = source[max(0, at - _LONGEST_LINE) : at + _LONGEST_LINE]
    is_soft = at - line_end - 1 in _SOFT_BREAK_COLUMNS or around.count(found[0]) > 1
    is_soft = is_soft and source[at - 1 : at] != b"="
    return _GONE * len(found[0]) if is_soft else found[0]


def _as_base64(uuencoded: re.Match[bytes]) -> bytes:
    """Each line begins with the number of bytes that it holds."""
    lines = []
    for line in uuencoded[0].split(b"\n"):
        characters = -(-4 * (line[0] - 32) // 3) if line else 0
        lines.append(line[1 : 1 + characters].translate(_FROM_UUENCODE).ljust(len(line), _GONE))
    return b" " + _GONE.join(lines[1:])


_ONCE: tuple[tuple[re.Pattern[bytes], _Undo], ...] = (
    (UUENCODED_LINES, _as_base64),
    (_SOFT_BREAK, _without_soft_break),
    (_BYTE_ARRAY, lambda it: it[0].replace(b"0x", 2 * _GONE).translate(_SEPARATORS)),
    (_OPENING, lambda it: b"base64," + it[0][7:].translate(_SEPARATORS)),
    (_COMMENT_MARK, lambda it: b" " * len(it[0])),
)
