"""The cuts that the default detector and a shot model find, against known ones."""

import math
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

from figleaf.errors import SetupError
from figleaf.evaluation.cells import plain, read_time
from figleaf.evaluation.media_labels import located
from figleaf.evaluation.predict import Progress
from figleaf.media.contents import Track
from figleaf.media.errors import NotMedia, Unreadable, describe
from figleaf.media.tables.reader import read_rows
from figleaf.media.tables.rows import Columns
from figleaf.models.resolve import ModelSet
from figleaf.models.runtime.engine import Engine
from figleaf.models.visual.shots import ShotFinder, TransNet
from figleaf.options import FULL_RATE, ModelRefs, Runtime, usable_cores
from figleaf.scanning.scorers.classifier import thumbnail
from figleaf.scanning.unpacking import item_named
from figleaf.scanning.visual.cuts import find_cuts
from figleaf.scanning.visual.video import collect

DEFAULT = "PySceneDetect"


def audit_shots(
    table: str, model: ModelRefs, near: float, device: str, progress: Progress
) -> dict[str, Any]:
    """The table has `path` and `time`; `until` ends the time for which a file's cuts are known."""
    faults: list[str] = []
    known, model_set = _read_cuts(table, faults), ModelSet.of(model)
    if model and model_set.shots is None:
        raise SetupError("--model must name a shot model")
    finders: dict[str, Callable[[Track], list[float]]] = {DEFAULT: _default_cuts}
    if model_set.shots is not None:
        network = TransNet(model_set.shots, Engine(device, Runtime.AUTO))
        finders[model_set.shots.config.name] = partial(_model_cuts, network)
    videos: list[dict[str, Any]] = []
    for done, (path, (cuts, until)) in enumerate(known.items(), 1):
        try:
            found = {name: _trial(path, find, cuts, until, near) for name, find in finders.items()}
            videos.append({"path": path, "cuts": cuts, "finders": found})
        except (NotMedia, Unreadable, OSError) as error:
            faults.append(f"{path}: {describe(error)}")
        progress(done / len(known))
    if not videos:
        raise SetupError("\n".join([*faults, f"{table}: no video could be compared"]))
    totals = {name: _total([it["finders"][name] for it in videos]) for name in finders}
    return {"labels": table, "near": near, "finders": totals, "videos": videos, "faults": faults}


def _read_cuts(table: str, faults: list[str]) -> dict[str, tuple[list[float], float]]:
    known: dict[str, tuple[list[float], float]] = {}
    for rows in read_rows(table, Columns(["path", "time"], optional=("until",))):
        for (path, *cells), line, fault in rows:
            try:
                if fault or not plain(path):
                    raise ValueError("cannot be read" if fault else "has no path")
                time, until = map(read_time, cells)
            except ValueError as error:
                faults.append(f"{table}: line {line} {error}")
                continue
            cuts, end = known.get(name := located(str(path), Path(table).parent), ([], math.inf))
            known[name] = sorted({*cuts, time} if time else cuts), until or end
    return known


def _default_cuts(track: Track) -> list[float]:
    finder = ShotFinder()
    for frame in zip(
        *collect(track, FULL_RATE, lambda it: thumbnail(it.picture).pixels, usable_cores()),
        strict=True,
    ):
        finder.add(*frame)
    return finder.cuts


def _model_cuts(network: TransNet, track: Track) -> list[float]:
    return find_cuts(network, track, [(0.0, math.inf)], usable_cores(), lambda: None)


def _trial(
    path: str, find: Callable[[Track], list[float]], cuts: list[float], until: float, near: float
) -> dict[str, Any]:
    with closing(item_named(path)) as item:
        if not (contents := item.contents()).tracks:
            raise NotMedia("it is no video")
        began = perf_counter()
        found = [round(cut, 3) for cut in find(contents.tracks[0]) if cut < until]
    if contents.errors.reasons:
        raise Unreadable(contents.errors.reasons[0], "video")
    missed, false = list(cuts), []
    for cut in found:
        if close := [it for it in missed if abs(it - cut) <= near]:
            missed.remove(close[0])
        else:
            false.append(cut)
    seconds = round(perf_counter() - began, 3)
    return {"found": found, "missed": missed, "false": false, "seconds": seconds}


def _total(trials: list[dict[str, Any]]) -> dict[str, Any]:
    found, missed, false = (
        sum(len(it[key]) for it in trials) for key in ("found", "missed", "false")
    )
    right = found - false
    return {
        "right": right,
        "missed": missed,
        "false": false,
        "precision": round(right / found, 4) if found else None,
        "recall": round(right / (right + missed), 4) if right + missed else None,
        "seconds": round(sum(it["seconds"] for it in trials), 2),
    }
