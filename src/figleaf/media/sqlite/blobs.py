"""Which blobs can be judged, and a count of those that cannot."""

import re
from contextlib import suppress
from functools import partial
from io import BytesIO
from typing import BinaryIO

import filetype

from figleaf.media.archives.compressed import LZMA, ZLIB
from figleaf.media.image.reader import identify
from figleaf.media.sqlite.search import Search
from figleaf.media.text.encoded import runs_in
from figleaf.options import SIGNATURE_BYTES

LEAST_PICTURE_BYTES = 1024
_BLOCK_BYTES = 1 << 16
_ENCODED = re.compile(rb"[A-Za-z0-9+/_=-]{2000,}+")
_WORDS = re.compile(rb" [a-z]{2,12}+,? [A-Za-z']{1,12}+,? [a-z]{2}")


def is_compressed(value: bytes) -> bool:
    """In a format that the search does not find."""
    return ZLIB.begins(value) or LZMA.begins(value)


def is_known(blob: BinaryIO, search: Search) -> bool:
    blob.seek(0)
    if filetype.guess(head := blob.read(SIGNATURE_BYTES)):
        return True
    with suppress(Exception):  # Pillow's readers raise nearly anything on bad bytes
        if identify(BytesIO(head), ()):
            return True
    return any(not it.offset for it in search.finds(BytesIO(head)))


def is_unknown_encoded(head: bytes) -> bool:
    return bool(_ENCODED.fullmatch(head)) and len(set(head)) > 2 and not any(runs_in([head]))


class Unjudged:
    """The blobs of one column that are of no known type."""

    def __init__(self) -> None:
        self._large = self._with_words = 0
        self._first: int | None = None

    def add(self, rowid: int, blob: BinaryIO) -> None:
        blob.seek(0)
        head = blob.read(_BLOCK_BYTES)
        if len(head) >= LEAST_PICTURE_BYTES:
            rest = iter(partial(blob.read, _BLOCK_BYTES), b"")
            if head.strip(head[:1]) or any(it.strip(head[:1]) for it in rest):  # or it is blank
                self.add_unknown(rowid)
        elif _WORDS.search(head):
            self._with_words += 1
            self._note(rowid)

    def add_unknown(self, rowid: int) -> None:
        self._large += 1
        self._note(rowid)

    def _note(self, rowid: int) -> None:
        self._first = rowid if self._first is None else min(self._first, rowid)

    def reason(self) -> str | None:
        counts = (
            (self._large, "of no known type and large enough to be a picture"),
            (self._with_words, "with words among binary data"),
        )
        parts = [f"{n:,} blob{'s' * (n > 1)} {what}" for n, what in counts if n]
        return f"not judged: {', and '.join(parts)}, from row {self._first}" if parts else None
