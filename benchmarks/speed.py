"""Wall time and peak memory of whole commands, beside the baseline loop."""

import argparse
import statistics
import sys
from collections import defaultdict
from pathlib import Path

from common import HERE, STAND_INS, measure, media_in, print_table
from footage import at_full_rate, cut, encode, is_wide_hd

import figleaf

SCAN = [sys.executable, "-m", "figleaf", "scan", "--json"]
FACE_SCAN = [*SCAN, "--policy", STAND_INS["faces"]]
BASELINE = [sys.executable, HERE / "baseline.py"]
IN_PYTHON = [sys.executable, "-c", "import sys, figleaf; figleaf.scan(sys.argv[1])"]
TEN_MINUTES = 600


def build(clips: list[Path], work: Path) -> None:
    scanner = figleaf.Scanner(STAND_INS["faces"])

    def is_all_face(clip: Path) -> bool:
        """Both as it is and once cropped."""
        if (scanner.scan(clip).flagged_share or 0) < 0.98:
            return False
        return (
            scanner.scan(encode(at_full_rate([clip], 10), work / "trial.mp4")).flagged_share > 0.98
        )

    (work / "many").mkdir(parents=True, exist_ok=True)
    reels = {
        "wide": at_full_rate(filter(is_wide_hd, clips), 15),
        "faces": at_full_rate(filter(is_all_face, clips), 10),
        "mixed": at_full_rate(clips, 3, bars=True),
    }
    for name, pictures in reels.items():
        cut(encode(pictures, work / f"{name}-reel.mp4"), work / f"{name}.mp4", 0, TEN_MINUTES)
    for start in range(0, TEN_MINUTES, 30):
        cut(work / "wide-reel.mp4", work / "many" / f"{start:03}.mp4", start, start + 30)
    cut(work / "mixed-reel.mp4", work / "short.mp4", 0, 60)
    cut(work / "short.mp4", work / "long.mp4", 0, 7200)


def compare(work: Path, runs: int) -> None:
    one, many = [work / "wide.mp4"], sorted((work / "many").iterdir())
    groups = {
        "one file": (one, {
            "standard": SCAN,
            "standard, from Python": IN_PYTHON,
            "standard, f32": [*SCAN, "--precision", "f32"],
            "thorough": [*SCAN, "--effort", "thorough"],
            "quick": [*SCAN, "--effort", "quick"],
        }),
        f"{len(many)} files": (many, {
            "standard": SCAN,
            "decoding alone": [sys.executable, HERE / "decode_only.py"],
        }),
        "flagged throughout": ([work / "faces.mp4"], {"standard": FACE_SCAN}),
        "mixed shapes": ([work / "mixed.mp4"], {"standard": SCAN}),
    }  # fmt: skip
    rows = []
    for group, (files, commands) in groups.items():
        figures = defaultdict(list)
        for _ in range(runs):
            for name, command in {"baseline": BASELINE, **commands}.items():
                figures[name].append(measure([*command, *files]))
        baseline = statistics.median(seconds for seconds, _ in figures["baseline"])
        for name, measured in figures.items():
            seconds, megabytes = map(statistics.median, zip(*measured, strict=True))
            rows.append(
                (group, name, f"{seconds:.1f}", f"{baseline / seconds:.1f}x", f"{megabytes:.0f}")
            )
    print_table(("Input", "Run", "Seconds", "Speed-up", "Peak MB"), rows)


def compare_memory(work: Path) -> None:
    lengths = {"1 minute": "short.mp4", "2 hours": "long.mp4"}
    rows = [
        (name, f"{measure([*FACE_SCAN, work / file])[1]:.0f}") for name, file in lengths.items()
    ]
    print_table(("Length", "Peak MB"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="real footage, some of it 16:9 at 720p or more")
    parser.add_argument("work", type=Path, help="where the long videos are built and kept")
    parser.add_argument("--runs", type=int, default=1, help="to take the median of")
    arguments = parser.parse_args()
    if not (arguments.work / "long.mp4").exists():
        build(media_in(arguments.clips), arguments.work)
    compare(arguments.work, arguments.runs)
    compare_memory(arguments.work)


if __name__ == "__main__":
    main()
