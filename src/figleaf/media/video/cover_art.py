"""The pictures in the tags of a sound file. Those of a video are judged by its reader."""

import re
from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO

import filetype

from figleaf.media.archives.holder import Holder
from figleaf.media.archives.members import ExpansionBudget, Member, Members
from figleaf.media.archives.window import joined
from figleaf.media.carving import bmff
from figleaf.media.carving.videos import ASF_HEADER, ASF_VIDEO, measure_ogg, wave_chunks

MAX_TAG_BYTES = 64 << 20
_FORMATS = "mp3,aac,flac,ogg,mov,asf,wav,aiff,ape,wv,tta,dsf"
_SOUND = re.compile(rb"ID3[\2-\4]|fLaC|MAC |wvpk|TTA1|DSD |RIFF.{4}WAVE|FORM.{4}AIF[FC]", re.DOTALL)
_UNSYNCHRONISED = re.compile(rb"ID3[\2\3]\0[\x80-\xff]([\0-\x7f]{4})")
_FALSE_SYNCS = (re.compile(rb"\xff(?=[\0\xe0-\xff])"), re.compile(rb"\xff"))  # as taggers differ
_OTHER_TAG_BYTES = 1 << 20


def may_be_sound(holder: Holder) -> bool:
    head = holder.head
    if head.startswith(b"OggS"):
        return b"\x80theora" not in head
    if head.startswith(ASF_HEADER):
        return ASF_VIDEO not in head
    if head[4:8] == b"ftyp":
        movie = bmff.child(holder.read, bmff.Box(b"", 0, 0, holder.size), b"moov")
        return bmff.child(holder.read, movie, b"udta", b"meta", b"ilst", b"covr") is not None
    return bool(_SOUND.match(head))


def covers(holder: Holder, budget: ExpansionBudget) -> Members:
    """What FFmpeg does not give is left to the search."""
    pictures = _attached_pictures(_resynchronised(holder))
    reach = min(holder.size, MAX_TAG_BYTES, _OTHER_TAG_BYTES + 2 * sum(map(len, pictures)))
    for start in {0, holder.size - reach} if pictures else ():  # tags stand at either end
        tags, position = holder.read(start, reach), 0
        for picture in pictures:
            for stored in _stored_forms(picture):
                if (found := tags.find(stored, position)) >= 0:
                    holder.covered.add(start + found, start + (position := found + len(stored)))
                    break
    for number, picture in enumerate(pictures, 1):
        budget.spend()
        name = ".".join(filter(None, (f"cover-{number}", filetype.guess_extension(picture))))
        if budget.wants(name):
            budget.spend(len(picture))
            yield Member(name, BytesIO(picture))


def cover_pages(holder: Holder, budget: ExpansionBudget) -> Members:
    """Gives no member. The base64 of an Ogg file's covers is broken up by its pages."""
    if layout := measure_ogg(holder.read, 0, holder.size):
        for each in layout.payload:
            holder.covered.add(*each)
    yield from ()


def _attached_pictures(file: BinaryIO) -> list[bytes]:
    import av

    from figleaf.media.video.container import moving_tracks

    only = {"protocol_whitelist": "none", "format_whitelist": _FORMATS}
    try:
        with av.open(
            file, "r", container_options=only, options={"max_pixels": "1"}, metadata_errors="ignore"
        ) as container:
            count = 0 if moving_tracks(container) else len(container.streams.video)
            # They come before any sound.
            packets = (it for _, it in zip(range(count), container.demux(), strict=False))
            pictures = (bytes(it) for it in packets if it.stream.type == "video" and it.size)
            return list(pictures)
    except (av.FFmpegError, OSError, ValueError, IndexError):
        return []


def _stored_forms(picture: bytes) -> Iterator[bytes]:
    yield picture
    yield from (it.sub(b"\xff\0", picture) for it in _FALSE_SYNCS)


def _resynchronised(holder: Holder) -> BinaryIO:
    """Before version 2.4, the sizes of ID3's frames do not count the bytes that
    unsynchronisation adds. FFmpeg does count them, and loses all after the first."""
    start = 0
    if holder.head.startswith((b"RIFF", b"FORM")):
        chunks = wave_chunks(holder.read, 0, holder.size)
        start = next((first for name, first, _ in chunks if name.lower() == b"id3 "), 0)
    if not (found := _UNSYNCHRONISED.match(header := holder.read(start, 10))):
        return holder.shared.window(0, holder.size)
    size = sum(it << shift for it, shift in zip(found[1], (21, 14, 7, 0), strict=True))
    frames = holder.read(start + 10, min(size, MAX_TAG_BYTES))
    plain = frames.replace(b"\xff\0", b"\xff").ljust(len(frames), b"\0")
    tag = header[:5] + bytes([header[5] & 0x7F]) + header[6:] + plain
    rest = holder.shared.window(end := start + len(tag), holder.size - end)
    return joined([holder.shared.window(0, start), BytesIO(tag), rest])
