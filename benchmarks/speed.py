"""Every feature through each of its interfaces, beside the baseline loop and decoding alone.

Commands and Python are timed as whole processes, start-up included. HTTP goes to a warm server.
"""

import argparse
import statistics
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from time import perf_counter, sleep
from typing import NamedTuple

import httpx
from common import FIGLEAF, HERE, STAND_INS, measure, media_in, print_table, serving
from inputs import PHOTO_SETS, Inputs

FACES = STAND_INS["faces"]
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


class Races:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self._work = inputs, inputs.work

    def _http(
        self, send: Callable[[httpx.Client, object], None], items: list
    ) -> Callable[[], Timing]:
        def run() -> Timing:
            with serving() as server, httpx.Client(base_url=server.address, timeout=600) as client:
                warming = [self._short] if send is _job else items[:200]
                with ThreadPoolExecutor(8) as pool:
                    list(pool.map(lambda it: send(client, it), warming))
                    began = perf_counter()
                    list(pool.map(lambda it: send(client, it), items))
                    return perf_counter() - began, None

        return run

    @cached_property
    def _short(self) -> Path:
        return self._inputs.film("mixed", 10)

    def _scans(self, path: Path, send: Callable, *options: str) -> dict[str, Callable[[], Timing]]:
        return {
            "command": command("scan", "--json", path, *options),
            "Python": python("figleaf.scan(a[0])", path),
            "HTTP": self._http(send, media_in(path) if path.is_dir() else [path]),
        }

    def film(self) -> Iterator[Race]:
        film, faces, mixed = map(self._inputs.film, ("wide", "faces", "mixed"))
        scan = ["scan", "--json", film]
        runs = {
            "baseline at one frame a second": script("baseline.py", "--rate=1", film),
            **self._scans(film, _job),
            "`--precision f32`": command(*scan, "--precision=f32"),
            "`thorough`": command(*scan, "--effort=thorough"),
            "`thorough`, f32": command(*scan, "--effort=thorough", "--precision=f32"),
            "`quick`": command(*scan, "--effort=quick"),
        }
        yield Race(
            "Ten minutes of 720p", runs, script("baseline.py", film), script("decode_only.py", film)
        )
        for name, path, options in (
            ("Flagged throughout (stand-in)", faces, ["--policy", FACES]),
            ("Mixed shapes between bars", mixed, []),
        ):
            reel = path.with_name(f"{path.stem.split('-')[0]}-reel.mp4")
            baseline = scaled_baseline([reel], path.stat().st_size / reel.stat().st_size)
            yield Race(
                name,
                {"command": command("scan", path, *options)},
                baseline,
                script("decode_only.py", path),
            )

    def length(self) -> Iterator[Race]:
        """For the memory."""
        for name, seconds in (("One minute", 60), ("Two hours", 7200)):
            film = self._inputs.film("mixed", seconds)
            yield Race(name, {"command": command("scan", film, "--policy", FACES)})

    def codecs(self) -> Iterator[Race]:
        for name, (path, reel, laps) in self._inputs.every_coded():
            runs = {"command": command("scan", "--json", path)}
            yield Race(name, runs, scaled_baseline([reel], laps), script("decode_only.py", path))

    def clips(self) -> Iterator[Race]:
        files = media_in(folder := self._inputs.short_clips())
        baseline, decoding = scaled_baseline(files[::20], 20), script("decode_only.py", *files)
        yield Race("1,000 clips of 1-3 s", self._scans(folder, _upload), baseline, decoding)

    def photos(self) -> Iterator[Race]:
        for name, (side, count) in PHOTO_SETS.items():
            files = media_in(folder := self._inputs.photos(name))
            runs = self._scans(folder, _upload)
            runs["`--precision f32`"] = command("scan", "--json", folder, "--precision=f32")
            baseline, decoding = script("baseline.py", *files), script("decode_only.py", *files)
            yield Race(f"{count:,} JPEGs, {side:,} pixels", runs, baseline, decoding)

    def cold(self) -> Iterator[Race]:
        photo = media_in(self._inputs.photos("thumbnails"))[0]
        yield Race("One thumbnail", self._scans(photo, _upload), script("baseline.py", photo))
        yield Race(
            "Ten seconds of 720p",
            self._scans(self._short, _upload),
            script("baseline.py", self._short),
        )
        yield Race("Nothing", {"`--help`": command("--help")})

    def text(self) -> Iterator[Race]:
        code = "import csv; rows = csv.reader(open(a[0], encoding='utf-8')); "
        code += "figleaf.Scanner().scan_texts(row[0] for row in rows)"
        for count in (100, 100_000):
            table = self._inputs.posts(count)
            posts = table.read_text("utf-8").splitlines()[1:]
            batches = [posts[start : start + 100] for start in range(0, count, 100)]
            runs = {"command": command("text", table, "--json"), "Python": python(code, table)}
            yield Race(f"{count:,} posts", runs | {"HTTP": self._http(_moderate, batches)})

    def others(self) -> Iterator[Race]:
        """With faces as the stand-in."""
        photo = HERE.parent / "examples/portrait.jpg"
        out, case = self._work / "out.mp4", self._work / "case.db"
        for seconds in (10, 60):
            film = self._inputs.film("mixed", seconds)
            runs = {
                "`redact`": command("redact", film, out, "--policy", FACES, "--overwrite"),
                "`figleaf.redact`": python(
                    "figleaf.redact(a[0], a[1], policy=a[2], overwrite=True)", film, out, FACES
                ),
                "`watch`": command("watch", film, "--policy", FACES),
                "`figleaf.watch`": python("list(figleaf.watch(a[0], a[1]))", film, FACES),
                "`audit keyframes`": command("audit", "keyframes", film, "--policy", FACES),
            }
            yield Race(f"{seconds} s of mixed shapes", runs, script("baseline.py", film))
        explaining = [
            "explain",
            photo,
            "--policy",
            FACES,
            "--overwrite",
            "--out",
            out.with_suffix(".png"),
        ]
        runs = {
            "`explain`": command(*explaining),
            "`explain`, f32": command(*explaining, "--precision=f32"),
            "`figleaf.explain`": python("figleaf.explain(a[0], policy=a[1])", photo, FACES),
        }
        yield Race("One photo", runs)
        files, labels = media_in(folder := self._inputs.photos("web")), self._work / "labels.csv"
        labels.write_text(
            "path,label\n" + "".join(f"{it.absolute()},{n % 2}\n" for n, it in enumerate(files))
        )

        def into_a_new_case() -> Timing:
            case.unlink(missing_ok=True)
            return command("scan", folder, "--case", case, "--policy", FACES)()

        runs = {
            "`scan --case`": into_a_new_case,
            "the same again": command("scan", folder, "--case", case, "--policy", FACES),
            "`export --format html`": command("export", case, "--format=html"),
            "`figleaf.Case.results`": python("list(figleaf.Case(a[0]).results())", case),
            "`evaluate`": command("evaluate", labels, "--policy", FACES),
            "`figleaf.evaluate`": python("figleaf.evaluate(a[0], policy=a[1])", labels, FACES),
        }
        yield Race(f"{len(files):,} JPEGs, 1,200 pixels", runs, scaled_baseline(files[::5], 5))


def _upload(client: httpx.Client, path: Path) -> None:
    client.post("/v1/scan", content=path.read_bytes()).raise_for_status()


def _job(client: httpx.Client, path: Path) -> None:
    with path.open("rb") as file:
        job = client.post("/v1/jobs", content=file).raise_for_status().headers["location"]
    while not client.get(job).json()["finished"]:
        sleep(0.05)


def _moderate(client: httpx.Client, posts: list[str]) -> None:
    client.post("/v1/moderations", json={"input": posts}).raise_for_status()


def rows_of(race: Race, repeats: int) -> Iterator[tuple[object, ...]]:
    """The runs take turns, so that a drift in the machine's speed falls on all."""
    runs = {"baseline": race.baseline, "decoding alone": race.decoding, **race.runs}
    rounds = [{name: run() for name, run in runs.items() if run} for _ in range(repeats)]
    seconds = {name: statistics.median(it[name][0] for it in rounds) for name in rounds[0]}
    for name, own in seconds.items():
        gain = f"{seconds['baseline'] / own:.1f}x" if race.baseline else ""
        cost = f"{own / seconds['decoding alone']:.2f}x" if race.decoding else ""
        yield race.name, name, f"{own:.3g}", gain, cost, round(rounds[0][name][1] or 0) or ""


def main() -> None:
    parts = [name for name in vars(Races) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with clips, photos and text/dev")
    parser.add_argument("work", type=Path, help="where the inputs are built and kept")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--runs", type=int, default=1, help="to take the median of")
    arguments = parser.parse_args()
    races = Races(Inputs(arguments.data, arguments.work))
    for part in arguments.parts or parts:
        every = getattr(races, part)()
        print_table(HEADER, (row for race in every for row in rows_of(race, arguments.runs)))


if __name__ == "__main__":
    main()
