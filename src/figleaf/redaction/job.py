"""One redaction, from the scan to the finished copy."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from figleaf.disk import drafting, open_regular, stamp_of, suffix_of
from figleaf.errors import RedactionError, SetupError
from figleaf.media.contents import Contents, Progress
from figleaf.media.faults import NotMedia, Unreadable, describe
from figleaf.media.image.animation import Animation
from figleaf.media.obscuring import WHOLE
from figleaf.media.opening import open_file
from figleaf.media.rewriting.edits import Unwritable
from figleaf.media.rewriting.encoding import Quality
from figleaf.media.rewriting.images import (
    ANIMATED_FORMATS,
    IMAGE_FORMATS,
    rewrite_animation,
    rewrite_image,
)
from figleaf.media.rewriting.videos import VIDEO_FORMATS, Source, Written, rewrite_video
from figleaf.policy import Policy
from figleaf.redaction.plan import Plan
from figleaf.results import Redaction, Result, Span
from figleaf.scanning.scanner import Scanner
from figleaf.settings import Mode, Purpose


class Job(NamedTuple):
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
        policy: Policy,
        reviewed: Result | None,
        settings: dict[str, Any],
        on_step: Callable[[str], Progress],
    ) -> Redaction:
        scanner = Scanner(policy, fps="all", depth=0, purpose=Purpose.REDACT, **settings)
        try:
            with self._open() as file:
                before = os.fstat(file.fileno())
                contents = open_file(file, suffix_of(self.source), lambda _: None)
                self._check_kind(contents)
                fresh = scanner.scan(self.source, on_step("Scanning"))
                self._check_read(fresh)
                plan = Plan(fresh, reviewed, self.mode)
                with drafting(self.out) as draft:
                    if fresh.kind == "image":
                        written = self._write_image(draft, plan, scanner, reviewed)
                    else:
                        written = self._write_video(
                            contents, draft, plan, fresh, on_step("Writing")
                        )
                    if stamp_of(self.source.stat()) != stamp_of(before):
                        raise Unreadable("it changed while it was read", "other")
        except (NotMedia, Unreadable) as error:
            raise RedactionError(f"{self.source}: {error}") from None
        except (Unwritable, OSError) as error:
            raise RedactionError(f"cannot write {self.out}: {describe(error)}") from None
        end = fresh.duration or 0.0
        obscured = [] if self.mode is Mode.CUT or fresh.kind == "image" else plan.spans(None)
        return Redaction(
            path=str(self.source),
            out=str(self.out),
            mode=self.mode.value,
            frames=written.frames,
            frames_obscured=written.obscured,
            obscured=[_span(start, min(stop, end)) for start, stop in obscured],
            cut=[_span(*span) for span in written.cuts],
            cues_removed=plan.cues_dropped,
            left_out=written.left_out,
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

    def _check_read(self, fresh: Result) -> None:
        if fresh.status in ("error", "skipped"):
            raise Unreadable(fresh.reason or "", "other")
        if fresh.status == "partial" and not self.drop_unread:
            reason = (
                f"it can only be partly read ({fresh.reason}); --drop-unread leaves the rest out"
            )
            raise Unreadable(reason, "other")

    def _write_video(
        self, contents: Contents, draft: Path, plan: Plan, fresh: Result, progress: Progress
    ) -> Written:
        if isinstance(track := contents.tracks[0], Animation):
            return rewrite_animation(track, draft, plan)
        source = Source(
            self._open, suffix_of(self.source), fresh.duration or 0.0, fresh.status != "ok"
        )
        return rewrite_video(source, draft, plan, self.quality, progress)

    def _write_image(
        self, draft: Path, plan: Plan, scanner: Scanner, reviewed: Result | None
    ) -> Written:
        """Looking again costs little here: a page on which boxes were not enough goes whole."""
        pages = plan.pages()
        written = self._rewrite_image(draft, pages)
        is_cleared = reviewed is not None and reviewed.review is not None and not reviewed.flagged
        if not is_cleared and (found := scanner.scan(draft).objects):
            written = self._rewrite_image(draft, pages | {it.page or 0: [WHOLE] for it in found})
        return written

    def _rewrite_image(self, draft: Path, pages: dict[int, Any]) -> Written:
        with self._open() as file, self._open() as second:
            return rewrite_image(
                second, open_file(file, suffix_of(self.source), lambda _: None), draft, pages
            )


def _listed(formats: dict[str, str]) -> str:
    return " ".join(f".{suffix}" for suffix in formats)


def _span(start: float, end: float) -> Span:
    return Span(start=round(start, 3), end=round(end, 3))
