"""Decompressors as streams, none of which gives more than it is asked for or holds much more."""

import bz2
import io
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from figleaf.encoding import ByteStream
from figleaf.media import limits

BLOCK_BYTES = 16 << 10
_DEFLATE64_BYTES = 512  # its library takes no limit, and these can expand to 15 MB
_LEAST_WINDOW_BYTES = 4096


class Decompressor(Protocol):
    """As those of `bz2` and `lzma` are."""

    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


class Decoded:
    """One compressed stream."""

    def __init__(self, source: ByteStream, decompressor: Decompressor) -> None:
        self._source, self._decompressor, self._taken = source, decompressor, 0
        self.used = 0
        """How much of the source has been decompressed without a fault."""

    def read1(self, size: int, /) -> bytes:
        while not self._decompressor.eof:
            is_asking = self._decompressor.needs_input
            packed = self._source.read1(BLOCK_BYTES) if is_asking else b""
            self._taken += len(packed)
            block = self._decompressor.decompress(packed, size)
            self.used = self._taken - len(self._decompressor.unused_data)
            if block:
                return block
            if is_asking and not packed and not self._decompressor.eof:
                raise EOFError("the archive ends inside it")
        return b""


class Exact:
    """The next `size` bytes of a stream, which must be there, and match any CRC-32."""

    def __init__(self, source: ByteStream, size: int, crc: int | None = None) -> None:
        self._source, self._expected, self._crc = source, crc, 0
        self.left = size

    def read1(self, size: int, /) -> bytes:
        if self.left <= 0:
            if self._expected not in (None, self._crc):
                raise ValueError("its CRC does not match")
            return b""
        if not (block := self._source.read1(min(size, self.left))):
            raise EOFError("the archive ends inside it")
        self.left -= len(block)
        if self._expected is not None:
            self._crc = zlib.crc32(block, self._crc)
        return block


class Chunks:
    """A stream of what an iterator gives. After a fault, it keeps raising that."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._held = chunks, io.BytesIO()
        self._fault: Exception | None = None

    def read1(self, size: int, /) -> bytes:
        while not (block := self._held.read(size)):
            if self._fault:
                raise self._fault.with_traceback(None)
            try:
                self._held = io.BytesIO(next(self._chunks))
            except StopIteration:
                break
            except Exception as error:
                self._fault = error
        return block


def blocks_of(stream: ByteStream) -> Iterator[bytes]:
    while block := stream.read1(BLOCK_BYTES):
        yield block


def read_exactly(stream: ByteStream, size: int) -> bytes:
    return b"".join(blocks_of(Exact(stream, size)))


class Deflate:
    def __init__(self, wbits: int = -zlib.MAX_WBITS) -> None:
        self._inflater = zlib.decompressobj(wbits)
        self.eof, self.needs_input, self.unused_data = False, True, b""

    def decompress(self, data: bytes, max_length: int, /) -> bytes:
        inflater = self._inflater
        block = inflater.decompress(inflater.unconsumed_tail + data, max_length)
        self.eof, self.unused_data = inflater.eof, inflater.unused_data
        self.needs_input = not inflater.unconsumed_tail and len(block) < max_length
        return block


class Deflate64:
    def __init__(self) -> None:
        import inflate64

        self._inflater = inflate64.Inflater()
        self._piece = bytearray(_DEFLATE64_BYTES)  # reused: the library never frees its input
        self._packed, self._held = io.BytesIO(), io.BytesIO()
        self.eof, self.needs_input, self.unused_data = False, True, b""

    def decompress(self, data: bytes, max_length: int, /) -> bytes:
        if data:
            self._packed = io.BytesIO(data)
        while not (block := self._held.read(max_length)):
            if self._inflater.eof:
                self.eof, self.unused_data = True, self._packed.read()
                break
            if not (size := self._packed.readinto(self._piece)):
                break
            piece = self._piece if size == len(self._piece) else self._piece[:size]
            self._held = io.BytesIO(self._inflater.inflate(piece))
        self.needs_input = not block
        return block


class Ppmd:
    """Variant H is that of 7z, and variant I, which has a `restore_method`, that of ZIP."""

    unused_data = b""

    def __init__(self, order: int, memory: int, restore_method: int | None = None) -> None:
        import pyppmd

        if not 2 <= order <= 64 or memory < 2048 or restore_method not in (None, 0, 1):
            raise ValueError("its settings for PPMd are not valid")
        self._decoder = (
            pyppmd.Ppmd7Decoder(order, require_window(memory))
            if restore_method is None
            else pyppmd.Ppmd8Decoder(order, require_window(memory), restore_method)
        )
        self.eof, self.needs_input = False, True

    def decompress(self, data: bytes, max_length: int, /) -> bytes:
        if self.needs_input and not data:
            return b""
        block: bytes = self._decoder.decode(data, max_length)
        self.needs_input = len(block) < max_length
        return block


def require_window(size: int) -> int:
    if size > limits.MAX_WINDOW_BYTES:
        limit = limits.MAX_WINDOW_BYTES
        raise ValueError(f"it needs {size:,} bytes of memory, and the limit is {limit:,}")
    return size


def bzip2() -> Decompressor:
    return bz2.BZ2Decompressor()


def xz() -> Decompressor:
    return lzma.LZMADecompressor(lzma.FORMAT_XZ, limits.MAX_WINDOW_BYTES)


def lzma_alone() -> Decompressor:
    return lzma.LZMADecompressor(lzma.FORMAT_ALONE, limits.MAX_WINDOW_BYTES)


def zstd() -> Decompressor:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    most = limits.MAX_WINDOW_BYTES.bit_length() - 1
    return zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: most})


def lzma1(properties: bytes, size: int) -> Decompressor:
    """`size` is the most that it will give, past which a window is of no use."""
    rest, context_bits = divmod(properties[0], 9)
    settings = {"id": lzma.FILTER_LZMA1, "lc": context_bits, "lp": rest % 5, "pb": rest // 5}
    return _raw_lzma(settings, min(size, int.from_bytes(properties[1:5], "little")))


def lzma2(properties: bytes, size: int) -> Decompressor:
    window = (2 | properties[0] & 1) << (properties[0] // 2 + 11)
    return _raw_lzma({"id": lzma.FILTER_LZMA2}, min(size, window))


def _raw_lzma(settings: dict[str, Any], window: int) -> Decompressor:
    settings["dict_size"] = require_window(max(window, _LEAST_WINDOW_BYTES))
    return lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=[settings])


def frames(source: ByteStream, make: Callable[[], Decompressor]) -> ByteStream:
    """Compressed streams in a row, as parallel compressors write them."""

    def blocks() -> Iterator[bytes]:
        packed = b""
        while packed := packed or source.read1(BLOCK_BYTES):
            decompressor = make()
            yield decompressor.decompress(packed, BLOCK_BYTES)
            yield from blocks_of(Decoded(source, decompressor))
            packed = decompressor.unused_data

    return Chunks(blocks())
