"""`figleaf scan`."""

import io
import sys
import time
from collections.abc import Callable
from typing import Any

from rich.console import Console

from figleaf.cases.pool import WorkerPool
from figleaf.cases.walking import walk
from figleaf.errors import SetupError
from figleaf.outputs.jsonl import json_line
from figleaf.outputs.progress import progress_bar
from figleaf.outputs.summary import Summary
from figleaf.outputs.table import RankedTable
from figleaf.outputs.wording import printable
from figleaf.policy import Policy
from figleaf.results import Result
from figleaf.settings import usable_cores

UNREAD, WRONG_CALL, NOT_CLEAN, INTERRUPTED = 1, 2, 3, 130
_UNWRAPPED = 10_000  # columns, so that a name in a saved table stays on one line


def run_scan(
    paths: list[str],
    policy_file: str | None,
    settings: dict[str, Any],
    workers: int | None,
    stall_seconds: float,
    as_json: bool,
    fail_if_flagged: bool,
) -> int:
    began = time.monotonic()
    summary, table = Summary(), RankedTable()
    keep = (lambda result: print(json_line(result), flush=True)) if as_json else table.add
    # A bar would be drawn over the lines of JSON.
    with_bar = sys.stderr.isatty() and not (as_json and sys.stdout.isatty())
    interrupted = False
    try:
        policy = None if policy_file is None else Policy.load(policy_file)
        _scan(
            paths, {**settings, "policy": policy}, workers, stall_seconds, with_bar, summary, keep
        )
    except SetupError as error:
        _say(f"figleaf: {error}")
        return WRONG_CALL
    except KeyboardInterrupt:
        interrupted = True
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show
    table.print(Console(highlight=False, width=None if sys.stdout.isatty() else _UNWRAPPED))
    for line in summary.lines(time.monotonic() - began):
        _say(line)
    if interrupted:
        _say("Interrupted: any other files were not judged.")
        return INTERRUPTED
    if fail_if_flagged and not summary.all_clean:
        return NOT_CLEAN
    return UNREAD if summary.unread else 0


def _scan(
    paths: list[str],
    settings: dict[str, Any],
    workers: int | None,
    stall_seconds: float,
    with_bar: bool,
    summary: Summary,
    keep: Callable[[Result], None],
) -> None:
    entries = list(walk(paths))
    size = max(1, min(workers or usable_cores(), len(entries)))
    work = sum(entry.work for entry in entries)
    with (
        WorkerPool(settings, size, stall_seconds) as pool,
        progress_bar(Console(stderr=True), len(entries), work, with_bar) as show,
    ):
        outcomes = summary.outcomes
        for result in pool.scan(
            entries, lambda done: show(done, outcomes.total(), outcomes["flagged"])
        ):
            keep(result)
            summary.add(result)


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr)
