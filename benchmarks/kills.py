"""Kills a scan twenty times at random moments, and compares its case with an undisturbed one.

python benchmarks/kills.py PHOTOS SCRATCH
"""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import FIGLEAF, STAND_INS, measure, print_table
from trees import small_files

KILLS = 20


def export(case: Path) -> list[str]:
    return subprocess.run([FIGLEAF, "export", case], capture_output=True).stdout.splitlines()


def main(photos: Path, scratch: Path) -> None:
    tree, chance = small_files(scratch, photos, 10_000, only_pictures=True), random.Random(0)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        archive = shutil.make_archive(f"{folder}/a", "gztar", small_files(scratch, photos, 2000))
        scan = [FIGLEAF, "scan", archive, tree, "--policy", STAND_INS["faces"], "--json", "--case"]
        whole, killed = Path(folder, "whole"), Path(folder, "killed")
        seconds, _ = measure([*scan, whole])
        held, shrinks = [0], 0
        for _ in range(KILLS):
            process = subprocess.Popen([*scan, killed], stdout=subprocess.DEVNULL, process_group=0)
            time.sleep(chance.uniform(0, 1 + seconds / KILLS))
            if process.poll() is not None:
                raise SystemExit("the scan ended before it was killed")
            # The driver alone, or all at once as in a power cut.
            chance.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
            process.wait()
            held.append(len(export(killed)))
            shrinks += held[-1] < held[-2]
        measure([*scan, killed])
        expected, found = export(whole), export(killed)
    paths = [json.loads(line)["path"] for line in found]
    print("Results after each kill:", *held[1:])
    print_table(
        ("Kills", "Results", "Lost at a kill", "Lost or different at the end", "Doubled"),
        [
            (
                KILLS,
                len(found),
                shrinks,
                len(set(expected) - set(found)),
                len(paths) - len(set(paths)),
            )
        ],
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
