"""The progress bar, on standard error and only for a person."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console


@contextmanager
def progress_bar(
    console: Console, files: int, work: int, enabled: bool
) -> Iterator[Callable[[float, int, int], None]]:
    """Gives a function that takes the work done, the files done and how many are flagged."""
    if not enabled:
        yield lambda *_: None
        return
    from rich import progress

    with progress.Progress(
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.fields[done]:,}/" + f"{files:,} files,"),
        progress.TextColumn("{task.fields[flagged]:,} flagged,"),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    ) as bar:
        task = bar.add_task("", total=work, done=0, flagged=0)
        yield lambda completed, done, flagged: bar.update(
            task, completed=completed, done=done, flagged=flagged
        )


@contextmanager
def share_bar(console: Console, enabled: bool) -> Iterator[Callable[[float], None]]:
    """Gives a function that takes the share of the present step that is done."""
    from rich import progress

    columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn()
    with progress.Progress(*columns, console=console, transient=True, disable=not enabled) as bar:
        task = bar.add_task("", total=1)
        yield lambda share: bar.update(task, completed=share)
