"""One redaction, from the scan to the finished copy."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from figleaf.errors import RedactionError, SetupError
from figleaf.fileio import drafting, open_regular, stamp_of, suffix_of
from figleaf.media.contents import Contents, Progress
from figleaf.media.embedded import named_members
from figleaf.media.errors import NotMedia, Unreadable, describe
from figleaf.media.image.animation import Animation
from figleaf.media.reader import open_file
from figleaf.media.write.edits import Unwritable
from figleaf.media.write.encode import Quality
from figleaf.media.write.formats import VIDEO_FORMATS, TrackChoice, choose_tracks
from figleaf.media.write.image import (
    ANIMATED_FORMATS,
    IMAGE_FORMATS,
    rewrite_animation,
    rewrite_image,
)
from figleaf.media.write.verify import Mismatch, VideoLog
from figleaf.media.write.video import Source, Written, rewrite_video
from figleaf.options import Mode, Purpose, ScanOptions
from figleaf.redaction.check import write_checked
from figleaf.redaction.plan import Plan, is_rejected
from figleaf.redaction.subtitles import CueFilter
from figleaf.results import Redaction, Result, Span
from figleaf.scanning.pipeline import Pipeline


class RedactionRun(NamedTuple):
    source: Path
    out: Path
    mode: Mode
    quality: Quality
    drop_unread: bool
    overwrite: bool

    def check(self) -> None:
        """All that can be known to be wrong before the scan."""
        if self.source.is_dir():
            raise SetupError(f"{self.source} is a folder: redact takes one video or image")
        if self.out.exists() and self.source.exists() and self.out.samefile(self.source):
            raise SetupError(f"{self.out} is the input, which is never replaced")
        if self.out.exists() and not (
            self.out.is_file() and (self.overwrite or not self.out.stat().st_size)
        ):
            raise SetupError(
                f"{self.out} exists" + "; --overwrite replaces it" * self.out.is_file()
            )
        if suffix_of(self.out) not in VIDEO_FORMATS.keys() | IMAGE_FORMATS.keys():
            raise SetupError(
                f"{self.out}: use {_listed(VIDEO_FORMATS)}, or {_listed(IMAGE_FORMATS)}"
            )
        if not os.access(self.out.resolve().parent, os.W_OK | os.X_OK):
            raise SetupError(f"cannot write in {self.out.resolve().parent}")

    def run(
        self,
        options: ScanOptions,
        reviewed: Result | None,
        on_step: Callable[[str], Progress],
    ) -> Redaction:
        pipeline = Pipeline(replace(options, fps="all", depth=0), Purpose.REDACT)
        try:
            with self._open() as file:
                before = os.fstat(file.fileno())
                contents = open_file(file, suffix_of(self.source), lambda _: None)
                self._check_kind(contents)
                # What can be refused before the scan is, since that may take an hour.
                cues = self._choose_cues(pipeline, contents, reviewed)
                tracks = self._choose_tracks(contents, cues)
                fresh = pipeline.scan(self.source, on_step("Scanning"))
                if fresh.status in ("error", "skipped"):
                    raise Unreadable(fresh.reason or "", "other")
                self._require_read(fresh.reason if fresh.status == "partial" else None)
                dropped = self._dropped_parts(file, contents)
                plan = Plan(fresh, reviewed, self.mode, cues)
                with drafting(self.out) as draft:
                    write = partial(self._write, draft, plan, fresh, tracks, on_step)
                    written = write_checked(write, draft, plan, pipeline, on_step)
                    if stamp_of(self.source.stat()) != stamp_of(before):
                        raise Unreadable("it changed while it was read", "other")
        except (NotMedia, Unreadable) as error:
            raise RedactionError(f"{self.source}: {error}") from None
        except Mismatch as error:
            raise RedactionError(f"the copy failed its check: {error}{self._advice()}") from None
        except (Unwritable, OSError) as error:
            raise RedactionError(f"cannot write {self.out}: {describe(error)}") from None
        return self._report(fresh, plan, written, tracks, cues, dropped)

    def _dropped_parts(self, file: BinaryIO, contents: Contents) -> list[str]:
        """What no copy has, in any format."""
        parts = ["closed captions"] * (any(contents.captions) or bool(contents.not_assessed))
        if members := named_members(file, self.source.name):
            parts.append(f"the files inside it ({members})")
        return parts

    def _advice(self) -> str:
        """The input's own format has held its tracks, and Matroska holds nearly any."""
        form = VIDEO_FORMATS.get(suffix_of(self.out))
        others = dict.fromkeys(
            f".{it}"
            for it in (suffix_of(self.source), "mkv")
            if VIDEO_FORMATS.get(it, form) != form
        )
        return f"; a copy named {' or '.join(others)} may pass" if form and others else ""

    def _report(
        self,
        fresh: Result,
        plan: Plan,
        written: Written,
        tracks: TrackChoice | None,
        cues: CueFilter,
        dropped: list[str],
    ) -> Redaction:
        frames = [frame for video in written.videos for frame in video.frames]
        obscured = [] if self.mode is Mode.CUT or fresh.kind == "image" else plan.spans(None)
        left_out = list(tracks.left_out if tracks else ())
        if cues.unjudged:
            left_out.append(f"subtitles that cannot be judged ({cues.unjudged:,})")
        if fresh.kind == "image" and fresh.coverage and fresh.coverage.frames > len(frames):
            left_out.append("its pictures after the first, which only .tif can hold")
        return Redaction(
            path=str(self.source),
            out=str(self.out),
            mode=self.mode.value,
            frames=len(frames),
            frames_obscured=sum(bool(frame.areas) for frame in frames),
            obscured=_spans(obscured, fresh),
            cut=_spans(written.cuts, fresh),
            cues_removed=cues.flagged,
            converted=tracks.converted if tracks else [],
            left_out=left_out + dropped,
            not_assessed=fresh.not_assessed,
            provenance=fresh.provenance,
        )

    def _open(self) -> BinaryIO:
        try:
            if (file := open_regular(os.fspath(self.source))) is None:
                raise NotMedia("not a regular file")
        except OSError as error:
            raise Unreadable(f"cannot be read: {describe(error)}", "other") from error
        return file

    def _check_kind(self, contents: Contents) -> None:
        formats = IMAGE_FORMATS
        if contents.is_text:
            raise NotMedia("it is text; only videos and images can be redacted")
        if not contents.tracks and self.mode is Mode.CUT:
            raise SetupError("an image has nothing to cut: use the mode frames or boxes")
        if contents.tracks and isinstance(contents.tracks[0], Animation):
            formats = {suffix: form for suffix, form in formats.items() if form in ANIMATED_FORMATS}
        elif contents.tracks:
            formats = VIDEO_FORMATS
        if suffix_of(self.out) not in formats:
            raise SetupError(f"{self.out}: this input can be written as {_listed(formats)}")

    def _require_read(self, reason: str | None) -> None:
        if reason and not self.drop_unread:
            advice = "--drop-unread leaves the rest out"
            raise Unreadable(f"it can only be partly read ({reason}); {advice}", "other")

    def _choose_cues(
        self, pipeline: Pipeline, contents: Contents, reviewed: Result | None
    ) -> CueFilter:
        cues = CueFilter(pipeline.judge_subtitles(contents), keeps_flagged=is_rejected(reviewed))
        self._require_read("; ".join(contents.errors.reasons))
        return cues

    def _choose_tracks(self, contents: Contents, cues: CueFilter) -> TrackChoice | None:
        if not contents.tracks or isinstance(contents.tracks[0], Animation):
            return None
        play = Source(self._open, suffix_of(self.source)).play
        tracks = choose_tracks(play, suffix_of(self.out), self.quality, cues.dropped_tracks)
        self._require_read("none of its sound can be copied" if tracks.loses_all_sound else None)
        return tracks

    def _write(
        self,
        draft: Path,
        plan: Plan,
        fresh: Result,
        tracks: TrackChoice | None,
        on_step: Callable[[str], Progress],
    ) -> Written:
        suffix = suffix_of(self.source)
        if tracks is not None:
            source = Source(self._open, suffix, fresh.duration or 0.0, fresh.status != "ok")
            return rewrite_video(source, draft, tracks, plan, self.quality, on_step("Writing"))
        with self._open() as file, self._open() as second:
            contents = open_file(file, suffix, lambda _: None)
            if contents.tracks:
                frames = rewrite_animation(cast(Animation, contents.tracks[0]), draft, plan)
            else:
                frames = rewrite_image(second, contents, draft, plan.pages())
        return Written(plan.cuts, [VideoLog(suffix_of(draft), None, frames)])


def _listed(formats: dict[str, str]) -> str:
    return " ".join(f".{suffix}" for suffix in formats)


def _spans(spans: list[tuple[float, float]], fresh: Result) -> list[Span]:
    last = fresh.duration or 0.0
    return [Span(start=round(start, 3), end=round(min(end, last), 3)) for start, end in spans]
