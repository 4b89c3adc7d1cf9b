"""Bytes that are written as a list of decimal numbers, as JSON has them from Node or Java."""

import re
from itertools import compress

import numpy as np

_KEY = re.compile(rb'"\d{1,10}+": ?')  # JSON.stringify writes a Uint8Array as an object
_NUMBER = rb"-?\d{1,3}+(?![\d.])"
NEXT_NUMBERS = re.compile(rb"(?:\s{0,80}+,\s{0,80}+(?:%b)?%b)++" % (_KEY.pattern, _NUMBER))
ARRAY = re.compile(rb"(?<![\d.-])%b%b" % (_NUMBER, NEXT_NUMBERS.pattern))
_DIGITS = re.compile(rb"-?\d+")
_LAYOUT = b"\0\t\n\r \\nrt"  # also as it is escaped in a string
_IS_OF_LIST = bytes(byte in b'0123456789,-":' for byte in range(256))
_LEAST_CHARACTERS, _STRIDE = 160, 5
_MAGICS = (
    *(b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"RIFF", b"ftyp", b"\x1aE\xdf\xa3", b"II*\0", b"MM\0*"),
    *(b"8BPS", b"\x0cjP ", b"\x0cJXL", b"OggS", b"PK\3\4", b"\x1f\x8b\x08", b"7z\xbc\xaf", b"Rar!"),
    *(b"%PDF", b"\xfd7zX", b"(\xb5/\xfd", b"1AY&", b"\xd0\xcf\x11\xe0", b"6\0\0\0("),
)
_WORD_BYTES = 8
_SPELLINGS = [
    ",".join(map(str, np.frombuffer(it, kind))).encode() + b","
    for it in _MAGICS
    for kind in (np.uint8, np.int8)
]
_WORDS = np.frombuffer(b"".join(it[:_WORD_BYTES] for it in _SPELLINGS), "<u8")
_MULTIPLIER, _SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(48)
_IS_HASH = np.zeros(1 << 16, np.bool_)
_IS_HASH[_WORDS * _MULTIPLIER >> _SHIFT] = True


def has_byte_array(data: bytes) -> bool:
    """Whether a list of numbers may spell a file's signature. Is asked of all text."""
    sample = data[::_STRIDE].translate(_IS_OF_LIST, _LAYOUT)
    if b"\1" * (_LEAST_CHARACTERS // _STRIDE) not in sample or b"," not in data:
        return False
    packed = data.translate(None, _LAYOUT)
    packed = (_KEY.sub(b"", packed) if b"{" in packed and b'{"0":' in packed else packed) + bytes(8)
    octets = np.frombuffer(packed, np.uint8)[:-_WORD_BYTES]
    # A number begins after a comma, a bracket, a quote or a colon.
    is_gap = (octets - np.uint8(ord("-"))) > ord("9") - ord("-")
    starts = np.append(0, is_gap.nonzero()[0] + 1)
    words = np.ndarray(len(octets) + 1, "<u8", packed, strides=(1,))[starts]
    likely = words[_IS_HASH.take((words * _MULTIPLIER >> _SHIFT).astype(np.intp))]
    return any(it in packed for it in compress(_SPELLINGS, np.isin(_WORDS, likely)))


def bytes_of(numbers: bytes) -> bytes:
    """Java's bytes have a sign."""
    return bytes(int(it) & 0xFF for it in _DIGITS.findall(_KEY.sub(b"", numbers)))
