"""A file inside another, and how much one container may give."""

import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from io import BytesIO
from typing import BinaryIO, NamedTuple, cast

from figleaf.encoding import ByteStream
from figleaf.fileio import writing_temporary
from figleaf.media import limits
from figleaf.media.containers.window import SharedFile
from figleaf.media.contents import Progress
from figleaf.media.errors import NotMedia, Unreadable, describe

IN_MEMORY_BYTES = 32 << 20
_BLOCK_BYTES = 16 << 10  # small, since a decompressor drops the block in which it meets damage
_BYTES_A_MEMBER = 4096  # so that a bomb of empty files is one too
FREE_PIXELS, PIXELS_A_BYTE = 500_000_000, 500  # what the pictures in a file may decode to
# A scanned page or a screenshot may take next to no bytes, so this much of each counts for less.
_PAGE_PIXELS, _PAGE_DISCOUNT = 50_000_000, 16


class Role(Enum):
    FILE = auto()
    DOCUMENT_PART = auto()
    """Of a document: worth listing unless it is without words."""
    BOILERPLATE = auto()
    """Styles, fonts and the like: worth listing only if something is found or hidden in it."""
    RENDERED_PAGE = auto()
    """A picture that figleaf made: worth listing unless it is clean."""
    EMBEDDED = auto()
    """Found by a search, or a preview: worth listing unless it repeats its holder's picture."""
    LAYER = auto()
    """A hidden part of its holder's picture, such as a layer: worth listing unless it is clean."""
    REPEAT = auto()
    """Another rendering of its holder's picture: worth listing if it alone is not clean."""


class MailHeaders(NamedTuple):
    sender: str | None
    date: datetime | None
    subject: str | None


@dataclass
class Member:
    name: str
    content: BinaryIO | NotMedia | Unreadable
    """Or why there is none. Whoever takes the member closes it, and keeps its container
    open until then."""
    modified: float | datetime | None = None
    """Seconds since 1970, or a date and time, which has no zone if the container gives none."""
    damage: str | None = None
    """Why the content is incomplete."""
    role: Role = Role.FILE
    page_starts: list[int] = field(default_factory=list)
    """Character offsets, in the text of a PDF."""
    offset: int | None = None
    """Where it begins in its holder, if a search found it."""
    mail: MailHeaders | None = None
    """Of the message that it belongs to. Its own members inherit them."""
    password_line: int | None = None
    """Of the password that opened it."""


Members = Iterator[Member]
"""Raises `NotMedia` or `Unreadable` where it cannot go on; what it gave before stays good."""


class TooLarge(Unreadable):
    def __init__(self, limit: int) -> None:
        super().__init__(f"too large: it expands past the limit of {limit:,} bytes", "other")


class Usage(NamedTuple):
    spent: int
    most_required: int
    pixels: int
    decoded: int


class ExpansionBudget:
    """What one file on disk may expand to, over all the levels inside it."""

    def __init__(self, size: int, progress: Progress, only: str | None = None) -> None:
        """`only` is the path of the one member that is sought, if the others are of no use."""
        self._only = only
        self._size, self._progress = max(size, 1), progress
        self._limit = limits.FREE_EXPANSION_BYTES + limits.MAX_EXPANSION * size
        self._bytes = self._most_required = self._pixels = self._decoded = 0
        self._has_refused_pictures = False

    def widen(self, size: int) -> None:
        """For the other volumes of a split archive."""
        self._size += size
        self._limit += limits.MAX_EXPANSION * size

    def wants(self, name: str) -> bool:
        return self._only is None or f"!/{path_part(name)}" in self._only

    def require(self, size: int) -> None:
        self._most_required = max(self._most_required, self._bytes + size)
        if self._bytes + size > self._limit:
            raise TooLarge(self._limit)

    def spend(self, size: int = _BYTES_A_MEMBER) -> None:
        self.require(size)
        self._bytes += size
        self.report()

    def spend_pixels(self, pixels: int) -> None:
        limits.refuse_over(limits.MAX_IMAGE_PIXELS, pixels, "pixels", "image")
        self._pixels += pixels
        limits.refuse_over(limits.MAX_TOTAL_PIXELS, self._pixels, "pixels in all", "image")

    def spend_decoding(self, sizes: Iterable[tuple[int, int, int]]) -> None:
        """For one member's widths, heights and frames. If it raises, smaller ones may still fit."""
        cost = sum(_decoding_cost(width * height) * frames for width, height, frames in sizes)
        if self._decoded + cost > self._most_decoded:
            self._has_refused_pictures = True
            limit = f"the limit of {self._most_decoded:,} pixels for a file of this size"
            raise Unreadable(f"too large: with it, the pictures in the file pass {limit}", "image")
        self._decoded += cost

    @property
    def _most_decoded(self) -> int:
        return FREE_PIXELS + PIXELS_A_BYTE * self._size

    def usage(self) -> Usage | None:
        """None if a limit was reached."""
        is_within = self._most_required <= self._limit and self._pixels <= limits.MAX_TOTAL_PIXELS
        if not is_within or self._has_refused_pictures:
            return None
        return Usage(self._bytes, self._most_required, self._pixels, self._decoded)

    def absorb(self, usage: Usage) -> bool:
        """Spends what another budget did, if the same work would have been allowed by this one."""
        pixels, decoded = self._pixels + usage.pixels, self._decoded + usage.decoded
        if self._bytes + usage.most_required > self._limit or pixels > limits.MAX_TOTAL_PIXELS:
            return False
        if decoded > self._most_decoded:
            return False
        self._pixels, self._decoded = pixels, decoded
        self.spend(usage.spent)
        return True

    def report(self, _: float = 0.0) -> None:
        self._progress(min(1.0, self._bytes / self._size))


def _decoding_cost(pixels: int) -> int:
    return min(pixels, _PAGE_PIXELS) // _PAGE_DISCOUNT + max(0, pixels - _PAGE_PIXELS)


class _Blocks:
    """A member's bytes up to any damage, each block paid for as it is read."""

    def __init__(self, stream: ByteStream, spend: Callable[[int], None]) -> None:
        self._stream, self._spend = stream, spend
        self.damage: str | None = None
        self.size = 0

    def __iter__(self) -> Iterator[bytes]:
        while True:
            try:
                block = self._stream.read1(_BLOCK_BYTES)
            except TooLarge:
                raise
            except Exception as error:  # each decompressor has its own kinds
                block, self.damage = b"", f"it is damaged or cut short: {describe(error)}"
            if not block:
                return
            self._spend(len(block))
            self.size += len(block)
            yield block


class Spool:
    """A copy in memory, or in a file without a name."""

    def __init__(self) -> None:
        self._copy: BinaryIO = BytesIO()
        self._fault: Unreadable | None = None

    def write(self, block: bytes) -> bool:
        """False if there is no room."""
        if isinstance(self._copy, BytesIO) and self._copy.tell() + len(block) <= IN_MEMORY_BYTES:
            self._copy.write(block)
            return True
        try:
            with writing_temporary() as folder:
                if isinstance(self._copy, BytesIO):
                    block = self._copy.getvalue() + block
                    self._copy = cast(BinaryIO, tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
                self._copy.write(block)
                self._copy.flush()
        except OSError as error:
            self._fault = Unreadable(f"cannot be unpacked: {describe(error)}", "other")
            self.close()
        return self._fault is None

    def close(self) -> None:
        with suppress(OSError):  # it would flush again
            self._copy.close()

    def member(self, name: str, damage: str | None = None) -> Member:
        return Member(name, self._fault) if self._fault else _member(name, self._copy, damage)


def _member(name: str, content: BinaryIO, damage: str | None) -> Member:
    if damage and not content.seek(0, os.SEEK_END):
        return Member(name, Unreadable(damage, "other"))
    content.seek(0)
    return Member(name, content, damage=damage)


def unpack(name: str, stream: ByteStream, spend: Callable[[int], None]) -> Member:
    """Copies it. What precedes any damage is kept."""
    spool, blocks = Spool(), _Blocks(stream, spend)
    try:
        all(map(spool.write, blocks))
    except TooLarge:
        spool.close()
        raise
    return spool.member(name, blocks.damage)


def in_place(
    name: str, stream: ByteStream, spend: Callable[[int], None], container: SharedFile, start: int
) -> Member:
    """For a member that is stored as it is, from `start`. `stream` is read only for its checks."""
    deque(blocks := _Blocks(stream, spend), maxlen=0)
    return _member(name, container.window(start, blocks.size), blocks.damage)


def path_part(name: str) -> str:
    """So that no name imitates a nested path."""
    return name.replace("!/", "!\\")


def encrypted(were_passwords_tried: bool = False) -> NotMedia:
    if were_passwords_tried:
        return NotMedia("encrypted, and none of the given passwords opens it", "encrypted")
    return NotMedia("encrypted, so it cannot be read without its key", "encrypted")


def device() -> NotMedia:
    return NotMedia("not a regular file", "pipe or device")


def link() -> NotMedia:
    return NotMedia("a link, which is not followed", "link")
