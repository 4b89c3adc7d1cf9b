"""Results as CSV, one row a file."""

import csv
from collections.abc import Iterable
from typing import TextIO

from figleaf.outputs.formatting import alert_name, printable
from figleaf.results import Mail, Result, Span, labels_of

_PLAIN = ("path", "kind", "status", "reason", "flagged", "severity", "score", "rank_score")
_FINDINGS = ("labels", "segments", "glimpses", "passages", "missing", "alerts")
_REVIEW = ("decision", "note", "model_flagged", "model_severity")
_FACTS = (
    *("ignored_by", "file_type", "members", "presence", "width", "height", "duration", "size"),
    *("modified", "accessed", "changed", "md5", "sha1", "sha256"),
)
_ORIGIN = ("offset", "password_line", "mail_sender", "mail_date", "mail_subject")
COLUMNS = ("rank", *_PLAIN, *_FINDINGS, *_REVIEW, *_FACTS, "decision_outdated", *_ORIGIN)
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def write_csv(results: Iterable[Result], out: TextIO) -> None:
    writer = csv.writer(out)
    writer.writerow(COLUMNS)
    for rank, result in enumerate(results, 1):
        plain, facts = ([getattr(result, name) for name in names] for names in (_PLAIN, _FACTS))
        outdated = result.review and result.review.is_outdated
        row = (
            rank,
            *plain,
            *_findings(result),
            *_review(result),
            *facts,
            outdated,
            *_origin(result),
        )
        writer.writerow(map(cell, row))


def cell(value: object) -> object:
    """Text that no spreadsheet takes for a formula."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    return inert(value if value.isprintable() else printable(value))


def inert(text: str) -> str:
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def _findings(result: Result) -> list[str]:
    return [
        " ".join(labels_of(result)),
        _spans(result.segments),
        _spans(result.glimpses),
        ", ".join(f"{passage.start} to {passage.end}" for passage in result.passages),
        _spans(result.missing),
        ", ".join(map(alert_name, result.alerts)),
    ]


def _review(result: Result) -> list[object]:
    if (review := result.review) is None:
        return [None, None, result.flagged, result.severity]
    return [review.verdict, review.note, review.model.flagged, review.model.severity]


def _origin(result: Result) -> list[object]:
    mail = result.mail or Mail()
    return [result.offset, result.password_line, mail.sender, mail.date, mail.subject]


def _spans(spans: Iterable[Span]) -> str:
    return ", ".join(f"{span.start:.2f} to {span.end:.2f}" for span in spans)
