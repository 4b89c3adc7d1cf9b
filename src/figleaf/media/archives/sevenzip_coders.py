"""The coders of 7z: its compressors, its filters for programs, and its cipher."""

import hashlib
import io
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np

from figleaf.encoding import ByteStream
from figleaf.media.archives import decoders
from figleaf.media.archives.decoders import Chunks, Decoded, Exact, blocks_of, read_exactly
from figleaf.media.archives.sevenzip_header import Coder, Folder
from figleaf.media.containers.window import SharedFile

AES, _COPY, _BCJ2, _ZSTD = b"\6\xf1\7\1", b"\0", b"\3\3\1\x1b", b"\4\xf7\x11\1"
_LZMA, _LZMA2, _PPMD = b"\3\1\1", b"\x21", b"\3\4\1"
_DEFLATE, _DEFLATE64, _BZIP2 = b"\4\1\x08", b"\4\1\x09", b"\4\2\2"
SELF_CHECKING = {_LZMA, _LZMA2, _DEFLATE, _DEFLATE64, _BZIP2, _ZSTD}
"""Noise soon makes these fail."""
_XZ_FILTERS = {
    **{bytes([number]): number for number in range(3, 12)},
    **{b"\3\3\1\3": 4, b"\3\3\2\5": 5, b"\3\3\4\1": 6, b"\3\3\5\1": 7, b"\3\3\7\1": 8},
    b"\3\3\x08\5": 9,
}
_DECOMPRESSORS: dict[bytes, Callable[[bytes, int], decoders.Decompressor]] = {
    _LZMA: decoders.lzma1,
    _LZMA2: decoders.lzma2,
    _PPMD: lambda properties, _: decoders.Ppmd(*struct.unpack_from("<BI", properties)),
    _DEFLATE: lambda *_: decoders.Deflate(),
    _DEFLATE64: lambda *_: decoders.Deflate64(),
}
_FRAMED = {_BZIP2: decoders.bzip2, _ZSTD: decoders.zstd}
_MOST_KEY_POWER, _PLAIN_KEY_POWER, _ROUNDS_AT_ONCE = 24, 63, 1 << 12
_BRANCH = re.compile(rb"[\xe8\xe9]|(?<=\x0f)[\x80-\x8f]")

Key = Callable[[bytes, int], bytes]
"""Takes a salt, and the number of rounds as a power of two."""


def require_known(folder: Folder) -> None:
    for method, *_ in folder.coders:
        if method not in (AES, _COPY, _BCJ2, *_XZ_FILTERS, *_DECOMPRESSORS, *_FRAMED):
            raise ValueError(f"its method of compression, {method.hex()}, is not supported")


def decoded(archive: SharedFile, folder: Folder, key: Key) -> ByteStream:
    """Faults are raised by reading it."""

    def output(number: int) -> ByteStream:
        coder, size = folder.coders[number], folder.sizes[number]
        inputs = [
            output(folder.bonds[it]) if it in folder.bonds else archive.stream(*folder.packed[it])
            for it in coder.inputs
        ]
        return Exact(_decoded(coder, inputs, size, key), size)

    def blocks() -> Iterator[bytes]:
        yield from blocks_of(output(folder.last_coder))

    return Chunks(blocks())


def _decoded(coder: Coder, inputs: list[ByteStream], size: int, key: Key) -> ByteStream:
    method, properties, source = coder.method, coder.properties, inputs[0]
    if method in _DECOMPRESSORS:
        return Decoded(source, _DECOMPRESSORS[method](properties, size))
    if method in _FRAMED:
        return decoders.frames(source, _FRAMED[method])
    if method in _XZ_FILTERS:
        return Decoded(Chunks(_as_xz(source, _XZ_FILTERS[method], properties)), decoders.xz())
    if method == AES:
        return Chunks(_decrypted(source, properties, key))
    return Chunks(_bcj2(size, *inputs)) if method == _BCJ2 else source


def _as_xz(source: ByteStream, filter_id: int, properties: bytes) -> Iterator[bytes]:
    """liblzma has the same filters, but only in front of LZMA2. This is the start of an xz stream
    whose LZMA2 chunks are stored."""

    def with_crc(data: bytes) -> bytes:
        return data + zlib.crc32(data).to_bytes(4, "little")

    filters = bytes([1, filter_id, len(properties)]) + properties + b"\x21\1\0"
    words = len(filters) // 4 + 1
    yield b"\xfd7zXZ\0" + with_crc(b"\0\0")
    yield with_crc(bytes([words]) + filters.ljust(4 * words - 1, b"\0"))
    for block in blocks_of(source):
        yield b"\1" + (len(block) - 1).to_bytes(2) + block
    yield b"\0"


def _decrypted(source: ByteStream, properties: bytes, key: Key) -> Iterator[bytes]:
    from Crypto.Cipher import AES

    first, second = properties.ljust(2, b"\0")[:2]
    salt_end = 2 + (first >> 7) + (second >> 4)
    salt, start = properties[2:salt_end], properties[salt_end:].ljust(16, b"\0")
    cipher, held = AES.new(key(salt, first & 63), AES.MODE_CBC, start), b""
    for block in blocks_of(source):
        whole = len(held := held + block) // 16 * 16
        yield cipher.decrypt(held[:whole])
        held = held[whole:]


def derived_key(password: str, salt: bytes, power: int) -> bytes:
    secret = salt + password.encode("utf-16-le", "replace")
    if power == _PLAIN_KEY_POWER:
        return secret[:32].ljust(32, b"\0")
    if power > _MOST_KEY_POWER:
        raise ValueError("its key takes too many rounds")
    rounds = np.empty(min(1 << power, _ROUNDS_AT_ONCE), [("", f"V{len(secret)}"), ("n", "<u8")])
    rounds["f0"], rounds["n"], digest = np.void(secret), np.arange(len(rounds)), hashlib.sha256()
    for _ in range((1 << power) // len(rounds)):
        digest.update(rounds.tobytes())
        rounds["n"] += len(rounds)
    return digest.digest()


def _bcj2(
    size: int, main: ByteStream, calls: ByteStream, jumps: ByteStream, choices: ByteStream
) -> Iterator[bytes]:
    """Puts back the targets of x86 calls and jumps. A range coder tells which ones were moved."""
    coded = chain.from_iterable(blocks_of(choices))
    code, span, odds = 0, 0xFFFFFFFF, [1024] * 258
    for _ in range(5):
        code = (code << 8 | next(coded, 0)) & 0xFFFFFFFF
    calls, jumps, written, last = Chunks(blocks_of(calls)), Chunks(blocks_of(jumps)), 0, 0
    for block in blocks_of(main):
        out, position = io.BytesIO(), 0
        while position < len(block):
            if last == 0x0F and block[position] & 0xF0 == 0x80:
                place = position
            elif found := _BRANCH.search(block, position + (block[position] & 0xF0 == 0x80)):
                place = found.start()
            else:
                written, last = written + out.write(block[position:]), block[-1]
                break
            before, last = block[place - 1] if place > position else last, block[place]
            written, position = written + out.write(block[position : place + 1]), place + 1
            context = before if last == 0xE8 else 256 + (last != 0xE9)
            if span < 1 << 24:
                span, code = span << 8, (code << 8 | next(coded, 0)) & 0xFFFFFFFF
            if code < (bound := (span >> 11) * odds[context]) or written == size:
                span, odds[context] = bound, odds[context] + (2048 - odds[context] >> 5)
                continue
            span, code = span - bound, code - bound
            odds[context] -= odds[context] >> 5
            target = int.from_bytes(read_exactly(calls if last == 0xE8 else jumps, 4))
            distance = (target - written - 4) & 0xFFFFFFFF
            written, last = written + out.write(distance.to_bytes(4, "little")), distance >> 24
        yield out.getvalue()
