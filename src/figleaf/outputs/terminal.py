"""Tables for a terminal: ranked files, ranked rows, a case's runs and a training search."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from figleaf.outputs.formatting import alert_name, clock, counted, mail_name, printable
from figleaf.outputs.summary import Outcome, outcome
from figleaf.results import FoundObject, JudgedRow, Passage, Result, Span, rank, rank_key

MOST_QUIET_ROWS = 100  # of clean files, and of skipped ones
MOST_ROWS = 1000  # of each other outcome, if a case holds the rest
_CELLS = 20
STYLES: dict[Outcome, str] = {
    "flagged": "bold red",
    "partial": "yellow",
    "error": "yellow",
    "glimpse": "magenta",
    "clean": "green",
    "skipped": "dim",
}
_MARKS: dict[Outcome, tuple[str, str]] = {  # and the mark for a terminal without Unicode
    "flagged": ("█", "#"),
    "glimpse": ("▒", "+"),
    "partial": ("?", "?"),
    "clean": ("·", "."),
}

MOST_TEXT_ROWS = 100

_SETTINGS = ("effort", "fps", "depth", "device", "runtime", "precision")

_NAMES = {"encoder": "Encoder", "classifier": "Classifier", "settings": "Settings"}
_FIGURES = {
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f_score": "F-score",
    "average_precision": "AP",
}


class RankedTable:
    """Keeps only as many results as it will show."""

    def __init__(self, is_kept_elsewhere: bool) -> None:
        self._is_kept_elsewhere = is_kept_elsewhere
        self._rows: dict[Outcome, list[Result]] = {key: [] for key in STYLES}
        self._hidden: Counter[Outcome] = Counter()

    def add(self, result: Result) -> None:
        self._rows[key := outcome(result)].append(result)
        if len(self._rows[key]) >= 2 * self._most(key):
            self._trim(key)

    def _most(self, key: Outcome) -> float:
        if key in ("clean", "skipped"):
            return MOST_QUIET_ROWS
        return MOST_ROWS if self._is_kept_elsewhere else math.inf

    def _trim(self, key: Outcome) -> None:
        if len(rows := self._rows[key]) > (most := self._most(key)):
            self._hidden[key] += len(rows) - int(most)
            self._rows[key] = rank(rows)[: int(most)]

    def print(self, console: Console) -> None:
        for key in STYLES:
            self._trim(key)
        results = rank(result for rows in self._rows.values() for result in rows)
        if not results:
            return
        marks = {
            key: Text(pair[console.options.ascii_only], STYLES[key]) for key, pair in _MARKS.items()
        }
        table = plain_table()
        table.add_column("Verdict", no_wrap=True, min_width=7)
        table.add_column("Sev", justify="right", no_wrap=True, min_width=3)
        table.add_column("Score", justify="right", no_wrap=True, min_width=5)
        table.add_column("File", overflow="fold")
        table.add_column("Timeline and findings", overflow="fold", min_width=_CELLS)
        for result in results:
            details = [_timeline(result, marks)] if result.duration else []
            details += [Text(printable(line)) for line in _findings(result)]
            table.add_row(
                Text("ALERT" if result.alerts else outcome(result), STYLES[outcome(result)]),
                str(result.severity or ""),
                "" if result.score is None else f"{result.score:.2f}",
                Text(printable(result.path or "")),
                Text("\n").join(details),
            )
        console.print(table)
        if any(result.duration for result in results):
            names = zip(
                marks.values(), ("segment", "glimpse", "not read", "nothing found"), strict=True
            )
            console.print(
                Text("  ").join(mark + Text(f" {name}", "not bold default") for mark, name in names)
            )
        way = "figleaf export" if self._is_kept_elsewhere else "--json"
        for key, number in (+self._hidden).items():
            console.print(f"Not listed: {counted(number, f'more {key} file')}; {way} lists all.")


def plain_table() -> Table:
    return Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def passage_lines(result: Result) -> list[str]:
    lines = []
    for passages, noun in ((result.passages, "passage"), (result.near_misses, "near-miss passage")):
        if passages:
            worst = max(passages, key=lambda passage: passage.score)
            place = f"characters {worst.start}-{worst.end}"
            if worst.page is not None:
                place = f"page {worst.page + 1}"
            if worst.start_time is not None and worst.end_time is not None:
                place = _times(worst.start_time, worst.end_time)
            terms = f": {', '.join(worst.terms)}" if worst.terms else ""
            lines.append(_where(len(passages), noun, place) + terms)
    return lines


def _times(start: float, end: float) -> str:
    return f"{clock(start)}-{clock(math.ceil(end))}"


def _where(count: int, noun: str, place: str) -> str:
    return f"{noun} at {place}" if count == 1 else f"{counted(count, noun)}, worst at {place}"


def _timeline(result: Result, marks: dict[Outcome, Text]) -> Text:
    duration = result.duration or 1.0
    cells = [Text(marks["clean"].plain, "dim")] * _CELLS
    layers = (
        ("partial", result.missing),
        ("glimpse", [*result.glimpses, *_timed(result.near_misses)]),
        ("flagged", [*result.segments, *_timed(result.passages)]),
    )
    for key, spans in layers:
        for span in spans:
            first = min(int(span.start / duration * _CELLS), _CELLS - 1)
            last = min(max(math.ceil(span.end / duration * _CELLS), first + 1), _CELLS)
            cells[first:last] = [marks[key]] * (last - first)  # type: ignore[index]
    return Text("").join([*cells, Text(f" {clock(duration)}")])


def _timed(passages: list[Passage]) -> list[Span]:
    return [Span(start=cue.start_time or 0, end=cue.end_time or 0) for cue in passages]


def _findings(result: Result) -> list[str]:
    lines = [f"in {alert_name(alert)}" for alert in result.alerts]
    if result.members:
        lines.append(f"holds {counted(result.members, 'file')}")
    if result.mail and outcome(result) not in ("clean", "skipped"):
        lines.append(f"mail {mail_name(result.mail)}")
    if result.password_line:
        lines.append(f"opened with the password on line {result.password_line}")
    for spans, noun in ((result.segments, "segment"), (result.glimpses, "glimpse")):
        if spans:
            worst = max(spans, key=lambda span: (span.severity, span.rank_score))
            where = _where(len(spans), noun, _times(worst.start, worst.end))
            lines.append(f"{where}: {_labels(worst.objects)}")
    if result.objects:
        lines.append(("cover art: " if result.kind == "video" else "") + _labels(result.objects))
    prefix = "subtitles: " if result.kind == "video" else ""
    lines += [prefix + line for line in passage_lines(result)]
    if result.segments and result.flagged is False:
        lines.append(f"{result.flagged_share:.0%} of the video, too little to flag it")
    return [*lines, result.reason] if result.reason else lines


def _labels(objects: list[FoundObject]) -> str:
    ordered = sorted(objects, key=lambda item: (-item.severity, -item.score))
    return ", ".join(dict.fromkeys(item.label for item in ordered))


class RankedRows:
    """Holds little more than it will show, however long the file."""

    def __init__(self) -> None:
        self._rows: list[JudgedRow] = []
        self._total = 0

    def add(self, rows: list[JudgedRow]) -> None:
        self._total += len(rows)
        if len(self._rows) == MOST_TEXT_ROWS:  # a clean row must outscore the last to get in
            last = self._rows[-1].result
            least = (last.score or 0) if outcome(last) == "clean" else 1
            rows = [
                r for r in rows if outcome(r.result) != "clean" or (r.result.score or 0) > least
            ]
        self._rows = sorted(self._rows + rows, key=_worst_first)[:MOST_TEXT_ROWS]

    def print(self, console: Console) -> None:
        if not self._rows:
            return
        has_ids = any(row.id is not None for row in self._rows)
        table = plain_table()
        table.add_column("Verdict", no_wrap=True, min_width=7)
        table.add_column("Score", justify="right", no_wrap=True, min_width=5)
        table.add_column("Row", justify="right", no_wrap=True)
        if has_ids:
            table.add_column("Id", overflow="fold")
        table.add_column("Findings", overflow="fold")
        for row, key, result in self._rows:
            findings = [*_passage_lines(result), *filter(None, [result.reason])]
            table.add_row(
                Text(outcome(result), STYLES[outcome(result)]),
                "" if result.score is None else f"{result.score:.2f}",
                str(row),
                *[Text(printable("" if key is None else str(key)))] * has_ids,
                Text("\n".join(map(printable, findings))),
            )
        console.print(table)
        if hidden := self._total - len(self._rows):
            console.print(f"Not listed: {counted(hidden, 'more row')}; --json lists all.")


def _passage_lines(result: Result) -> list[str]:
    lines = []
    for column in dict.fromkeys(it.column for it in (*result.passages, *result.near_misses)):
        own = {
            field: [it for it in getattr(result, field) if it.column == column]
            for field in ("passages", "near_misses")
        }
        prefix = "" if column is None else f"{column}: "
        lines += [prefix + line for line in passage_lines(result.model_copy(update=own))]
    return lines


def _worst_first(row: JudgedRow) -> tuple[object, ...]:
    """As files are ranked, except that rows which were skipped come before clean ones."""
    return outcome(row.result) == "clean", rank_key(row.result)


def run_lines(run: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Headings, and what stands beside each."""
    ended = f" to {run['ended']}" if run["ended"] else ""
    yield f"Run {run['run']}", f"{run['outcome']}, {run['began']}{ended}"
    yield "Paths", ", ".join(run["paths"])
    for old, new in run["moves"].items():
        yield "Moved", f"{old} to {new}"
    if run["counts"]:
        yield "Files", ", ".join(f"{count:,} {name}" for name, count in run["counts"].items())
    versions = {"figleaf": run["version"], **run["libraries"]}
    yield "Versions", ", ".join(f"{name} {version}" for name, version in versions.items())
    for model in run["models"]:
        yield "Model", f"{model['name']}, SHA-256 {model['sha256']}"
    yield (
        "Policy",
        json.dumps({key: it for key, it in run["policy"].items() if it not in (None, {})}),
    )
    yield "Settings", ", ".join(f"{name} {run[name]}" for name in _SETTINGS)
    for each in run["hash_sets"]:
        use = f"{each['use'].capitalize()} set"
        yield use, f"{each['path']}, hashes: {each['hashes']:,}, SHA-256 {each['sha256']}"
    for name in run["withdrawn_alerts"]:
        yield "Withdrawn", f"alert set {name}"
    if run["password_file"]:
        yield "Passwords", run["password_file"]
    if run["cluster"]:
        yield "Cluster", run["cluster"]


def trial_table(trials: list[dict[str, str | float]]) -> Table:
    table = plain_table()
    for heading in _NAMES.values():
        table.add_column(heading, overflow="fold")
    for heading in _FIGURES.values():
        table.add_column(heading, justify="right", no_wrap=True, min_width=5)
    for trial in trials:
        table.add_row(*(str(trial[key]) for key in _NAMES), *(f"{trial[k]:.3f}" for k in _FIGURES))
    return table
