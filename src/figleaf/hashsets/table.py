"""Any number of hashes, sorted in a nameless temporary file that is mapped into memory."""

import tempfile
from collections.abc import Iterable

import numpy as np

_KEPT_DIGITS = 32  # all of an MD5, and as much of the longer hashes
_RECORD = np.dtype(f"S{_KEPT_DIGITS // 2 + 1}")  # and a byte for its tag


class HashTable:
    def __init__(self, batches: Iterable[tuple[list[str], int]]) -> None:
        """Each batch holds hashes in hexadecimal, and their tag from 0 to 254."""
        self._lengths: set[int] = set()
        with tempfile.TemporaryFile() as file:
            for hashes, tag in batches:
                self._lengths.update(map(len, hashes))
                end = f"{tag + 1:02x}"  # NumPy would strip a zero
                file.write(bytes.fromhex("".join([each[:_KEPT_DIGITS] + end for each in hashes])))
            file.flush()
            mapped = np.memmap(file, _RECORD, "r+") if file.tell() else np.empty(0, _RECORD)
        self._records = np.asarray(mapped)
        self._records.sort()

    def __len__(self) -> int:
        return len(self._records)

    def find(self, hashes: Iterable[str]) -> int | None:
        """The tag of the first that it holds."""
        for each in hashes:
            if len(each) in self._lengths:
                key = bytes.fromhex(each[:_KEPT_DIGITS])
                place = self._records.searchsorted(np.array(key, _RECORD))
                if place < len(self) and (record := bytes(self._records[place])).startswith(key):
                    return record[-1] - 1
        return None
