"""Reads a case, also while a scan writes to it."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import closing
from typing import Any, Self

from figleaf.cases.store.connection import PathName, open_to_read, translating_errors
from figleaf.cases.store.rows import RESULT_COLUMNS, Rows, as_blob, as_text, within
from figleaf.results import Result


class Case:
    """Raises `SetupError` if the file is no case, and `ScanError` if it is damaged."""

    def __init__(self, path: PathName) -> None:
        self.path = os.fspath(path)
        self._database = open_to_read(path)
        self._rows = Rows(self._database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    @property
    def is_finished(self) -> bool:
        return bool(self._ask("SELECT 1 FROM runs LIMIT 1")) and not self.unfinished_paths()

    def unfinished_paths(self) -> list[str]:
        """Those whose scan is running or was stopped."""
        return [
            as_text(row[0])
            for row in self._ask("SELECT location FROM sources WHERE NOT is_finished")
        ]

    def runs(self) -> list[dict[str, Any]]:
        return [
            {
                "run": number,
                "began": began,
                "ended": ended,
                "outcome": outcome,
                **self._rows.shared(settings),
                **json.loads(details),
                "counts": json.loads(counts),
            }
            for number, began, ended, outcome, settings, details, counts in self._ask(
                "SELECT * FROM runs ORDER BY id"
            )
        ]

    def replaced(self) -> int:
        """How many results are of content that has since made way for other."""
        return int(self._ask("SELECT count(*) FROM files WHERE retired")[0][0])

    def results(
        self,
        *,
        flagged: bool = False,
        alerts: bool = False,
        min_severity: int | None = None,
        min_score: float | None = None,
        status: Collection[str] = (),
        kind: Collection[str] = (),
        label: Collection[str] = (),
        under: PathName | None = None,
        replaced: bool = False,
        limit: int | None = None,
    ) -> Iterator[Result]:
        """Worst first, as the case stood when the first was asked for."""
        conditions: list[tuple[str, list[Any]]] = [("retired" if replaced else "NOT retired", [])]
        conditions += [("flagged", [])] * flagged + [("is_alert", [])] * alerts
        for column, least in (("severity", min_severity), ("score", min_score)):
            conditions += [] if least is None else [(f"{column} >= ?", [least])]
        for test, given in (
            ("status = lower(?)", status),
            ("kind = lower(?)", kind),
            ("instr(upper(labels), upper(',' || ? || ','))", label),
        ):
            if chosen := [given] if isinstance(given, str) else list(given):
                conditions.append((" OR ".join([test] * len(chosen)), chosen))
        if under is not None:
            conditions.append(_under(os.fspath(under)))
        query = (
            f"SELECT {RESULT_COLUMNS} FROM files INDEXED BY files_by_rank "
            f"WHERE {' AND '.join(f'({test})' for test, _ in conditions)} "
            "ORDER BY rank, path LIMIT ?"
        )
        values = [value for _, some in conditions for value in some]
        with translating_errors(self.path):
            rows = self._database.execute(query, [*values, -1 if limit is None else limit])
            yield from (self._rows.result(*row) for row in rows)

    def _ask(self, query: str) -> list[Any]:
        with translating_errors(self.path), closing(self._database.execute(query)) as rows:
            return rows.fetchall()


def _under(folder: str) -> tuple[str, list[bytes]]:
    """By the path as results show it, a container's too, or by where it is on disk."""
    folder = folder.rstrip(os.sep).removesuffix("!") or os.sep
    shown, on_disk = within("path", folder), within("location", os.path.realpath(folder))
    inside = as_blob(f"{folder}!/")
    condition = f"{shown[0]} OR {on_disk[0]} OR (path >= ? AND path < ?)"
    return condition, [*shown[1], *on_disk[1], inside, inside + b"\xff"]
