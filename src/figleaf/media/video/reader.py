"""Video files: their subtitles, cover pictures, and tracks as chunks that threads can share."""

import math
from collections.abc import Callable, Generator, Iterator
from functools import cache, partial
from io import BytesIO
from itertools import count
from typing import BinaryIO

import av
from av.container import InputContainer

from figleaf.media import limits
from figleaf.media.contents import Chunk, Contents, Progress, ReadErrors, TextTrack
from figleaf.media.errors import CannotSplit, NotMedia, UnknownContainer, Unreadable, describe
from figleaf.media.image.reader import open_image
from figleaf.media.limits import refuse_over
from figleaf.media.picture import Picture
from figleaf.media.sampling import SLACK, Grid, Marks, Sampling, Schedule, Shown, keep_sampled
from figleaf.media.text.passages import TextSpan
from figleaf.media.video.captions import Captions
from figleaf.media.video.chunks import PacketChunk, split_into_chunks
from figleaf.media.video.container import is_cover, moving_tracks, open_container
from figleaf.media.video.decode import Decoder, twin_of
from figleaf.media.video.demux import Demuxer
from figleaf.media.video.frame import Display
from figleaf.media.video.integrity import Bytes
from figleaf.media.video.late_tracks import LateTracks
from figleaf.media.video.packet_selection import (
    HELD_SECONDS,
    LAST_FRAME_SECONDS,
    Choice,
    Need,
    on_grid,
    on_key_frames,
)
from figleaf.media.video.subtitles import read_tracks, subtitle_tracks

# Codecs that need nothing from the container but what `twin_of` copies.
_SPLITTABLE = ("h264", "hevc", "vp8", "vp9", "libdav1d", "mpeg2video", "mpeg4", "mjpeg", "prores")
_USUAL_DURATION = 600.0
_SHORTEST_CHUNK = 2.0
_PIXELS_AT_ONCE = 4 * 3840 * 2160  # over all threads, each of which holds some 16 frames
_PROOF_SECONDS = 1.0
_SLOW_STEP = 0.11
_LATE = "a {} track that begins in mid-file cannot be read"


class VideoTrack:
    def __init__(
        self,
        open_container: Callable[[], InputContainer],
        file: BinaryIO,
        index: int,
        errors: ReadErrors,
        progress: Progress,
        on_finish: Callable[[], None],
    ) -> None:
        self._open_container, self._file, self._index = open_container, file, index
        self._errors, self._progress = errors, progress
        self._damaged: list[tuple[float, float]] = []
        self._share_decoded = 0.0
        self.end = self.duration = 0.0
        self._on_finish = on_finish
        self._may_have_captions = True

    def read_chunks(self, sampling: Sampling, split: bool) -> Generator[Chunk, None, None]:
        self._damaged = []
        with self._open_container() as container:
            stream = next(s for s in container.streams.video if s.index == self._index)
            if (codec := stream.codec_context) is None:
                self._errors.add("there is no decoder for its video codec")
                return
            pixels = max(1, codec.width * codec.height)
            refuse_over(limits.MAX_FRAME_PIXELS, pixels, "pixels a frame", "video")
            demuxer = Demuxer(container, stream, self._file, self._errors)
            choices, schedule = self._choose(demuxer, sampling, trust_key_frames=split)
            split &= codec.name in _SPLITTABLE and not demuxer.has_shuffled_times
            seconds = _chunk_seconds(pixels, demuxer.declared_duration()) if split else math.inf
            template = twin_of(codec) if split else codec  # before decoding changes its settings
            display = Display(stream)
            for chunk in split_into_chunks(choices, seconds):
                is_alone = chunk.start == 0 and (math.isinf(chunk.end) or not chunk.is_detached)
                if not is_alone and not display.is_known:
                    display.learn_from(Decoder(codec, demuxer, self._report).first_frame(chunk))
                # Seeking resets the container's own decoder, so no other thread may have it.
                decoder = Decoder(codec if is_alone else twin_of(template), demuxer, self._report)
                shown = self._shown(chunk, decoder, display, demuxer, isinstance(schedule, Grid))
                frames = keep_sampled(shown, schedule)
                shared = chunk.is_detached and not is_alone
                threads = max(1, _PIXELS_AT_ONCE // pixels) if shared else 0
                # It heeds no focus and conceals damage, where HEVC shows what a buffer last held.
                may_run_ahead = demuxer.has_shuffled_times and codec.name == "mpeg4"
                yield Chunk(frames, decoder.focus, threads, may_run_ahead)
            self.end, self.duration = demuxer.check_ending(), demuxer.duration
            self._may_have_captions = demuxer.has_captions

    def finish(self) -> None:
        for span in sorted(self._damaged):
            self._errors.add("the video is damaged", span)
        self._on_finish()

    def captions(self, not_assessed: list[str]) -> Iterator[list[TextSpan]]:
        """By channel. It reads the track once more, since a scan may pass over packets."""
        if not self._may_have_captions:
            return
        with self._open_container() as container:
            stream = next(s for s in container.streams.video if s.index == self._index)
            if stream.codec_context is None:
                return
            captions = Captions(stream.codec_context.codec.canonical_name)
            demuxer = Demuxer(container, stream, self._file, ReadErrors())  # which a scan reports
            for timed in demuxer.packets(self._report):
                if demuxer.has_captions:
                    captions.add(timed.time, memoryview(timed.packet))
        if captions.is_too_long:
            self._errors.add("its closed captions are too long to be read in full")
        not_assessed += sorted(captions.unread)
        if not demuxer.is_reordered_untimed:
            yield from captions.channels()
        elif any(captions.channels()):  # whose letters come in the order of decoding
            not_assessed.append("closed captions")

    def _report(self, share: float = 0.0) -> None:
        self._share_decoded = max(self._share_decoded, share)
        self._progress(self._share_decoded)

    def _choose(
        self, demuxer: Demuxer, sampling: Sampling, trust_key_frames: bool
    ) -> tuple[Iterator[Choice], Schedule]:
        packets = demuxer.packets(self._report)
        schedule: Grid | Marks
        # Decoded alone, a key frame with a shuffled time may be placed a few frames early.
        trust_key_frames &= not (demuxer.is_reordered_untimed and demuxer.step > _SLOW_STEP)
        if sampling.rate is None and trust_key_frames:
            demuxer.load_index()
            choices = on_key_frames(packets, demuxer, schedule := Marks())
        else:
            rate = sampling.rate or max(1, 3 / (demuxer.declared_duration() or 1))
            choices = on_grid(packets, schedule := Grid(rate), sampling)
        if demuxer.has_shuffled_times:
            choices = (choice and (choice[0], Need.ALWAYS) for choice in choices)
        return choices, schedule

    def _shown(
        self,
        chunk: PacketChunk,
        decoder: Decoder,
        display: Display,
        demuxer: Demuxer,
        is_grid: bool,
    ) -> Iterator[Shown]:
        """On a grid, a last frame that stays, or one that ends a stay, may have no sample time."""
        ends_a_stay = False
        for start, end, frame in decoder.frames(chunk):
            if start < chunk.start + 2 * _PROOF_SECONDS:
                _require_sound_start(chunk, decoder)
            is_last = is_grid and math.isinf(chunk.end) and 0 < demuxer.shown_until <= end
            is_kept = ends_a_stay or (is_last and end - start >= LAST_FRAME_SECONDS)
            yield Shown(start, end, partial(display.picture, frame, decoder.codec), is_kept)
            ends_a_stay = is_grid and end - start >= HELD_SECONDS - SLACK
        _require_sound_start(chunk, decoder)
        self._damaged += decoder.damage.spans(min(chunk.end, demuxer.end))


def _chunk_seconds(pixels: int, duration: float | None) -> float:
    """Each cut costs a new decoder and two samples, and the last chunk leaves a core idle.
    A square root balances the two."""
    lightness = min(1, 1280 * 720 / pixels)
    return max(math.sqrt((duration or _USUAL_DURATION) * lightness), _SHORTEST_CHUNK)


def _require_sound_start(chunk: PacketChunk, decoder: Decoder) -> None:
    """Not every frame marked as a key frame decodes without those before it."""
    if chunk.start and decoder.damage.begins_before(chunk.start + _PROOF_SECONDS):
        raise CannotSplit


def open_video(file: BinaryIO, progress: Progress, container_format: str | None) -> Contents:
    try:
        container = open_container(file, container_format)
    except (av.FFmpegError, OSError, ValueError) as error:
        reason = f"damaged or unsupported video: {describe(error)}"
        raise UnknownContainer(reason, "video") from error
    if container.format.name == "h263" and Bytes(file).read(0, 2) != bytes(2):
        container.close()  # FFmpeg takes one random file in a few thousand for it
        raise UnknownContainer("damaged or unsupported video", "video")
    streams = list(container.streams.video)
    moving = [stream.index for stream in moving_tracks(container)]
    covers = [stream.index for stream in streams if is_cover(stream)]
    late_tracks = LateTracks(container, file)
    if not moving:
        with container:
            if "video" in late_tracks.kinds(lambda: progress(0.0)):
                raise Unreadable(_LATE.format("video"), "video")
            if not container.streams.audio:
                raise Unreadable("no video track was found", "video")
        raise NotMedia("sound only")
    refuse_over(limits.MAX_TRACKS, len(streams), "video tracks", "video")
    subtitles, of_pictures = subtitle_tracks(container)
    source, errors = _Source(file, container, container_format), ReadErrors()
    not_assessed: list[str] = []

    @cache
    def note_late_tracks() -> None:
        for kind in sorted(late_tracks.kinds(lambda: progress(1.0))):
            if kind == "picture subtitle":
                not_assessed.append("picture subtitles")
            else:
                errors.add(_LATE.format(kind))

    tracks = [
        VideoTrack(
            source.take,
            file,
            index,
            errors,
            _share_of(progress, number, len(moving)),
            note_late_tracks,
        )
        for number, index in enumerate(moving)
    ]
    text_tracks = read_tracks(source.take, subtitles, errors, lambda: progress(1.0))
    stills = _covers(source, covers, errors)
    channels = (spans for track in tracks for spans in track.captions(not_assessed))
    return Contents(
        list(tracks),
        stills,
        errors,
        text_tracks,
        text_subtitles=len(subtitles),
        picture_subtitles=of_pictures,
        captions=map(TextTrack, channels, count(len(subtitles) + of_pictures)),
        not_assessed=not_assessed,
    )


def _share_of(progress: Progress, number: int, total: int) -> Progress:
    return lambda share: progress((number + share) / total)


class _Source:
    """Gives each reader a container at the start of the file, the first without reopening it."""

    def __init__(self, file: BinaryIO, opened: InputContainer, container_format: str | None):
        self._file, self._unused, self._format = file, [opened], container_format

    def take(self) -> InputContainer:
        return self._unused.pop() if self._unused else open_container(self._file, self._format)


def _covers(
    source: _Source, indexes: list[int], errors: ReadErrors
) -> Iterator[tuple[int, Picture]]:
    for number, index in enumerate(indexes):
        try:
            with source.take() as container:
                data = bytes(next(container.demux(container.streams[index])))
            if (cover := open_image(BytesIO(data), lambda _: None)) is None:
                raise Unreadable("unknown format", "image")
            yield from ((number, picture) for _, picture in cover.stills)
            for reason in cover.errors.reasons:
                errors.add(f"cover art: {reason}")
        except (av.FFmpegError, Unreadable) as error:
            errors.add(f"cover art cannot be read: {describe(error)}")
