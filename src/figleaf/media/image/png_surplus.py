"""What a PNG's pixel data holds besides the picture that its header declares."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from itertools import chain

from figleaf.media import limits
from figleaf.media.carving.inner import all_files_in
from figleaf.media.carving.pictures import png_chunks
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget, Member, Members, Role
from figleaf.media.errors import Unreadable
from figleaf.media.image.decode import PNG_SLACK_BYTES, Still

_STEP_BYTES = 1 << 14
_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
# Each pass's first column and row, and its steps across and down.
_ADAM7 = (
    *((0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4)),
    *((0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)),
)


def surplus(holder: Holder, budget: ExpansionBudget) -> Members:
    """Rows below its declared height, and bytes after the end of its compressed stream."""
    if isinstance(holder.picture, Still) and holder.picture.is_whole_file:
        return
    if (at := holder.head.find(b"\0\0\0\rIHDR", 8, 32) + 8) < 8 or holder.size < at + 17:
        return
    width, height, depth, colour, is_interlaced = struct.unpack_from(">IIBBxxB", holder.head, at)
    if not 0 < width * height <= limits.MAX_IMAGE_PIXELS or colour not in _CHANNELS or depth > 16:
        return  # the file's own verdict tells of it
    bits = depth * _CHANNELS[colour]
    passes = _ADAM7 if is_interlaced else ((0, 0, 1, 1),)
    declared = sum(
        len(range(y, height, down)) * _row_bytes(len(range(x, width, across)), bits)
        for x, y, across, down in passes
    )
    inflater, steps, extra = zlib.decompressobj(-15), _pixel_data(holder), -declared
    header_bytes = 0 if holder.head[12:16] == b"CgBI" else 2
    with suppress(zlib.error):
        for step in steps:
            step, header_bytes = step[header_bytes:], max(0, header_bytes - len(step))
            extra += (size := len(inflater.decompress(step)))
            budget.spend(min(size, max(0, extra)))
            if inflater.eof:
                break
    if extra >= PNG_SLACK_BYTES:
        rows, rest = divmod(extra, _row_bytes(width, bits))
        if is_interlaced or rest:
            yield _unused("surplus-pixels", extra)
        else:
            budget.spend_pixels(width * (height + rows))
            yield Member("all-rows.png", _with_height(holder, at, height + rows), role=Role.LAYER)
    if extra >= 0:
        yield from _files_after(chain([inflater.unused_data[4:]], steps), budget)


def _row_bytes(width: int, bits: int) -> int:
    return width and 1 + (width * bits + 7) // 8


def _pixel_data(holder: Holder) -> Iterator[bytes]:
    for kind, start, end in png_chunks(holder.read, holder.size):
        for at in range(start, end, _STEP_BYTES) if kind == b"IDAT" else ():
            yield holder.read(at, min(_STEP_BYTES, end - at))


def _with_height(holder: Holder, at: int, height: int) -> BytesIO:
    head = bytearray(holder.head[: at + 13])
    head[at + 4 : at + 8] = height.to_bytes(4)
    head += zlib.crc32(head[at - 4 :]).to_bytes(4)
    # Without its metadata, whose files are the holder's members already.
    kept = BytesIO()
    kept.write(head)
    for kind, start, end in png_chunks(holder.read, holder.size):
        if kind in (b"PLTE", b"tRNS", b"IDAT", b"IEND"):
            kept.write(holder.read(start - 8, end - start + 12))
    kept.seek(0)
    return kept


def _files_after(steps: Iterator[bytes], budget: ExpansionBudget) -> Members:
    tail = BytesIO()
    for step in steps:
        budget.spend(tail.write(step))
    if len(tail.getvalue().strip(b"\0")) < PNG_SLACK_BYTES:
        return
    size, member = tail.tell(), None
    for member in all_files_in(tail, budget):
        member.name, member.offset = f"IDAT-{member.name}", None
        yield member
    if member is None:
        yield _unused("surplus-bytes", size)


def _unused(name: str, size: int) -> Member:
    reason = f"{size:,} bytes of pixel data are no part of the picture, and cannot be read"
    return Member(name, Unreadable(reason, "other"))
