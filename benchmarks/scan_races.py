"""Scans of video, photos and text, through the command, Python and HTTP."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from time import perf_counter, sleep

import httpx
from common import STAND_INS, media_in, serving
from inputs import PHOTO_SETS, Inputs
from racing import Race, Timing, command, python, scaled_baseline, script

FACES = STAND_INS["faces"]


class ScanRaces:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs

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


def _upload(client: httpx.Client, path: Path) -> None:
    client.post("/v1/scan", content=path.read_bytes()).raise_for_status()


def _job(client: httpx.Client, path: Path) -> None:
    with path.open("rb") as file:
        job = client.post("/v1/jobs", content=file).raise_for_status().headers["location"]
    while not client.get(job).json()["finished"]:
        sleep(0.05)


def _moderate(client: httpx.Client, posts: list[str]) -> None:
    client.post("/v1/moderations", json={"input": posts}).raise_for_status()
