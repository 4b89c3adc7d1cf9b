"""One result a line."""

import json

from figleaf.results import JudgedRow, Result


def json_line(result: Result) -> str:
    # ASCII, so that a file name that is not valid Unicode survives any terminal or pipe.
    try:
        return result.model_dump_json(ensure_ascii=True)
    except ValueError:  # the faster encoder refuses such a name
        return json.dumps(result.model_dump(), separators=(",", ":"))


class RowLines:
    """For the rows of one table, whose clean results differ in nothing but the score."""

    def __init__(self) -> None:
        self._clean: dict[float | None, str] = {}

    def print(self, rows: list[JudgedRow]) -> None:
        lines = [
            f'{{"row":{row},"id":{json.dumps(key)},{self._rest(result)}'
            for row, key, result in rows
        ]
        print("\n".join(lines), flush=True)

    def _rest(self, result: Result) -> str:
        if result.flagged is not False or result.near_misses:
            return json_line(result)[1:]
        if result.score not in self._clean:
            self._clean[result.score] = json_line(result)[1:]
        return self._clean[result.score]
