"""What a video file stores among its packets and no player shows."""

from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO

from figleaf.media.carving import bmff, mpeg
from figleaf.media.carving.inner import all_files_in, named_within
from figleaf.media.carving.search import uncovered
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget, Member, Members, Spool
from figleaf.media.errors import Unreadable

_LEAST_FRAME_BYTES = 2048
_MOST_UNITS = 64
_TABLE_BYTES = 1 << 19  # a broadcast repeats its tables several times a second
_PRIVATE, _METADATA = 0x06, 0x15
# Those that tell of sound, subtitles or teletext in a private stream.
_PLAYED_DESCRIPTORS = {0x45, 0x46, 0x56, 0x59, 0x6A, 0x7A, 0x7B, 0x7C, 0x7F}


def unlisted_frames(holder: Holder, budget: ExpansionBudget) -> Members:
    """H.264 or HEVC in an MP4 that no track lists. Without a track's parameters it has no
    decoder, so it is only told of."""
    boxes = list(bmff.boxes(holder.read, 0, holder.size))
    stored = [it for it in boxes if it.kind == b"mdat"]
    if not stored or not any(it.kind == b"moov" for it in boxes):
        return
    first, total = 0, 0
    for start, end in uncovered(holder, budget):
        budget.report()
        if any(it.body <= start < it.end for it in stored):
            size = _coded_bytes(holder, start, end)
            first, total = first or (size and start), total + size
    if total >= _LEAST_FRAME_BYTES:
        reason = f"at least {total:,} bytes of coded video belong to no track, and cannot be read"
        yield Member(f"frames-{first}", Unreadable(reason, "video"), offset=first)


def _coded_bytes(holder: Holder, start: int, end: int) -> int:
    """Each unit follows its length, so noise makes no chain of them."""
    position, count = start, 0
    while count < _MOST_UNITS and position + 6 <= end:
        head = holder.read(position, 5)
        size = int.from_bytes(head[:4])
        if size < 2 or position + 4 + size > end or not _is_unit(head[4]):
            break
        position, count = position + 4 + size, count + 1
    return position - start if position == end or count >= 3 else 0


def _is_unit(header: int) -> bool:
    is_h264, is_hevc = header & 0x1F in (1, 5, 6, 7, 8, 9), not header & 1 and header >> 1 <= 40
    return header < 0x80 and (is_h264 or is_hevc)


def is_transport_stream(holder: Holder) -> bool:
    if holder.head.startswith((b"\xff\xd8\xff", b"\x89PNG")) or holder.head[4:8] == b"ftyp":
        return False
    return bool((stream := mpeg.first_stream(holder.head)) and stream.is_transport)


def data_tracks(holder: Holder, budget: ExpansionBudget) -> Members:
    """The files in a transport stream's tracks of data, which its packets cut into pieces."""
    if not (numbers := set(_data_track_numbers(holder.read(0, _TABLE_BYTES)))):
        return
    import av

    from figleaf.media.video.container import open_container

    spools = {number: Spool() for number in sorted(numbers)}
    with (
        suppress(av.FFmpegError, ValueError, IndexError),  # the reader has reported it
        open_container(holder.shared.window(0, holder.size), None) as container,
    ):
        tracks = [it for it in container.streams if it.id in numbers and it.type == "data"]
        for packet in container.demux(tracks) if tracks else ():
            budget.spend(packet.size)
            spools[packet.stream.id].write(bytes(packet))
    for number, spool in spools.items():
        if isinstance(data := (track := spool.member(f"track-{number}")).content, Exception):
            yield track
            continue
        for member in named_within("track", number, all_files_in(data, budget)):
            member.offset = None
            yield member


def _data_track_numbers(opening: bytes) -> Iterator[int]:
    """From each map of a program, as far as its first packet goes."""
    at = -1
    while 0 <= (at := opening.find(b"\x47", at + 1)) <= len(opening) - 188:
        if opening[at + 1] & 0xC0 != 0x40:
            continue
        packet = opening[at : at + 188].ljust(600, b"\xff")
        body = 4 + (packet[4] + 1 if packet[3] & 0x20 else 0)
        table = packet[body + 1 + packet[body] : 188]
        if len(table) < 17 or table[0] != 2 or table[1] & 0xFC != 0xB0:
            continue
        table = table[: (int.from_bytes(table[1:3]) & 0xFFF) - 1]  # without its checksum
        entries = BytesIO(table[12 + (int.from_bytes(table[10:12]) & 0xFFF) :])
        while len(entry := entries.read(5)) == 5:
            notes, tags = entries.read(int.from_bytes(entry[3:]) & 0xFFF), set()
            while len(notes) > 1:
                tags.add(notes[0])
                notes = notes[2 + notes[1] :]
            if entry[0] in (_PRIVATE, _METADATA) and not tags & _PLAYED_DESCRIPTORS:
                yield int.from_bytes(entry[1:3]) & 0x1FFF
