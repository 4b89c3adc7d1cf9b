"""The content of one member of a ZIP archive: its methods of compression and its ciphers."""

import hashlib
import hmac
import struct
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from io import BytesIO

from figleaf.encoding import ByteStream
from figleaf.media.archives import decoders
from figleaf.media.archives.decoders import Chunks, Decoded, Exact, blocks_of, read_exactly
from figleaf.media.archives.keyring import Keyring
from figleaf.media.archives.zip_entries import ENCRYPTED_FLAG, Entry
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import (
    ExpansionBudget,
    Member,
    TooLarge,
    encrypted,
    in_place,
    unpack,
)
from figleaf.media.containers.times import extra_fields
from figleaf.media.errors import Unreadable, describe

STORED, DEFLATED, _DEFLATED64, _BZIP2, _LZMA, _OLD_ZSTD = 0, 8, 9, 12, 14, 20
_ZSTD, _XZ, _PPMD, _AES = 93, 95, 98, 99
_STRONG_ENCRYPTION_FLAG, _AES_FIELD = 0x40, 0x9901
_ZIPCRYPTO_HEADER_BYTES, _AES_CHECK_BYTES, _AES_CODE_BYTES, _AES_ROUNDS = 12, 2, 10, 1000
_SPARE_ZIPCRYPTO_ATTEMPTS, _SPARE_AES_ATTEMPTS = 1_000_000, 4000
_CONVINCING_BYTES = 4096  # more than a decompressor makes of noise
_CODE_PAGES = (
    *("cp437", "cp850", "cp852", "cp857", "cp862", "cp866", "cp737", "cp775", "cp874"),
    *(f"cp{number}" for number in range(1250, 1259)),
    *("cp932", "gbk", "cp949", "cp950"),
)


class Contents:
    def __init__(self, holder: Holder, budget: ExpansionBudget) -> None:
        self._holder, self._budget, self._unclaimed = holder, budget, holder.size
        self._keyring, self._spellings = Keyring(holder.passwords, budget.report), cache(_spellings)

    def member(self, entry: Entry, start: int) -> tuple[Member, int]:
        """And where the bytes end that it accounts for."""
        end = start + entry.packed_size
        try:
            self._budget.require(entry.size)
        except TooLarge as refusal:
            return Member(entry.name, refusal), end
        # Entries that share their data are a bomb even if it expands to nothing.
        claimed = max(0, min(end, self._holder.size) - start)
        self._budget.spend(max(0, claimed - self._unclaimed))
        self._unclaimed = max(0, self._unclaimed - claimed)
        if entry.flags & ENCRYPTED_FLAG:
            return self._decrypted(entry, start), end
        source = self._holder.shared.stream(start, entry.packed_size)
        if entry.method == STORED:
            stream, shared = Exact(source, entry.size, entry.crc), self._holder.shared
            member = in_place(entry.name, stream, self._budget.spend, shared, start)
            return member, start + entry.size - stream.left
        try:
            decoded = decompressed(source, entry.method, entry.size)
        except Exception as error:
            return _unreadable(entry, error), start
        member = unpack(entry.name, _checked(decoded, entry, entry.crc), self._budget.spend)
        return member, start + decoded.used if isinstance(decoded, Decoded) else end

    def _decrypted(self, entry: Entry, start: int) -> Member:
        field = dict(extra_fields(entry.extra)).get(_AES_FIELD, b"")
        is_aes = entry.method == _AES and len(field) >= 7 and 1 <= field[4] <= 3
        if entry.flags & _STRONG_ENCRYPTION_FLAG or not self._holder.passwords:
            return Member(entry.name, encrypted())
        crc: int | None = entry.crc
        if is_aes:
            version, strength, method = struct.unpack_from("<H2xBH", field)
            entry, crc = entry._replace(method=method), crc if version == 1 else None
            decrypt = _aes(self._holder, entry, start, key_bytes=8 + 8 * strength)
        else:
            decrypt = _zipcrypto(self._holder, entry, start)
        if entry.method not in _METHODS:
            return _unreadable(entry, _unknown(entry.method))
        damaged = None
        spare = _SPARE_AES_ATTEMPTS if is_aes else _SPARE_ZIPCRYPTO_ATTEMPTS
        for password in self._keyring.candidates(spare):
            for source in filter(None, map(decrypt, self._spellings(password.text))):
                stream = Chunks(_plain_blocks(source, entry, crc))
                member = unpack(entry.name, stream, self._budget.spend)
                member.password_line = password.line if entry.size or is_aes else None
                if isinstance(member.content, Exception):
                    if member.content.args[0].startswith("cannot be unpacked"):  # no room
                        return member
                    continue
                if not member.damage:
                    if member.password_line:  # an empty file proves nothing
                        self._keyring.worked(password)
                    return member
                # A wrong password passes the short check now and then, and gives noise.
                is_credible = (
                    entry.method not in (STORED, _PPMD) or password in self._keyring.proven
                )
                if is_credible and not damaged and member.content.seek(0, 2) >= _CONVINCING_BYTES:
                    damaged = member
                else:
                    member.content.close()
        return damaged or Member(entry.name, self._keyring.refusal())


def _unreadable(entry: Entry, error: Exception) -> Member:
    return Member(entry.name, Unreadable(f"cannot be unpacked: {describe(error)}", "other"))


def _unknown(method: int) -> Exception:
    return ValueError(f"its method of compression, number {method}, is not supported")


def _lzma(source: ByteStream, size: int) -> ByteStream:
    length = int.from_bytes(read_exactly(source, 4)[2:], "little")
    return Decoded(source, decoders.lzma1(read_exactly(source, length), size))


def _ppmd(source: ByteStream, _: int) -> ByteStream:
    bits = int.from_bytes(read_exactly(source, 2), "little")
    return Decoded(source, decoders.Ppmd(bits % 16 + 1, (bits >> 4) % 256 + 1 << 20, bits >> 12))


_METHODS: dict[int, Callable[[ByteStream, int], ByteStream]] = {
    STORED: lambda source, _: source,
    DEFLATED: lambda source, _: Decoded(source, decoders.Deflate()),
    _DEFLATED64: lambda source, _: Decoded(source, decoders.Deflate64()),
    _BZIP2: lambda source, _: Decoded(source, decoders.bzip2()),
    _LZMA: _lzma,
    _OLD_ZSTD: lambda source, _: decoders.frames(source, decoders.zstd),
    _ZSTD: lambda source, _: decoders.frames(source, decoders.zstd),
    _XZ: lambda source, _: Decoded(source, decoders.xz()),
    _PPMD: _ppmd,
}


def decompressed(source: ByteStream, method: int, size: int) -> ByteStream:
    if method not in _METHODS:
        raise _unknown(method)
    return _METHODS[method](source, size)


def _checked(stream: ByteStream, entry: Entry, crc: int | None) -> ByteStream:
    """What a stream holds past its declared size is read too, unless it has no end of its own."""
    if entry.method in (_LZMA, _PPMD) or not entry.packed_size:
        return Exact(stream, entry.size, crc)

    def blocks() -> Iterator[bytes]:
        found = 0
        for block in blocks_of(stream):
            found = zlib.crc32(block, found)
            yield block
        if crc not in (None, found):
            raise ValueError("its CRC does not match")

    return Chunks(blocks())


def _plain_blocks(source: ByteStream, entry: Entry, crc: int | None) -> Iterator[bytes]:
    yield from blocks_of(_checked(decompressed(source, entry.method, entry.size), entry, crc))
    for _ in blocks_of(source):  # AES checks its code at the end
        pass


def _spellings(text: str) -> list[bytes]:
    """ZIP does not say how a password is encoded, and programs use the system's code page."""
    if text.isascii():
        return [text.encode()]
    composed = unicodedata.normalize("NFC", text)
    forms = (text, composed, unicodedata.normalize("NFD", text))
    spellings = [form.encode(errors="replace") for form in forms]
    for page in _CODE_PAGES:
        with suppress(UnicodeError):
            spellings.append(composed.encode(page))
    return list(dict.fromkeys(spellings))


Decrypt = Callable[[bytes], ByteStream | None]
"""Gives None for a password that fails the short check."""


def _zipcrypto(holder: Holder, entry: Entry, start: int) -> Decrypt:
    # That of zipfile, in Python, takes minutes for a video.
    from stream_unzip._zipcrypto import zipcrypto_decryptor

    header = holder.shared.window(start, _ZIPCRYPTO_HEADER_BYTES).read()
    checks = bytes([entry.crc >> 24]), bytes([entry.time >> 8])  # programs differ in their choice

    def decrypt(password: bytes) -> ByteStream | None:
        if not (cipher := zipcrypto_decryptor(password))(header).endswith(checks):
            return None
        source = holder.shared.stream(start + len(header), entry.packed_size - len(header))
        return Chunks(map(cipher, blocks_of(source)))

    return decrypt


def _aes(holder: Holder, entry: Entry, start: int, key_bytes: int) -> Decrypt:
    from Crypto.Cipher import AES
    from Crypto.Util import Counter

    header = BytesIO(holder.shared.window(start, key_bytes // 2 + _AES_CHECK_BYTES).read())
    salt, check = header.read(key_bytes // 2), header.read()
    size = entry.packed_size - header.tell() - _AES_CODE_BYTES

    def blocks(keys: bytes) -> Iterator[bytes]:
        source = holder.shared.stream(start + header.tell(), size + _AES_CODE_BYTES)
        counter = Counter.new(128, little_endian=True)
        cipher = AES.new(keys[:key_bytes], AES.MODE_CTR, counter=counter)
        code = hmac.new(keys[key_bytes : 2 * key_bytes], digestmod="sha1")
        for block in blocks_of(Exact(source, size)):
            code.update(block)
            yield cipher.decrypt(block)
        if read_exactly(source, _AES_CODE_BYTES) != code.digest()[:_AES_CODE_BYTES]:
            raise ValueError("its checksum does not match")

    def decrypt(password: bytes) -> ByteStream | None:
        length = 2 * key_bytes + _AES_CHECK_BYTES
        keys = hashlib.pbkdf2_hmac("sha1", password, salt, _AES_ROUNDS, length)
        return Chunks(blocks(keys)) if keys[2 * key_bytes :] == check else None

    return decrypt
