"""`figleaf scan`."""

import sys
from collections.abc import Callable, Generator
from contextlib import closing, redirect_stdout
from typing import TYPE_CHECKING, Annotated, cast

import typer

from figleaf.cli.console import (
    UNREAD,
    conclude,
    ending_on_sigterm,
    report_os_error,
    say,
    table_console,
)
from figleaf.cli.options import (
    Alone,
    Device,
    EffortName,
    FailIfFlagged,
    Models,
    PasswordFile,
    PolicyFile,
    PrecisionName,
    RuntimeName,
    StallTimeout,
    scan_options_in,
)
from figleaf.errors import ScanError
from figleaf.options import (
    DEPTH,
    KNOWN_CATEGORIES,
    MOST_DEPTH,
    STALL_SECONDS,
    Precision,
    Runtime,
    ScanOptions,
)
from figleaf.outputs.formatting import counted

if TYPE_CHECKING:
    from figleaf.batch.triage import Triage
    from figleaf.outputs.summary import Summary
    from figleaf.results import Result

_MOST_NAMED = 5


def scan(
    paths: Annotated[list[str], typer.Argument(metavar="PATH", help="Files and folders.")],
    as_json: Annotated[
        bool, typer.Option("--json", help="Write JSON Lines: each result as it finishes.")
    ] = False,
    policy: PolicyFile = None,
    model: Models = None,
    alone: Alone = False,
    effort: EffortName = None,
    fps: Annotated[
        str | None,
        typer.Option(
            metavar="N|all",
            help="Sample this many frames a second, or all. Implies --effort thorough.",
        ),
    ] = None,
    fail_if_flagged: FailIfFlagged = False,
    case: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Store results in this case file, and resume from it."),
    ] = None,
    alert_hashes: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE",
            help="Flag files in this hash set and rank them first. A case keeps it. Repeatable.",
        ),
    ] = None,
    withdraw_alerts: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Drop this alert set and its alerts from the case. Repeatable."
        ),
    ] = None,
    ignore_hashes: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Skip the files in this hash set. Repeatable."),
    ] = None,
    known_categories: Annotated[
        str,
        typer.Option(
            metavar="N,N", help="Project VIC categories of known harmless files, which never alert."
        ),
    ] = ",".join(KNOWN_CATEGORIES),
    depth: Annotated[
        int,
        typer.Option(
            min=0,
            max=MOST_DEPTH,
            metavar="N",
            help="Levels of nested archives and documents to open.",
        ),
    ] = DEPTH,
    passwords: PasswordFile = None,
    ray: Annotated[
        str | None, typer.Option(metavar="HOST:PORT|auto", help="Scan on this Ray cluster.")
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Files to scan at once. [default: one per core]"),
    ] = None,
    device: Device = "cpu",
    runtime: RuntimeName = Runtime.AUTO,
    precision: PrecisionName = Precision.AUTO,
    stall_timeout: StallTimeout = STALL_SECONDS,
) -> int:
    """Scan videos, images, text, documents, archives and folders, and rank what is found.

    Exit status: 0 if every input was read or skipped, 1 if one was not, 2 for a usage error.
    """
    from figleaf.batch.triage import Triage

    options = ScanOptions(**scan_options_in(locals()))
    triage = Triage(
        paths,
        options,
        case=case,
        alert_hashes=alert_hashes or (),
        ignore_hashes=ignore_hashes or (),
        known_categories=known_categories.replace(",", " ").split(),
        workers=workers,
        ray=ray,
        stall_seconds=stall_timeout,
        withdraw_alerts=withdraw_alerts or (),
    )
    return _run(triage, as_json, fail_if_flagged)


def _run(triage: "Triage", as_json: bool, fail_if_flagged: bool) -> int:
    from figleaf.outputs.jsonl import json_line
    from figleaf.outputs.summary import Summary
    from figleaf.outputs.terminal import RankedTable

    summary, table = Summary("file"), RankedTable(triage.case is not None)
    out = sys.stdout
    keep = (lambda result: print(json_line(result), file=out, flush=True)) if as_json else table.add
    # A bar would be drawn over the lines of JSON.
    with_bar = sys.stderr.isatty() and not (as_json and sys.stdout.isatty())
    interrupted = False
    failure: ScanError | OSError | None = None
    try:
        with ending_on_sigterm(), redirect_stdout(sys.stderr):  # Ray prints when a node dies
            _scan(triage, with_bar, summary, keep)
    except KeyboardInterrupt:
        interrupted = True
    except (ScanError, OSError) as error:
        failure = error
    is_finished = not (interrupted or failure)
    try:
        table.print(table_console())
    except OSError as error:
        failure = failure or error
    status = conclude(summary, interrupted, fail_if_flagged, is_complete=failure is None)
    if isinstance(failure, OSError):
        report_os_error(failure)
    elif failure:
        say(f"figleaf: {failure}")
    _describe_case(triage, is_finished)
    is_malformed = _describe_hash_sets(triage)
    return status or (UNREAD if is_malformed else 0)


def _scan(
    triage: "Triage", with_bar: bool, summary: "Summary", keep: Callable[["Result"], None]
) -> None:
    from rich.console import Console

    from figleaf.outputs.progress import progress_bar

    sizes = (entry.work for entry in triage.entries())
    with progress_bar(Console(stderr=True), sizes, with_bar) as show:
        results = triage.results(
            lambda done: show(done, summary.on_disk, summary.outcomes["flagged"])
        )
        with closing(cast("Generator[Result, None, None]", results)):
            for result in results:
                keep(result)
                summary.add(result)


def _describe_case(triage: "Triage", is_finished: bool) -> None:
    if triage.case is None:
        return
    for old, new in list(triage.moves.items())[:_MOST_NAMED]:
        say(f"What was at {old} is now at {new}.")
    if triage.withdraw_alerts:
        say(f"Withdrew the alerts of {counted(triage.counts['withdrawn'], 'result')}.")
    for path in triage.missing_sets:
        say(
            f"The alert set {path} is gone or has changed. Its alerts stay, but new files were "
            "not looked up in it: name it with --alert-hashes."
        )
    if not is_finished:
        say(f"The case {triage.case} is unfinished: repeat the command to resume.")
        return
    read, gone, replaced = (
        counted(triage.counts[key], "file") for key in ("read", "gone", "replaced")
    )
    say(f"Case {triage.case}: {read} read, {triage.counts['unchanged']:,} unchanged.")
    if elsewhere := triage.counts["alerted elsewhere"]:
        say(
            f"ALERT: {counted(elsewhere, 'result')} of earlier scans matched an alert hash set too."
        )
    if triage.counts["gone"]:
        say(f"No longer there: {gone}, kept in the case as gone.")
    if triage.counts["replaced"]:
        say(f"Changed: {replaced}; export --replaced has the old results.")


def _describe_hash_sets(triage: "Triage") -> bool:
    """Whether any hash could not be read."""
    for each in triage.hash_sets:
        if each.left_out:
            why = "known as harmless" if each.is_alert else "not known as harmless"
            records = counted(each.left_out, "record")
            say(f"{each.path}: left out {records} in a category {why}; see --known-categories.")
        if each.faults:
            more = len(each.faults) - _MOST_NAMED
            places = ", ".join(each.faults[:_MOST_NAMED]) + (f" and {more:,} more" * (more > 0))
            say(f"figleaf: {each.path}: no valid MD5, SHA-1 or SHA-256 in {places}")
    return any(each.faults for each in triage.hash_sets)
