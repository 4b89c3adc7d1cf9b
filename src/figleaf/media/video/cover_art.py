"""The pictures in the tags of a sound file. Those of a video are judged by its reader."""

import re
from collections.abc import Iterable
from io import BytesIO
from itertools import islice

import filetype

from figleaf.media.carving import bmff
from figleaf.media.carving.inner import all_files_in, named_within
from figleaf.media.carving.videos import ASF_HEADER, ASF_VIDEO, measure_ogg, wave_chunks
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget, Member, Members
from figleaf.media.limits import refuse_over
from figleaf.media.video import id3

_FORMATS = "flac,ogg,mov,asf,ape,wv"
_SOUND = re.compile(rb"ID3[\2-\4]|fLaC|MAC |wvpk|RIFF.{4}WAVE|FORM.{4}AIF[FC]", re.DOTALL)
_OGG_COVER = re.compile(rb"METADATA_BLOCK_PICTURE=[\w+/]*", re.IGNORECASE)  # which FFmpeg gives
_OTHER_TAG_BYTES = 1 << 20


def may_be_sound(holder: Holder) -> bool:
    head = holder.head
    if head.startswith(b"OggS"):
        return b"\x80theora" not in head
    if head.startswith(ASF_HEADER):
        return ASF_VIDEO not in head
    if head[4:8] == b"ftyp":
        movie = bmff.child(holder.read, bmff.Box(b"", 0, 0, holder.size), b"moov")
        has_cover = bmff.child(holder.read, movie, b"udta", b"meta", b"ilst", b"covr")
        return bool(has_cover) and all(
            it.handler != b"vide" for it in bmff.tracks(holder.read, movie)
        )
    return bool(_SOUND.match(head))


def covers(holder: Holder, budget: ExpansionBudget) -> Members:
    """Any that it does not find are left to the search."""
    for number, picture in enumerate(filter(None, _pictures(holder, budget)), 1):
        budget.spend()
        name = ".".join(filter(None, (f"cover-{number}", filetype.guess_extension(picture))))
        if budget.wants(name):
            budget.spend(len(picture))
            yield Member(name, BytesIO(picture))


def cover_pages(holder: Holder, budget: ExpansionBudget) -> Members:
    """The files in an Ogg file's tags, whose base64 is broken up by its pages."""
    if layout := measure_ogg(holder.read, 0, holder.size):
        for each in layout.payload:
            holder.covered.add(*each)
    for start, tags in _ogg_tags(holder, budget):
        others = BytesIO(_OGG_COVER.sub(b"", tags))
        yield from named_within("tag", start, all_files_in(others, budget))


def _ogg_tags(holder: Holder, budget: ExpansionBudget) -> Iterable[tuple[int, bytearray]]:
    """The second packet of each stream, which begins a page, and where it does."""
    packets: dict[bytes, tuple[int, bytearray]] = {}
    position, unfinished = 0, set()
    while len(header := holder.read(position, 27 + 255)) > 27 and header.startswith(b"OggS\0"):
        stream, sizes = header[14:18], header[27 : 27 + header[26]]
        body = position + 27 + len(sizes)
        if header[5] & 2:
            unfinished.add(stream)
        elif stream in unfinished:
            budget.spend(27 + sum(sizes))
            full = len(sizes) - len(sizes.lstrip(b"\xff"))
            packet = packets.setdefault(stream, (body, bytearray()))[1]
            packet += holder.read(body, sum(sizes[: full + 1]))
            refuse_over(id3.MAX_TAG_BYTES, len(packet), "bytes of tags", "other")
            if full < len(sizes):
                unfinished.remove(stream)
        if not unfinished:
            break
        position = body + sum(sizes)
    return packets.values()


def _pictures(holder: Holder, budget: ExpansionBudget) -> Iterable[bytes]:
    if holder.head.startswith(b"ID3"):
        return id3.pictures(holder, 0, budget)
    if holder.head.startswith((b"RIFF", b"FORM")):
        chunks = wave_chunks(holder.read, 0, holder.size)
        start = next((first for name, first, _ in chunks if name.lower() == b"id3 "), 0)
        return id3.pictures(holder, start, budget)
    pictures = _attached_pictures(holder)
    reach = min(holder.size, id3.MAX_TAG_BYTES, _OTHER_TAG_BYTES + sum(map(len, pictures)))
    for start in {0, holder.size - reach} if pictures else ():  # tags stand at either end
        tags, end = holder.read(start, reach), 0
        for picture in pictures:
            if (found := tags.find(picture, end)) < 0:
                break
            holder.covered.add(start + found, start + (end := found + len(picture)))
    return pictures


def _attached_pictures(holder: Holder) -> list[bytes]:
    import av

    from figleaf.media.video.container import moving_tracks

    file = holder.shared.window(0, holder.size)
    only = {"protocol_whitelist": "none", "format_whitelist": _FORMATS}
    try:
        with av.open(
            file, "r", container_options=only, options={"max_pixels": "1"}, metadata_errors="ignore"
        ) as container:
            count = 0 if moving_tracks(container) else len(container.streams.video)
            packets = islice(container.demux(), count)  # they come before any sound
            return [bytes(it) for it in packets if it.stream.type == "video"]
    except (av.FFmpegError, OSError, ValueError, IndexError):
        return []
