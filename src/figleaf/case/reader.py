"""Reads a case, also while a scan writes to it."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, Self

from figleaf.case.database import PathName, open_to_read, translating_errors
from figleaf.case.filters import Filter
from figleaf.case.inputs import role_in_case
from figleaf.case.rows import Rows, as_text, own_stamp
from figleaf.errors import SetupError
from figleaf.results import Listed, Result


class Case:
    """Raises `SetupError` if the file is no case, and `ScanError` if it is damaged."""

    _may_migrate = False

    def __init__(self, path: PathName) -> None:
        self.path = os.fspath(path)
        self._database = open_to_read(path, self._may_migrate)
        self._rows = Rows(self._database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def hold_still(self) -> None:
        """From now on, answers as the case stands now, whatever a scan adds."""
        self._ask("BEGIN")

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
        with translating_errors(self.path):
            return self._rows.runs()

    def replaced(self) -> int:
        """How many results are of content that has since made way for other."""
        return int(self._ask("SELECT count(*) FROM files WHERE retired")[0][0])

    def refuse_as_output(self, path: PathName) -> None:
        """Raises `SetupError` if writing there would replace the case or what it was made from."""
        with translating_errors(self.path):
            role = role_in_case(self._database, self.path, os.fspath(path))
        if role is not None:
            raise SetupError(f"{os.fspath(path)} is {role}, and is never replaced")

    def results(self, *, limit: int | None = None, **filters: Any) -> Iterator[Result]:
        """Worst first, with decisions obeyed, as the case stood when the first was asked for."""
        return (each.result for each in self.listed(Filter(**filters), limit))

    def listed(self, chosen: Filter, limit: int | None = None) -> Iterator[Listed]:
        tests, values = chosen.condition()
        values.append(-1 if limit is None else limit)
        return self._listed(f"{tests} ORDER BY rank, path LIMIT ?", values, "files_by_rank")

    def with_content(self, sha256: str) -> tuple[Result, dict[str, Any]] | None:
        """The latest result for these bytes, and the settings that it was made with."""
        rows = self._ask(
            "SELECT id, settings FROM files WHERE subject = ? "
            "ORDER BY score IS NULL, id DESC LIMIT 1",
            [bytes.fromhex(sha256)],
        )
        if not rows:
            return None
        return next(self._listed("id = ?", [rows[0][0]])).result, self._rows.shared(rows[0][1])

    def _listed(self, tests: str, values: list[Any], index: str = "") -> Iterator[Listed]:
        query = (
            "SELECT id, location, member, stamp, path, coalesce(reviewed, result), provenance, "
            f"is_gone, retired FROM files {index and f'INDEXED BY {index}'} WHERE {tests}"
        )
        with translating_errors(self.path):
            for number, location, member, stamp, *stored in self._database.execute(query, values):
                result = self._rows.result(*stored)
                yield Listed(number, result, as_text(location), as_text(member), own_stamp(stamp))

    def _ask(self, query: str, values: Sequence[Any] = ()) -> list[Any]:
        with translating_errors(self.path):
            return self._database.execute(query, values).fetchall()
