"""A scan's side of the case: its log, its results, and what it need not do again."""

import hashlib
import json
import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Self

from figleaf.case.alerts import Alerts
from figleaf.case.database import PathName, open_to_write, sole_writer
from figleaf.case.decisions import Decisions
from figleaf.case.remounts import follow_moves
from figleaf.case.rows import (
    INSIDE,
    RESULT_COLUMNS,
    Rows,
    as_blob,
    inside,
    is_current,
    now,
    stored_stamp,
    within,
)
from figleaf.results import Alert, Result
from figleaf.scanning.hooks import CHANGED, Digests, Finding
from figleaf.scanning.walk import Entry

_OWN = "location = ? AND member = x'' AND retired = 0"
_MEMBERS = "location = ? AND member > x'' AND retired = 0"


class CaseWriter:
    def __init__(self, path: PathName, settings: dict[str, Any]) -> None:
        self._path, self._fingerprint = path, settings
        self._closing = ExitStack()
        self._run = self._settings = 0
        self._counts: Counter[str] = Counter()
        self._locations: list[str] = []
        self._seen = bytearray()  # by row, so that an unchanged file needs no write
        self._is_finished = False

    def __enter__(self) -> Self:
        self._closing.enter_context(sole_writer(self._path))
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._closing, suppress(sqlite3.Error):  # a full disk may refuse even this
            if self._run and not self._is_finished:
                self._database.rollback()  # Ctrl-C may have come between two statements
                self._end("failed" if kind and issubclass(kind, Exception) else "interrupted")

    @cached_property
    def _database(self) -> sqlite3.Connection:
        """Made only when needed, so that a wrong call leaves no case."""
        return self._closing.enter_context(closing(open_to_write(self._path)))

    @cached_property
    def _rows(self) -> Rows:
        return Rows(self._database)

    @cached_property
    def _decisions(self) -> Decisions:
        return Decisions(self._database, self._rows)

    @cached_property
    def _alerts(self) -> Alerts:
        return Alerts(self._database, self._rows, self._decisions)

    def alerts_of(self, sha256: str) -> list[Alert]:
        """Those that earlier runs raised for these bytes, wherever they were."""
        return self._alerts.by_sha256.get(sha256, [])

    def runs(self) -> list[dict[str, Any]]:
        return self._rows.runs() if Path(self._path).exists() else []

    def has_used_settings(self) -> bool:
        if not Path(self._path).exists():
            return False
        text = json.dumps(self._fingerprint, sort_keys=True)
        return bool(
            self._database.execute("SELECT 1 FROM shared WHERE json = ?", [text]).fetchone()
        )

    def has_used_passwords(self) -> bool:
        query = "SELECT 1 FROM files WHERE json_extract(result, '$.password_line') AND retired = 0"
        return bool(self._database.execute(query).fetchone())

    def begin(
        self, locations: Iterable[str], details: dict[str, Any], counts: Counter[str]
    ) -> dict[str, str]:
        """Logs the run, which will fill `counts`. Gives the sources that have moved."""
        self._locations, self._counts, execute = list(locations), counts, self._database.execute
        self._settings = self._rows.share(self._fingerprint)
        moves = follow_moves(self._database, self._locations)
        for location in self._locations:
            execute("REPLACE INTO sources VALUES (?, 0)", [as_blob(location)])
        if withdrawn := details["withdrawn_alerts"]:
            counts["withdrawn"] = self._alerts.withdraw(withdrawn)
        self._alerts.load()
        details = {**details, "folder": os.path.realpath(os.curdir), "moves": moves}
        logged = execute(
            "INSERT INTO runs VALUES (NULL, ?, NULL, 'unfinished', ?, ?, '{}')",
            [now(), self._settings, json.dumps(details)],
        )
        self._seen = bytearray(1 + execute("SELECT coalesce(max(id), 0) FROM files").fetchone()[0])
        self.commit()
        self._run = logged.lastrowid or 0
        return moves

    def commit(self) -> None:
        self._database.commit()

    def unchanged(self, entry: Entry, holds: Callable[[Result], bool]) -> Iterable[Result] | None:
        """Its members' results and its own, if nothing that they depend on has changed."""
        location, path = as_blob(entry.location), as_blob(entry.path)
        row = self._database.execute(
            f"SELECT id, stamp, {RESULT_COLUMNS} FROM files "
            f"WHERE {_OWN} AND is_settled AND settings = ?",
            [location, self._settings],
        ).fetchone()
        if row is None or not is_current(row[1], entry.stamp, entry.location):
            return None
        number, _, old_path, text, provenance, is_gone, _ = row
        own = self._rows.result(path, text, provenance)
        if not holds(own) or (own.members and not all(map(holds, self._members(location)))):
            return None
        if old_path != path or is_gone:
            self._database.execute(
                "UPDATE files SET path = CAST(? || member AS BLOB), is_gone = 0 "
                "WHERE location = ? AND retired = 0",
                [path, location],
            )
        self._seen[number] = True
        if own.members:
            query = f"SELECT id FROM files WHERE {_MEMBERS}"
            for (row,) in self._database.execute(query, [location]):
                self._seen[row] = True
        self._counts["unchanged"] += 1
        return chain(self._members(location), [own]) if own.members else [own]

    def _members(self, location: bytes) -> Iterator[Result]:
        query = f"SELECT {RESULT_COLUMNS} FROM files WHERE {_MEMBERS}"
        return (self._rows.result(*row) for row in self._database.execute(query, [location]))

    def verdict(self, content: bytes) -> Result | None:
        row = self._database.execute(
            f"SELECT {RESULT_COLUMNS} FROM files WHERE content = ? AND settings = ? "
            "ORDER BY id DESC LIMIT 1",
            [content, self._settings],
        ).fetchone()
        return row and self._rows.result(row[0], row[1], row[2])

    def keep(self, entry: Entry, finding: Finding) -> list[Result]:
        """Gives the result as the case holds it, after any alerts inside it that it missed."""
        result, location, execute = finding.result, as_blob(entry.location), self._database.execute
        member = as_blob((result.path or "")[len(entry.path) :])
        is_settled = result.status != "error" and CHANGED not in (result.reason or "")
        missed: list[Result] = []
        if location in self._alerts.locations:
            result, missed = self._with_earlier_alerts(entry, member, result)
        columns = self._rows.columns(result)
        if len(self._seen) > 1:  # a new case has nothing to make way
            self._make_way(location, member, columns["sha256"])
        if result.members and not member:
            failed = f"SELECT 1 FROM files WHERE {_MEMBERS} AND status = 'error'"
            is_settled &= not execute(failed, [location]).fetchone()
        subject = columns["sha256"] or hashlib.sha256(location + member).digest()
        columns |= {
            "subject": subject,
            "location": location,
            "member": member,
            "run": self._run,
            "settings": self._settings,
            "stamp": stored_stamp(entry.stamp, finding.beside),
            "is_settled": is_settled,
            "content": finding.content if result is finding.result else None,
        }
        marks = ", ".join("?" * len(columns))
        query = f"INSERT INTO files ({', '.join(columns)}) VALUES ({marks})"
        number = execute(query, [*columns.values()]).lastrowid or 0
        self._decisions.follow(number, location, member, subject, result)
        self._counts["read"] += not member
        return [*missed, result]

    def _with_earlier_alerts(
        self, entry: Entry, member: bytes, result: Result
    ) -> tuple[Result, list[Result]]:
        """An alert outlasts a scan that cannot read its file or does not open its container."""
        location, execute = as_blob(entry.location), self._database.execute
        at = "location = ? AND member = ? AND retired = 0"
        row = execute(
            f"SELECT {RESULT_COLUMNS} FROM files WHERE {at}", [location, member]
        ).fetchone()
        before, update = row and self._rows.result(*row), dict[str, Any]()
        is_unread = result.sha256 is None and result.status == "error"
        if before and before.alerts and is_unread:
            update = {"alerts": before.alerts, "flagged": True}
        missed, values = [], [self._run, *inside(location, member)]
        if is_unread or (before and result.sha256 and before.sha256 == result.sha256):
            earlier = f"run < ? AND {INSIDE} AND is_alert"
            for number, inner, text, provenance in execute(
                f"SELECT id, member, result, provenance FROM files WHERE {earlier}", values
            ).fetchall():
                path = as_blob(entry.path) + inner
                self._rows.update(number, {"run": self._run, "path": path, "is_gone": 0})
                missed.append(self._rows.result(path, text, provenance))
        count, has_alert = execute(
            f"SELECT count(*), max(is_alert) FROM files WHERE run = ? AND {INSIDE}", values
        ).fetchone()
        if has_alert and (count, True) != (result.members, result.flagged):
            update |= {"members": count, "flagged": True}
        return result.model_copy(update=update) if update else result, missed

    def _make_way(self, location: bytes, member: bytes, sha256: bytes | None) -> None:
        """The result of other content at this path is kept, as replaced."""
        execute, at = self._database.execute, "location = ? AND member = ?"
        execute(
            f"DELETE FROM files WHERE {at} AND (sha256 IS NULL OR sha256 = ?)",
            [location, member, sha256],
        )
        retire = "UPDATE files SET retired = id WHERE"
        replaced = execute(f"{retire} {at} AND retired = 0", [location, member]).rowcount
        if member:  # its container is half old and half new, until that has its own result
            execute(f"UPDATE files SET is_settled = 0 WHERE {_OWN} AND is_settled", [location])
        else:
            self._counts["replaced"] += replaced
            execute(f"{retire} {_MEMBERS} AND run < ?", [location, self._run])

    def finish(self, alerts_of: Callable[[Digests], list[Alert]] | None) -> None:
        """Accounts for the files of earlier runs that this one did not meet. With `alerts_of`,
        they are looked up too, by the hashes that the case has of them."""
        execute = self._database.execute
        self._database.create_function("is_seen", 1, lambda row: any(self._seen[row : row + 1]))
        for location in self._locations:
            under, values = within("location", location)
            earlier = f"{under} AND retired = 0 AND run < {self._run}"
            unmet = f"{earlier} AND member = x'' AND NOT is_seen(id)"
            if len(self._seen) > 1:
                unread = "sha256 IS NULL AND NOT is_alert"
                execute(f"DELETE FROM files WHERE {unmet} AND {unread}", values)
                self._counts["gone"] += execute(
                    f"UPDATE files SET is_gone = 1 WHERE {unmet}", values
                ).rowcount
                execute(
                    f"UPDATE files AS part SET is_gone = 1 WHERE {earlier} AND member > x'' AND "
                    "NOT EXISTS (SELECT 1 FROM files WHERE location = part.location AND "
                    "member = x'' AND retired = 0 AND NOT is_gone)",
                    values,
                )
            execute(f"UPDATE sources SET is_finished = 1 WHERE {under}", values)
        if alerts_of is not None:
            elsewhere = f"run < {self._run} AND NOT is_seen(id)"
            self._counts["alerted elsewhere"] = self._alerts.match(elsewhere, alerts_of)
        self._end("finished")
        self._is_finished = True

    def _end(self, outcome: str) -> None:
        self._database.execute(
            "UPDATE runs SET ended = ?, outcome = ?, counts = ? WHERE id = ?",
            [now(), outcome, json.dumps(+self._counts), self._run],
        )
        self.commit()
