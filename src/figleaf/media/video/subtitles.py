"""The subtitle tracks of a video."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import av
from av.container import InputContainer
from av.stream import Discard, Stream
from av.subtitles.subtitle import AssSubtitle

from figleaf.encoding import encoding_of, looks_like_text
from figleaf.media.contents import ReadErrors, TextTrack
from figleaf.media.errors import describe
from figleaf.media.limits import MAX_MARKUP_BYTES
from figleaf.media.text.passages import TextSpan
from figleaf.media.text.subtitles import read_cue

_FIELDS_BEFORE_TEXT = 8  # FFmpeg gives every kind of text subtitle as a SubStation event
_PLAIN_CODECS = ("subrip", "ass", "webvtt", "text", "mov_text")
_SAMPLE_BYTES = 1 << 18


class _Cue(NamedTuple):
    packet: bytes
    times: tuple[float, float]
    text: str | None
    """None if it is not in UTF-8, which is all that FFmpeg reads."""


def subtitle_tracks(container: InputContainer) -> tuple[dict[int, int], int]:
    """The stream index and the number of each track that may hold text, and how many others
    are made of pictures."""
    tracks = {
        stream.index: number
        for number, stream in enumerate(container.streams.subtitles)
        if stream.codec_context is None or not stream.codec_context.codec.bitmap_sub
    }
    return tracks, len(container.streams.subtitles) - len(tracks)


def read_tracks(
    open_container: Callable[[], InputContainer],
    tracks: dict[int, int],
    errors: ReadErrors,
    heartbeat: Callable[[], None],
) -> Iterator[TextTrack]:
    """Offsets count through a track's cues, as if each stood on a line of its own."""
    if not tracks:
        return
    with open_container() as container:
        cues = _read_cues(container, tracks, errors, heartbeat)
        codecs = {index: _codec_of(container.streams[index]) for index in tracks}
    for index, number in tracks.items():
        spans: list[TextSpan] = []
        packets, offset = [], 0
        for cue, text in zip(cues[index], _texts(cues[index], codecs[index]), strict=True):
            packets.append((offset, cue.packet))
            spans += [
                it._replace(start=offset + it.start, end=offset + it.end)
                for it in read_cue(text, 0, len(text), cue.times)
            ]
            offset += len(text) + bool(text)
        yield TextTrack(spans, number, () if codecs[index] == "eia_608" else packets)


def _codec_of(stream: Stream) -> str | None:
    return stream.codec_context.codec.canonical_name if stream.codec_context else None


def _read_cues(
    container: InputContainer,
    tracks: dict[int, int],
    errors: ReadErrors,
    heartbeat: Callable[[], None],
) -> dict[int, list[_Cue]]:
    origin, size = (container.start_time or 0) / av.time_base, 0
    cues: dict[int, list[_Cue]] = {index: [] for index in tracks}
    for stream in container.streams:
        if stream.index not in tracks:
            stream.discard = Discard.nonkey if stream.type == "video" else Discard.all
    try:
        for packet in container.demux():  # video's key frames are the signs of progress
            heartbeat()
            if (index := packet.stream_index) not in tracks or not packet.size:
                continue
            if (size := size + packet.size) > MAX_MARKUP_BYTES:
                errors.add(f"its subtitles pass the limit of {MAX_MARKUP_BYTES:,} bytes")
                break
            if (codec := _codec_of(packet.stream)) is None:
                errors.add(f"there is no decoder for subtitle track {tracks[index]}")
                continue
            time_base = float(packet.time_base or 0)
            start = max(0.0, (packet.pts or 0) * time_base - origin)
            times = round(start, 3), round(start + (packet.duration or 0) * time_base, 3)
            try:
                text = "\n".join(_text(it) for it in packet.decode() if isinstance(it, AssSubtitle))
                cues[index].append(_Cue(bytes(packet), times, text))
            except av.FFmpegError:
                if codec in _PLAIN_CODECS and looks_like_text(_payload(bytes(packet), codec)):
                    cues[index].append(_Cue(bytes(packet), times, None))
                else:
                    errors.add(f"subtitle track {tracks[index]} is damaged")
    except IndexError:
        pass  # PyAV's, after the last packet of a file in which a track began late
    except (av.FFmpegError, OSError) as error:
        errors.add(f"reading subtitles stopped early: {describe(error)}")
    return cues


def _text(cue: AssSubtitle) -> str:
    event = cue.ass.decode(errors="replace")
    return event.split(",", _FIELDS_BEFORE_TEXT)[-1] or cue.text.decode(errors="replace")


def _payload(packet: bytes, codec: str | None) -> bytes:
    if codec == "mov_text":  # a length, the text, and its styles
        return packet[2 : 2 + int.from_bytes(packet[:2])]
    return packet.split(b",", _FIELDS_BEFORE_TEXT)[-1] if codec == "ass" else packet


def _texts(cues: list[_Cue], codec: str | None) -> Iterator[str]:
    """The cues that are not in UTF-8 tell their encoding together, as in a file of subtitles."""
    foreign = [_payload(cue.packet, codec) for cue in cues if cue.text is None]
    encoding = encoding_of(b"\r\n".join(foreign)[:_SAMPLE_BYTES])
    for cue in cues:
        yield (
            _payload(cue.packet, codec).decode(encoding, "replace")
            if cue.text is None
            else cue.text
        )
