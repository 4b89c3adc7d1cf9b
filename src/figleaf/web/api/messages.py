"""What the service and its workers say to each other."""

from typing import NamedTuple

from figleaf.options import ScanOptions
from figleaf.outputs.jsonl import json_line
from figleaf.policy import Policy
from figleaf.results import Kind, Provenance, Result, Status
from figleaf.web.api.json_body import LongString


class ServiceWorkerConfig(NamedTuple):
    policies: dict[str, Policy]
    options: ScanOptions
    niceness: int = 0
    reads_text: bool = False


class Choice(NamedTuple):
    policy: str
    effort: str


Provenances = dict[Choice, Provenance]
"""A worker's first message, unless that is a `SetupError`."""


class FileTask(NamedTuple):
    choice: Choice
    source: bytes | str
    """The content, or where it is."""
    name: str | None
    longest: float | None = None
    """A video of more seconds is answered with `TooLong`."""


class TextTask(NamedTuple):
    choice: Choice
    texts: list[str | LongString]
    wants_results: bool


Task = FileTask | TextTask


class Verdict(NamedTuple):
    kind: Kind
    status: Status
    reason: str | None
    flagged: bool | None
    score: float | None
    json: str
    """The whole result, if it was wanted."""

    @classmethod
    def of(cls, result: Result, is_whole: bool = True) -> "Verdict":
        line = json_line(result) if is_whole else ""
        return cls(result.kind, result.status, result.reason, result.flagged, result.score, line)


class TooLong(NamedTuple):
    reason: str


Answer = list[Verdict] | TooLong
"""One verdict for a file, and one for each text. Before it, a worker sends shares of progress."""
