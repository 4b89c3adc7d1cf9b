"""Judges the rows of a table."""

from collections.abc import Iterator, Sequence
from itertools import count

from figleaf.media.tables.reader import read_rows
from figleaf.media.tables.rows import Columns, Row
from figleaf.results import JudgedRow, Result
from figleaf.scanning.text.findings import row_verdict
from figleaf.scanning.text.scanner import TextScanner


def scan_rows(
    scanner: TextScanner, path: str, text_columns: Sequence[str], id_column: str | None
) -> Iterator[list[JudgedRow]]:
    """In the table's order, a batch at a time. Standard input and .txt files have a text on
    each line, unless a column is named."""
    is_lines = not (text_columns or id_column) and (path == "-" or path.lower().endswith(".txt"))
    names = list(dict.fromkeys(text_columns)) or ["text"]
    columns = Columns([*names, *([id_column] if id_column else [])], texts=len(names))
    null = scanner.failure("its text is null", path, "skipped")

    def judged(rows: list[Row], place: int) -> list[Result]:
        cells = (row.cells[place] for row in rows)
        return scanner.judge_strings(["" if cell is None else str(cell) for cell in cells], path)

    def of_one(row: Row, result: Result) -> Result:
        if row.fault:
            return scanner.failure(row.fault, path)
        return null if row.cells[0] is None else result

    def of_several(row: Row, *results: Result) -> Result:
        parts = {
            name: result
            for name, cell, result in zip(names, row.cells, results, strict=False)
            if cell is not None
        }
        if row.fault and not any(result.flagged for result in parts.values()):
            return scanner.failure(row.fault, path)
        return row_verdict(parts, row.fault) if parts else null

    numbers = count(1)
    for rows in read_rows(path, None if is_lines else columns):
        by_column = [judged(rows, place) for place in range(len(names))]
        results = map(of_one if len(names) == 1 else of_several, rows, *by_column)
        yield [
            JudgedRow(next(numbers), row.cells[-1] if id_column else None, result)
            for row, result in zip(rows, results, strict=True)
        ]
