"""Where the pages of a rollback journal lie."""

from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

from figleaf.media.containers.holder import Holder

_MAGIC = b"\xd9\xd5\x05\xf9\x20\xa1\x63\xd7"
_HEADER_BYTES, _RECORD_BYTES = 28, 8
_SIZES = [1 << power for power in range(9, 17)]
_CHECKSUM_STRIDE = 200


class Record(NamedTuple):
    number: int
    start: int
    """Of its page."""
    is_first: bool
    """Of its transaction. Those of earlier and longer ones follow the last one's."""


def is_journal(holder: Holder) -> bool:
    """A commit may keep the file, and only clear its header."""
    if not holder.head.startswith(bytes(_HEADER_BYTES)):
        return holder.head.startswith(_MAGIC)
    is_blank = holder.head.startswith(bytes(_SIZES[0]))
    return holder.name.endswith("-journal") or bool(
        is_blank and holder.head.strip(b"\0") and _sizes(holder)
    )


def journal_pages(holder: Holder) -> tuple[int, Iterator[Record]] | None:
    """Their size and places, if it has any."""
    sizes = _sizes(holder)
    return (sizes[1], _records(holder, *sizes)) if sizes else None


def _sizes(holder: Holder) -> tuple[int, int] | None:
    """Of a sector and a page. Without a header, those at which two checksums agree."""
    sector, size = int.from_bytes(holder.head[20:24]), int.from_bytes(holder.head[24:28])
    if sector in _SIZES and size in _SIZES:
        return sector, size
    for sector, size in product(_SIZES, _SIZES):
        records = list(islice(_records(holder, sector, size), 2))
        if len(records) == 2 and not records[1].is_first and records[0].number != records[1].number:
            return sector, size
    return None


def _records(holder: Holder, sector: int, size: int) -> Iterator[Record]:
    position, last = sector, None
    while position + size + _RECORD_BYTES <= holder.size:
        # A long transaction writes further headers, each with a nonce of its own.
        if holder.read(header := position + -position % sector, len(_MAGIC)) == _MAGIC:
            position, last = header + sector, None
            continue
        if not 0 < (number := int.from_bytes(holder.read(position, 4))) < 1 << 24:
            return
        data = holder.read(position + 4, size + 4)
        sample = data[size - _CHECKSUM_STRIDE : 0 : -_CHECKSUM_STRIDE]
        nonce = (int.from_bytes(data[size:]) - sum(sample)) % (1 << 32)
        if not nonce:  # it is random, so these are only zeros
            return
        yield Record(number, position + 4, last not in (None, nonce))
        position, last = position + size + _RECORD_BYTES, nonce
