"""Files that are one compressed stream: gzip, bzip2, xz, zstd, zlib and lzma."""

import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from tarfile import BLOCKSIZE
from typing import BinaryIO, NamedTuple, cast

from figleaf.encoding import ByteStream, looks_like_text
from figleaf.media.archives import decoders
from figleaf.media.archives.decoders import Chunks, Decoded, Decompressor, blocks_of, read_exactly
from figleaf.media.archives.tar import is_tar, streamed_tar_members
from figleaf.media.containers.holder import ByteRanges, Holder
from figleaf.media.containers.members import ExpansionBudget, Members, unpack

_SKIPPABLE_FRAME = re.compile(rb"[\x50-\x5f]\x2a\x4d\x18(.{4})", re.DOTALL)
_HAS_EXTRA_FIELD = 0x4
_START_BYTES = 512
_MOST_PADDING_BYTES = 1 << 20
_TRIAL_BYTES = 1 << 16
_GIT_HEADER = re.compile(rb"(?:blob|commit|tag|tree) \d{1,20}\0")


class Compression(NamedTuple):
    signature: re.Pattern[bytes]
    decompressor: Callable[[], Decompressor]
    is_signature_weak: bool = False

    def begins(self, head: bytes) -> bool:
        """Where other files may begin with its signature, the start must decompress too."""
        if not (self.signature.match(head) and self.is_signature_weak):
            return bool(self.signature.match(head))
        decompressor = self.decompressor()
        with suppress(zlib.error, lzma.LZMAError, MemoryError):
            is_long = decompressor.decompress(head, _TRIAL_BYTES) and len(head) >= _START_BYTES
            return decompressor.eof or bool(is_long and not looks_like_text(head))
        return False

    def matches(self, holder: Holder) -> object:
        if self.is_signature_weak:
            return self.begins(holder.head)
        position = 0
        while self is ZSTD and (frame := _SKIPPABLE_FRAME.match(holder.head, position)):
            position = frame.end() + int.from_bytes(frame[1], "little")
            if position + 4 > len(holder.head):
                return self.signature.match(holder.read(position, 4))
        return self.signature.match(holder.head, position)

    def members(self, holder: Holder, budget: ExpansionBudget) -> Members:
        start = b""
        with suppress(Exception):  # unpacking meets the same fault, and reports it
            start = _Forward(Chunks(self._blocks(holder, ByteRanges(), budget))).read(BLOCKSIZE)
        stream = Chunks(self._blocks(holder, holder.covered, budget))
        if self is ZLIB and (header := _GIT_HEADER.match(start)):
            read_exactly(stream, header.end())
        elif len(start) == BLOCKSIZE and is_tar(start):
            yield from streamed_tar_members(cast(BinaryIO, _Forward(stream)), budget)
            return
        member = unpack(PurePath(holder.name).stem or "content", stream, budget.spend)
        if self is GZIP:
            member.modified = int.from_bytes(holder.head[4:8], "little") or None
        yield member

    def _blocks(
        self, holder: Holder, covered: ByteRanges, budget: ExpansionBudget
    ) -> Iterator[bytes]:
        """Of all the streams in a row. Whatever follows them is not theirs."""
        position = end = 0
        while position - end < _MOST_PADDING_BYTES:
            head = holder.shared.window(position, _START_BYTES).read()
            if self is ZSTD and (frame := _SKIPPABLE_FRAME.match(head)):
                end = position = position + frame.end() + int.from_bytes(frame[1], "little")
            elif head.startswith(b"\0"):
                position += len(head) - len(head.lstrip(b"\0"))
            elif (not position and self.is_signature_weak) or self.begins(head):
                source = holder.shared.stream(position, holder.size - position)
                stream, first = Decoded(source, self.decompressor()), position
                if self is GZIP and int.from_bytes(head[3:4]) & _HAS_EXTRA_FIELD:
                    first += 12 + int.from_bytes(head[10:12], "little")
                try:
                    yield from blocks_of(stream)
                finally:
                    covered.add(first, position + stream.used)
                end = position = position + stream.used
            else:
                return
            budget.spend(_START_BYTES * 2)  # so that a bomb of empty streams is one too


GZIP = Compression(
    re.compile(rb"\x1f\x8b\x08"), partial(decoders.Deflate, wbits=16 + zlib.MAX_WBITS)
)
BZIP2 = Compression(re.compile(rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)"), decoders.bzip2)
XZ = Compression(re.compile(rb"\xfd7zXZ\0"), decoders.xz)
ZSTD = Compression(re.compile(rb"\x28\xb5\x2f\xfd"), decoders.zstd)
_ZLIB_HEADERS = (it.to_bytes(2) for it in range(0, 1 << 15, 31) if it & 0x0F20 == 0x0800)
ZLIB = Compression(
    re.compile(b"|".join(map(re.escape, _ZLIB_HEADERS))),
    partial(decoders.Deflate, wbits=zlib.MAX_WBITS),
    is_signature_weak=True,
)
# Its settings, a window of whole pages, its size if that is known, and a first byte of zero.
LZMA = Compression(
    re.compile(rb"[\x01-\xe0]\0(?!\0{3})...(?:\xff{8}|(?!\0{5}).{5}\0{3})\0(?!\0{4})", re.DOTALL),
    decoders.lzma_alone,
    is_signature_weak=True,
)


class _Forward:
    """A file that seeks by reading on. A read gives what precedes any damage; the next raises."""

    def __init__(self, stream: ByteStream) -> None:
        self._stream, self._position = stream, 0

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def read(self, size: int) -> bytes:
        data = io.BytesIO()
        try:
            while data.tell() < size and (block := self._stream.read1(size - data.tell())):
                data.write(block)
        except Exception:
            if not data.tell():
                raise
        self._position += data.tell()
        return data.getvalue()

    def seek(self, position: int) -> int:
        while position > self._position and self.read(min(position - self._position, 1 << 16)):
            pass
        return self._position
