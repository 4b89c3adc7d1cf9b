"""Writes a video again: every picture track encoded anew, and the other tracks copied."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

import av
from av.container import OutputContainer

from figleaf.disk import suffix_of
from figleaf.media.contents import Progress
from figleaf.media.faults import Unreadable, describe
from figleaf.media.rewriting.carrying import Carrier, safe_tags
from figleaf.media.rewriting.edits import Cuts, Edits, Span, Unwritable
from figleaf.media.rewriting.encoding import Encoder, Quality
from figleaf.media.sampling import SLACK
from figleaf.media.video.containers import moving_tracks
from figleaf.media.video.playback import Moment, Playback

# A list, since FFmpeg also knows formats that write many files or open connections.
VIDEO_FORMATS = {
    **dict.fromkeys(("mp4", "m4v"), "mp4"),
    **dict.fromkeys(("ts", "m2ts", "mts"), "mpegts"),
    **{name: name for name in ("mov", "webm", "avi", "flv", "3gp")},
    "mkv": "matroska",
}


class Written(NamedTuple):
    frames: int
    obscured: int
    cuts: list[Span]
    left_out: list[str]


class Source(NamedTuple):
    open: Callable[[], BinaryIO]
    suffix: str
    duration: float
    is_damaged: bool


def rewrite_video(
    source: Source, path: Path, edits: Edits, quality: Quality, progress: Progress
) -> Written:
    try:
        with ExitStack() as stack:

            def play(track: int) -> Playback:
                file = stack.enter_context(source.open())
                return stack.enter_context(Playback(file, source.suffix, track))

            playbacks = [play(0)]
            playbacks += map(play, range(1, len(moving_tracks(playbacks[0].container))))
            form = VIDEO_FORMATS[suffix_of(path)]
            out = stack.enter_context(
                av.open(str(path.absolute()), "w", form, metadata_errors="replace")
            )
            return _Rewriting(playbacks, out, edits, source).run(quality, progress)
    except av.FFmpegError as error:
        raise Unwritable(describe(error)) from error


class _Rewriting:
    def __init__(
        self, playbacks: list[Playback], out: OutputContainer, edits: Edits, source: Source
    ) -> None:
        self._playbacks, self._out, self._edits = playbacks, out, edits
        self._duration, self._is_damaged = source.duration, source.is_damaged
        self._main = playbacks[0]
        self._spans = _in_whole_frames(edits.cuts, self._main.demuxer.step)
        self._cuts = Cuts(self._spans)
        self._carrier = Carrier(self._main.container, out, edits, self._cuts)
        self._encoders: dict[int, Encoder] = {}

    def run(self, quality: Quality, progress: Progress) -> Written:
        streams = self._main.container.streams
        along = frozenset(each.index for each in (*streams.audio, *streams.subtitles))
        tracks = {each.stream.index: number for number, each in enumerate(self._playbacks)}
        moments, left_out = [], []
        for stream in streams:  # in the order of the original
            if (track := tracks.get(stream.index)) is not None:
                moments.append(self._begin(track, along if track == 0 else frozenset(), quality))
            elif not self._carrier.add(stream) and not self._is_chapter_track(stream.type):
                left_out.append({"video": "cover art"}.get(stream.type, f"{stream.type} track"))
        self._out.metadata.update(safe_tags(self._main.container.metadata))
        self._carrier.carry_chapters(self._duration)
        self._out.start_encoding()
        for track, moment in heapq.merge(*moments, key=lambda pair: pair[1].start):
            self._add(track, moment)
            for time, packet in self._main.companions():
                self._carrier.carry(time, packet)
            progress(min(1.0, moment.end / max(self._duration, SLACK)))
        for time, packet in self._main.companions(is_last=True):
            self._carrier.carry(time, packet)
        return self._finish(left_out)

    def _is_chapter_track(self, kind: str) -> bool:
        return kind == "data" and bool(self._main.container.chapters())

    def _begin(
        self, track: int, along: frozenset[int], quality: Quality
    ) -> Iterator[tuple[int, Moment]]:
        playback = self._playbacks[track]
        moments = playback.moments(along=along)
        if (first := next(moments, None)) is None:
            raise Unreadable(f"video track {track} gives no frame", "video")
        self._encoders[track] = Encoder(self._out, playback, first.frame, quality)
        return ((track, moment) for moment in chain([first], moments))

    def _add(self, track: int, moment: Moment) -> None:
        start, end, frame = moment
        left = self._cuts.left_of(start, end)
        # A slide that stays for seconds is kept, though a cut takes its beginning.
        if self._cuts.holds(start + SLACK) and left < 1.5 * self._main.demuxer.step:
            return
        at = self._cuts.moved(start)
        length = left if end - start > 1.5 * self._main.demuxer.step else end - start
        self._encoders[track].add(frame, at, at + length, self._edits.areas(track, start, end))

    def _finish(self, left_out: list[str]) -> Written:
        encoders = self._encoders.values()
        if not any(encoder.frames for encoder in encoders):
            raise Unwritable("all of it would be cut")
        for encoder in encoders:
            encoder.finish()
        # A disk may fail between the scan and this reading.
        faults = [reason for playback in self._playbacks for reason in playback.losses.reasons]
        if faults and not self._is_damaged:
            raise Unreadable(faults[0], "video")
        frames, obscured = (
            sum(getattr(it, name) for it in encoders) for name in ("frames", "obscured")
        )
        cuts = [(start, min(end, self._duration)) for start, end in self._spans]
        return Written(frames, obscured, cuts, left_out)


def _in_whole_frames(spans: Sequence[Span], step: float) -> list[Span]:
    """So that a constant frame rate stays one."""
    whole: list[Span] = []
    for start, end in spans:
        first, last = math.floor(start / step + 0.05) * step, math.ceil(end / step - 0.05) * step
        if whole and first <= whole[-1][1] + SLACK:
            first = whole.pop()[0]
        whole.append((first, last))
    return whole
