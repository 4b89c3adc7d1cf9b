"""The blocks of one RAR 4 or RAR 5 volume: where its files lie, and where it ends."""

import struct
import zlib
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from figleaf.media.containers.window import SharedFile

RAR4, RAR5 = b"Rar!\x1a\7\0", b"Rar!\x1a\7\1\0"
_MOST_HEADER_BYTES = 2 << 20


class BlockKind(Enum):
    MAIN = auto()
    FILE = auto()
    ENCRYPTION = auto()
    """All that follows it is encrypted."""
    END = auto()
    RECOVERY = auto()
    """Its parity can repeat parts of the archive."""
    OTHER = auto()


class Block(NamedTuple):
    kind: BlockKind
    start: int
    data: int
    end: int
    continues: bool
    """Of a file, that it began in the last volume. Otherwise, that the archive may be a volume."""


def blocks(file: SharedFile, start: int, end: int) -> Iterator[Block]:
    """Up to any damage."""
    is_rar5 = file.window(start, len(RAR5)).read() == RAR5
    position, parse = (start + len(RAR5), _rar5) if is_rar5 else (start + len(RAR4), _rar4)
    while position < end and (block := parse(file, position)):
        yield block
        if block.kind in (BlockKind.END, BlockKind.ENCRYPTION):
            return
        position = block.end


def _rar4(file: SharedFile, start: int) -> Block | None:
    if len(head := file.window(start, 36).read()) < 7:
        return None
    kind, flags, size = struct.unpack_from("<2xBHH", head)
    if not 0x73 <= kind <= 0x7B or size < 7:
        return None
    packed = int.from_bytes(head[7:11], "little") if kind in (0x74, 0x7A) or flags >> 15 else 0
    if kind in (0x74, 0x7A) and flags & 0x100:
        packed += int.from_bytes(head[32:36], "little") << 32
    main = BlockKind.ENCRYPTION if flags & 0x80 else BlockKind.MAIN
    named = {0x73: main, 0x74: BlockKind.FILE, 0x7B: BlockKind.END}.get(kind, BlockKind.OTHER)
    if kind == 0x78 or (kind == 0x7A and head[32:34] == b"RR"):
        named = BlockKind.RECOVERY
    return Block(named, start, start + size, start + size + packed, bool(flags & 1))


def _rar5(file: SharedFile, start: int) -> Block | None:
    numbers = [*variable_numbers((head := file.window(start, 48).read())[4:]), *[(0, 0)] * 6]
    (size, width), (kind, _), (flags, _) = numbers[:3]
    if not 0 < size <= _MOST_HEADER_BYTES:
        return None
    if zlib.crc32(file.window(start + 4, width + size).read()).to_bytes(4, "little") != head[:4]:
        return None
    rest = [value for value, _ in numbers[3 + (flags & 1) :]]
    data, packed = start + 4 + width + size, rest.pop(0) if flags & 2 else 0
    named = {1: BlockKind.MAIN, 2: BlockKind.FILE, 4: BlockKind.ENCRYPTION, 5: BlockKind.END}
    if kind == 3 and b"\2RR" in head[: data - start]:
        named[kind] = BlockKind.RECOVERY
    continues = flags & 8 if kind == 2 else kind == 4 or rest[0] & 1
    return Block(named.get(kind, BlockKind.OTHER), start, data, data + packed, bool(continues))


def variable_numbers(data: bytes) -> Iterator[tuple[int, int]]:
    """Each with its width in bytes."""
    value = width = 0
    for byte in data:
        value, width = value | (byte & 0x7F) << 7 * width, width + 1
        if byte < 0x80:
            yield value, width
            value = width = 0
