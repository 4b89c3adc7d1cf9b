"""What the benchmarks share."""

import csv
import gzip
import json
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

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
    for row in chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()


def write_table(path: Path, rows: Iterable[Sequence[object]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def measure(command: list) -> tuple[float, float]:
    """Seconds, and the peak megabytes of its largest process."""
    seconds, *peaks = measure_all(command)
    return seconds, max(peaks)


def measure_all(command: list) -> tuple[float, float, float]:
    """Seconds, and the peak megabytes of the process and of its largest child."""
    peaks, ended = [0, 0], threading.Event()

    def watch() -> None:
        while not ended.wait(0.2):
            with suppress(psutil.Error):
                peaks[0] = max(peaks[0], watched.memory_info().rss)
                peaks[1] = max([peaks[1], *(it.memory_info().rss for it in watched.children())])

    began = perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        watched = psutil.Process(process.pid)
        threading.Thread(target=watch, daemon=True).start()
    ended.set()
    if process.returncode:
        raise SystemExit(f"failed: {command[:8]}")
    return perf_counter() - began, peaks[0] / 1e6, peaks[1] / 1e6


def report_of(*arguments: object) -> dict:
    command = [FIGLEAF, *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


class Server(NamedTuple):
    address: str
    process: psutil.Process
    state: Path


@contextmanager
def serving(is_plain: bool = False) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as state:
        own = [FIGLEAF, "serve", "--port", "0", "--state", state]
        command = [sys.executable, HERE / "plain_service.py"] if is_plain else own
        with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            try:
                yield Server(process.stdout.readline().decode().strip(), process, Path(state))
            finally:
                process.terminate()
