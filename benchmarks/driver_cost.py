"""Processor time a file in the driver and in the workers, which says how many one can feed.

python benchmarks/driver_cost.py PHOTOS SCRATCH [RAY_ADDRESS]
"""

import sys
import tempfile
import time
from pathlib import Path

from common import media_in, print_table
from trees import small_files

import figleaf


def large_files(scratch: Path, photos: Path) -> Path:
    """Photos padded to 3 MB, so that each is a task of its own."""
    if not (tree := scratch / "large").exists():
        tree.mkdir()
        for number, photo in enumerate(media_in(photos) * 4):
            (tree / f"{number}.jpg").write_bytes(photo.read_bytes().ljust(3_000_000 + number))
    return tree


def row(tree: Path, ray: str | None) -> tuple:
    with tempfile.TemporaryDirectory() as folder:
        results = figleaf.triage(tree, case=Path(folder, "case"), ray=ray)
        for _ in range(100):  # until every worker is up
            next(results)
        began, used, count = time.perf_counter(), time.process_time(), 0
        for _ in results:
            count, ended, spent = count + 1, time.perf_counter(), time.process_time() - used
    rate, cost = count / (ended - began), spent / count
    return (
        tree.name,
        "Ray" if ray else "Local",
        f"{rate:,.0f}",
        f"{cost * 1e3:.2f}",
        f"{1 / cost:,.0f}",
    )


def main(photos: Path, scratch: Path, address: str | None) -> None:
    trees = small_files(scratch, photos, 10_000, only_pictures=True), large_files(scratch, photos)
    header = ("Files", "Workers", "Files a second", "Driver's ms a file", "Most a second")
    print_table(
        header, (row(tree, ray) for tree in trees for ray in dict.fromkeys([None, address]))
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), (sys.argv[3:] or [None])[0])
