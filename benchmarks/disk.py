"""Scans of many small files into a case: growth, repeats and exports.

python benchmarks/disk.py PHOTOS SCRATCH
"""

import shutil
import sys
import tempfile
from pathlib import Path

from common import FIGLEAF, measure_all, print_table
from trees import small_files

PYTHON = "import sys, figleaf; sum(1 for _ in figleaf.triage(sys.argv[1], case=sys.argv[2]))"


def main(photos: Path, scratch: Path) -> None:
    small, large = (small_files(scratch, photos, count) for count in (10_000, 100_000))
    with tempfile.TemporaryDirectory(dir=scratch) as cases:

        def scan(tree, name, *options):
            return [FIGLEAF, "scan", tree, "--json", "--case", Path(cases, name), *options]

        def python(tree, name):
            return [sys.executable, "-c", PYTHON, tree, Path(cases, name)]

        archive = shutil.make_archive(f"{cases}/all", "zip", small)
        runs = [
            ("Mixed", 10_000, scan(small, "a")),
            ("Mixed", 100_000, scan(large, "b")),
            ("Mixed, without a case", 10_000, [FIGLEAF, "scan", small, "--json"]),
            ("Mixed, from Python", 10_000, python(small, "f")),
            ("Mixed, in one ZIP", 10_000, scan(archive, "g")),
            ("Repeat", 10_000, scan(small, "a")),
            ("Repeat", 100_000, scan(large, "b")),
            ("Repeat, from Python", 100_000, python(large, "b")),
            ("Export as JSON Lines", 100_000, [FIGLEAF, "export", Path(cases, "b")]),
            ("Export as CSV", 100_000, [FIGLEAF, "export", Path(cases, "b"), "--format", "csv"]),
        ]
        header = ("Run", "Files", "Seconds", "Files a second", "Driver MB", "Worker MB")
        print_table(header, (row(*each) for each in runs))
        print(f"The case of 100,000 files takes {Path(cases, 'b').stat().st_size / 1e6:.0f} MB.")
        Path(cases, "b").replace(scratch / "large.db")  # for review.py


def row(name: str, files: int, command: list) -> tuple:
    seconds, own, child = measure_all(command)
    return name, f"{files:,}", f"{seconds:.1f}", f"{files / seconds:,.0f}", round(own), round(child)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
