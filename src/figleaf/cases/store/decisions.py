"""Reviewers' decisions: a log beside the results, which follows a file's content.

A row's `result` is never touched. Its `reviewed` and the columns that it is sorted and filtered
by are worked out from the two.
"""

import json
import sqlite3
from typing import Any

from figleaf.cases.store.rows import Rows, now
from figleaf.results import Result, severities_of
from figleaf.reviews import Change, Decision, decide, obey

_MODELS_ANSWER = "id, location, member, path, result, provenance"


class Decisions:
    """The caller commits."""

    def __init__(self, database: sqlite3.Connection, rows: Rows) -> None:
        self._execute, self._rows = database.execute, rows

    def latest(self, subject: bytes) -> tuple[Decision, str] | None:
        row = self._execute(
            "SELECT json, made FROM decisions WHERE subject = ? AND undone IS NULL "
            "ORDER BY id DESC LIMIT 1",
            [subject],
        ).fetchone()
        return row and (Decision(**json.loads(row[0])), row[1])

    def make(self, number: int, change: Change) -> None:
        """Raises `KeyError` if there is no such row, and `ValueError` for a wrong change."""
        query = "SELECT subject, path, result, provenance FROM files WHERE id = ?"
        if (row := self._execute(query, [number]).fetchone()) is None:
            raise KeyError(number)
        subject, *stored = row
        before = self.latest(subject)
        decision = decide(self._rows.result(*stored), before[0] if before else None, change)
        self._execute(
            "INSERT INTO decisions (subject, made, json) VALUES (?, ?, ?)",
            [subject, now(), json.dumps(decision.model_dump())],
        )
        self._apply(subject)

    def undo(self) -> bytes | None:
        """Takes back the latest decision, which stays in the log. Gives its subject."""
        query = "SELECT id, subject FROM decisions WHERE undone IS NULL ORDER BY id DESC LIMIT 1"
        if (row := self._execute(query).fetchone()) is None:
            return None
        self._execute("UPDATE decisions SET undone = ? WHERE id = ?", [now(), row[0]])
        self._apply(row[1])
        return bytes(row[1])

    def follow(
        self, number: int, location: bytes, member: bytes, subject: bytes, result: Result
    ) -> None:
        """For a row that a scan has just written."""
        if (latest := self.latest(subject)) is not None:
            self._show(number, obey(result, *latest))
        elif result.members:
            self._sum_up(number, location, member, result)

    def _apply(self, subject: bytes) -> None:
        latest, containers = self.latest(subject), set()
        rows = self._execute(f"SELECT {_MODELS_ANSWER} FROM files WHERE subject = ?", [subject])
        for number, location, member, *stored in rows.fetchall():
            result = self._rows.result(*stored)
            self._show(number, obey(result, *latest) if latest else result, is_own=bool(latest))
            if member or result.members:
                containers.add(location)
        for location in containers:
            rows = self._execute(
                f"SELECT subject, {_MODELS_ANSWER} FROM files WHERE location = ? AND retired = 0 "
                "AND members ORDER BY length(member) DESC",
                [location],
            )
            for own, number, _, member, *stored in rows.fetchall():
                if self.latest(own) is None:
                    self._sum_up(number, location, member, self._rows.result(*stored), is_new=False)

    def _sum_up(
        self, number: int, location: bytes, member: bytes, result: Result, is_new: bool = True
    ) -> None:
        """A container's verdict follows the decisions on its members."""
        reviewed, flagged, is_all_clean, severity = self._execute(
            "SELECT count(reviewed), max(flagged), min(flagged IS 0), max(severity) FROM files "
            "WHERE location = ? AND member > ? AND member < ? AND retired = 0",
            [location, member + b"!/", member + b"!0"],
        ).fetchone()
        if not reviewed:
            if not is_new:
                self._show(number, result, is_own=False)
            return
        own = severities_of(result)
        flagged = bool(flagged or own or result.alerts)
        is_clean = is_all_clean and result.status == "ok" and not result.reason
        update = {
            "flagged": flagged or (False if is_clean else None),
            "severity": max([severity, *own]),
            "rank_score": result.rank_score if flagged else None,
        }
        self._show(number, result.model_copy(update=update))

    def _show(self, number: int, result: Result, is_own: bool = True) -> None:
        columns: dict[str, Any] = self._rows.standing(result)
        columns["reviewed"] = self._rows.text(result) if is_own else None
        settings = ", ".join(f"{name} = ?" for name in columns)
        self._execute(f"UPDATE files SET {settings} WHERE id = ?", [*columns.values(), number])
