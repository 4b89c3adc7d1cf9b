"""Checks a copy before it gets its name, and writes it again if the models still find something."""

from collections.abc import Callable, Sequence
from pathlib import Path

from figleaf.fileio import suffix_of
from figleaf.media.blur import WHOLE
from figleaf.media.contents import Progress
from figleaf.media.picture import Picture
from figleaf.media.reader import open_file
from figleaf.media.sampling import SLACK
from figleaf.media.write.formats import VIDEO_FORMATS
from figleaf.media.write.verify import FrameLog, Mismatch, verify_image, verify_video
from figleaf.media.write.video import Written
from figleaf.redaction.plan import Plan
from figleaf.scanning.pipeline import Pipeline
from figleaf.scanning.visual.image import scan_stills

_ATTEMPTS = 3


def write_checked(
    write: Callable[[], Written],
    draft: Path,
    plan: Plan,
    pipeline: Pipeline,
    on_step: Callable[[str], Progress],
) -> Written:
    """Raises `Mismatch`."""
    for attempt in range(_ATTEMPTS):
        written = write()
        if not (leaks := _check(draft, written, plan, pipeline, on_step("Checking"))):
            if held := pipeline.first_member_of(draft):
                raise Mismatch(f"it still holds {held}")
            return written
        for time in leaks:
            plan.hide_whole(time)
        if attempt:
            plan.give_up_boxes()
    raise Mismatch(f"the models still find something at {leaks[0]:.2f} s")


def _check(
    draft: Path, written: Written, plan: Plan, pipeline: Pipeline, progress: Progress
) -> list[float]:
    """The times, in the input, of the frames in which something is still found."""
    frame_scorers, videos, leaks = pipeline.ensemble.frame_scorers, written.videos, []
    thresholds = {scorer.name: scorer.policy.thresholds for scorer in frame_scorers}

    def score_again(track: int, number: int, picture: Callable[[], Picture]) -> None:
        frames = videos[track].frames
        time = frames[number].source_time
        if not (plan.is_image or _may_leak(frames, number)) or WHOLE in frames[number].areas:
            return
        # In a film, encoding lifts some score or other over the lowered thresholds.
        if not plan.is_cleared(track, time) and any(
            plan.is_image or it.score >= thresholds[it.source or ""][it.label]
            for it in scan_stills([(0, picture())], frame_scorers).objects
        ):
            leaks.append(time)

    with draft.open("rb") as file:
        if suffix_of(draft) in VIDEO_FORMATS:
            verify_video(file, written.logs, score_again, progress)
        contents = open_file(file, suffix_of(draft), lambda _: None)
        if suffix_of(draft) not in VIDEO_FORMATS:
            verify_image(contents, videos[0].frames, score_again)
        elif plan.removes_cues and any(it.passages for _, it in pipeline.judge_subtitles(contents)):
            raise Mismatch("a flagged subtitle is still in it")
    return leaks


def _may_leak(frames: Sequence[FrameLog], number: int) -> bool:
    """Whether it has boxes, or is next to a frame that was obscured or cut."""
    own = frames[number]
    around = frames[max(0, number - 1) : number + 2]
    is_at_end = number in (0, len(frames) - 1)
    return is_at_end or any(
        it.areas or abs(it.source_time - it.time - own.source_time + own.time) > 10 * SLACK
        for it in around
    )
