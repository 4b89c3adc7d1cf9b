"""OpenAI's format for moderations, in which figleaf assesses the one category `sexual`."""

import asyncio
import json
import secrets
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, Discriminator, Field, Tag

from figleaf.options import SIGNATURE_BYTES, Unjudged
from figleaf.version import __version__
from figleaf.web.api import data_urls
from figleaf.web.api.config import PARTS
from figleaf.web.api.errors import ApiError
from figleaf.web.api.json_body import LongString, Name, String, Text, Texts
from figleaf.web.api.messages import Choice, FileTask, Verdict
from figleaf.web.api.metrics import Metrics
from figleaf.web.api.pools import Dispatcher

CATEGORIES = (
    *("harassment", "harassment/threatening", "hate", "hate/threatening"),
    *("illicit", "illicit/violent", "self-harm", "self-harm/instructions", "self-harm/intent"),
    *("sexual", "sexual/minors", "violence", "violence/graphic"),
)
_SHAPES = ("<string>", "<strings>", "<parts>")
_UNJUDGED_NAMED = 10


class TextPart(BaseModel):
    type: Literal["text"]
    text: Text


class ImageAddress(BaseModel):
    url: String = Field(description="A data: URL. Other URLs are never fetched.")


class ImagePart(BaseModel):
    type: Literal["image_url"]
    image_url: ImageAddress


def _shape(given: Any) -> str:
    if not isinstance(given, list):
        return _SHAPES[0]
    return _SHAPES[2 if given and isinstance(given[0], dict) else 1]


def _type(part: Any) -> str | None:
    """A discriminator by name would repeat what was sent, whatever its size."""
    given = part.get("type") if isinstance(part, dict) else None
    return given if isinstance(given, str) else None


Part = Annotated[
    Annotated[TextPart, Tag("text")] | Annotated[ImagePart, Tag("image_url")],
    Discriminator(
        _type,
        custom_error_type="part_type",
        custom_error_message="Input should be a part whose type is 'text' or 'image_url'",
    ),
]


class ModerationRequest(BaseModel):
    input: Annotated[
        Annotated[Text, Tag(_SHAPES[0])]
        | Annotated[Texts, Tag(_SHAPES[1])]
        | Annotated[list[Part], Field(min_length=1, max_length=PARTS), Tag(_SHAPES[2])],
        Discriminator(_shape),
    ]
    model: Name | None = Field(None, description="Any name is accepted; figleaf answers.")
    policy: Name | None = None
    effort: Name | None = None


class UnjudgedInput(BaseModel):
    param: str = Field(description="Such as input[2].")
    reason: str


class Moderation(BaseModel):
    flagged: bool
    categories: dict[str, bool]
    category_scores: dict[str, float]
    category_applied_input_types: dict[str, list[Literal["text", "image"]]] = Field(
        description="Empty for every category but sexual: they are not assessed."
    )
    unjudged: list[UnjudgedInput] = Field(
        default_factory=list, description="Only if some input was not judged, or not all of it."
    )


class Moderations(BaseModel):
    id: str
    model: str
    results: list[Moderation]


class _Input(NamedTuple):
    place: str
    type: Literal["text", "image"]
    verdict: Verdict


async def moderate(
    request: ModerationRequest,
    options: dict[str, str],
    dispatcher: Dispatcher,
    unjudged: Unjudged,
    metrics: Metrics,
) -> str:
    """The answer's JSON."""
    choice = dispatcher.choose(
        request.policy or options.get("policy"), request.effort or options.get("effort")
    )
    groups = await _judge(request, choice, dispatcher)  # the inputs of each result
    undecided = [
        it
        for group in groups
        if not any(it.verdict.flagged for it in group)
        for it in group
        if it.verdict.flagged is None
    ]
    if undecided:
        metrics.unjudged[unjudged].inc(len(undecided))
        if unjudged is Unjudged.REFUSE:
            raise _refusal(undecided)
    results = ",".join(_moderation(group, unjudged) for group in groups)
    number = secrets.token_hex(12)
    return f'{{"id":"modr-{number}","model":"figleaf-{__version__}","results":[{results}]}}'


async def _judge(
    request: ModerationRequest, choice: Choice, dispatcher: Dispatcher
) -> list[list[_Input]]:
    if not isinstance(request.input, list):
        [verdict] = await dispatcher.judge_texts(choice, [request.input], is_whole=False)
        return [[_Input("input", "text", verdict)]]
    if texts := [it for it in request.input if isinstance(it, str | LongString)]:
        verdicts = await dispatcher.judge_texts(choice, texts, is_whole=False)
        return [[_Input(f"input[{n}]", "text", it)] for n, it in enumerate(verdicts)]
    contents = await _contents(request.input)
    request.input.clear()  # or each picture would be held twice while it waits
    judging = (_judge_part(place, it, choice, dispatcher) for place, it in contents.items())
    return [await asyncio.gather(*judging)]


async def _contents(parts: list[Any]) -> dict[str, str | LongString | bytes]:
    contents: dict[str, str | LongString | bytes] = {}
    for n, part in enumerate(parts):
        place = f"input[{n}]"
        if isinstance(part, ImagePart):
            contents[place] = await data_urls.decode(part.image_url.url, f"{place}.image_url.url")
        elif str(part.text).strip():  # a picture's empty caption is no input
            contents[place] = part.text
    return contents or {"input[0]": ""}


async def _judge_part(
    place: str, content: str | LongString | bytes, choice: Choice, dispatcher: Dispatcher
) -> _Input:
    if not isinstance(content, bytes):
        [verdict] = await dispatcher.judge_texts(choice, [content], is_whole=False)
        return _Input(place, "text", verdict)
    verdict = await dispatcher.judge_file(
        FileTask(choice, content, None), content[:SIGNATURE_BYTES]
    )
    if not (verdict.flagged or verdict.kind in ("image", "video") or verdict.status == "error"):
        verdict = verdict._replace(
            status="skipped", flagged=None, score=None, reason="it is not an image"
        )
    return _Input(place, "image", verdict)


def _refusal(inputs: list[_Input]) -> ApiError:
    named = [
        f"{it.place} cannot be judged: {it.verdict.reason}." for it in inputs[:_UNJUDGED_NAMED]
    ]
    if rest := len(inputs) - len(named):
        named.append(f"Nor can {rest:,} more.")
    return ApiError(400, "input_not_judged", " ".join(named), inputs[0].place)


def _moderation(inputs: list[_Input], unjudged: Unjudged) -> str:
    flagged = any(it.verdict.flagged for it in inputs)
    score = max(it.verdict.score or 0.0 for it in inputs)
    types = sorted({it.type for it in inputs if it.verdict.flagged is not None}, reverse=True)
    gaps = [
        {"param": it.place, "reason": it.verdict.reason}
        for it in inputs
        if it.verdict.reason  # which an image that was read has too, if a file inside it was not
    ]
    if gaps and not flagged and unjudged is Unjudged.FLAG:
        flagged, score = True, 1.0  # also for a client that reads only the category or its score
    before, after = _around_score(flagged, tuple(types))
    named = f',"unjudged":{json.dumps(gaps)}' if gaps else ""
    return f"{{{before}{score!r}{after}{named}}}"


@cache
def _around_score(flagged: bool, types: tuple[str, ...]) -> list[str]:
    """A result's JSON without its braces. Writing its 39 categories anew would be the main cost."""
    moderation = {
        "flagged": flagged,
        "categories": dict.fromkeys(CATEGORIES, False) | {"sexual": flagged},
        "category_scores": dict.fromkeys(CATEGORIES, 0.0) | {"sexual": None},
        "category_applied_input_types": dict.fromkeys(CATEGORIES, ()) | {"sexual": types},
    }
    return json.dumps(moderation, separators=(",", ":"))[1:-1].split("null")
