"""The search for files inside others: its speed on one core, and what it costs ordinary files.

python benchmarks/carving.py [FOLDER_OF_PHOTOS_OR_VIDEOS ...]
"""

import random
import sys
import sysconfig
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from io import BytesIO
from itertools import cycle
from pathlib import Path
from statistics import median

from common import HERE, media_in, print_table

from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget
from figleaf.media.containers.registry import container_in
from figleaf.media.errors import Unreadable

SIZE = 128_000_000
RUNS = 3


def filled(paths: Iterable[Path]) -> bytes:
    data = bytearray(1)  # so that it is of no type
    for path in cycle(sorted(paths)):
        data += path.read_bytes()
        if len(data) >= SIZE:
            break
    return bytes(data[:SIZE])


KINDS: dict[str, Callable[[], bytes]] = {
    "Random bytes": lambda: random.Random(0).randbytes(SIZE),
    "Zeros": lambda: b"\0" * SIZE,
    "Text (Python's library)": lambda: filled(Path(sysconfig.get_path("stdlib")).glob("*.py")),
    "Programs (installed extensions)": lambda: filled(
        Path(sysconfig.get_path("platlib")).glob("*/*.so")
    ),
    "JPEGs end to end": lambda: filled((HERE.parent / "examples").glob("*.jpg")),
    "A million false signatures": lambda: b"\0" + b"\xff\xd8\xff\xe0\0\0\0\0" * 1_000_000,
}


def seconds_to_search(data: bytes, name: str = "") -> float:
    """The least processor time of a few runs."""
    times = []
    for _ in range(RUNS):
        start, holder = time.process_time(), Holder(BytesIO(data), name)
        with suppress(Unreadable):
            if container := container_in(holder):
                for _ in container.members(ExpansionBudget(len(data), lambda _: None)):
                    pass
        times.append(time.process_time() - start)
    return min(times)


def kind_row(kind: str) -> tuple:
    seconds = seconds_to_search(data := KINDS[kind]())
    return kind, round(len(data) / 1e6), f"{seconds:.2f}", round(len(data) / 1e6 / seconds)


def folder_row(folder: str) -> tuple:
    paths = media_in(Path(folder))
    milliseconds = [1000 * seconds_to_search(it.read_bytes(), it.name) for it in paths]
    return folder, len(paths), f"{median(milliseconds):.2f}", f"{max(milliseconds):.2f}"


if __name__ == "__main__":
    print_table(("Bytes", "MB", "Seconds", "MB/s"), map(kind_row, KINDS))
    if folders := sys.argv[1:]:
        print_table(("Folder", "Files", "Median ms", "Most ms"), map(folder_row, folders))
