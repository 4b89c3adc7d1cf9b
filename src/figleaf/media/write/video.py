"""Writes a video again: every picture track encoded anew, and the other tracks copied."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av
from av.container import OutputContainer

from figleaf.fileio import suffix_of
from figleaf.media.contents import Progress
from figleaf.media.errors import Unreadable, describe
from figleaf.media.sampling import SLACK
from figleaf.media.video.playback import Playback, TimedFrame
from figleaf.media.write.audio import AudioWriter
from figleaf.media.write.edits import Cuts, Edits, Span, Unwritable
from figleaf.media.write.encode import Quality, VideoEncoder
from figleaf.media.write.formats import TrackChoice, open_output
from figleaf.media.write.remux import SubtitleWriter, copy_chapters, describe_as, safe_tags
from figleaf.media.write.verify import TrackLog, VideoLog

_LONGEST_STEP, _USUAL_STEP = 0.25, 0.04  # seconds a frame: a slide show has no rate to keep


class Written(NamedTuple):
    cuts: list[Span]
    logs: Sequence[TrackLog]

    @property
    def videos(self) -> list[VideoLog]:
        return [log for log in self.logs if isinstance(log, VideoLog) and log.frames]


class Source(NamedTuple):
    open: Callable[[], BinaryIO]
    suffix: str
    duration: float = 0.0
    is_damaged: bool = False

    @contextmanager
    def play(self, track: int = 0) -> Iterator[Playback]:
        with self.open() as file, Playback(file, self.suffix, track) as playback:
            yield playback


def rewrite_video(
    source: Source,
    path: Path,
    tracks: TrackChoice,
    edits: Edits,
    quality: Quality,
    progress: Progress,
) -> Written:
    try:
        with ExitStack() as stack:
            playbacks = [stack.enter_context(source.play())]
            for track in range(1, len(playbacks[0].tracks)):
                playbacks.append(stack.enter_context(source.play(track)))
            out = open_output(str(path.absolute()), suffix_of(path), playbacks[0])
            rewriting = _Rewriting(playbacks, stack.enter_context(out), edits, source)
            return rewriting.run(tracks, quality, progress)
    except av.FFmpegError as error:
        raise Unwritable(describe(error)) from error


class _Rewriting:
    def __init__(
        self, playbacks: list[Playback], out: OutputContainer, edits: Edits, source: Source
    ) -> None:
        self._playbacks, self._out, self._edits = playbacks, out, edits
        self._duration, self._is_damaged = source.duration, source.is_damaged
        self._main = playbacks[0]
        step = self._main.demuxer.step
        self._step = step if step <= _LONGEST_STEP else _USUAL_STEP
        self._spans = _in_whole_frames(edits.cuts, self._step)
        self._cuts = Cuts(self._spans)
        self._encoders: dict[int, VideoEncoder] = {}
        self._sizes: dict[int, tuple[int, int]] = {}
        self._writers: dict[int, AudioWriter | SubtitleWriter] = {}

    def run(self, tracks: TrackChoice, quality: Quality, progress: Progress) -> Written:
        container = self._main.container
        numbers = {each.stream.index: number for number, each in enumerate(self._playbacks)}
        frames_from = []
        for stream in container.streams:  # in the order of the original
            if (track := numbers.get(stream.index)) is not None:
                frames_from.append(
                    self._begin(track, frozenset(() if track else tracks.kept), quality)
                )
            elif stream.index in tracks.kept:
                self._add_track(stream, tracks.kept[stream.index])
        self._out.metadata.update(safe_tags(container.metadata))
        copy_chapters(container, self._out, self._cuts, self._duration)
        self._out.start_encoding()
        for track, moment in heapq.merge(*frames_from, key=lambda pair: pair[1].start):
            self._add(track, moment)
            self._copy_packets(is_last=False)
            progress(min(1.0, moment.end / max(self._duration, SLACK)))
        self._copy_packets(is_last=True)
        return self._finish()

    def _add_track(self, stream: Any, codec: str | None) -> None:
        if stream.type == "audio":
            self._writers[stream.index] = AudioWriter(self._out, stream, codec, self._cuts)
        elif stream.type == "subtitle":
            number = self._main.container.streams.subtitles.index(stream)
            keeps = partial(self._edits.keeps_cue, number)
            self._writers[stream.index] = SubtitleWriter(self._out, stream, keeps, self._cuts)
        writer = self._writers.get(stream.index)
        describe_as(writer.stream if writer else self._out.add_stream_from_template(stream), stream)

    def _begin(
        self, track: int, along: frozenset[int], quality: Quality
    ) -> Iterator[tuple[int, TimedFrame]]:
        playback = self._playbacks[track]
        frames_from = playback.frames_from(along=along)
        if (first := next(frames_from, None)) is None:
            raise Unreadable(f"video track {track} gives no frame", "video")
        self._encoders[track] = VideoEncoder(self._out, playback, first.frame, quality)
        describe_as(self._encoders[track].stream, playback.stream)
        picture = playback.picture(first.frame)
        self._sizes[track] = picture.width, picture.height
        return ((track, moment) for moment in chain([first], frames_from))

    def _add(self, track: int, moment: TimedFrame) -> None:
        start, end, frame = moment
        left = self._cuts.left_of(start, end)
        # A slide that stays for seconds is kept, though a cut takes its beginning.
        if self._cuts.holds(start + SLACK) and left < 1.5 * self._step:
            return
        at = self._cuts.moved(start)
        length = left if end - start > 1.5 * self._step else end - start
        areas = self._edits.areas(track, start, end, self._sizes[track])
        self._encoders[track].add(frame, at, at + length, start, areas)

    def _copy_packets(self, is_last: bool) -> None:
        for time, packet in self._main.side_packets(is_last):
            self._writers[packet.stream_index].add(time, packet)

    def _finish(self) -> Written:
        writers = [*self._encoders.values(), *self._writers.values()]
        written = Written(self._spans, [writer.log for writer in writers])
        if not written.videos:
            raise Unwritable("all of it would be cut")
        for writer in writers:
            writer.finish()
        # A disk may fail between the scan and this reading.
        faults = [reason for playback in self._playbacks for reason in playback.errors.reasons]
        if faults and not self._is_damaged:
            raise Unreadable(faults[0], "video")
        return written


def _in_whole_frames(spans: Sequence[Span], step: float) -> list[Span]:
    """So that a constant frame rate stays one."""
    whole: list[Span] = []
    for start, end in spans:
        first, last = math.floor(start / step + 0.05) * step, math.ceil(end / step - 0.05) * step
        if whole and first <= whole[-1][1] + SLACK:
            first = whole.pop()[0]
        whole.append((first, last))
    return whole
