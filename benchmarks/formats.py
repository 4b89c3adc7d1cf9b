"""Reads a folder of awkward files at each effort, against its expected.tsv."""

import argparse
import csv
from pathlib import Path

import figleaf

KINDS = {"video": "video", "animation": "video", "image": "image", "no-picture": "other"}
SECONDS_SLACK = 0.1


def differences(result: figleaf.Result, row: dict[str, str]) -> list[str]:
    wanted = {"kind": KINDS[row["kind"]], "status": "skipped"}
    found = {"kind": result.kind, "status": result.status}
    if wanted["kind"] != "other":
        wanted |= {"status": "ok", "size": (int(row["width"]), int(row["height"]))}
        found["size"] = result.width, result.height
        if abs((result.duration or 0) - float(row["duration_s"])) > SECONDS_SLACK:
            wanted["duration"], found["duration"] = row["duration_s"], result.duration
        if result.provenance.fps == "all":
            wanted["frames"], found["frames"] = (
                int(row["frames"]),
                result.coverage and result.coverage.frames,
            )
    return [
        f"{key} is {found[key]}, not {value}"
        for key, value in wanted.items()
        if found[key] != value
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    rows = list(csv.DictReader((folder / "expected.tsv").read_text().splitlines(), delimiter="\t"))
    for settings in ({"effort": "quick"}, {"effort": "standard"}, {"fps": "all"}):
        scanner = figleaf.Scanner(**settings)
        found = {row["file"]: differences(scanner.scan(folder / row["file"]), row) for row in rows}
        wrong = {name: faults for name, faults in found.items() if faults}
        print(f"{settings}: {len(rows) - len(wrong)} of {len(rows)} as expected", wrong or "")


if __name__ == "__main__":
    main()
