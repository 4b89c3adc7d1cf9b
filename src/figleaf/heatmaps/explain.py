"""`figleaf explain`: finds the place and the model that are meant, and writes the heatmap."""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from figleaf.errors import ScanError, SetupError
from figleaf.fileio import drafting, require_free, suffix_of
from figleaf.heatmaps.explainer import Place, explain_place, findings_of
from figleaf.media.blur import FORMATS, Exposure
from figleaf.media.embedded import named_members
from figleaf.media.errors import NotMedia, Unreadable, describe
from figleaf.options import PathName, ScanOptions, with_password_advice
from figleaf.passwords import read_passwords
from figleaf.policy import Policy
from figleaf.results import FoundObject, Result
from figleaf.scanning.item import Item
from figleaf.scanning.keywords import MeasureKeywords, checked_options
from figleaf.scanning.pipeline import Pipeline
from figleaf.scanning.scorers.base import Scorer
from figleaf.scanning.unpacking import item_named

_LARGEST_SIDE = 4096


@checked_options
def explain(
    path: PathName,
    out: PathName | None = None,
    *,
    time: float | None = None,
    track: int = 0,
    page: int | None = None,
    label: str | None = None,
    blur: bool = True,
    overwrite: bool = False,
    passwords: PathName | None = None,
    on_step: Callable[[str], Callable[[float], None]] = lambda _: lambda _: None,
    **options: Unpack[MeasureKeywords],
) -> dict[str, Any]:
    """What `figleaf explain --json` writes.

    The other options are `Scanner`'s. `effort` and `fps` are for the scan
    that finds the frame to explain, if no `time` is given.
    Raises `SetupError` for a wrong call, and `ScanError` if the file cannot be read.
    """
    chosen = ScanOptions(depth=0, **options)
    path, policy = os.fspath(path), Policy.of(chosen.policy)
    _check(path, None if out is None else Path(out), time, page, overwrite)
    if time is not None and (chosen.effort is not None or chosen.fps is not None):
        raise SetupError("effort and fps have no effect with a time: only that frame is scored")
    if time is None and track:
        raise SetupError("track has no effect without a time")
    if label is not None:
        policy = policy.model_copy(update={"severity": {label: 1}})
    open_item = partial(item_named, path, read_passwords(passwords))
    pipeline = Pipeline(replace(chosen, policy=policy))
    scorers = _meant(pipeline, label)
    with closing(open_item()) as item:
        try:
            file, suffix = item.opened(), item.suffix
            if (container := item.find_container(())) and not container.has_own_content:
                inside = named_members(file, item.member.name) or "none"
                raise NotMedia(f"it is a container: name a file in it after !/ ({inside})")
            contents = item.contents()
            if contents.is_text:
                raise NotMedia("it is text: a scan's passages name the words that weighed most")
            place, target = Place(time if contents.tracks else None, track, page or 0), None
            result = (
                _scan(pipeline, scorers, open_item, on_step("Scanning"))
                if place.time is None
                else None
            )
            if result is not None and contents.tracks and page is None:
                place, target = _worst(result, scorers)
            explained = explain_place(
                scorers, file, suffix, place, target, pipeline.threads, on_step("Covering")
            )
            members = named_members(file, item.member.name)
        except NotMedia as why:
            raise SetupError(f"{path}: {with_password_advice(str(why))}") from None
        except (Unreadable, OSError) as error:
            raise ScanError(f"{path}: {with_password_advice(describe(error))}") from None
    if out is not None:
        with drafting(Path(out)) as draft:
            draft.write_bytes(
                explained.picture(_LARGEST_SIDE, Exposure(not blur), suffix_of(Path(out)))
            )
    is_still = place.time is None
    return {
        "path": path,
        "out": out and os.fspath(out),
        "time": place.time,
        "track": None if is_still else place.track,
        "page": place.page if is_still else None,
        "damage": result.reason if result and result.status == "partial" else None,
        "holds": members,
        **explained.fields(),
        "provenance": pipeline.provenance.model_dump(),
    }


def _check(
    path: str, out: Path | None, time: float | None, page: int | None, overwrite: bool
) -> None:
    if time is not None and not 0 <= time < 1e9:
        raise SetupError(f"time must be seconds from 0, not {time}")
    if time is not None and page is not None:
        raise SetupError("give a time or a page, not both")
    if out is None:
        return
    if suffix_of(out) not in FORMATS:
        raise SetupError(f"{out}: the heatmap's name must end in .png, .jpg or .webp")
    if out.exists() and Path(path).exists() and out.samefile(path):
        raise SetupError(f"{out} is the input itself")
    require_free(out, overwrite)


def _meant(pipeline: Pipeline, label: str | None) -> list[Scorer]:
    """Those that have the label; or the named ones; or the default one."""
    scorers, wanted = pipeline.ensemble.scorers, (label or "").strip().upper()
    owners = [it for it in scorers if wanted in map(str.upper, it.model.labels)]
    return owners or scorers[: len(pipeline.model_set.named) or None]


def _scan(
    pipeline: Pipeline,
    scorers: list[Scorer],
    open_item: Callable[[], Item],
    progress: Callable[[float], None],
) -> Result:
    for scorer in pipeline.ensemble.scorers:
        scorer.flags = scorer in scorers
    with closing(open_item()) as item:
        return pipeline.judge_contents(lambda: item.contents(progress), progress, pipeline.threads)


def _worst(result: Result, scorers: list[Scorer]) -> tuple[Place, FoundObject | None]:
    """The video's worst finding, or else its highest score."""
    if not result.timeline:
        raise Unreadable(result.reason or "it has no frame", "video")
    names = [it.name for it in scorers]
    if found := [pair for pair in findings_of(result) if pair[1].source in names]:
        return found[0]
    share = (np.argmax(result.timeline) + 0.5) / len(result.timeline)
    return Place(round(float(share * (result.duration or 0)), 3)), None
