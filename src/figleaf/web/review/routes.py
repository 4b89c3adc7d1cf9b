"""The review page's requests. A file is named by its hash in the case, never by a path."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi import Path as InPath
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from pydantic import ConfigDict

from figleaf.case.filters import Filter
from figleaf.case.review_queue import ReviewQueue
from figleaf.decisions import Change, findings_tag
from figleaf.errors import PreviewError, ScanError, SetupError
from figleaf.previews.pool import Previews
from figleaf.results import Listed, labels_of
from figleaf.web.common import new_app

_QUEUED = {"path", "kind", "status", "reason", "flagged", "score", "severity", "duration"}
_WITHOUT_TERMS: dict[str, Any] = {
    name: {"__all__": {"terms"}} for name in ("passages", "near_misses")
}

_STATIC = Path(__file__).with_name("static")
_COPIES_SHOWN, _COPIES_TRIED = 50, 5
_LONGEST_CLIP = 30.0
_STATUS = {PreviewError: 422, SetupError: 409, ScanError: 503}

router = APIRouter()


def queued(subject: str, listed: Listed, copies: int) -> dict[str, Any]:
    result, review = listed.result, listed.result.review
    return {
        **result.model_dump(include=_QUEUED),
        "subject": subject,
        "row": listed.number,
        "copies": copies,
        "labels": labels_of(result),
        "is_alert": bool(result.alerts),
        "has_glimpses": bool(result.glimpses or result.near_misses),
        "verdict": review.verdict if review and not review.is_overruled else None,
        "is_outdated": bool(review and review.is_outdated),
        "has_note": bool(review and review.note),
    }


def described(subject: str, copies: list[Listed], count: int) -> dict[str, Any]:
    hidden = {**_WITHOUT_TERMS, "review": {"model": _WITHOUT_TERMS}}
    return {
        "entry": queued(subject, copies[0], count),
        "result": copies[0].result.model_dump(exclude=hidden),
        "shown": findings_tag(copies[0].result),
        "paths": [each.result.path for each in copies],
    }


class ChangeRequest(Change):
    # FastAPI silences pydantic's warning about its alias only while it declares the route.
    model_config = ConfigDict(defer_build=False)


class Json(Response):
    """In ASCII, since a file's name need not be valid Unicode."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":")).encode()


def build_app(case: str, previews: Previews, models: list[str]) -> FastAPI:
    app = new_app(_STATIC, openapi_url=None, default_response_class=Json)
    app.state.case, app.state.previews, app.state.models = case, previews, models
    app.include_router(router)
    for fault in _STATUS:
        app.add_exception_handler(
            fault, lambda _, error: Json({"detail": str(error)}, _STATUS[type(error)])
        )
    app.add_exception_handler(RequestValidationError, _explain)
    return app


def _explain(_: Request, error: Any) -> Response:
    first = error.errors()[0]
    return Json({"detail": f"{first['loc'][-1]!s:.80}: {first['msg']}"}, 422)


def _review_queue(request: Request) -> Iterator[ReviewQueue]:
    with ReviewQueue(request.app.state.case) as review_queue:
        yield review_queue


def _filter(
    severity: Annotated[int | None, Query(ge=0, le=4)] = None,
    label: str = "",
    kind: str = "",
    status: str = "",
    decision: str = "",
    folder: str = "",
) -> Filter:
    given = {"label": label, "kind": kind, "status": status, "decision": decision}
    chosen: dict[str, Any] = {name: [value] for name, value in given.items() if value}
    return Filter(min_severity=severity, path_holds=folder, **chosen)


OpenQueue = Annotated[ReviewQueue, Depends(_review_queue)]
Chosen = Annotated[Filter, Depends(_filter)]
Subject = Annotated[str, InPath(pattern="^[0-9a-f]{64}$")]
Seconds = Annotated[float, Query(ge=0, le=1e9)]
Ordinal = Annotated[int, Query(ge=0, lt=1 << 62)]


def _copies(review_queue: OpenQueue, subject: Subject, row: Ordinal = 0) -> list[Listed]:
    if not (copies := review_queue.copies(subject, _COPIES_SHOWN, row)):
        raise HTTPException(404, "the case lists no such file")
    return copies


Copies = Annotated[list[Listed], Depends(_copies)]


@router.get("/")
def page() -> Response:
    return FileResponse(_STATIC.with_name("page.html"))


@router.get("/api/state")
def state(review_queue: OpenQueue) -> Response:
    standing = {"is_finished": review_queue.is_finished, "is_writable": review_queue.is_writable}
    return Json(
        {"name": Path(review_queue.path).name, "version": review_queue.version(), **standing}
    )


@router.get("/api/counts")
def counts(review_queue: OpenQueue, chosen: Chosen) -> Response:
    return Json({"places": review_queue.counts(chosen), "labels": review_queue.labels()})


@router.get("/api/queue")
def queue(
    review_queue: OpenQueue,
    chosen: Chosen,
    place: Literal["findings", "glimpses", "unread", "skipped", "all"] = "findings",
    after: Annotated[str, Query(pattern="^([0-9a-f]{2})*$")] = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 60,
) -> Response:
    stacks = review_queue.queue(place, chosen, after, limit)
    return Json([{**queued(it.subject, it.first, it.copies), "cursor": it.cursor} for it in stacks])


@router.get("/api/files/{subject}")
def file(review_queue: OpenQueue, subject: Subject, copies: Copies) -> Response:
    return Json(described(subject, copies, review_queue.copy_count(subject)))


@router.post("/api/files/{subject}/decision")
def decide(
    review_queue: OpenQueue,
    subject: Subject,
    copies: Copies,
    change: ChangeRequest,
    shown: str | None = None,
) -> Response:
    try:
        review_queue.decide(copies[0].number, change, shown)
    except KeyError:
        raise HTTPException(
            409, "the scan has just judged this file again; look at it once more"
        ) from None
    except SetupError:
        raise
    except ValueError as error:
        raise HTTPException(422, str(error)) from None
    return file(review_queue, subject, _copies(review_queue, subject, copies[0].number))


@router.post("/api/undo")
def undo(review_queue: OpenQueue) -> Response:
    subject = review_queue.undo()
    copies = review_queue.copies(subject, _COPIES_SHOWN) if subject else []
    return file(review_queue, subject, copies) if subject and copies else Json(None)


@router.get("/api/files/{subject}/picture")
def picture(
    request: Request,
    review_queue: OpenQueue,
    copies: Copies,
    time: Annotated[float | None, Query(ge=0, le=1e9)] = None,
    track: Ordinal = 0,
    page: Ordinal = 0,
    side: Annotated[int, Query(ge=16, le=4096)] = 1280,
    sharp: bool = False,
    colour: bool = False,
    why: bool = False,
) -> Response:
    place: dict[str, Any] = {"time": time, "track": track, "page": page, "side": side}
    if why:
        place["fingerprint"] = review_queue.settings_of(copies[0].number)
        place["folders"] = [*request.app.state.models, *review_queue.model_folders()]
    data = _show(
        request, "heatmap" if why else "picture", copies, **place, is_sharp=sharp, has_colour=colour
    )
    return Response(data, media_type="image/jpeg")


@router.get("/api/files/{subject}/clip")
def clip(
    request: Request,
    copies: Copies,
    start: Seconds,
    end: Seconds,
    track: Ordinal = 0,
    form: Literal["mp4", "webm"] = "webm",
    sharp: bool = False,
    colour: bool = False,
    sound: bool = False,
) -> Response:
    if not 0 < end - start <= _LONGEST_CLIP:
        raise HTTPException(422, f"a clip lasts more than 0 and at most {_LONGEST_CLIP:g} s")
    asked = {"is_sharp": sharp, "has_colour": colour, "has_sound": sound}
    data = _show(request, "clip", copies, span=(start, end), track=track, form=form, **asked)
    return Response(data, media_type=f"video/{form}")


@router.get("/api/files/{subject}/passages")
def passages(request: Request, copies: Copies) -> Response:
    return Json(_show(request, "passages", copies))


def _show(request: Request, view: str, copies: list[Listed], **arguments: Any) -> Any:
    if not copies[0].result.sha256:
        raise PreviewError("it was never read")
    return request.app.state.previews.show(view, copies[:_COPIES_TRIED], **arguments)
