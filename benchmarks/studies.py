"""The first paper's studies, on stand-in tasks. Each leaves a page with its plots in WORK.

python benchmarks/studies.py DATA WORK TRANSNET [compare|drop|keyframes|shots|explain ...]
"""

import csv
import subprocess
import sys
from pathlib import Path

import av
import tasks
from common import FIGLEAF, HERE, STAND_INS, media_in, print_table, write_table

import figleaf

EPOCHS = 14


def run(*arguments: object) -> None:
    subprocess.run([FIGLEAF, *map(str, arguments)], check=True)


def page(work: Path, name: str) -> list[object]:
    return ["--html", work / f"{name}.html", "--overwrite"]


def compare(data: Path, work: Path, _: Path) -> None:
    labels = tasks.write_labels(work / "actions.csv", tasks.actions(data, work))
    for preset in ("variants", "ablations", "sparsity"):
        options = ["--preset", preset, "--epochs", EPOCHS, "--cache", work / "cache"]
        run("compare", labels, "--out", work / preset, *options)


def drop(data: Path, work: Path, _: Path) -> None:
    """A model of waving, on three other people."""
    videos, model = tasks.actions(data, work), work / "waving"
    held = sorted({it.subject for it in videos})[::4]
    if not model.exists():
        labels = tasks.write_labels(
            work / "known.csv", (it for it in videos if it.subject not in held)
        )
        run(
            "train",
            "temporal",
            labels,
            "--out",
            model,
            "--epochs",
            EPOCHS,
            "--cache",
            work / "cache",
        )
    labels = tasks.write_labels(work / "others.csv", (it for it in videos if it.subject in held))
    run("evaluate", labels, "--model", model, *page(work, "drop"))


def keyframes(data: Path, work: Path, _: Path) -> None:
    policy = HERE / "policies/bodies.toml"
    run("audit", "keyframes", data / "clips", "--policy", policy, *page(work, "keyframes"))


def shots(data: Path, work: Path, transnet: Path) -> None:
    """Hard cuts, and then fades. One list of fades leaves out the hard cuts between them."""
    tables = {name: [("path", "time", "until")] for name in ("cuts", "fades")}
    with (data / "shots/truth.tsv").open() as file:
        for known in csv.DictReader(file, delimiter="\t"):
            with av.open(path := (data / "shots" / known["file"]).absolute()) as container:
                rate = 1 if known["unit"] == "second" else container.streams.video[0].average_rate
            times = [float(it) / rate for it in known["shot_starts"].split(",")]
            until = times[-1] + 2 if "only" in known["type"] + known["published_in"] else ""
            tables["fades" if "fades" in known["type"] else "cuts"] += [
                (path, time, until) for time in times
            ]
    for name, rows in tables.items():
        table = write_table(work / f"{name}.csv", rows)
        run(
            "audit",
            "shots",
            table,
            "--model",
            transnet,
            "--near",
            1 if name == "fades" else 0.25,
            *page(work, name),
        )


def explain(data: Path, *_: Path) -> None:
    """Does the peak lie in the box that the detector gave?"""
    scan, policy = figleaf.Scanner(STAND_INS["faces"]).scan, STAND_INS["faces"]
    photos = [it for it in media_in(data / "photos") if scan(it).flagged]
    found = [figleaf.explain(photo, policy=policy) for photo in photos]
    inside = sum(
        all(it["box"][n] <= it["peak"][n] <= it["box"][n + 2] for n in (0, 1)) for it in found
    )
    print_table(("Photos with a face", "Peak inside its box"), [(len(found), inside)])


if __name__ == "__main__":
    folders = list(map(Path, sys.argv[1:4]))
    folders[1].mkdir(exist_ok=True)
    for part in (compare, drop, keyframes, shots, explain):
        if part.__name__ in (sys.argv[4:] or [part.__name__]):
            part(*folders)
