"""`figleaf scan`."""

import sys
from collections.abc import Callable
from typing import Any

from rich.console import Console

from figleaf.cases.pool import WorkerPool
from figleaf.cases.walking import walk
from figleaf.cli.console import WRONG_CALL, conclude, say, table_console
from figleaf.errors import SetupError
from figleaf.outputs.jsonl import json_line
from figleaf.outputs.progress import progress_bar
from figleaf.outputs.summary import Summary
from figleaf.outputs.table import RankedTable
from figleaf.policy import Policy
from figleaf.results import Result
from figleaf.settings import usable_cores


def run_scan(
    paths: list[str],
    policy_file: str | None,
    settings: dict[str, Any],
    workers: int | None,
    stall_seconds: float,
    as_json: bool,
    fail_if_flagged: bool,
) -> int:
    summary, table = Summary("file"), RankedTable()
    keep = (lambda result: print(json_line(result), flush=True)) if as_json else table.add
    # A bar would be drawn over the lines of JSON.
    with_bar = sys.stderr.isatty() and not (as_json and sys.stdout.isatty())
    interrupted = False
    try:
        policy = Policy.of(policy_file)
        _scan(
            paths, {**settings, "policy": policy}, workers, stall_seconds, with_bar, summary, keep
        )
    except SetupError as error:
        say(f"figleaf: {error}")
        return WRONG_CALL
    except KeyboardInterrupt:
        interrupted = True
    table.print(table_console())
    return conclude(summary, interrupted, fail_if_flagged)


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
