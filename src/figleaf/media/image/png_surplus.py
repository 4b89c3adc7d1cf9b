"""What a PNG's pixel data holds besides the picture that its header declares."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from figleaf.media import limits
from figleaf.media.carving.inner import all_files_in, named_within
from figleaf.media.carving.pictures import png_chunks
from figleaf.media.carving.recording import Range
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget, Member, Members, Role, Spool
from figleaf.media.errors import Unreadable
from figleaf.media.image.decode import PNG_SLACK_BYTES, Still

_STEP_BYTES = 1 << 14
_CHECKSUM_BYTES = 4
_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
# Each pass's first column and row, and its steps across and down.
_ADAM7 = (
    *((0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4)),
    *((0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)),
)


def surplus(holder: Holder, budget: ExpansionBudget) -> Members:
    """Rows below its declared height, and bytes after the end of a compressed stream."""
    if isinstance(holder.picture, Still) and holder.picture.is_whole_file:
        return
    if (at := holder.head.find(b"\0\0\0\rIHDR", 8, 32) + 8) < 8 or holder.size < at + 17:
        return
    *size, depth, colour, is_interlaced = struct.unpack_from(">IIBBxxB", holder.head, at)
    bits, total_pixels = depth * _CHANNELS.get(colour, 0), 0
    for number, (width, height, pieces) in enumerate(_frames(holder, *size)):
        total_pixels += (pixels := width * height)
        is_over = pixels > limits.MAX_IMAGE_PIXELS or total_pixels > limits.MAX_TOTAL_PIXELS
        if is_over or number > limits.MAX_ANIMATION_FRAMES or not (pixels and 0 < bits <= 64):
            return  # the file's own verdict tells of it
        declared = sum(
            len(range(y, height, down)) * _row_bytes(len(range(x, width, across)), bits)
            for x, y, across, down in (_ADAM7 if is_interlaced else ((0, 0, 1, 1),))
        )
        extra, after = _inflate(holder, pieces, declared, budget)
        if extra >= PNG_SLACK_BYTES:
            rows, rest = divmod(extra, _row_bytes(width, bits))
            if is_interlaced or rest or number:
                yield _unused(f"surplus-pixels-{pieces[0][0]}", extra)
            else:
                budget.spend_pixels(width * (height + rows))
                yield _with_height(holder, at, height + rows, budget)
        if extra >= 0:
            yield from _files_in(after, pieces[0][0], budget)


def _row_bytes(width: int, bits: int) -> int:
    return width and 1 + (width * bits + 7) // 8


def _frames(holder: Holder, width: int, height: int) -> Iterator[tuple[int, int, list[Range]]]:
    """The size of each, and where its compressed stream lies."""
    pieces: list[Range] = []
    for kind, start, end in png_chunks(holder.read, holder.size):
        if kind in (b"IDAT", b"fdAT"):
            pieces.append((start + 4 * (kind == b"fdAT"), end))
        elif kind == b"fcTL" and pieces:
            yield width, height, pieces
            width, height = struct.unpack(">4xII", holder.read(start, 12).ljust(12, b"\0"))
            pieces = []
    if pieces:
        yield width, height, pieces


def _inflate(
    holder: Holder, pieces: list[Range], declared: int, budget: ExpansionBudget
) -> tuple[int, Iterator[bytes]]:
    """How much more it gives than was declared, and the bytes that follow it."""
    steps = (
        holder.read(at, min(_STEP_BYTES, end - at))
        for start, end in pieces
        for at in range(start, end, _STEP_BYTES)
    )
    inflater, extra = zlib.decompressobj(-15), -declared
    header_bytes = 0 if holder.head[12:16] == b"CgBI" else 2
    with suppress(zlib.error):
        for step in steps:
            extra += (size := len(inflater.decompress(step[header_bytes:])))
            header_bytes = max(0, header_bytes - len(step))
            budget.spend(min(size, max(0, extra)))
            if inflater.eof:
                break
    return extra, chain([inflater.unused_data], steps)


def _with_height(holder: Holder, at: int, height: int, budget: ExpansionBudget) -> Member:
    """Without its metadata, whose files are the holder's members already."""
    head, copy = bytearray(holder.head[: at + 13]), Spool()
    head[at + 4 : at + 8] = height.to_bytes(4)
    copy.write(bytes(head) + zlib.crc32(head[at - 4 :]).to_bytes(4))
    for kind, start, end in png_chunks(holder.read, holder.size):
        if kind in (b"PLTE", b"tRNS", b"IDAT", b"IEND"):
            budget.spend(end - start)
            for first in range(start - 8, end + 4, _STEP_BYTES):
                copy.write(holder.read(first, min(_STEP_BYTES, end + 4 - first)))
    return replace(copy.member("all-rows.png"), role=Role.LAYER)


def _files_in(steps: Iterator[bytes], start: int, budget: ExpansionBudget) -> Members:
    spool, size, zeros = Spool(), 0, 0
    for step in steps:
        budget.spend(len(step))
        spool.write(step)
        size, zeros = size + len(step), zeros + step.count(0)
    if size - zeros < PNG_SLACK_BYTES:
        spool.close()
        return
    tail, member = spool.member("").content, None
    if not isinstance(tail, Exception):
        for member in named_within("IDAT", start, all_files_in(tail, budget)):
            yield member
    if member is None:
        yield _unused(f"surplus-bytes-{start}", size - _CHECKSUM_BYTES)


def _unused(name: str, size: int) -> Member:
    reason = f"{size:,} bytes of pixel data are no part of the picture, and cannot be read"
    return Member(name, Unreadable(reason, "other"))
