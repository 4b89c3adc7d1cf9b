"""The pictures in an ID3v2 tag.

FFmpeg expands compressed frames without a limit, and misreads unsynchronised tags before 2.4.
"""

import re
import zlib
from collections.abc import Iterator

from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget
from figleaf.media.limits import refuse_over

MAX_TAG_BYTES = 64 << 20
_MOST_FRAMES = 10_000
_HEADER = re.compile(rb"ID3([\2-\4]).(.)([\0-\x7f]{4})", re.DOTALL)
_NEXT_FRAME = re.compile(rb"[A-Z0-9]{4}|\0{4}|\0*\Z")
_UNSYNCHRONISED, _EXTENDED = 0x80, 0x40
# By version: the flags of a frame that add bytes before its data, and that of compression.
_ADDED_BYTES = {2: {}, 3: {0x80: 4, 0x20: 1}, 4: {0x40: 1, 0x01: 4}}
_COMPRESSED = {2: 0, 3: 0x80, 4: 0x08}
# An encoding, a media type, a kind, and a description in narrow or wide characters.
_BEFORE_PICTURE = {
    name: re.compile(rb"[\0\3]%b.[^\0]*\0|[\1\2]%b.(?:..)*?\0\0" % (form, form), re.DOTALL)
    for name, form in ((b"PIC", rb"..."), (b"APIC", rb"[^\0]*\0"))
}
_LONGEST_DESCRIPTION = 1 << 12


def pictures(holder: Holder, start: int, budget: ExpansionBudget) -> Iterator[bytes]:
    """Covers the bytes of those that it gives."""
    if not (header := _HEADER.match(holder.read(start, 10))):
        return
    version, flags, size = ord(header[1]), ord(header[2]), _syncsafe(header[3])
    refuse_over(MAX_TAG_BYTES, min(size, holder.size - start), "bytes in a tag", "other")
    tag, origin = holder.read(start + 10, size), start + 10
    is_whole_changed = version < 4 and flags & _UNSYNCHRONISED
    # Before 2.4, the sizes of frames do not count the bytes that unsynchronisation adds.
    plain = _resynchronised(tag) if is_whole_changed else tag
    stored_at = plain_at = 0
    for name, own_flags, first, last in _frames(plain, version, flags):
        if name not in _BEFORE_PICTURE:
            continue
        data = plain[first:last]
        if version == 4 and (own_flags & 0x02 or flags & _UNSYNCHRONISED):
            data = _resynchronised(data)
        data = data[sum(size for flag, size in _ADDED_BYTES[version].items() if own_flags & flag) :]
        if own_flags & _COMPRESSED[version]:
            budget.spend(len(data := zlib.decompressobj().decompress(data, MAX_TAG_BYTES)))
        if before := _BEFORE_PICTURE[name].match(data, 0, _LONGEST_DESCRIPTION):
            if is_whole_changed:
                stored_at = _advanced(tag, stored_at, first - plain_at)
                first, plain_at, length = stored_at, last, last - first
                last = stored_at = _advanced(tag, stored_at, length)
            holder.covered.add(origin + first, origin + last)
            yield data[before.end() :]


def _frames(tag: bytes, version: int, flags: int) -> Iterator[tuple[bytes, int, int, int]]:
    """The name, flags, start and end of each."""
    position, width, length = 0, *((3, 6) if version == 2 else (4, 10))
    if flags & _EXTENDED:
        position = _syncsafe(tag[:4]) if version == 4 else 4 + int.from_bytes(tag[:4])
    for _ in range(_MOST_FRAMES):
        if len(header := tag[position : position + length]) < length or not header[0]:
            return
        position, field = position + length, header[width : 2 * width]
        size = int.from_bytes(field)
        # Some programs write 2.4 with the plain sizes of 2.3.
        if version == 4 and field.isascii():
            is_plain = size != _syncsafe(field) and not _begins_frame(
                tag, position + _syncsafe(field)
            )
            size = size if is_plain and _begins_frame(tag, position + size) else _syncsafe(field)
        yield header[:width], header[-1], position, min(position := position + size, len(tag))


def _begins_frame(tag: bytes, position: int) -> bool:
    return position <= len(tag) and bool(_NEXT_FRAME.match(tag[position : position + 4]))


def _syncsafe(field: bytes) -> int:
    return sum(it << 7 * number for number, it in enumerate(reversed(field)))


def _resynchronised(data: bytes) -> bytes:
    return data.replace(b"\xff\0", b"\xff")


def _advanced(stored: bytes, position: int, count: int) -> int:
    """Where unsynchronised bytes stand after `count` plain ones."""
    while count and position < len(stored):
        position, count = position + count, stored.count(b"\xff\0", position, position + count + 1)
    return min(position, len(stored))
