"""What the benchmarks share."""

from collections.abc import Iterable, Sequence
from pathlib import Path

HERE = Path(__file__).parent
STAND_INS = {name: HERE / "policies" / f"{name}.toml" for name in ("faces", "chests", "bellies")}


def media_in(folder: Path) -> list[Path]:
    return sorted(
        p
        for p in folder.rglob("*")
        if p.is_file() and not p.name.startswith(("SOURCES", "LICENSE")) and p.suffix != ".tsv"
    )


def stretches_above(
    looks: Sequence[tuple[float, float]], level: float, seconds: float = 1.0
) -> list[tuple[float, float]]:
    """Where (time, score) looks stay above `level` for at least `seconds`."""
    found, start = [], None
    for time, score in [*looks, (looks[-1][0] + 1 / 12, 0.0)]:
        if score > level and start is None:
            start = time
        elif score <= level and start is not None:
            if time - start >= seconds - 1e-3:
                found.append((start, time))
            start = None
    return found


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
