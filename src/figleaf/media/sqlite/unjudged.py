"""Tells whether the free space of a database holds what may be a picture that was not judged.

Most such data is an old copy of a live row. It is told by samples of eight bytes, taken at places
that depend only on the content, so that a copy has the same ones wherever it lies.
"""

import re
from array import array
from collections import Counter
from collections.abc import Iterable
from itertools import compress, repeat

import numpy as np
from numpy.typing import NDArray

_WINDOW_BYTES, _LEAST_BYTES = 1000, 470  # the smallest page has room for the latter
_SAMPLES, _SAMPLE_BYTES = 8, 8
_MOST_WINDOWS = 1 << 19
_BATCH_BYTES = 1 << 20
_ENCODED = re.compile(rb"[A-Za-z0-9+/_=\\\r\n,-]++")
_LEAST_ENCODED_VALUES, _LEAST_VALUES = 10, 32
_MOST_COINCIDENCE = 1 / 160  # of two bytes. It is 1/256 in noise, and higher in a table's rows
_MOST_ZEROS, _LEAST_UNDECODED = 0.4, 0.05


class Suspects:
    def __init__(self) -> None:
        self._samples = bytearray()
        self._slots, self._sizes = array("q"), array("H")

    def note(self, slot: int, data: bytes, is_one_value: bool) -> None:
        """`is_one_value` if it is from an overflow page, where no other rows lie."""
        if len(data) < (_LEAST_BYTES if is_one_value else _WINDOW_BYTES):
            return
        for start in range(0, len(data) - _LEAST_BYTES + 1, _WINDOW_BYTES):
            window = data[min(start, max(0, len(data) - _WINDOW_BYTES)) :][:_WINDOW_BYTES]
            if len(self._slots) > _MOST_WINDOWS or not _may_be_picture(window, is_one_value):
                continue
            if count := (samples := _samples(window)).size:
                self._samples += samples[np.arange(_SAMPLES) * count // _SAMPLES].tobytes()
                self._slots.append(slot)
                self._sizes.append(len(window))

    def outside(self, judged: Iterable[bytes]) -> Counter[int]:
        """For each slot, how many of its bytes have no copy in `judged`."""
        sizes: Counter[int] = Counter()
        is_compared = 0 < len(self._slots) <= _MOST_WINDOWS
        is_new = self._are_new(judged) if is_compared else repeat(True)
        for slot, size in compress(zip(self._slots, self._sizes, strict=True), is_new):
            sizes[slot] += size
        return sizes

    def _are_new(self, judged: Iterable[bytes]) -> Iterable[bool]:
        values, places = np.unique(np.frombuffer(self._samples, "<u8"), return_inverse=True)
        is_seen, batch = np.zeros(values.size, np.bool_), bytearray()

        def look() -> None:
            found = np.sort(_samples(bytes(batch)))
            nearest = values.searchsorted(found).clip(max=values.size - 1)
            is_seen[nearest[values[nearest] == found]] = True
            batch.clear()

        for block in judged:
            batch += block
            if len(batch) >= _BATCH_BYTES:
                look()
        look()
        return map(bool, is_seen[places].reshape(-1, _SAMPLES).mean(axis=1) < 0.5)


def _may_be_picture(data: bytes, is_one_value: bool) -> bool:
    if data.count(0) > _MOST_ZEROS * len(data):
        return is_one_value and _is_encoded(data.replace(b"\0", b""))  # UTF-16
    if _is_encoded(data):
        return True
    if data.decode(errors="replace").count("\ufffd") < _LEAST_UNDECODED * len(data):
        return False
    counts = np.bincount(np.frombuffer(data, np.uint8))
    if is_one_value:  # so its pixels need not be compressed
        return bool(np.count_nonzero(counts) >= _LEAST_VALUES)
    return bool(counts @ (counts - 1) < _MOST_COINCIDENCE * len(data) ** 2)


def _is_encoded(data: bytes) -> bool:
    is_long = len(data) >= _LEAST_BYTES
    return is_long and bool(_ENCODED.fullmatch(data)) and len(set(data)) >= _LEAST_ENCODED_VALUES


def _samples(data: bytes) -> NDArray[np.uint64]:
    """About one place in 16."""
    if (count := len(data) - _SAMPLE_BYTES + 1) <= 0:
        return np.zeros(0, np.uint64)
    octets = np.frombuffer(data, np.uint8)
    places = ((octets[:count] * np.uint8(5) + octets[1 : count + 1]) & 15 == 7).nonzero()[0]
    samples: NDArray[np.uint64] = np.ndarray(count, "<u8", data, strides=(1,))[places]
    return samples
