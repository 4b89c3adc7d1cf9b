"""Finds the tracks that begin after FFmpeg has listed a file's streams.

PyAV drops their packets and gives no reliable sign of it, so the file's own framing is read.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import BinaryIO, Literal

from av.container import InputContainer

from figleaf.media.video.container import OPEN_ENDED_FORMATS
from figleaf.media.video.integrity import TS_PACKET_SIZES, Bytes

Kind = Literal["video", "subtitle", "picture subtitle"]
Found = Iterator[tuple[Kind, object]]
"""For each packet that shows something, its kind and what tells its track from others."""
Heartbeat = Callable[[], None]

_BLOCK_BYTES = 1 << 20
_MARGIN = 512
# An unscrambled packet that begins a unit, and then the unit or the length of an adaptation field.
_TS_START = re.compile(rb"\x47(?=([\x40-\x7f].)(?:[\x10-\x1f]\0\0\x01|[\x30-\x3f](.)))", re.DOTALL)
_PS_START = re.compile(rb"\0\0\x01[\xbb-\xff]")
_PRIVATE, _EXTENDED = 0xBD, 0xFD
_FLV_VIDEO, _FLV_DATA = 9, 18
_FLV_CODECS = {7: b"avc1", 12: b"hvc1"}
_FLV_COMMAND, _FLV_MULTITRACK = 5, 6


class LateTracks:
    def __init__(self, container: InputContainer, file: BinaryIO) -> None:
        self._format, self._file, streams = container.format.name, file, container.streams
        self._ids = {it.id for it in streams}
        self._video_ids = {it.id for it in streams.video}
        self._counts = {"video": len(streams.video), "subtitle": len(streams.subtitles)}

    def kinds(self, heartbeat: Heartbeat) -> set[Kind]:
        """Reads the whole file, if its format lets tracks begin anywhere."""
        if self._format not in OPEN_ENDED_FORMATS:
            return set()
        if self._format.endswith("flv"):  # whose streams have no ids, so they are counted
            kinds = Counter(kind for kind, _ in set(_in_flv(Bytes(self._file), heartbeat)))
            return {kind for kind, count in kinds.items() if count > self._counts[kind]}
        found = _in_transport_stream if self._format == "mpegts" else _in_program_stream
        return {
            kind
            for kind, key in found(Bytes(self._file), heartbeat)
            if key not in (self._video_ids if kind == "video" else self._ids)
        }


def _in_transport_stream(file: Bytes, heartbeat: Heartbeat) -> Found:
    for start in range(0, file.size, _BLOCK_BYTES):
        heartbeat()
        data = file.read(max(0, start - _MARGIN), _BLOCK_BYTES + 2 * _MARGIN)
        for found in _TS_START.finditer(data):
            at = found.start()
            unit = at + (5 + found[2][0] if found[2] else 4)
            kind = _kind_of(data[unit : at + TS_PACKET_SIZES[0]])
            if kind and _is_among_packets(data, at):
                yield kind, int.from_bytes(found[1]) & 0x1FFF


def _is_among_packets(data: bytes, at: int) -> bool:
    """At a block's edge, one neighbour is enough."""
    return any(
        all(data[it] == 0x47 for it in (at - size, at + size) if 0 <= it < len(data))
        for size in TS_PACKET_SIZES
    )


def _kind_of(unit: bytes) -> Kind | None:
    if len(unit) < 9 or not unit.startswith(b"\0\0\x01"):
        return None
    if 0xE0 <= unit[3] < 0xF0:
        return "video"
    if unit[3] not in (_PRIVATE, _EXTENDED):
        return None
    payload = unit[9 + unit[8] :]
    if payload.startswith((b"\0\0\x01", b"\0\0\0\x01")):  # AV1 or VC-1
        return "video"
    return "picture subtitle" if payload.startswith(b"\x20\0\x0f") else None


def _in_program_stream(file: Bytes, heartbeat: Heartbeat) -> Found:
    start = 0
    while start < file.size:
        heartbeat()
        data, at = file.read(start, _BLOCK_BYTES + (1 << 17)), 0
        while found := _PS_START.search(data, at, _BLOCK_BYTES + 3):
            unit = found.start()
            at = unit + 6 + int.from_bytes(data[unit + 4 : unit + 6])
            if not b"\0\0\x01".startswith(data[at : at + 3]) and any(data[at : at + 3]):
                at = found.end()  # only damaged bytes that look like a unit
            elif 0xE0 <= data[unit + 3] < 0xF0:
                yield "video", 0x100 + data[unit + 3]
            elif data[unit + 3] == _PRIVATE and len(head := data[unit : min(at, unit + 270)]) > 9:
                number = int.from_bytes(head[9 + head[8] :][:1])
                if 0x20 <= number < 0x40:  # a DVD's
                    yield "picture subtitle", number
        start += max(at, _BLOCK_BYTES)


def _in_flv(file: Bytes, heartbeat: Heartbeat) -> Found:
    """FFmpeg starts another stream wherever the codec changes."""
    at = 0
    while len(tag := file.read(at, 32)) > 11:
        heartbeat()
        if tag.startswith(b"FLV"):  # also where recordings were joined
            at += max(9, int.from_bytes(tag[5:9])) + 4
            continue
        size, body = int.from_bytes(tag[1:4]), tag[11:]
        if file.number(at + 11 + size, 4) not in (size + 11, size + 10, size, 0):
            return  # damage, which the demuxer reports
        if tag[0] & 0x1F == _FLV_VIDEO and size > 1 and body[0] >> 4 & 7 != _FLV_COMMAND:
            yield "video", _flv_track(body)
        elif tag[0] & 0x1F == _FLV_DATA and body[3:].startswith((b"onTextData", b"onCaption\x08")):
            yield "subtitle", 0
        at += 15 + size


def _flv_track(body: bytes) -> tuple[bytes | int, bytes]:
    """Its codec and number."""
    if body[0] < 0x80:
        return _FLV_CODECS.get(body[0] & 15, body[0] & 15), b"\0"
    return (body[2:6], body[6:7]) if body[0] & 15 == _FLV_MULTITRACK else (body[1:5], b"\0")
