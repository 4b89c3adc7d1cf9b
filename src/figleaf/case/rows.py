"""Results to rows and back."""

import json
import os
import sqlite3
import struct
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from figleaf.fileio import stamp_beside
from figleaf.results import Provenance, Result, labels_of, only_sums_up, rank_key

RESULT_COLUMNS = "path, result, provenance, is_gone, retired"
_KEPT_APART = {"path", "provenance"}
_RANK_STEPS, _RANK_MIDDLE = 10_000, 1 << 31  # scores have four decimals
# Alerts rank first, so the index of ranks finds them without a pass over the case.
ALERT_ROWS = f"files INDEXED BY files_by_rank WHERE rank < x'{_RANK_MIDDLE + 1:08x}'"
INSIDE = "location = ? AND member > ? AND member < ? AND retired = 0"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def as_blob(name: str) -> bytes:
    """Sorts as the text does, and keeps names that are not valid Unicode."""
    return name.encode("utf-8", "surrogatepass")


def as_text(blob: bytes) -> str:
    return blob.decode("utf-8", "surrogatepass")


def within(column: str, folder: str) -> tuple[str, list[bytes]]:
    """A condition that holds for a path and for everything under it."""
    prefix = as_blob(os.path.join(folder, ""))  # noqa: PTH118
    condition = f"({column} = ? OR ({column} >= ? AND {column} < ?))"
    return condition, [as_blob(folder), prefix, prefix + b"\xff"]


def inside(location: bytes, member: bytes) -> list[bytes]:
    """The values for `INSIDE`, which holds for a container's members at any depth."""
    return [location, member + b"!/", member + b"!0"]


def stored_stamp(own: str, beside: Mapping[str, str]) -> str:
    """After a file's own stamp come those of its other volumes, or of a database's log."""
    return f"{own}\n{json.dumps(beside)}" if beside else own


def own_stamp(stored: str) -> str:
    return stored.partition("\n")[0]


def is_current(stored: str, stamp: str, location: str) -> bool:
    own, _, others = stored.partition("\n")
    beside = json.loads(others).items() if others else ()
    return own == stamp and all(stamp_beside(location, name) == it for name, it in beside)


class Rows:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._provenances: dict[int, Provenance] = {}
        self._numbers: list[tuple[Provenance, int]] = []

    def columns(self, result: Result) -> dict[str, Any]:
        return {
            "path": as_blob(result.path or ""),
            "sha256": bytes.fromhex(result.sha256) if result.sha256 else None,
            "kind": result.kind,
            "status": result.status,
            "is_alert": bool(result.alerts),
            "score": result.score,
            "members": result.members,
            "only_sums_up": only_sums_up(result),
            "was_flagged": bool(result.flagged or result.segments),
            "has_glimpses": bool(result.glimpses or result.near_misses),
            "provenance": self._number(result.provenance),
            "result": self.text(result),
            **self.standing(result),
        }

    def standing(self, result: Result) -> dict[str, Any]:
        """The columns that a decision changes."""
        labels, review = labels_of(result), result.review
        return {
            "verdict": review.verdict if review and not review.is_overruled else None,
            "rank": _rank(result),
            "flagged": result.flagged,
            "severity": result.severity,
            "labels": f",{','.join(labels)}," if labels else "",
        }

    def text(self, result: Result) -> str:
        fields = result.model_dump(exclude=_KEPT_APART, exclude_defaults=True)
        return json.dumps(fields, separators=(",", ":"))

    def result(
        self, path: bytes, text: str, provenance: int, is_gone: int = 0, retired: int = 0
    ) -> Result:
        fields = json.loads(text)
        if retired or is_gone:
            fields["presence"] = "replaced" if retired else "gone"
        if provenance not in self._provenances:
            self._provenances[provenance] = Provenance(**self.shared(provenance))
        return Result(path=as_text(path), provenance=self._provenances[provenance], **fields)

    def update(self, number: int, columns: dict[str, Any]) -> None:
        settings = ", ".join(f"{name} = ?" for name in columns)
        query = f"UPDATE files SET {settings} WHERE id = ?"
        self._database.execute(query, [*columns.values(), number])

    def runs(self) -> list[dict[str, Any]]:
        rows = self._database.execute("SELECT * FROM runs ORDER BY id").fetchall()
        return [
            {
                "run": number,
                "began": began,
                "ended": ended,
                "outcome": outcome,
                **self.shared(settings),
                "withdrawn_alerts": [],
                "policy_file": None,
                "password_file": None,
                **json.loads(details),
                "counts": json.loads(counts),
            }
            for number, began, ended, outcome, settings, details, counts in rows
        ]

    def shared(self, number: int) -> Any:
        found = self._database.execute("SELECT json FROM shared WHERE id = ?", [number])
        return json.loads(found.fetchone()[0])

    def share(self, fields: dict[str, Any]) -> int:
        text = json.dumps(fields, sort_keys=True)
        self._database.execute("INSERT OR IGNORE INTO shared (json) VALUES (?)", [text])
        return int(
            self._database.execute("SELECT id FROM shared WHERE json = ?", [text]).fetchone()[0]
        )

    def _number(self, provenance: Provenance) -> int:
        for place, (known, number) in enumerate(self._numbers):
            if known is provenance or known == provenance:
                self._numbers[place] = provenance, number  # the next result has this very object
                return number
        self._numbers.append((provenance, self.share(provenance.model_dump())))
        return self._numbers[-1][1]


def _rank(result: Result) -> bytes:
    steps = [round(min(part, 1000) * _RANK_STEPS) + _RANK_MIDDLE for part in rank_key(result)[:-1]]
    return struct.pack(f">{len(steps)}I", *steps)
