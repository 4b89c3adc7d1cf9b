"""Redaction: whether anything can still be found, and its time beside a scan and a re-encode.

python benchmarks/redaction.py CLIPS WORK
"""

import sys
import tempfile
from pathlib import Path

from common import FIGLEAF, HERE, STAND_INS, measure, media_in, print_table
from footage import at_full_rate, encode, is_wide_hd

import figleaf

LONGEST_CLIP = 8.0
TRIALS = [
    ("faces", "frames"),
    ("faces", "boxes"),
    ("faces", "cut"),
    ("chests", "boxes"),
    ("bellies", "boxes"),
]
PYTHON = "import sys, figleaf; figleaf.redact(*sys.argv[1:3], policy=sys.argv[3], overwrite=True)"


def leaks(clips: list[Path]) -> None:
    lengths = figleaf.Scanner(effort="quick")
    short = [clip for clip in clips if lengths.scan(clip).duration <= LONGEST_CLIP]
    scanners = {name: figleaf.Scanner(policy, fps="all") for name, policy in STAND_INS.items()}
    found = {
        name: [it for it in map(scanner.scan, short) if it.segments or it.glimpses]
        for name, scanner in scanners.items()
    }

    def row(name: str, mode: str) -> tuple:
        copies, leaking, seconds, hidden = 0, [], 0.0, 0.0
        for before in found[name]:
            with tempfile.TemporaryDirectory() as folder:
                try:
                    done = figleaf.redact(
                        before.path,
                        Path(folder, "a.mkv"),
                        mode,
                        policy=STAND_INS[name],
                        drop_unread=True,
                    )
                except figleaf.RedactionError as error:
                    if "all of it would be cut" not in str(error):
                        raise
                    continue
                after = scanners[name].scan(done.out)
            copies += 1
            leaking += [Path(before.path).name] * bool(after.flagged is not False or after.glimpses)
            seconds += sum(it.end - it.start for it in (*before.segments, *before.glimpses))
            hidden += sum(it.end - it.start for it in (*done.obscured, *done.cut))
        return name, mode, copies, ", ".join(leaking) or 0, f"{seconds:.0f}", f"{hidden:.0f}"

    print(f"{len(short)} clips of up to {LONGEST_CLIP:g} s")
    header = (
        "Stand-in",
        "Mode",
        "Copies",
        "With anything found",
        "Seconds found",
        "Seconds hidden",
    )
    print_table(header, (row(*trial) for trial in TRIALS))


def speed(clips: list[Path], work: Path) -> None:
    if not (film := work / "minute.mp4").exists():
        encode(at_full_rate(list(filter(is_wide_hd, clips))[::2], 8), film)
    policy, out = STAND_INS["faces"], work / "redacted.mp4"
    scan, _ = measure([FIGLEAF, "scan", film, "--fps", "all", "--policy", policy])
    plain, _ = measure([sys.executable, HERE / "reencode.py", film, out])
    redact = [FIGLEAF, "redact", film, out, "--policy", policy, "--overwrite", "--mode"]
    runs = {mode: [*redact, mode] for mode in ("frames", "boxes", "cut")}
    runs["frames, from Python"] = [sys.executable, "-c", PYTHON, film, out, policy]
    result = figleaf.scan(film, policy)
    print(
        f"{result.duration:.0f} s, {result.flagged_share:.0%} flagged. Scan {scan:.1f} "
        f"s, re-encode {plain:.1f} s"
    )
    rows = ((name, *measure(command)) for name, command in runs.items())
    print_table(
        ("Mode", "Seconds", "Times the sum", "Peak MB"),
        (
            (name, f"{taken:.1f}", f"{taken / (scan + plain):.2f}", round(peak))
            for name, taken, peak in rows
        ),
    )


if __name__ == "__main__":
    speed(media_in(Path(sys.argv[1])), Path(sys.argv[2]))
    leaks(media_in(Path(sys.argv[1])))
