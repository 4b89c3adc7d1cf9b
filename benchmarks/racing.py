"""Times several runs on one input, side by side."""

import statistics
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from common import FIGLEAF, HERE, measure

HEADER = (
    "Input",
    "Run",
    "Seconds",
    "Against the baseline",
    "Time, against decoding alone",
    "Peak MB",
)
Timing = tuple[float, float | None]


class Race(NamedTuple):
    name: str
    runs: dict[str, Callable[[], Timing]]
    baseline: Callable[[], Timing] | None = None
    decoding: Callable[[], Timing] | None = None


def command(*arguments: object) -> Callable[[], Timing]:
    return lambda: measure([FIGLEAF, *arguments])


def script(name: str, *arguments: object) -> Callable[[], Timing]:
    return lambda: measure([sys.executable, HERE / name, *arguments])


def python(code: str, *arguments: object) -> Callable[[], Timing]:
    head = "import sys, figleaf; a = sys.argv[1:]; "
    return lambda: measure([sys.executable, "-c", head + code, *arguments])


def scaled_baseline(files: list[Path], times: float) -> Callable[[], Timing]:
    """On a part of the input, with its start-up counted once."""

    def run() -> Timing:
        idle, part = script("baseline.py")()[0], script("baseline.py", *files)()
        return idle + (part[0] - idle) * times, part[1]

    return run


def rows_of(race: Race, repeats: int) -> Iterator[tuple[object, ...]]:
    """The runs take turns, so that a drift in the machine's speed falls on all."""
    runs = {"baseline": race.baseline, "decoding alone": race.decoding, **race.runs}
    rounds = [{name: run() for name, run in runs.items() if run} for _ in range(repeats)]
    seconds = {name: statistics.median(it[name][0] for it in rounds) for name in rounds[0]}
    for name, own in seconds.items():
        gain = f"{seconds['baseline'] / own:.1f}x" if race.baseline else ""
        cost = f"{own / seconds['decoding alone']:.2f}x" if race.decoding else ""
        yield race.name, name, f"{own:.3g}", gain, cost, round(rounds[0][name][1] or 0) or ""
