"""Which of a video's tracks an output format holds, and how.

FFmpeg's muxers accept tracks that they then write as mere data, so each is tried on a sample.
"""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from io import BytesIO
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

import av
from av.container import OutputContainer
from av.video.stream import VideoStream

from figleaf.media.errors import Unreadable
from figleaf.media.video.container import is_cover
from figleaf.media.video.playback import Playback
from figleaf.media.write.audio import AudioWriter, lossless_codecs
from figleaf.media.write.edits import Cuts, Unwritable
from figleaf.media.write.encode import Quality, VideoEncoder
from figleaf.media.write.remux import SubtitleWriter, is_font
from figleaf.media.write.verify import TrackLog, verify_video

# A list, since FFmpeg also knows formats that write many files or open connections.
VIDEO_FORMATS = {
    **dict.fromkeys(("mp4", "m4v"), "mp4"),
    **dict.fromkeys(("ts", "m2ts", "mts"), "mpegts"),
    **{name: name for name in ("mov", "webm", "avi", "flv", "3gp")},
    "mkv": "matroska",
}
_ROOMIEST = ("mkv", "mov", "mp4", "m2ts", "ts")
_NOT_ON_BLU_RAY = {"aac", "aac_latm", "mp2", "mp3", "opus"}  # there, players would not find them
# FFmpeg writes these, but few players read them.
_UNPLAYABLE = re.compile(r"(avi|flv) (flac|alac)|(mp4|3gp) pcm")
_SAMPLE_PACKETS, _SEARCHED_PACKETS = 150, 20_000
_SAMPLE_SIDE = 128

Play = Callable[[], AbstractContextManager[Playback]]


class TrackChoice(NamedTuple):
    kept: dict[int, str | None]
    """By stream index, the codec that each becomes, or None if it is copied. Video is not here."""
    converted: list[str]
    left_out: list[str]
    loses_all_sound: bool


def open_output(file: str | BinaryIO, suffix: str, playback: Playback) -> OutputContainer:
    options = {}
    if VIDEO_FORMATS[suffix] == "mpegts":
        codecs = {_codec_name(it) for it in playback.container.streams.audio}
        options["mpegts_m2ts_mode"] = str(int(suffix != "ts" and not codecs & _NOT_ON_BLU_RAY))
    return av.open(
        file, "w", VIDEO_FORMATS[suffix], container_options=options, metadata_errors="replace"
    )


def choose_tracks(play: Play, suffix: str, quality: Quality, dropped: set[int]) -> TrackChoice:
    """Leaves a track out only if no format can take it along. `dropped` are subtitle tracks."""
    with play() as playback:
        streams, has_chapters = playback.container.streams, bool(playback.container.chapters())
        sounds = {it.index for it in streams.audio}
        names = {
            it.index: f"{kind} track {number} ({_codec_name(it)})"
            for kind, group in (("sound", streams.audio), ("subtitle", streams.subtitles))
            for number, it in enumerate(group)
        }
        ways: dict[int, tuple[str | None, ...]] = {
            **{it.index: (None, *lossless_codecs(it)) for it in streams.audio if it.codec_context},
            **{
                it.index: (None,)
                for number, it in enumerate(streams.subtitles)
                if it.codec_context and number not in dropped
            },
        }
        fonts = {it.index: None for it in streams if is_font(it) and suffix == "mkv"}
        others = [
            "cover art" if isinstance(it, VideoStream) and is_cover(it) else f"{it.type} track"
            for it in streams
            if it.index not in names | fonts
            and it not in playback.tracks
            and not (it.type == "data" and has_chapters)
        ]
    trial = _Trial(play, quality, ways)
    kept = trial.held_by(suffix)
    if kept is None or len(kept) < len(ways):
        what = "its video in this codec" + " or its rotation" * trial.is_turned
        if kept is not None:
            what = "its " + ", ".join(names[index] for index in ways if index not in kept)
        more = (it for it in _ROOMIEST if trial.holds_more(it, kept))
        if better := next(more, None):
            raise Unwritable(f"this format cannot hold {what}; name the copy .{better}")
        if kept is None:
            raise Unwritable(f"no format can hold {what}")
    return TrackChoice(
        kept | fonts,
        [f"{names[index]} to {codec}" for index, codec in kept.items() if codec],
        [name for index, name in names.items() if index not in kept] + others,
        bool(sounds) and not sounds & kept.keys(),
    )


def _codec_name(stream: Any) -> str:
    return str(stream.codec_context.codec.canonical_name if stream.codec_context else "no decoder")


class _Trial:
    def __init__(self, play: Play, quality: Quality, ways: dict[int, tuple[str | None, ...]]):
        self._play, self._quality, self._ways = play, quality, ways
        with play() as playback:
            if (first := next(playback.frames_from(), None)) is None:
                raise Unreadable("no frame could be decoded", "video")
            self._frame = first.frame.reformat(_SAMPLE_SIDE, _SAMPLE_SIDE)
            self._matrix = playback.display.matrix
        self.is_turned = self._matrix is not None

    def held_by(self, suffix: str) -> dict[int, str | None] | None:
        """None if not even the pictures are."""
        if not self._works(suffix, None, None):
            return None
        kept = {}
        for index, codecs in self._ways.items():
            for codec in codecs:
                is_playable = not _UNPLAYABLE.match(f"{VIDEO_FORMATS[suffix]} {codec}")
                if is_playable and self._works(suffix, index, codec):
                    kept[index] = codec
                    break
        return kept

    def holds_more(self, suffix: str, than: dict[int, str | None] | None) -> bool:
        kept = self.held_by(suffix)
        return kept is not None and (than is None or kept.keys() > than.keys())

    def _works(self, suffix: str, index: int | None, codec: str | None) -> bool:
        try:
            with self._play() as playback:
                with open_output(sample := BytesIO(), suffix, playback) as out:
                    logs = self._write(playback, out, index, codec)
                verify_video(sample, logs)
        except (Unwritable, av.FFmpegError, ValueError):
            return False
        return True

    def _write(
        self, playback: Playback, out: OutputContainer, index: int | None, codec: str | None
    ) -> list[TrackLog]:
        playback.display.matrix = self._matrix
        encoder = VideoEncoder(out, playback, self._frame, self._quality)
        writers: list[VideoEncoder | AudioWriter | SubtitleWriter] = [encoder]
        stream: Any = None if index is None else playback.container.streams[index]
        if stream and stream.type == "subtitle":
            writers.append(SubtitleWriter(out, stream, bool, Cuts([])))
        elif stream:
            writers.append(sound := AudioWriter(out, stream, codec, Cuts([])))
        out.start_encoding()
        for number in range(3):
            encoder.add(self._frame, number / 10, (number + 1) / 10, number / 10, [])
        if stream and stream.type == "audio":
            searched = islice(playback.container.demux(), _SEARCHED_PACKETS)
            own = (
                it for it in searched if it.stream_index == index and it.size and not it.is_discard
            )
            next_stamp, first = 0, None
            for packet in islice(own, _SAMPLE_PACKETS):
                stamp = next_stamp if packet.pts is None else packet.pts
                first = stamp if first is None else first
                next_stamp, packet.pts = stamp + (packet.duration or 1), stamp - first
                sound.add(float(packet.pts * packet.time_base), packet)
        for writer in writers:
            writer.finish()
        return [writer.log for writer in writers]
