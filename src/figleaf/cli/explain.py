"""`figleaf explain`."""

import json
from typing import Any

from figleaf.cli.console import guarded, say
from figleaf.explaining.job import explain
from figleaf.outputs.wording import printable


def run_explain(path: str, out: str | None, as_json: bool, settings: dict[str, Any]) -> int:
    found = guarded(lambda step: explain(path, out, **settings, on_step=step), "Interrupted.")
    if as_json:
        print(json.dumps(found))
    else:
        when = "" if found["time"] is None else f" at {found['time']:.2f} s"
        print(
            printable(
                "{label} scores {score:.2f}".format_map(found)
                + when
                + " with {source}; its threshold is {threshold:.2f}.".format_map(found)
            )
        )
        print(
            "What matters most is at x {}, y {}.".format(*found["peak"])
            + " One patch takes the score down to {covered_score:.2f}.".format_map(found)
            if found["peak"]
            else "No part of the picture raises that score."
        )
    if out is not None:
        say(f"Wrote {out}.")
    return 0
