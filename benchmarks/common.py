"""What the benchmarks share."""

import gzip
import json
import subprocess
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from time import perf_counter

import psutil

HERE = Path(__file__).parent
FIGLEAF = Path(sys.executable).with_name("figleaf")
STAND_INS = {name: HERE / "policies" / f"{name}.toml" for name in ("faces", "chests", "bellies")}


def media_in(folder: Path) -> list[Path]:
    return sorted(
        p
        for p in folder.rglob("*")
        if p.is_file() and not p.name.startswith(("SOURCES", "LICENSE")) and p.suffix != ".tsv"
    )


def labelled_texts(folder: Path) -> list[dict]:
    """Each has a text, a label, a source and a kind."""
    files = sorted(folder.glob("*.jsonl.gz"))
    lines = (line for file in files for line in gzip.decompress(file.read_bytes()).splitlines())
    return [json.loads(line) for line in lines]


def stretches_above(
    looks: Sequence[tuple[float, float]], level: float, seconds: float = 1.0
) -> list[tuple[float, float]]:
    """Where (time, score) looks stay above `level` for at least `seconds`."""
    found, start = [], None
    for time, score in [*looks, (looks[-1][0] + 1 / 12, 0.0)]:
        if score > level and start is None:
            start = time
        elif score <= level and start is not None:
            if time - start >= seconds - 1e-3:
                found.append((start, time))
            start = None
    return found


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()


def measure(command: list) -> tuple[float, float]:
    """Seconds, and the peak megabytes of its largest process."""
    seconds, *peaks = measure_all(command)
    return seconds, max(peaks)


def measure_all(command: list) -> tuple[float, float, float]:
    """Seconds, and the peak megabytes of the process and of its largest child."""
    began, own, child = perf_counter(), 0, 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while True:
        with suppress(psutil.TimeoutExpired):
            if process.wait(0.1):
                raise SystemExit(f"failed: {command}")
            return perf_counter() - began, own / 1e6, child / 1e6
        with suppress(psutil.NoSuchProcess):
            own = max(own, process.memory_info().rss)
            child = max([child, *(each.memory_info().rss for each in process.children())])


def report_of(*arguments: object) -> dict:
    command = [FIGLEAF, *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
