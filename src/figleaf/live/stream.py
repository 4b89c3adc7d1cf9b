"""Watches one source: scores its frames, keeps pace, and reconnects."""

import math
import threading
import time
from collections.abc import Callable
from typing import Any

from figleaf.live.decoder_process import DecoderProcess, Stopped
from figleaf.live.events import Event, Kind
from figleaf.live.protocol import Closing, Connect, NewFrame, Status
from figleaf.live.scene_tracker import SceneTracker
from figleaf.media.errors import describe
from figleaf.media.picture import Picture
from figleaf.media.sampling import Frame, Grid
from figleaf.media.stream.addresses import Origin, StreamAddress
from figleaf.media.stream.connection import Cue, Opened, Unwatched
from figleaf.media.stream.decode import Gap
from figleaf.options import FULL_RATE
from figleaf.processes import Lost
from figleaf.scanning.pipeline import Pipeline

_STRIDES = ((0.75, 12), (0.3, 4))  # from this many seconds behind, score one frame in so many
DROPPING_LAG, CAUGHT_UP_LAG = 1.5, 0.3
_CALM_SECONDS = 2.0

HEARTBEAT_SECONDS, STALL_SECONDS = 5.0, 5.0
_POLL_SECONDS = 0.1
_MOST_STALL_SECONDS = 20.0
_SKIPPED_SECONDS = 1.0  # of a file, after a crash
_PAUSES = (0.5, 1.0, 2.0, 2.0, 5.0)
_GRID = Grid(FULL_RATE)
_IDLE = Status(0.0, 1, True, False, 0.0, 0.0)


class Pace:
    """Lag counts from when there last was nothing to do, so a burst of video is no lag."""

    def __init__(self) -> None:
        self.lag, self.stride = 0.0, 1
        self._offset: float | None = None
        self._raised_at = 0.0

    def reset(self) -> None:
        self._offset = None

    def update(self, stream_time: float) -> None:
        now = time.monotonic()
        offset = now - stream_time
        self._offset = offset if self._offset is None else min(self._offset, offset)
        self.lag = offset - self._offset
        stride = next((stride for lag, stride in _STRIDES if self.lag >= lag), 1)
        if stride >= self.stride or now - self._raised_at >= _CALM_SECONDS:
            self.stride, self._raised_at = stride, now


class _Track:
    def __init__(self, scanner: Pipeline) -> None:
        self.trackers = [SceneTracker(it) for it in scanner.ensemble.scorers]
        self.until = 0.0

    @property
    def samples(self) -> int:
        return max(it.sampler.samples for it in self.trackers)


class StreamWatch:
    def __init__(
        self,
        address: StreamAddress,
        number: int,
        scanner: Pipeline,
        scans_text: bool,
        on_event: Callable[[Event], None],
    ) -> None:
        self._address, self._number, self._scanner = address, number, scanner
        self._scans_text, self._on_event = scans_text, on_event
        self._tracks: dict[int, _Track] = {}
        self._decoder: DecoderProcess | None = None
        self._opened, self._status = Opened(can_be_reread=False), _IDLE
        self._offset: float | None = None  # of this connection's clock
        self._until = 0.0  # the stream's time up to which it has been watched
        self._is_watching = self._is_stalled = self._has_begun = False
        self._gap_reason: str | None = (
            None  # why the last connection ended, until its gap is reported
        )
        self._early: list[Gap | Cue] = []  # what came before this connection's first frame
        self._resume_after: float | None = None
        self._seen_at = self._heartbeat_at = time.monotonic()
        self._samples, self._is_starting = 0, True

    def run(self, certificates: str, retries: int | None, stopping: threading.Event) -> None:
        failures = 0
        try:
            while True:
                closing = self._watch_connection(certificates, stopping)
                failures *= not self._is_watching
                is_final = closing.is_final or (retries is not None and failures >= retries)
                # Once a source has worked, a wrong certificate may be a passing fault.
                is_final |= closing.is_refused and not self._has_begun
                self._close(closing.reason, is_final)
                if is_final:
                    return
                for _ in range(round(_PAUSES[min(failures, len(_PAUSES) - 1)] / _POLL_SECONDS)):
                    if stopping.wait(_POLL_SECONDS):
                        raise Stopped
                    self._check_health()
                failures += 1
        except Stopped:
            self._end_scenes("the watch was stopped")
        except Exception as error:  # whatever one stream provokes, the others go on
            self._emit(
                "error", reason=f"cannot be judged: {type(error).__name__}: {describe(error)}"
            )
        finally:
            if self._decoder is not None:
                self._decoder.stop()

    def _watch_connection(self, certificates: str, stopping: threading.Event) -> Closing:
        origin = self._address.origin
        decoder = self._decoder or DecoderProcess(origin is Origin.STANDARD_INPUT, stopping)
        self._decoder = decoder
        needs_every_sample = any(scorer.rate for scorer in self._scanner.ensemble.scorers)
        try:
            decoder.connect(
                Connect(self._address, certificates, needs_every_sample, self._resume_after)
            )
            while True:
                report = decoder.report()
                if self._is_starting:  # the source is not to blame for the time that takes
                    self._seen_at = self._heartbeat_at = time.monotonic()
                    self._is_starting = report is None
                match report:
                    case NewFrame():
                        self._add_frame(report, decoder.picture(report))
                        decoder.request_next()
                    case Status():
                        self._update_status(report)
                    case Opened():
                        self._opened = report
                    case Gap() | Cue():
                        self._add_gap_or_cue(report)
                    case Unwatched(gap):
                        self._add_gap_or_cue(gap)
                    case Closing():
                        return report
                self._check_health()
        except Lost as why:
            decoder.stop()
            self._decoder = None
            if not self._opened.can_be_reread:
                return Closing(f"the decoder {why}", is_final=origin is Origin.FILE)
            # It is read again, from a key frame after the packet that may be to blame.
            reached = max(self._until - (self._offset or 0), self._status.packet_time)
            is_stuck = self._resume_after is not None and reached <= self._resume_after
            self._resume_after = reached + _SKIPPED_SECONDS
            return Closing(f"the decoder {why}", is_final=is_stuck)

    def _emit(self, kind: Kind, at: float | None = None, **fields: Any) -> None:
        at = round(self._until if at is None else at, 3)
        self._on_event(
            Event(event=kind, stream=self._address.shown, input=self._number, time=at, **fields)
        )

    def _begin(self, start: float) -> None:
        """At a connection's first frame."""
        offset = 0.0
        if self._has_begun and self._resume_after is None:
            offset = self._until + time.monotonic() - self._seen_at - start
        self._offset = (
            math.ceil(offset * FULL_RATE) / FULL_RATE
        )  # so that its sample times are ours
        at, scanner, opened = start + self._offset, self._scanner, self._opened
        scans_subtitles = self._scans_text and opened.reads_subtitles
        not_assessed = [
            *scanner.not_assessed,
            *["subtitles"] * (opened.has_text_subtitles and not scans_subtitles),
            *["picture subtitles"] * opened.has_picture_subtitles,
            *["closed captions"] * opened.has_captions,
        ]
        self._emit(
            "connected",
            at,
            delay=round(max(scorer.delay for scorer in scanner.ensemble.scorers), 2),
            provenance=scanner.provenance,
            not_assessed=not_assessed,
        )
        if self._gap_reason is not None:
            self._emit("gap", at, start=round(min(at, self._until), 3), reason=self._gap_reason)
        self._is_watching = self._has_begun = True
        self._gap_reason, early, self._early = None, self._early, []
        for each in early:
            self._add_gap_or_cue(each)

    def _add_frame(self, new: NewFrame, picture: Picture) -> None:
        if self._offset is None:
            self._begin(new.start)
        assert self._offset is not None
        if (track := self._tracks.get(new.track)) is None:
            track = self._tracks[new.track] = _Track(self._scanner)
        start, end = max(new.start + self._offset, track.until), new.end + self._offset
        if start - track.until > 2 / FULL_RATE:
            self._emit_scenes(new.track, "frames are missing", is_over=True)
        else:  # frames without a sample time are not sent
            start = track.until
        if sample_numbers := _GRID.sample_numbers(start, end):
            frame = Frame(start, end, sample_numbers, start, picture, at_edge=False)
            for tracker in track.trackers:
                tracker.sampler.add(frame, self._status.stride)
            self._emit_scenes(new.track)
            track.until = end
        self._until = max(self._until, end)
        self._seen_at, self._is_stalled = time.monotonic(), False

    def _add_gap_or_cue(self, report: Gap | Cue) -> None:
        if self._offset is None:
            self._early.append(report)
            return
        start, end = report.start + self._offset, report.end + self._offset
        if isinstance(report, Gap):
            if report.track in self._tracks:
                self._emit_scenes(report.track, report.reason, is_over=True)
            self._until = max(self._until, end)
            self._emit("gap", end, start=round(start, 3), reason=report.reason, track=report.track)
        elif self._scans_text and report.start >= (self._resume_after or 0):
            self._scan_cue(report, round(start, 3), end)

    def _scan_cue(self, cue: Cue, start: float, end: float) -> None:
        result = None if cue.text is None else self._scanner.scan_text(cue.text)
        if result is None or result.flagged is None:
            why = result.reason if result else "it cannot be decoded"
            reason = f"a subtitle was not judged: {why}"
            self._emit("gap", end, start=start, reason=reason, subtitle_track=cue.track)
        elif result.flagged:
            found: dict[str, Any] = {
                "score": result.score,
                "severity": result.severity,
                "objects": [],
                "source": result.provenance.models[0].name,
                "subtitle_track": cue.track,
            }
            self._emit("start", start, **found)
            self._emit("end", end, start=start, is_glimpse=False, **found)

    def _emit_scenes(self, track: int, reason: str | None = None, is_over: bool = False) -> None:
        trackers = self._tracks[track].trackers
        for tracker in trackers if is_over else ():
            tracker.sampler.interrupt()
        finders = [each.sampler.scores for each in trackers if each.scorer.finds_objects]
        is_quiet = not any(each.is_in_scene for each in trackers)
        for tracker in trackers:
            for is_start, segment, is_glimpse in tracker.events(finders, is_over, is_quiet):
                found = {
                    name: getattr(segment, name)
                    for name in ("score", "severity", "objects", "source")
                }
                if tracker.scorer.flags and is_start:
                    self._emit("start", segment.start, track=track, **found)
                elif tracker.scorer.flags:
                    self._emit(
                        "end",
                        segment.end,
                        start=segment.start,
                        is_glimpse=is_glimpse,
                        reason=reason,
                        track=track,
                        **found,
                    )

    def _end_scenes(self, reason: str | None) -> None:
        for track in self._tracks:
            self._emit_scenes(track, reason, is_over=True)

    def _close(self, reason: str | None, is_final: bool) -> None:
        self._end_scenes(reason)
        if reason is None and not self._is_watching:
            gaps = (it.reason for it in self._early if isinstance(it, Gap))
            reason = self._gap_reason or next(gaps, "it gave no frame")
        self._emit(
            "reconnecting" if not is_final else "error" if reason else "ended", reason=reason
        )
        if self._has_begun or self._resume_after is not None:
            self._gap_reason = self._gap_reason or reason
        self._offset, self._is_watching, self._early = None, False, []
        if not is_final:
            self._update_status(_IDLE)

    def _update_status(self, status: Status) -> None:
        if status.stride > self._status.stride:
            reason = f"scoring {FULL_RATE / status.stride:g} frames a second"
            self._emit("overloaded", lag=round(status.lag, 2), reason=reason)
        elif status.stride == 1 < self._status.stride:
            self._emit("recovered")
        if status.is_dropping:
            self._seen_at = time.monotonic()
            if not self._status.is_dropping:
                self._end_scenes("the machine could not keep up")
        self._status = status

    def _check_health(self) -> None:
        now, status = time.monotonic(), self._status
        timeout = min(max(STALL_SECONDS, 1.5 * status.longest_burst), _MOST_STALL_SECONDS)
        if now - self._seen_at > timeout and not self._is_stalled:
            self._is_stalled = True
            self._end_scenes(reason := self._gap_reason or f"no frame for {timeout:.0f} s")
            self._emit("stalled", reason=reason)
        if now - self._heartbeat_at >= HEARTBEAT_SECONDS:
            samples = sum(track.samples for track in self._tracks.values())
            self._emit(
                "heartbeat",
                is_watching=self._is_watching and status.is_whole and not self._is_stalled,
                looks=samples - self._samples,
                lag=round(status.lag, 2),
            )
            self._heartbeat_at, self._samples = now, samples
