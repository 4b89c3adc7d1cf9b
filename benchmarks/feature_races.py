"""The features beyond a plain scan, with faces as the stand-in."""

import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter

import httpx
import tasks
from common import FIGLEAF, HERE, STAND_INS, labelled_texts, media_in, write_table
from inputs import Inputs
from racing import Race, Timing, command, python, scaled_baseline, script

FACES = STAND_INS["faces"]
POLICY = ("--policy", FACES)


class FeatureRaces:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self._work = inputs, inputs.work
        self._made = self._work / "made"

    def _afresh(self, run: Callable[[], Timing], name: str = "") -> Callable[[], Timing]:
        """Without what an earlier run left, from which this one would carry on."""

        def timed() -> Timing:
            shutil.rmtree(self._made / name, ignore_errors=True)
            self._made.mkdir(exist_ok=True)
            return run()

        return timed

    def videos(self) -> Iterator[Race]:
        out = self._work / "out.mp4"
        for seconds in (10, 60):
            film = self._inputs.film("mixed", seconds)
            cuts = write_table(self._work / "cuts.csv", [("path", "time"), (film.absolute(), 3)])
            runs = {
                "`redact`": command("redact", film, out, *POLICY, "--overwrite"),
                "`figleaf.redact`": python(
                    "figleaf.redact(a[0], a[1], policy=a[2], overwrite=True)", film, out, FACES
                ),
                "`watch`": command("watch", film, *POLICY),
                "`figleaf.watch`": python("list(figleaf.watch(a[0], a[1]))", film, FACES),
                "`audit keyframes`": command("audit", "keyframes", film, *POLICY),
                "`figleaf.audit_keyframes`": python(
                    "figleaf.audit_keyframes(a[0], policy=a[1])", film, FACES
                ),
                "`audit shots`": command("audit", "shots", cuts),
            }
            yield Race(f"{seconds} s of mixed shapes", runs, script("baseline.py", film))

    def explaining(self) -> Iterator[Race]:
        photo = HERE.parent / "examples/portrait.jpg"
        explain = ["explain", photo, *POLICY, "--overwrite", "--out", self._work / "out.png"]
        runs = {
            "`explain`": command(*explain),
            "`explain`, f32": command(*explain, "--precision=f32"),
            "`figleaf.explain`": python("figleaf.explain(a[0], policy=a[1])", photo, FACES),
        }
        yield Race("One photo", runs)

    def cases(self) -> Iterator[Race]:
        files, case = media_in(folder := self._inputs.photos("web")), self._made / "case.db"
        scan = command("scan", folder, "--case", case, *POLICY)
        runs = {
            "`figleaf.triage`": self._afresh(
                python("list(figleaf.triage(a[0], case=a[1], policy=a[2]))", folder, case, FACES)
            ),
            "`scan --case`": self._afresh(scan),
            "the same again": scan,
            "`status`": command("status", case),
            "`review`, to its first picture": lambda: _first_picture(case),
            "`export --format html`": command("export", case, "--format=html"),
            "`figleaf.Case.results`": python("list(figleaf.Case(a[0]).results())", case),
        }
        yield Race(f"{len(files):,} JPEGs, 1,200 pixels", runs, scaled_baseline(files[::5], 5))

    def evaluating(self) -> Iterator[Race]:
        files, out = media_in(self._inputs.photos("web")), self._made / "model"
        rows = [(it.absolute(), number % 2) for number, it in enumerate(files)]
        labels = write_table(self._work / "photos.csv", [("path", "label"), *rows])
        runs = {
            "`evaluate`": command("evaluate", labels, *POLICY),
            "`figleaf.evaluate`": python("figleaf.evaluate(a[0], policy=a[1])", labels, FACES),
        }
        yield Race(f"{len(files):,} JPEGs, 1,200 pixels", runs, scaled_baseline(files[::5], 5))
        texts = [(it["text"], it["label"]) for it in labelled_texts(self._inputs.data / "text/dev")]
        labels = write_table(self._work / "texts.csv", [("text", "label"), *dict(texts).items()])
        runs = {
            "`evaluate`": command("evaluate", labels),
            "`calibrate`": self._afresh(command("calibrate", labels, "--out", out)),
            "`figleaf.calibrate`": self._afresh(python("figleaf.calibrate(*a)", labels, out)),
            "`train text`": self._afresh(command("train", "text", labels, "--out", out)),
        }
        yield Race(f"{len(dict(texts)):,} texts", runs)

    def training(self) -> Iterator[Race]:
        """For one epoch each. It needs the `train` extra, and fetches a network."""
        videos = tasks.actions(self._inputs.data, self._work)
        labels, runs = tasks.write_labels(self._work / "actions.csv", videos), {}
        for kind in ("image", "temporal", "motion"):
            train = command("train", kind, labels, "--epochs=1", "--out", self._made / kind)
            runs[f"`train {kind}`"] = self._afresh(train, kind)
        two = ["--config=default", "--config=cell=lstm", "--runs=2", "--epochs=1"]
        compare = command("compare", labels, *two, "--out", self._made / "study")
        runs["`compare`, four runs"] = self._afresh(compare, "study")
        runs["`audit logos`"] = command("audit", "logos", labels, "--model", self._made / "image")
        runs["`figleaf.audit_logos`"] = python(
            "figleaf.audit_logos(a[0], model=a[1])", labels, self._made / "image"
        )
        yield Race(f"{sum(it.seconds for it in videos) / 60:.0f} minutes of labelled video", runs)


def _first_picture(case: Path) -> Timing:
    began, pipes = perf_counter(), {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([FIGLEAF, "review", case], **pipes) as server:
        try:
            address, token = server.stdout.readline().decode().strip().split("/?token=")
            with httpx.Client(base_url=address, headers={"x-token": token}) as client:
                subject = client.get("/api/queue").json()[0]["subject"]
                client.get(f"/api/files/{subject}/picture").raise_for_status()
            return perf_counter() - began, None
        finally:
            server.terminate()
