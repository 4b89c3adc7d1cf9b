"""This checkout beside another, on the same folders: time, verdicts, and what became an error."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import median

from common import print_table

OUTCOMES = ("flagged", "clean", "no verdict", "partial", "skipped", "error")


def scan(checkout: Path, folder: Path, options: list[str]) -> tuple[float, dict[str, dict]]:
    command = [sys.executable, "-m", "figleaf", "scan", str(folder), "--json", *options]
    environment = {**os.environ, "PYTHONPATH": str(checkout / "src")}
    began = time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    seconds = time.perf_counter() - began
    return seconds, {it["path"]: it for it in map(json.loads, done.stdout.splitlines())}


def outcome(result: dict) -> str:
    if result["flagged"] is not None:
        return "flagged" if result["flagged"] else "clean"
    return "no verdict" if result["status"] == "ok" else result["status"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="a checkout of the version to compare with")
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--runs", type=int, default=1, help="to take the median of")
    arguments, options = parser.parse_known_args()
    checkouts = {"other": arguments.other, "this": Path(__file__).resolve().parents[1]}
    for folder in arguments.folders:
        times, results = {name: [] for name in checkouts}, {}
        for _ in range(arguments.runs):
            for name, checkout in checkouts.items():
                seconds, results[name] = scan(checkout, folder, options)
                times[name].append(seconds)
        rows = []
        for name, found in results.items():
            counts = Counter(outcome(it) for path, it in found.items() if "!/" not in path)
            seconds = median(times[name])
            ratio, members = seconds / median(times["other"]), len(found) - counts.total()
            rows.append(
                [
                    name,
                    f"{seconds:.1f}",
                    f"{ratio:.2f}",
                    *map(counts.__getitem__, OUTCOMES),
                    members,
                ]
            )
        print_table([str(folder), "Seconds", "Ratio", *OUTCOMES, "Members"], rows)
        for path, result in results["this"].items():
            before = results["other"].get(path)
            if outcome(result) in ("error", "flagged") and outcome(result) != (
                before and outcome(before)
            ):
                print(f"Now {outcome(result)}: {path}: {result['reason'] or ''}")


if __name__ == "__main__":
    main()
