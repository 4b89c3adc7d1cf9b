"""The subtitle tracks of a video."""

from collections.abc import Callable, Iterator

import av
from av.container import InputContainer
from av.stream import Discard
from av.subtitles.subtitle import AssSubtitle

from figleaf.media.contents import Losses, Script
from figleaf.media.faults import MAX_MARKUP_BYTES, describe
from figleaf.media.text.passages import Excerpt
from figleaf.media.text.subtitles import read_cue

_FIELDS_BEFORE_TEXT = 8  # FFmpeg gives every kind of text subtitle as a SubStation event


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
    losses: Losses,
    heartbeat: Callable[[], None],
) -> Iterator[Script]:
    """Offsets count through a track's cues, as if each stood on a line of its own."""
    if not tracks:
        return
    cues: dict[int, list[Excerpt]] = {index: [] for index in tracks}
    offsets = dict.fromkeys(tracks, 0)
    with open_container() as container:
        for index, text, times in _cues(container, tracks, losses, heartbeat):
            offset = offsets[index]
            offsets[index] += len(text) + 1
            if sum(offsets.values()) > MAX_MARKUP_BYTES:
                losses.add(f"its subtitles pass the limit of {MAX_MARKUP_BYTES:,} characters")
                break
            cues[index] += [
                cue._replace(start=offset + cue.start, end=offset + cue.end)
                for cue in read_cue(text, 0, len(text), times)
            ]
    yield from (Script(cues[index], number) for index, number in tracks.items())


def _cues(
    container: InputContainer, tracks: dict[int, int], losses: Losses, heartbeat: Callable[[], None]
) -> Iterator[tuple[int, str, tuple[float, float]]]:
    origin = (container.start_time or 0) / av.time_base
    for stream in container.streams:
        if stream.index not in tracks:
            stream.discard = Discard.nonkey if stream.type == "video" else Discard.all
    try:
        for packet in container.demux():  # video's key frames are the signs of progress
            heartbeat()
            if packet.stream_index not in tracks or not packet.size:
                continue
            if packet.stream.codec_context is None:
                losses.add(f"there is no decoder for subtitle track {tracks[packet.stream_index]}")
                continue
            tick = float(packet.time_base or 0)
            start = max(0.0, (packet.pts or 0) * tick - origin)
            times = round(start, 3), round(start + (packet.duration or 0) * tick, 3)
            try:
                texts = [_text(cue) for cue in packet.decode() if isinstance(cue, AssSubtitle)]
            except av.FFmpegError:
                losses.add(f"subtitle track {tracks[packet.stream_index]} is damaged")
                continue
            yield from ((packet.stream_index, text, times) for text in texts if text)
    except (av.FFmpegError, OSError) as error:
        losses.add(f"reading subtitles stopped early: {describe(error)}")


def _text(cue: AssSubtitle) -> str:
    event = cue.ass.decode(errors="replace")
    return event.split(",", _FIELDS_BEFORE_TEXT)[-1] or cue.text.decode(errors="replace")
