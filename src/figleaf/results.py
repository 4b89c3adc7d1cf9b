"""What a scan says about one input."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from figleaf.options import TEXT_LABEL

Kind = Literal["video", "image", "text", "other"]
Status = Literal["ok", "partial", "skipped", "error"]
FailedStatus = Literal["skipped", "error"]
Presence = Literal["present", "gone", "replaced"]
Score = Annotated[float, Field(ge=0, le=1)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class FoundObject(_Record):
    label: str
    score: Score
    severity: int
    box: tuple[int, int, int, int]
    """x0, y0, x1, y1 in pixels of the picture as displayed."""
    time: float | None = None
    page: int | None = None
    """Which of the file's still pictures holds it, from 0."""
    source: str | None = None
    """The model that found it. The box of one that finds no objects is the whole picture."""


class Span(_Record):
    start: float
    end: float


class Segment(Span):
    score: Score
    rank_score: float
    """1 + the mean of ln(score) over the segment's time."""
    severity: int
    objects: list[FoundObject]
    cuts: list[float]
    """Times inside the segment at which a new shot begins."""
    source: str
    """The model that found it."""
    track: int
    """Which of the file's video tracks holds it, from 0."""


class Passage(_Record):
    start: int
    end: int
    """Character offsets into the original."""
    score: Score
    severity: int
    terms: list[str]
    """The words that weighed most, heaviest first, with any disguise undone."""
    start_time: float | None = None
    end_time: float | None = None
    track: int | None = None
    """Which of a video's subtitle tracks holds it, from 0."""
    page: int | None = None
    """Which of a PDF's pages it begins on, from 0."""
    column: str | None = Field(default=None, exclude_if=lambda name: name is None)
    """Which of a row's columns holds it, where several are judged."""


class Alert(_Record):
    list: str
    """The hash set's file name."""
    category: str | None = None
    """The set's own, in Project VIC's format."""


class Mail(_Record):
    sender: str | None = None
    date: str | None = None
    subject: str | None = None


class Coverage(_Record):
    frames: int
    longest_gap: float


class ModelId(_Record):
    name: str
    sha256: str


class Provenance(_Record):
    version: str
    models: list[ModelId]
    calibrated: bool
    """Whether scores are probabilities."""
    policy_sha256: str
    effort: str
    fps: float | Literal["all"] | None
    runtime: str
    device: str
    precision: str


class Answer(_Record):
    """The fields of a result that a decision may change, as the model gave them."""

    flagged: bool | None
    severity: int
    rank_score: float | None
    objects: list[FoundObject]
    segments: list[Segment]
    glimpses: list[Segment]
    passages: list[Passage]
    near_misses: list[Passage]


class Review(_Record):
    verdict: Literal["confirmed", "rejected"] | None
    severity: int | None
    has_own_segments: bool
    note: str
    decided: str
    seen: list[Span]
    """The model's segments and glimpses as the reviewer saw them."""
    is_outdated: bool
    """Whether a later scan has brought an alert or a finding that the reviewer did not see."""
    model: Answer

    @property
    def is_overruled(self) -> bool:
        """Whether the file is to be decided again. More findings do not weaken a confirmation."""
        return self.is_outdated and self.verdict != "confirmed"


class Result(_Record):
    path: str | None
    kind: Kind
    status: Status
    reason: str | None = None
    flagged: bool | None = None
    score: Score | None = None
    severity: int = 0
    rank_score: float | None = None
    width: int | None = None
    height: int | None = None
    duration: float | None = None
    flagged_share: Score | None = None
    timeline: list[float] | None = None
    """A video's highest score in each of up to 240 equal parts of its time."""
    # Factories, because pydantic would make a deep copy of [] for every result.
    objects: list[FoundObject] = Field(default_factory=list)
    segments: list[Segment] = Field(default_factory=list)
    glimpses: list[Segment] = Field(default_factory=list)
    passages: list[Passage] = Field(default_factory=list)
    near_misses: list[Passage] = Field(default_factory=list)
    """Passages that would flag a short text, but that chance explains in one this long."""
    missing: list[Span] = Field(default_factory=list)
    """Times that are damaged or absent."""
    not_assessed: list[str] = Field(default_factory=list)
    coverage: Coverage | None = None
    members: int | None = None
    """For a container: how many results there are for what is inside it, at any depth."""
    offset: int | None = None
    """For a member that a search found: the byte of its container at which it begins."""
    mail: Mail | None = None
    """The message that it is, or belongs to."""
    password_line: int | None = None
    """Which line of the file of passwords opened it, from 1."""
    file_type: str | None = None
    """What it is, if it was not examined."""
    alerts: list[Alert] = Field(default_factory=list)
    ignored_by: str | None = None
    size: int | None = None
    modified: str | None = None
    accessed: str | None = None
    changed: str | None = None
    md5: str | None = None
    sha1: str | None = None
    sha256: str | None = None
    presence: Presence = "present"
    review: Review | None = None
    provenance: Provenance

    @model_validator(mode="after")
    def _validate(self) -> Self:
        return _clean_only_when_read(self)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Unlike pydantic's own, it keeps to the rule that only what was read can be clean."""
        return _clean_only_when_read(super().model_copy(update=update, deep=deep))

    @classmethod
    def failed(
        cls,
        reason: str | None,
        provenance: Provenance,
        *,
        status: FailedStatus = "error",
        kind: Kind = "other",
        path: str | None = None,
        file_type: str | None = None,
        members: int | None = None,
    ) -> Self:
        """For an input of which nothing was judged."""
        return cls(
            path=path,
            kind=kind,
            status=status,
            reason=reason,
            file_type=file_type,
            members=members,
            provenance=provenance,
        )


AnyResult = TypeVar("AnyResult", bound=Result)


def _clean_only_when_read(result: AnyResult) -> AnyResult:
    if result.flagged is False and result.status != "ok":
        raise ValueError(f"a result with status {result.status} cannot be clean")
    return result


class Listed(NamedTuple):
    """A result in a case, and where its file is."""

    number: int
    result: Result
    location: str
    """Of the file on disk."""
    member: str
    """Empty, or the rest of the path, such as !/b.jpg."""
    stamp: str


class Redaction(_Record):
    """What was done to a copy. Times are those of the original."""

    path: str
    out: str
    mode: str
    frames: int
    frames_obscured: int
    obscured: list[Span]
    cut: list[Span]
    cues_removed: int
    converted: list[str]
    left_out: list[str]
    not_assessed: list[str]
    provenance: Provenance


class JudgedRow(NamedTuple):
    row: int
    """From 1. The header and empty rows are not counted."""
    id: str | int | float | None
    result: Result


class FolderResult(Result):
    """A folder's or a container's verdict, which is that of its worst file."""

    files: list[Result]
    """Worst first."""


def labels_of(result: Result) -> list[str]:
    """Of all that was found in it, as a policy names them."""
    objects = [*result.objects, *(item for part in result.segments for item in part.objects)]
    labels = [item.label for item in objects] + [TEXT_LABEL] * bool(result.passages)
    return list(dict.fromkeys(labels))


def severities_of(result: Result) -> list[int]:
    """Of each of its own findings."""
    parts: list[FoundObject | Segment | Passage] = [
        *result.objects,
        *result.segments,
        *result.passages,
    ]
    return [part.severity for part in parts]


def only_sums_up(result: Result) -> bool:
    """Whether it is a container with no finding or fault but those of its members."""
    return bool(result.members) and not (
        result.file_type or result.alerts or result.kind != "other"
    )


def rank_key(result: Result) -> tuple[bool, bool, int, float, bool, bool, float, str]:
    """Sorts the worst first: alerts, findings, what could not be read, glimpses, near misses."""
    return (
        not result.alerts,
        not result.flagged,
        -result.severity,
        float("inf") if result.rank_score is None else -result.rank_score,
        result.status not in ("partial", "error"),
        not (result.glimpses or result.near_misses),
        1.0 if result.score is None else -result.score,
        result.path or "",
    )


def rank(results: Iterable[Result]) -> list[Result]:
    return sorted(results, key=rank_key)
