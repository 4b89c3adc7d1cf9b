"""OpenAI's format for moderations, in which figleaf assesses the one category `sexual`."""

import asyncio
import binascii
import re
import secrets
from typing import Annotated, Any, Literal
from urllib.parse import unquote_to_bytes

from pydantic import BaseModel, Discriminator, Field, Tag, ValidationError

from figleaf.service.moderation.office import Office
from figleaf.service.moderation.orders import Choice, FileOrder, Verdict
from figleaf.service.moderation.refusals import Refusal, invalid
from figleaf.service.moderation.setup import CHARACTERS, PARTS, TEXTS
from figleaf.settings import SIGNATURE_BYTES
from figleaf.version import __version__

CATEGORIES = (
    *("harassment", "harassment/threatening", "hate", "hate/threatening"),
    *("illicit", "illicit/violent", "self-harm", "self-harm/instructions", "self-harm/intent"),
    *("sexual", "sexual/minors", "violence", "violence/graphic"),
)
_DATA = re.compile(r"\s*data:[^,]{0,200}?(;base64)?,", re.IGNORECASE)
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_SHAPES = ("<string>", "<strings>", "<parts>")
_UNJUDGED_NAMED = 10

Text = Annotated[str, Field(max_length=CHARACTERS)]


class TextPart(BaseModel):
    type: Literal["text"]
    text: Text


class ImageAddress(BaseModel):
    url: str = Field(description="A data: address. No other kind is ever fetched.")


class ImagePart(BaseModel):
    type: Literal["image_url"]
    image_url: ImageAddress


def _shape(given: Any) -> str:
    if not isinstance(given, list):
        return _SHAPES[0]
    return _SHAPES[2 if given and isinstance(given[0], dict) else 1]


Part = Annotated[TextPart | ImagePart, Field(discriminator="type")]


class ModerationRequest(BaseModel):
    input: Annotated[
        Annotated[Text, Tag(_SHAPES[0])]
        | Annotated[list[Text], Field(min_length=1, max_length=TEXTS), Tag(_SHAPES[1])]
        | Annotated[list[Part], Field(min_length=1, max_length=PARTS), Tag(_SHAPES[2])],
        Discriminator(_shape),
    ]
    model: str | None = Field(None, description="Any name gives figleaf.")
    policy: str | None = None
    effort: str | None = None


class Moderation(BaseModel):
    flagged: bool
    categories: dict[str, bool]
    category_scores: dict[str, float]
    category_applied_input_types: dict[str, list[Literal["text", "image"]]] = Field(
        description="Empty for every category but sexual: they are not assessed."
    )


class Moderations(BaseModel):
    id: str
    model: str
    results: list[Moderation]


async def moderate(given: Any, options: dict[str, str], office: Office) -> dict[str, Any]:
    try:
        request = ModerationRequest.model_validate(given)
    except ValidationError as error:
        raise invalid(error) from None
    choice = office.choose(
        request.policy or options.get("policy"), request.effort or options.get("effort")
    )
    inputs = [request.input] if isinstance(request.input, str) else request.input
    if texts := [it for it in inputs if isinstance(it, str)]:
        verdicts = await office.judge_texts(choice, texts, is_whole=False)
        places = [f"input[{n}]" for n in range(len(texts))]
        _refuse_unjudged(["input"] if isinstance(request.input, str) else places, verdicts)
        results = [_moderation([("text", verdict)]) for verdict in verdicts]
    else:
        parts = {f"input[{n}]": it for n, it in enumerate(inputs) if not isinstance(it, str)}
        results = [await _moderate_together(parts, choice, office)]
    number = secrets.token_hex(12)
    return {"id": f"modr-{number}", "model": f"figleaf-{__version__}", "results": results}


async def _moderate_together(
    parts: dict[str, TextPart | ImagePart], choice: Choice, office: Office
) -> dict[str, Any]:
    async def judge(content: str | bytes) -> Verdict:
        if isinstance(content, str):
            return (await office.judge_texts(choice, [content], is_whole=False))[0]
        verdict = await office.judge_file(
            FileOrder(choice, content, None), content[:SIGNATURE_BYTES]
        )
        if verdict.kind in ("image", "video") or verdict.status == "error":
            return verdict
        return verdict._replace(flagged=None, score=None, reason="it is not an image")

    contents = {
        place: part.text if isinstance(part, TextPart) else _decoded(part.image_url.url, place)
        for place, part in parts.items()
    }
    # A picture's empty caption is no input.
    contents = {
        place: it for place, it in contents.items() if isinstance(it, bytes) or it.strip()
    } or contents
    verdicts = await asyncio.gather(*map(judge, contents.values()))
    if not any(verdict.flagged for verdict in verdicts):
        _refuse_unjudged(list(contents), verdicts)
    types = ("text" if isinstance(it, str) else "image" for it in contents.values())
    pairs = zip(types, verdicts, strict=True)
    return _moderation([(kind, it) for kind, it in pairs if it.flagged is not None])


def _decoded(address: str, place: str) -> bytes:
    place += ".image_url.url"
    if (start := _DATA.match(address)) is None:
        message = "figleaf never fetches an address: send the image as data:image/...;base64,..."
        raise Refusal(400, "invalid_image_url", message, place)
    try:
        data = unquote_to_bytes(address[start.end() :])
        return binascii.a2b_base64(data.translate(_URL_SAFE) + b"==") if start[1] else data
    except ValueError:
        raise Refusal(400, "invalid_base64", "The image is not valid base64.", place) from None


def _refuse_unjudged(places: list[str], verdicts: list[Verdict]) -> None:
    pairs = zip(places, verdicts, strict=True)
    if unjudged := [(place, it.reason) for place, it in pairs if it.flagged is None]:
        named = [f"{place} cannot be judged: {why}." for place, why in unjudged[:_UNJUDGED_NAMED]]
        if rest := len(unjudged) - len(named):
            named.append(f"Nor can {rest:,} more.")
        raise Refusal(400, "input_not_judged", " ".join(named), unjudged[0][0])


def _moderation(judged: list[tuple[str, Verdict]]) -> dict[str, Any]:
    flagged = any(verdict.flagged for _, verdict in judged)
    score = max(verdict.score or 0.0 for _, verdict in judged)
    types = sorted({kind for kind, _ in judged}, reverse=True)
    return {
        "flagged": flagged,
        "categories": dict.fromkeys(CATEGORIES, False) | {"sexual": flagged},
        "category_scores": dict.fromkeys(CATEGORIES, 0.0) | {"sexual": score},
        "category_applied_input_types": dict.fromkeys(CATEGORIES, ()) | {"sexual": types},
    }
