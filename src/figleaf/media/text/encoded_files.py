"""The files that another holds as base64, hex, uuencode or decimal numbers."""

import re
from collections.abc import Iterator

import filetype

from figleaf.encoding import STRAY_CONTROL_SHARE, looks_like_text
from figleaf.media.carving.search import beside_payload
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget, Members, Role, unpack
from figleaf.media.text.encoded import BLOCK_BYTES, runs_in
from figleaf.media.text.wrapping import has_dense_string, is_dense_text

# A JPEG cuts long XMP, in which phones keep a portrait's original, into segments of 64 KB.
_XMP_HEADER = re.compile(rb"\xff\xe1..http://ns\.adobe\.com/xmp/extension/\0.{40}", re.DOTALL)
_XMP_HEADER_BYTES = 79


class _Stream:
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks

    def read1(self, _: int, /) -> bytes:
        return next(self._blocks, b"")


def may_hold_encoded(holder: Holder) -> bool:
    head = holder.head
    if holder.size <= len(head):
        return is_dense_text(head)
    is_media = filetype.is_image(head) or filetype.is_video(head) or filetype.is_audio(head)
    if not is_media or looks_like_text(head, STRAY_CONTROL_SHARE):
        return True
    gaps = beside_payload(holder)
    return gaps is None or any(has_dense_string(holder.read(a, b - a)) for a, b in gaps)


def encoded_members(holder: Holder, budget: ExpansionBudget) -> Members:
    """From the bytes that no reader has covered."""
    is_text = looks_like_text(holder.head, STRAY_CONTROL_SHARE)
    is_dense = is_dense_text if is_text else has_dense_string
    for start, end in list(holder.covered.gaps(holder.size)):
        for run in runs_in(_blocks(holder, start, end, budget), start, is_dense):
            suffix = run.suffix or run.declared
            for first in run.parts.values():
                budget.spend()
                stem = f"{run.encoding.name}-{run.start}" + (f"+{first}" if first else "")
                name = f"{stem}.{suffix or 'bin'}"
                if budget.wants(name):
                    member = unpack(name, _Stream(run.decoded(first)), budget.spend)
                    member.role, member.offset = Role.EMBEDDED, run.start
                    if run.is_broken_off and not suffix:
                        member.damage = "it is the rest of a damaged picture"
                    yield member
                suffix = None


def _blocks(holder: Holder, start: int, end: int, budget: ExpansionBudget) -> Iterator[bytes]:
    for position in range(start, end, 4 * BLOCK_BYTES):
        budget.report()
        before = min(position - start, _XMP_HEADER_BYTES)
        size = min(4 * BLOCK_BYTES, end - position)
        block = holder.read(position - before, before + size + _XMP_HEADER_BYTES)
        if holder.head.startswith(b"\xff\xd8"):
            block = _XMP_HEADER.sub(b"\n".ljust(_XMP_HEADER_BYTES), block)
        yield block[before : before + size]
