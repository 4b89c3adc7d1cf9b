"""A reviewer's decision, and a result as it stands once that is obeyed."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from figleaf.results import Answer, Result, Review, Segment, Span, severities_of

REVIEWER = "reviewer"
MOST_SEGMENTS, LONGEST_NOTE = 10_000, 10_000


class Change(BaseModel):
    """What is left out stays as it was decided before; None goes back to the model's answer."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    verdict: Literal["confirmed", "rejected"] | None = None
    severity: Annotated[int, Field(ge=1, le=4)] | None = None
    segments: Annotated[list[Span], Field(max_length=MOST_SEGMENTS)] | None = None
    note: Annotated[str, Field(max_length=LONGEST_NOTE)] = ""

    @model_validator(mode="after")
    def _runs_forward(self) -> "Change":
        if not all(0 <= span.start < span.end < 1e9 for span in self.segments or ()):
            raise ValueError("a segment must begin at 0 or later, and before it ends")
        return self


class Decision(Change):
    seen: list[Span] = Field(default_factory=list)
    """The model's segments and glimpses as the reviewer saw them."""


def decide(result: Result, before: Decision | None, change: Change) -> Decision:
    """`result` is the model's."""
    fields: dict[str, Any] = dict(before or Decision())
    changed = {name: getattr(change, name) for name in change.model_fields_set}
    if change.segments and (
        not result.duration or max(it.start for it in change.segments) >= result.duration
    ):
        raise ValueError("a segment must begin inside a video")
    if changed.keys() & {"verdict", "segments"}:
        if before is not None and before.segments is not None:
            fields["segments"] = _spans([*before.segments, *_unseen(result.segments, before)])
        found = _spans([*result.segments, *result.glimpses])
        fields["seen"] = [*found, *(span for span in fields["seen"] if span not in found)]
    return Decision(**(fields | changed))


def obey(result: Result, decision: Decision, decided: str) -> Result:
    """A decision speaks for what the reviewer saw. A scene that a later scan finds still counts."""
    new = (
        _unseen(result.segments, decision)
        if decision.verdict or decision.segments is not None
        else []
    )
    if decision.verdict == "rejected":
        update: dict[str, Any] = {"segments": new, "glimpses": _unseen(result.glimpses, decision)}
        update |= {"objects": [], "passages": [], "near_misses": [], "flagged": bool(new)}
    else:
        update = _kept(result, decision, new)
    if not update["flagged"]:
        update["flagged"] = False if result.status == "ok" else None
    reviewed = result.model_copy(update=update)
    parts = severities_of(reviewed)
    severity = max([int(decision.verdict == "confirmed"), *parts])
    answer = Answer(**{name: getattr(result, name) for name in Answer.model_fields})
    review = Review(
        verdict=decision.verdict,
        severity=decision.severity,
        has_own_segments=decision.segments is not None,
        note=decision.note,
        decided=decided,
        seen=decision.seen,
        is_outdated=bool(new),
        model=answer,
    )
    update = {
        "review": review,
        "severity": (decision.severity or severity) if reviewed.flagged else severity,
    }
    if result.duration:
        seconds = sum(segment.end - segment.start for segment in reviewed.segments)
        is_same = reviewed.segments == result.segments
        update["flagged_share"] = (
            result.flagged_share if is_same else round(min(1, seconds / result.duration), 4)
        )
    return reviewed.model_copy(update=update | ({} if parts else {"rank_score": None}))


def _kept(result: Result, decision: Decision, new: list[Segment]) -> dict[str, Any]:
    is_confirmed, segments = decision.verdict == "confirmed", result.segments
    flagged = is_confirmed or result.flagged
    if decision.segments is not None:
        segments = [*(_described(span, result) for span in _joined(decision.segments)), *new]
        flagged = is_confirmed or any((segments, result.objects, result.passages, result.alerts))
    elif is_confirmed and not segments:
        segments = result.glimpses  # which is what they confirmed
    if decision.severity:
        segments = [it.model_copy(update={"severity": decision.severity}) for it in segments]
    glimpses = [it for it in result.glimpses if not _meets(it, segments)]
    ordered = sorted(segments, key=lambda segment: segment.start)
    return {"segments": ordered, "glimpses": glimpses, "flagged": bool(flagged)}


def _described(span: Span, result: Result) -> Segment:
    """With what the model knows of those times."""
    start, end = span.start, min(span.end, result.duration or span.end)
    met = [it for it in (*result.segments, *result.glimpses) if _meets(it, [span])]
    if same := next((it for it in met if (it.start, it.end) == (start, end)), None):
        return same
    return Segment(
        start=start,
        end=end,
        score=max((it.score for it in met), default=0.0),
        rank_score=max((it.rank_score for it in met), default=0.0),
        severity=max([1, *(it.severity for it in met)]),
        objects=[item for it in met for item in it.objects if start <= (item.time or 0) < end],
        cuts=[cut for it in met for cut in it.cuts if start < cut < end],
        source=REVIEWER,
        track=met[0].track if met else 0,
    )


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        if joined and span.start < joined[-1].end:
            span = Span(start=joined[-1].start, end=max(joined.pop().end, span.end))
        joined.append(span)
    return joined


def _unseen(segments: list[Segment], decision: Decision) -> list[Segment]:
    return [it for it in segments if not _meets(it, [*decision.seen, *(decision.segments or ())])]


def _meets(span: Span, others: Iterable[Span]) -> bool:
    return any(other.start < span.end and span.start < other.end for other in others)


def _spans(segments: Iterable[Span]) -> list[Span]:
    return [Span(start=it.start, end=it.end) for it in segments]
