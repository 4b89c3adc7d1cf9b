"""The signatures of video and sound files, and the structure of the simpler ones."""

import math
import re
import struct
from collections.abc import Iterator
from functools import partial
from uuid import UUID

from figleaf.media.carving import bmff, matroska, mpeg
from figleaf.media.carving.layout import Layout, Read, Signature
from figleaf.media.carving.recording import Payload, Range, cover_picture, resume

_CHUNK_NAME = re.compile(rb"[\w ]{4}")
_AVI_PACKET = re.compile(rb"\d\d(?:d[bc]|wb|pc)|ix\d\d|\d\d(?:ix|__)|idx1|indx")
_NEXT_AVI_PACKET = re.compile(rb"\d\d(?:d[bc]|wb)...\0|idx1|(RIFF....AVI )", re.DOTALL)
_AVI_HEADER = struct.Struct("<4sI").unpack_from
_USUAL_AVI_PACKETS = {b"0%d%b" % (n, it) for n in range(10) for it in (b"dc", b"db", b"wb")}
_UNKNOWN_SIZES = (0, 0x7FFFFFFF, 0xFFFFFFFF)  # as a recorder leaves them

ASF_HEADER = UUID("75b22630-668e-11cf-a6d9-00aa0062ce6c").bytes_le
_ASF_DATA = UUID("75b22636-668e-11cf-a6d9-00aa0062ce6c").bytes_le
ASF_VIDEO = UUID("bc19efc0-5b4d-11cf-a8fd-00805f5c442b").bytes_le
_ASF_INDEXES = (
    UUID("33000890-e5b1-11cf-89f4-00a0c90349cb").bytes_le,
    UUID("d6e229d3-35da-11d1-9034-00a0c90349be").bytes_le,
)
# After its name: perhaps a type and length, a kind, a size, then a media type and a description.
_ASF_PICTURE = re.compile(
    re.escape("WM/Picture\0".encode("utf-16-le"))
    + rb"(?:.{4})??.{5}i\0m\0(?:..){0,64}?\0\0(?:..){0,256}?\0\0",
    re.DOTALL,
)
_MOST_ASF_HEADER_BYTES = 16 << 20

_FLV_HEADER = struct.Struct(">I3xI").unpack_from
_NEXT_FLV_TAG = re.compile(rb"[\x08\x09][\0-\x0f].{5}\0\0\0\0|(FLV\x01)", re.DOTALL)
_NEXT_OGG_PAGE = re.compile(rb"OggS\0[\0\x01\x04\x05]|(OggS\0\x02)")
_MXF_KEY = b"\x06\x0e\x2b\x34"
_MXF_HEADER = _MXF_KEY + b"\x02\x05\x01\x01\x0d\x01\x02\x01\x01\x02"


def _avi_packet_size(block: bytes, at: int) -> int:
    name, size = _AVI_HEADER(block, at)
    return 8 + size + size % 2 if name in _USUAL_AVI_PACKETS else 0


def _measure_avi(read: Read, start: int, limit: int) -> Layout | None:
    riff = read(start, 24)
    if riff[:4] != b"RIFF" or riff[20:] != b"hdrl":
        return None
    payload, end = Payload(limit), start
    declared: float = start
    position: int | None = start
    while position is not None and position + 8 <= limit:
        header = read(position, 12)
        name, size = header[:4], int.from_bytes(header[4:8], "little")
        following = position + 8 + size + size % 2
        if name == b"RIFF":
            if position > start and header[8:] != b"AVIX":
                break
            declared = math.inf if size in _UNKNOWN_SIZES else position + 8 + size
            following = position + 12
        elif name == b"LIST" and header[8:] in (b"movi", b"rec "):
            following = position + 12
        elif _AVI_PACKET.fullmatch(name):  # also past a declared end, which a crash leaves wrong
            payload.add(position, following)
            following = payload.add_chain(read, following, _avi_packet_size)
        elif position >= declared:
            break
        elif not _CHUNK_NAME.fullmatch(name) or following > min(declared, limit) + 1:
            payload.doubt_last()
            position = resume(read, position, int(min(limit, declared)), _NEXT_AVI_PACKET)
            continue
        position, end = following, following - (following == limit + 1)  # without the padding
    return payload.layout("avi", end, end < declared != math.inf)


def wave_chunks(read: Read, start: int, limit: int) -> Iterator[tuple[bytes, int, int]]:
    """The name, start and end of the data of each, in WAVE and in AIFF."""
    size = struct.Struct(">I" if read(start, 4) == b"FORM" else "<I")
    position = start + 12
    for _ in range(bmff.MOST_CHILDREN):
        if position + 8 > limit or not _CHUNK_NAME.fullmatch((header := read(position, 8))[:4]):
            return
        length, body = size.unpack(header[4:])[0], position + 8
        yield header[:4], body, body + length
        position = body + length + length % 2


def _measure_wave(read: Read, start: int, limit: int) -> Layout | None:
    if (header := read(start, 8))[:4] != b"RIFF":
        return None
    payload, end = Payload(limit), start + 8 + int.from_bytes(header[4:], "little")
    names = set()
    for name, first, last in wave_chunks(read, start, min(end, limit)):
        if name == b"RIFF":
            break
        names.add(name)
        if name == b"data" and last <= limit:  # or else other files may stand where it was cut
            payload.add(first, last)
        reach = last
    return payload.layout("wav", min(end, reach + 1)) if names >= {b"fmt ", b"data"} else None


def _measure_asf(read: Read, start: int, limit: int) -> Layout | None:
    position = start + int.from_bytes(read(start + 16, 8), "little")
    if position + 50 > limit or (header := read(position, 24))[:16] != _ASF_DATA:
        return None
    payload = Payload(limit)
    objects = read(start, min(position - start, _MOST_ASF_HEADER_BYTES))
    if is_video := ASF_VIDEO in objects:
        for found in _ASF_PICTURE.finditer(objects):
            payload.add(*cover_picture(start + found.end()))
    size = int.from_bytes(header[16:], "little")
    payload.add(position, end := position + size if size > 50 else limit)  # unknown in a broadcast
    for _ in range(bmff.MOST_CHILDREN):
        if end >= limit or (header := read(end, 24))[:16] not in _ASF_INDEXES:
            break
        end += max(24, int.from_bytes(header[16:], "little"))
    return payload.layout("wmv" if is_video else "wma", end)


def _flv_tag(read: Read, start: int, limit: int) -> tuple[int, int] | None:
    """Its type and end. Each is followed by its own length, which some programs miscount."""
    header = read(start, 11)
    if len(header) < 11 or header[0] & 0xDF not in (8, 9, 15, 18) or any(header[8:]):
        return None
    return header[0] & 0x1F, start + 15 + int.from_bytes(header[1:4])


def _flv_packet_size(block: bytes, at: int) -> int:
    first, stream = _FLV_HEADER(block, at)
    return 15 + (first & 0xFFFFFF) if 8 <= first >> 24 <= 9 and not stream & 0xFFFFFF else 0


def _measure_flv(read: Read, start: int, limit: int) -> Layout | None:
    if read(start + 5, 4) != b"\0\0\0\x09" or not _flv_tag(read, start + 13, limit):
        return None
    payload, end = Payload(limit), start
    position: int | None = start + 13
    while position is not None and position < limit:
        if not (tag := _flv_tag(read, position, limit)):
            payload.doubt_last()
            position = resume(read, position, limit, _NEXT_FLV_TAG)
        elif end > start and position != end and not _is_followed_by_length(read, position, tag[1]):
            position = resume(read, position + 1, min(limit, end + (1 << 20)), _NEXT_FLV_TAG)
        else:
            if tag[0] in (8, 9):
                payload.add(position, tag[1])
            position = end = payload.add_chain(read, tag[1], _flv_packet_size)
    return payload.layout("flv", end)


def _is_followed_by_length(read: Read, start: int, end: int) -> bool:
    return int.from_bytes(read(end - 4, 4)) == end - 4 - start


def measure_ogg(read: Read, start: int, limit: int) -> Layout | None:
    """One link of a chain, in which the first pages of all streams come before any other."""
    payload, end, has_data = Payload(limit), start, False
    position: int | None = start
    while position is not None and position + 27 <= limit:
        header = read(position, 27 + 255)
        if header[:5] != b"OggS\0":
            payload.doubt_last()
            position = resume(read, position, limit, _NEXT_OGG_PAGE) if has_data else None
            continue
        if not header[5] & 2:
            has_data = True
        elif has_data or len(payload.ranges) > 1 or position - start > 1 << 12:
            break
        end = position + 27 + header[26] + sum(header[27 : 27 + header[26]])
        payload.add(position, position := end)
    return payload.layout("ogg", end) if has_data else None


def _mxf_packets(read: Read, position: int, limit: int) -> Iterator[tuple[bytes, Range]]:
    while position + 17 <= limit and (header := read(position, 25)).startswith(_MXF_KEY):
        width = header[16] & 0x7F if header[16] & 0x80 else 0
        size = int.from_bytes(header[17 : 17 + width]) if width else header[16] & 0x7F
        yield header[:16], (position, position := position + 17 + width + size)


def _measure_mxf(read: Read, start: int, limit: int) -> Layout | None:
    payload, end, count = Payload(limit), start, 0
    for key, (first, last) in _mxf_packets(read, start, limit):
        if count and key.startswith(_MXF_HEADER):
            break
        if key[4:7] == b"\x01\x02\x01":  # essence
            payload.add(first, last)
        end, count = last, count + 1
    return payload.layout("mxf", end) if count > 2 else None


SIGNATURES = (
    Signature(b"ftyp", 4, bmff.measure),
    Signature(b"\0\0\0\x08wide", 0, bmff.measure),
    Signature(b"\0\0\0\x14pnot", 0, bmff.measure),
    Signature(b"moov\0\0", 4, bmff.measure),
    Signature(b"mdat", 4, bmff.measure),
    Signature(matroska.MAGIC, 0, matroska.measure),
    Signature(b"AVI LIST", 8, _measure_avi),
    Signature(b"WAVE", 8, _measure_wave),
    Signature(ASF_HEADER, 0, _measure_asf),
    Signature(b"FLV\x01", 0, _measure_flv),
    Signature(b"OggS\0\x02", 0, measure_ogg),
    Signature(_MXF_HEADER, 0, _measure_mxf),
    # A transport stream is found by its table of programs, which it repeats.
    Signature(b"\x47\x40\x00", 4, partial(mpeg.measure_from_table, lead=4)),
    Signature(b"\x47\x40\x00", 0, mpeg.measure_from_table),
    Signature(mpeg.PACK, 0, mpeg.measure_program),
)
