"""Notices bytes that are missing, or that a demuxer passed over. FFmpeg reports neither."""

import os
from collections.abc import Callable
from itertools import product
from typing import BinaryIO

from av.index import IndexEntries

from figleaf.media.video.container import VideoPacket

TS_PACKET_SIZES = (188, 192, 204)
_MOST_BOXES = 1_000_000

_SYNC = b"\x47"

# Bytes of framing and tables that may stand around a packet of ours, and around any other.
_OVERHEAD = {
    "matroska": (256, 32),
    "flv": (256, 32),
    "mpegts": (1200, 400),
    "mpeg": (4096, 64),
    "asf": (8192, 64),
}
_FRAMING_SHARE = 1.12
_AVI_CHUNK_HEADER = 8
_MOST_PADDING = 32 << 20
_LONGEST_TAIL = 1 << 20


class Bytes:
    """Reads anywhere in a file without disturbing the demuxer that is reading it too."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        position = file.tell()
        self.size = file.seek(0, os.SEEK_END)
        file.seek(position)

    def read(self, start: int, count: int) -> bytes:
        position = self._file.tell()
        self._file.seek(start)
        data = self._file.read(count)
        self._file.seek(position)
        return data

    def number(self, start: int, count: int) -> int:
        return int.from_bytes(self.read(start, count))


def lacks_bytes(container_format: str, file: Bytes) -> bool:
    check = _CHECKS.get(container_format)
    return check is not None and check(file)


def empty_avi_chunks(file: Bytes, position: int, track: int) -> int:
    """How many follow the packet at `position`. Each repeats a frame, and FFmpeg drops them."""
    start, count = max(0, position - 8), 0
    for _ in range(_MOST_BOXES):
        header = file.read(start, 8)
        name, length = header[:4], int.from_bytes(header[4:], "little")
        if len(header) < 8 or not name.isalnum():
            break
        count += not length and name in (b"%02ddc" % track, b"%02ddb" % track)
        start += 12 if name in (b"RIFF", b"LIST") else 8 + length + length % 2
    return count


def _mov(file: Bytes) -> bool:
    start = 0
    for _ in range(_MOST_BOXES):
        length, kind = file.number(start, 4), file.read(start + 4, 4)
        if length == 1:
            length = file.number(start + 8, 8)
        start += length
        if length < 8 or start >= file.size:
            # Anything else at the end may be a camera's own trailer.
            return start > file.size and kind in (b"mdat", b"moov", b"moof")
    return False


def _matroska(file: Bytes) -> bool:
    end = 0
    for _element in ("header", "segment"):  # each is a 4-byte name, a length, and its data
        width = 9 - file.number(end + 4, 1).bit_length()
        unknown = (1 << 7 * width) - 1
        length = file.number(end + 4, width) & unknown
        if length == unknown:
            return False
        end += 4 + width + length
    return end > file.size


def _avi(file: Bytes) -> bool:
    length = int.from_bytes(file.read(4, 4), "little")
    return length + 8 > file.size and length != 0xFFFFFFFF  # which a recorder leaves for unknown


def _flv(file: Bytes) -> bool:
    """Each tag is followed by its own length."""
    length = file.number(file.size - 4, 4)
    start = file.size - 4 - length
    return start < 0 or file.number(start + 1, 3) + 11 != length


def _transport_stream(file: Bytes) -> bool:
    return all(file.size % size for size in TS_PACKET_SIZES)


_CHECKS: dict[str, Callable[[Bytes], bool]] = {
    "mov": _mov,
    "matroska": _matroska,
    "avi": _avi,
    "flv": _flv,
    "mpegts": _transport_stream,
}


def _is_whole_packets(data: bytes) -> bool:
    """`data` begins at a packet of a transport stream."""
    layouts = product(TS_PACKET_SIZES, (0, 4))
    return any(not data[first::size].strip(_SYNC) for size, first in layouts)


class SkippedBytesCheck:
    """Weighs the distance between a track's packets against all that was read between them."""

    def __init__(self, container_format: str, file: Bytes) -> None:
        self._overhead = _OVERHEAD.get(container_format)
        self._is_transport_stream = container_format == "mpegts"
        self._is_padded = container_format == "asf"  # to packets of one size
        self._file = file
        self._previous = 0
        self._accounted_to: float | None = None

    def forget_position(self) -> None:
        self._accounted_to = None

    def bytes_lost_before(self, packet: VideoPacket, is_ours: bool) -> float:
        if self._overhead is None:
            return 0
        lost = 0.0
        if is_ours and (position := packet.pos) is not None:
            lost = 0 if self._accounted_to is None else max(0, position - self._accounted_to)
            if lost and self.is_padding(self._previous, position):
                lost = 0
            self._accounted_to = self._previous = position
        if self._accounted_to is not None:
            if self._is_padded and (place := packet.pos or 0) <= self._accounted_to and not is_ours:
                self._accounted_to = max(self._accounted_to, place + self._overhead[0])
            self._accounted_to += packet.size * _FRAMING_SHARE + self._overhead[not is_ours]
            if packet.has_sidedata("matroska_block_additional"):
                self._accounted_to += packet.get_sidedata("matroska_block_additional").data_size
        # A counter that skipped says that bytes are gone from the file itself.
        return lost or (is_ours and packet.is_corrupt)

    def is_padding(self, start: int, end: int) -> bool:
        return self._is_transport_stream and _is_whole_packets(
            self._file.read(start, min(end - start, _MOST_PADDING))
        )

    def leaves_bytes_unread(self, furthest: int) -> bool:
        """For formats that keep nothing after their last packet."""
        if self._is_transport_stream:
            return not self.is_padding(self._previous, self._file.size)
        return self._file.size - furthest > _LONGEST_TAIL


class AviIndexCheck:
    """An AVI's times are a count of the frames read, so lost ones would shift all the rest."""

    def __init__(self, index: IndexEntries) -> None:
        self._index, self._next, self._shift = index, 0, 0

    def bytes_lost_before(self, packet: VideoPacket, is_ours: bool) -> float:
        """Also sets the packet's times from the index."""
        if not is_ours or packet.pos is None or packet.dts is None:
            return 0
        index, chunk, shift = self._index, packet.pos - _AVI_CHUNK_HEADER, self._shift
        while self._next < len(index) and index[self._next].pos < chunk:
            self._next += 1
        if self._next < len(index) and index[self._next].pos == chunk:
            self._shift = index[self._next].timestamp - packet.dts
        packet.dts += self._shift
        if packet.pts is not None:
            packet.pts += self._shift
        return max(0, self._shift - shift) * packet.size
