"""One result a line."""

import json

from figleaf.results import Result


def json_line(result: Result) -> str:
    # ASCII, so that a file name that is not valid Unicode survives any terminal or pipe.
    return json.dumps(result.model_dump())
