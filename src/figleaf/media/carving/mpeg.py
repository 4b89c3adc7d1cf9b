"""Where MPEG transport and program streams end, which neither says. Both are only sampled."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from figleaf.media.carving.layout import Layout, Read
from figleaf.media.carving.recording import Payload, Range, resume

PACK = b"\0\0\1\xba"
_SYNC = b"\x47"
_LEAST_PACKETS = 8
_PACKETS_A_STEP = 256
_PACKET_SIZES = (188, 192, 204)
_RUNS = {size: re.compile(rb"G(?:.{%d}G){7}" % (size - 1), re.DOTALL) for size in _PACKET_SIZES}
_PACK_HEADER = re.compile(rb"\0\0\x01\xba(?:[\x44-\x47\x4c-\x7f].{9}|[\x21-\x2f].{7})", re.DOTALL)
_BYTES_A_STEP = 1 << 17
_LONGEST_PACK = 1 << 13


class Stream(NamedTuple):
    start: int
    is_transport: bool


def first_stream(head: bytes) -> Stream | None:
    """A recording of a broadcast may begin anywhere, and a recorder may put a header first."""
    for size, run in _RUNS.items():
        if (found := run.search(head)) and _is_run(head, found.start(), size):
            return Stream(found.start(), is_transport=True)
    found = _PACK_HEADER.search(head)
    return Stream(found.start(), is_transport=False) if found else None


def _is_run(data: bytes, at: int, size: int) -> bool:
    end = at + size * _LEAST_PACKETS
    # Each has a payload or an adaptation field, and their counters tell them from a pattern.
    return data[at:end:size] == _SYNC * _LEAST_PACKETS and (
        len(flags := set(data[at + 3 : end : size])) > 1 and all(it & 0x30 for it in flags)
    )


def measure_from_table(read: Read, start: int, limit: int, lead: int = 0) -> Layout | None:
    """A transport stream whose first packet must hold its table of programs."""
    packet = read(start + lead, 188).ljust(600, b"\xff")
    body = 4 + (packet[4] + 1 if packet[3] & 0x20 else 0)
    table = body + 1 + packet[body]
    is_table = packet[table] == 0 and packet[table + 1] & 0xCC == 0x80
    return measure_transport(read, start, limit, lead) if is_table else None


def measure_transport(read: Read, start: int, limit: int, lead: int = 0) -> Layout | None:
    """`lead` is how many bytes stand before each sync byte: 4 in M2TS."""
    head = read(start, min(limit - start, _LEAST_PACKETS * max(_PACKET_SIZES)))
    sizes = (192,) if lead else _PACKET_SIZES
    if not (size := next((it for it in sizes if _is_run(head, lead, it)), 0)):
        return None
    payload, end = Payload(limit), start
    position: int | None = start + lead
    lead = 4 * (size == 192)
    while position is not None:
        first = position
        # Whatever is put between packets moves all the later ones off their places.
        while (ahead := position + size * _PACKETS_A_STEP) + size < limit:
            if read(ahead, size + 1)[::size] != _SYNC * 2:
                break
            position = ahead
        syncs = read(position, min(limit - position, size * (_PACKETS_A_STEP + 2)))[::size]
        position += size * (len(syncs) - len(syncs.lstrip(_SYNC)))
        end = position - lead
        payload.add(max(start, first - lead), end - size)  # the last may be cut short by a file
        position = resume(read, position - size + 1, limit, _RUNS[size])
    return payload.layout("m2ts" if size == 192 else "ts", end)


def measure_program(read: Read, start: int, limit: int) -> Layout | None:
    leading = list(islice(_packets(read, start, limit), 3))
    if not _PACK_HEADER.match(read(start, 14)) or len(leading) < 3:
        return None
    if all(read(it, 4) == PACK for it, _ in leading):  # as in a program's table of numbers
        return None
    payload, end = Payload(limit), start
    position: int | None = start
    while position is not None:
        first = last = position
        while position < limit:
            ahead = position + _BYTES_A_STEP
            block = read(ahead, max(0, min(_LONGEST_PACK, limit - ahead)))
            if found := _PACK_HEADER.search(block):
                position = last = ahead + found.start()
            elif walked := list(islice(_packets(read, position, limit), 64)):
                last, position = walked[-1]
            else:
                break
        end = position
        payload.add(first, end if end == limit else last)  # the last may be cut short by a file
        position = resume(read, max(end, first + 1), limit, _PACK_HEADER)
    return payload.layout("mpg", end)


def _packets(read: Read, position: int, limit: int) -> Iterator[Range]:
    """And the headers among them."""
    while position < limit:
        header = read(position, 14)
        if _PACK_HEADER.match(header):
            size = 14 + (header[13] & 7) if header[4] & 0x40 else 12
        elif header[:4] == b"\0\0\1\xb9":
            size = 4
        elif header[:3] == b"\0\0\1" and header[3:4] > b"\xba":
            size = 6 + int.from_bytes(header[4:6])
        else:
            return
        yield position, (position := position + size)
