"""Two workers against one, and against two scans that have nothing to do with each other.

python benchmarks/workers.py PHOTOS SCRATCH
"""

import statistics
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import FIGLEAF, measure, print_table
from trees import small_files


def main(photos: Path, scratch: Path) -> None:
    folders = sorted(small_files(scratch, photos, 10_000).iterdir())
    runs = {
        "One worker": [(folders, 1)],
        "Two workers": [(folders, 2)],
        "Two scans of one half each": [(folders[::2], 1), (folders[1::2], 1)],
    }

    def seconds(paths: list[Path], workers: int) -> float:
        with tempfile.TemporaryDirectory(dir=scratch) as case:
            return measure(
                [FIGLEAF, "scan", *paths, "--case", f"{case}/a", "--workers", str(workers)]
            )[0]

    taken = defaultdict(list)
    with ThreadPoolExecutor() as pool:
        for name, scans in [*runs.items()] * 3:
            taken[name].append(max(pool.map(seconds, *zip(*scans, strict=True))))
    one = statistics.median(taken["One worker"])
    print_table(
        ("Run", "Seconds", "Speed-up of the median"),
        (
            (name, ", ".join(f"{it:.1f}" for it in times), f"{one / statistics.median(times):.2f}")
            for name, times in taken.items()
        ),
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
