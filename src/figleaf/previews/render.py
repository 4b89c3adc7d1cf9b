"""What can be shown of a listed file. It runs in a worker process, since it decodes."""

from collections.abc import Callable, Iterator
from itertools import chain
from multiprocessing.connection import Connection
from typing import Any

from figleaf.errors import PreviewError
from figleaf.media import preview
from figleaf.media.blur import Exposure
from figleaf.media.errors import describe
from figleaf.media.reader import open_file
from figleaf.media.text.passages import TextSpan
from figleaf.passwords import Password
from figleaf.previews.source import Retrieved, retrieve
from figleaf.results import Listed

_CONTEXT_CHARACTERS = 200
_MOST_PASSAGES, _OPENING_PASSAGES = 200, 5


def serve(pipe: Connection) -> None:
    """What a worker of `Previews` runs."""
    pipe.send("ready")
    while True:
        pipe.send(_show(*pipe.recv()))


def _show(
    view: str, copies: list[Listed], passwords: tuple[Password, ...], arguments: dict[str, Any]
) -> Any:
    """From the first of these identical files that is still there, or else a `PreviewError`."""
    views: dict[str, Callable[..., Any]] = {
        "picture": _picture,
        "clip": _clip,
        "heatmap": _heatmap,
        "passages": _passages,
    }
    faults = []
    for listed in copies:
        try:
            return views[view](retrieve(listed, passwords), **arguments)
        except Exception as error:  # whatever one file provokes, it costs only its preview
            faults.append(describe(error))
    return PreviewError(faults[0])


def _picture(
    source: Retrieved,
    side: int,
    time: float | None = None,
    track: int = 0,
    page: int = 0,
    **asked: bool,
) -> bytes:
    if time is None:
        return preview.still(source.file, source.suffix, page, side, Exposure(**asked))
    return preview.frame(source.file, source.suffix, track, time, side, Exposure(**asked))


def _clip(
    source: Retrieved, span: tuple[float, float], track: int, form: str, **asked: bool
) -> bytes:
    return preview.clip(source.file, source.suffix, track, span, form, Exposure(**asked))


def _heatmap(source: Retrieved, **arguments: Any) -> bytes:
    from figleaf.previews.heatmap import heatmap  # which loads the runtime

    return heatmap(source, **arguments)


def _passages(source: Retrieved) -> list[dict[str, Any]]:
    """Those that the model marked, with the words around them; or else how the text begins."""
    answer = source.result.review.model if source.result.review else source.result
    marked = sorted([*answer.passages, *answer.near_misses], key=lambda it: -it.score)
    wanted = {(it.track, it.start): it for it in marked[:_MOST_PASSAGES]}
    found: list[dict[str, Any]] = []
    before = ""
    for track, text_span in _spans(source):
        if found and found[-1]["after"] is None:
            found[-1]["after"] = text_span.text[:_CONTEXT_CHARACTERS]
        if len(found) >= (len(wanted) or _OPENING_PASSAGES):
            break
        if passage := wanted.get((track, text_span.start)):
            about = {**passage.model_dump(), "is_flagged": passage in answer.passages}
            found.append({**about, "text": text_span.text, "before": before, "after": None})
        elif not wanted:
            found.append(
                {"start": text_span.start, "text": text_span.text, "before": "", "after": ""}
            )
        before = text_span.text[-_CONTEXT_CHARACTERS:]
    return found


def _spans(source: Retrieved) -> Iterator[tuple[int | None, TextSpan]]:
    contents = open_file(source.file, source.suffix, lambda _: None)
    for text_track in chain(contents.text_tracks, contents.captions):
        yield from ((text_track.track, text_span) for text_span in text_track.spans)
