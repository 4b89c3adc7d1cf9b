"""The progress bar, on standard error and only for a person."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console


@contextmanager
def progress_bar(
    console: Console, works: Iterable[int], enabled: bool
) -> Iterator[Callable[[float, int, int], None]]:
    """Gives a function that takes the work done, the files done and how many are flagged.

    `works` has the work of each file, and is added up while the scan already runs."""
    if not enabled:
        yield lambda *_: None
        return
    from rich import progress

    with progress.Progress(
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.fields[done]:,}/{task.fields[files]} files,"),
        progress.TextColumn("{task.fields[flagged]:,} flagged,"),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    ) as bar:
        task = bar.add_task("", total=None, done=0, flagged=0, files="?")

        def add_up() -> None:
            files = total = 0
            for work in works:
                files, total = files + 1, total + work
            bar.update(task, total=total, files=f"{files:,}")

        threading.Thread(target=add_up, daemon=True).start()
        yield lambda completed, done, flagged: bar.update(
            task, completed=completed, done=done, flagged=flagged
        )


@contextmanager
def steps_bar(
    console: Console, enabled: bool
) -> Iterator[Callable[[str], Callable[[float], None]]]:
    """Gives a function that begins a named step, and gives one that takes its share done."""
    from rich import progress

    with progress.Progress(console=console, transient=True, disable=not enabled) as bar:

        def begin(name: str) -> Callable[[float], None]:
            task = bar.add_task(name, total=1)
            return (lambda share: bar.update(task, completed=share)) if enabled else lambda _: None

        yield begin
