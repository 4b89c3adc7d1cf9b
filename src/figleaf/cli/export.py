"""`figleaf export` and `figleaf status`."""

import io
import json
import os
import sys
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from figleaf.cases.store.connection import files_of
from figleaf.cases.store.reader import Case
from figleaf.cli.console import INTERRUPTED, UNREAD, WRONG_CALL, say
from figleaf.errors import ScanError, SetupError
from figleaf.outputs.destination import writing
from figleaf.outputs.jsonl import json_line
from figleaf.outputs.runs import run_lines
from figleaf.outputs.spreadsheet import write_csv
from figleaf.outputs.summary import Summary
from figleaf.outputs.wording import counted, printable
from figleaf.settings import Format


def with_case(path: str, work: Callable[[Case], int]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    try:
        with Case(path) as case:
            status = work(case)
            sys.stdout.flush()
            return status
    except (SetupError, ScanError) as error:
        say(f"figleaf: {error}")
        return WRONG_CALL if isinstance(error, SetupError) else UNREAD
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            say(f"figleaf: cannot write: {error.strerror}")
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the exit fails too
        return UNREAD


def export(
    case: Case, form: Format, out: str | None, overwrite: bool, filters: dict[str, Any]
) -> int:
    if out is not None and os.path.realpath(out) in files_of(case.path):
        raise SetupError(f"{out} is the case itself")
    if not case.is_finished:
        say(_state(case))
    encoding = "utf-8-sig" if form is Format.CSV else "utf-8"  # Excel needs the mark
    with nullcontext(sys.stdout) if out is None else writing(out, encoding, overwrite) as stream:
        if form is Format.CSV:
            write_csv(case.results(**filters), stream)
        else:
            stream.writelines(f"{json_line(result)}\n" for result in case.results(**filters))
    return 0


def status(case: Case, as_json: bool) -> int:
    is_finished, state, summary = case.is_finished, _state(case), Summary("file", is_timed=False)
    for result in case.results():
        summary.add(result)
    if as_json:
        report = {
            "finished": is_finished,
            "unfinished_paths": case.unfinished_paths(),
            "outcomes": summary.outcomes,
            "not_examined": summary.not_examined,
            "replaced": case.replaced(),
            "runs": case.runs(),
        }
        print(json.dumps(report))
        return 0
    for line in (state, *summary.lines()):
        print(printable(line))
    if replaced := case.replaced():
        print(f"{counted(replaced, 'result')} of files that have changed since: export --replaced.")
    for run in case.runs():
        print()
        for heading, text in run_lines(run):
            print(f"{heading:<11}{printable(text)}")
    return 0


def _state(case: Case) -> str:
    if case.is_finished:
        return "The case is finished."
    paths = case.unfinished_paths()
    which = f"the scan of {paths[0]}{' and others' * (len(paths) > 1)}" if paths else "its scan"
    return f"The case is unfinished: {which} is running or was stopped, so files are missing."
