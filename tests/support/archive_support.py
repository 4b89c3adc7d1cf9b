"""7z, RAR, CAB and encrypted ZIP archives, written by hand."""

import hashlib
import hmac
import lzma
import struct
import zlib

from Crypto.Cipher import AES
from Crypto.Util import Counter

NOON = 0x5A216000  # 2025-01-01 12:00, as DOS records it
UNIX_NOON = 1_735_732_800


def zip_entry(name, data, packed=None, method=0, flags=0, extra=b""):
    """A local header and its data."""
    packed = data if packed is None else packed
    sizes = zlib.crc32(data), len(packed), len(data), len(name), len(extra)
    head = struct.pack("<4sHHHIIIIHH", b"PK\3\4", 20, flags, method, NOON, *sizes)
    return head + name.encode() + extra + packed


def zip_of(*parts, omitted=(), comment=b""):
    """Those of the parts that are entries are listed in its directory."""
    body = directory = b""
    count = 0
    for part in parts:
        if part.startswith(b"PK\3\4") and part not in omitted:
            named = part[30 : 30 + sum(struct.unpack_from("<HH", part, 26))]
            directory += b"PK\1\2\x14\0" + part[4:30] + struct.pack("<10xI", len(body)) + named
            count += 1
        body += part
    sizes = count, count, len(directory), len(body), len(comment)
    return body + directory + struct.pack("<4s4xHHIIH", b"PK\5\6", *sizes) + comment


def zipcrypto(password, data):
    keys = [0x12345678, 0x23456789, 0x34567890]

    def step(crc, byte):
        return zlib.crc32(bytes([byte]), crc ^ 0xFFFFFFFF) ^ 0xFFFFFFFF

    def update(byte):
        keys[0] = step(keys[0], byte)
        keys[1] = ((keys[1] + keys[0] % 256) * 134775813 + 1) % 2**32
        keys[2] = step(keys[2], keys[1] >> 24)

    for byte in password:
        update(byte)
    encrypted = bytearray()
    for byte in data:
        encrypted.append(byte ^ ((keys[2] | 2) * ((keys[2] | 2) ^ 1) >> 8) % 256)
        update(byte)
    return bytes(encrypted)


def zipcrypto_entry(name, data, password):
    header = hashlib.sha1(name.encode()).digest()[:11] + bytes([zlib.crc32(data) >> 24])
    return zip_entry(name, data, zipcrypto(password, header + data), flags=1)


def aes_entry(name, data, password):
    salt = hashlib.sha256(name.encode()).digest()[:16]
    keys = hashlib.pbkdf2_hmac("sha1", password, salt, 1000, 66)
    cipher = AES.new(keys[:32], AES.MODE_CTR, counter=Counter.new(128, little_endian=True))
    encrypted = cipher.encrypt(zlib.compress(data, wbits=-15))
    packed = salt + keys[64:] + encrypted + hmac.digest(keys[32:64], encrypted, "sha1")[:10]
    return zip_entry(name, data, packed, 99, 1, struct.pack("<HHH2sBH", 0x9901, 7, 1, b"AE", 3, 8))


def _cbc(key, data):
    return AES.new(key, AES.MODE_CBC, bytes(16)).encrypt(data + bytes(-len(data) % 16))


def sevenzip(members, password=None, hides_names=False):
    """Solid, with LZMA2."""

    def number(value):
        return b"\xff" + value.to_bytes(8, "little")

    def folder(position, pieces, password):
        filters = [{"id": lzma.FILTER_LZMA2, "preset": 0}]
        packed = lzma.compress(data := b"".join(pieces), lzma.FORMAT_RAW, filters=filters)
        coders, sizes = b"\1\x21\x21\1\x10", number(len(data))
        if password:
            rounds = (password.encode("utf-16-le") + n.to_bytes(8, "little") for n in range(16))
            coders = b"\2\x24\6\xf1\7\1\3\x44\0\0\x21\x21\1\x10\1\0"
            sizes = number(len(packed)) + sizes
            packed = _cbc(hashlib.sha256(b"".join(rounds)).digest(), packed)
        info = b"\6%b\1\x09%b\0" % (number(position), number(len(packed)))
        info += b"\7\x0b\1\0%b\x0c%b\0\x08\x0d%b\x09" % (coders, sizes, number(len(pieces)))
        info += b"".join(number(len(piece)) for piece in pieces[:-1]) + b"\x0a\1"
        return packed, info + b"".join(struct.pack("<I", zlib.crc32(it)) for it in pieces) + b"\0\0"

    body, streams = folder(0, list(members.values()), password)
    names = b"\0" + "".join(f"{name}\0" for name in members).encode("utf-16-le")
    times = b"\1\0" + struct.pack("<Q", (UNIX_NOON + 11_644_473_600) * 10**7) * len(members)
    header = b"\1\4%b\5%b\x11%b%b" % (streams, number(len(members)), number(len(names)), names)
    header += b"\x14%b%b\0\0" % (number(len(times)), times)
    if hides_names:
        packed, streams = folder(len(body), [header], password)
        body, header = body + packed, b"\x17" + streams
    start = struct.pack("<QQI", len(body), len(header), zlib.crc32(header))
    return b"7z\xbc\xaf\x27\x1c\0\4" + struct.pack("<I", zlib.crc32(start)) + start + body + header


def _in_volumes(members, volume_bytes):
    """Each volume's pieces: a name, the whole file, the piece, and whether it is split before
    and after."""
    volumes, room = [[]], volume_bytes
    for name, data in members.items():
        start = 0
        while True:
            piece = data[start : start + room]
            volumes[-1].append((name, data, piece, start > 0, start + len(piece) < len(data)))
            start, room = start + len(piece), room - len(piece)
            if start == len(data):
                break
            volumes.append([])
            room = volume_bytes
    return volumes


def _rar4_cipher(password):
    """With a salt of zeros."""
    digest, start = hashlib.sha1(), b""
    for count in range(1 << 18):
        digest.update(password.encode("utf-16-le") + bytes(8) + count.to_bytes(3, "little"))
        if count % (1 << 14) == 0:
            start += digest.digest()[19:]
    key = struct.pack("<4I", *struct.unpack_from(">4I", digest.digest()))
    return lambda data: AES.new(key, AES.MODE_CBC, start).encrypt(data + bytes(-len(data) % 16))


def rar4(members, volume_bytes=1 << 30, password=None):
    """Its volumes, with the files stored."""
    encrypt = password and _rar4_cipher(password)

    def block(kind, flags, body=b""):
        rest = struct.pack("<BHH", kind, flags, 7 + len(body)) + body
        return struct.pack("<H", zlib.crc32(rest) & 0xFFFF) + rest

    volumes, written = _in_volumes(members, volume_bytes), []
    for pieces in volumes:
        data = b"Rar!\x1a\7\0" + block(0x73, len(volumes) > 1, bytes(6))
        for name, whole, piece, before, after in pieces:
            crc = zlib.crc32(piece if after else whole)
            piece, salt, flags = (
                (encrypt(piece), bytes(8), 0x8404) if encrypt else (piece, b"", 0x8000)
            )
            fields = len(piece), len(whole), 2, crc, NOON, 29, 0x30, len(name), 0x20
            header = struct.pack("<IIBIIBBHI", *fields) + name.encode()
            data += block(0x74, flags | before | after << 1, header + salt) + piece
        written.append(data + block(0x7B, pieces is not volumes[-1]))
    return written


def rar5(members, volume_bytes=1 << 30, passwords=(), is_solid=False):
    """Its volumes, with the files stored. `passwords` has one for each file, by name."""

    def number(value):
        return bytes([value]) if value < 128 else bytes([value % 128 | 128]) + number(value >> 7)

    def block(*fields):
        body = b"".join(it if isinstance(it, bytes) else number(it) for it in fields)
        return struct.pack("<I", zlib.crc32(rest := number(len(body)) + body)) + rest

    def locked(password, data):
        key, long = (
            hashlib.pbkdf2_hmac("sha256", password.encode(), bytes(16), n) for n in (16, 48)
        )
        check = bytes(
            a ^ b ^ c ^ d for a, b, c, d in zip(*struct.unpack("8s" * 4, long), strict=True)
        )
        record = b"\1\0\1\4" + bytes(32) + check + hashlib.sha256(check).digest()[:4]
        return number(len(record)) + record, _cbc(key, data)

    volumes, written = _in_volumes(members, volume_bytes), []
    flags = (len(volumes) > 1) | is_solid << 2
    for index, pieces in enumerate(volumes):
        data = b"Rar!\x1a\7\1\0" + block(1, 0, *((flags | 2, index) if index else (flags,)))
        for name, whole, piece, before, after in pieces:
            facts = struct.pack("<II", UNIX_NOON, zlib.crc32(piece if after else whole))
            extra, piece = locked(passwords[name], piece) if name in passwords else (b"", piece)
            fields = len(extra), len(piece), 6, len(whole), 0o100644, facts, 0, 1, len(name)
            data += block(2, 3 | before << 3 | after << 4, *fields, name.encode(), extra) + piece
        written.append(data + block(5, 0, int(pieces is not volumes[-1])))
    return written


def cab(members):
    """One folder, with MSZIP."""
    whole, files, blocks, offset = b"".join(members.values()), b"", [], 0
    for name, data in members.items():
        files += struct.pack("<IIHHHH", len(data), offset, 0, NOON >> 16, NOON & 0xFFFF, 0x20)
        files, offset = files + name.encode() + b"\0", offset + len(data)
    for start in range(0, len(whole), 32768):
        packed = b"CK" + zlib.compress(piece := whole[start : start + 32768], wbits=-15)
        blocks.append(struct.pack("<4xHH", len(packed), len(piece)) + packed)
    rest = struct.pack("<IHH", 44 + len(files), len(blocks), 1) + files + b"".join(blocks)
    head = struct.pack("<4s4xI4xI4xBBHH6x", b"MSCF", 36 + len(rest), 44, 3, 1, 1, len(members))
    return head + rest
