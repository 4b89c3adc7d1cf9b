"""The heatmap of a listed file's frame or image, from the very models that judged it."""

import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from figleaf.errors import PreviewError, SetupError
from figleaf.heatmaps.explainer import Explanation, Place, explain_place, findings_of
from figleaf.media.blur import Exposure
from figleaf.models.folder import CONFIG_FILE
from figleaf.models.resolve import find_model
from figleaf.models.visual.config import DEFAULT, VisualModel
from figleaf.options import ScanOptions
from figleaf.policy import Policy
from figleaf.previews.source import Retrieved
from figleaf.scanning.pipeline import Pipeline

_SAME_TIME = 0.02
_latest: dict[tuple[object, ...], Explanation] = {}  # for revealing, or blurring again


def heatmap(
    source: Retrieved,
    side: int,
    fingerprint: dict[str, Any],
    folders: list[str],
    time: float | None = None,
    track: int = 0,
    page: int = 0,
    **asked: bool,
) -> bytes:
    """`fingerprint` is the case's record of its scan, and `folders` are where its models may be."""
    result, file, suffix = source
    if (
        key := (result.sha256, result.provenance.model_dump_json(), time, track, page)
    ) not in _latest:
        pipeline = _pipeline(json.dumps(fingerprint), tuple(folders))
        here = (
            found
            for at, found in findings_of(result)
            if (at.track, at.page, at.time is None) == (track, page, time is None)
            and abs((at.time or 0) - (time or 0)) < _SAME_TIME
        )
        target = next(here, None)
        scorers = [it for it in pipeline.ensemble.scorers if it.flags or target]
        _latest.clear()
        _latest[key] = explain_place(
            scorers, file, suffix, Place(time, track, page), target, pipeline.threads
        )
    return _latest[key].picture(side, Exposure(**asked))


@lru_cache(1)
def _pipeline(stored: str, folders: tuple[str, ...]) -> Pipeline:
    fingerprint, by_hash = json.loads(stored), {}
    # A case may come from anyone, so it can lead to no download and to no conversion.
    for folder in (DEFAULT, *filter(_is_ready, folders)):
        with suppress(SetupError):
            model = find_model(folder)
            by_hash[model.sha256()] = model
    sources = []
    # The text model comes last, and a shot model after the default detector.
    for used in fingerprint["models"][:-1]:
        if used["sha256"] not in by_hash:
            raise PreviewError(f"its model {used['name']} is not here: review with --model")
        if isinstance(model := by_hash[used["sha256"]], VisualModel):
            sources.append(model.source)
            if model.source == DEFAULT:
                break
    options = ScanOptions(
        policy=Policy(**fingerprint["policy"]),
        model=sources[: -1 if sources[-1] == DEFAULT else None],
        alone=fingerprint.get("alone", False),
        precision=fingerprint["precision"],
    )
    return Pipeline(options)


def _is_ready(source: str) -> bool:
    return Path(source).is_file() or Path(source, CONFIG_FILE).is_file()
