"""Looks through a whole track, sharing its stretches among threads."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from threading import Event

from figleaf.media.contents import Track
from figleaf.media.faults import CannotSplit
from figleaf.media.sampling import Frame, Sampling
from figleaf.scanning.judge import Judge
from figleaf.scanning.looking import look_through
from figleaf.scanning.record import Record


def scan_track(track: Track, sampling: Sampling, judge: Judge, threads: int) -> Record:
    """The stretches depend on the file alone, so the result is the same at any thread count."""
    try:
        record = _scan(track, sampling, judge, threads, split=True)
    except CannotSplit:
        record = _scan(track, sampling, judge, threads, split=False)
    track.finish()
    return record


def _scan(track: Track, sampling: Sampling, judge: Judge, threads: int, split: bool) -> Record:
    record = Record(judge)
    pending: deque[Future[Record]] = deque()
    abandoned = Event()

    def collect(leaving: int) -> None:
        while len(pending) > leaving:
            record.extend(pending.popleft().result())

    with (
        closing(track.stretches(sampling, split)) as stretches,
        ThreadPoolExecutor(threads) as pool,
    ):
        try:
            for frames, focus, most_at_once in stretches:
                if min(most_at_once, threads) > 1:
                    # Where memory allows, one more waits for the next thread that comes free.
                    collect(leaving=threads if most_at_once > threads else most_at_once - 1)
                    wanted = _until(abandoned, frames)
                    pending.append(pool.submit(look_through, wanted, focus, sampling, judge))
                else:
                    latest = look_through(frames, focus, sampling, judge)
                    collect(leaving=0)
                    record.extend(latest)
            collect(leaving=0)
        finally:
            abandoned.set()
    return record


def _until(abandoned: Event, frames: Iterable[Frame]) -> Iterator[Frame]:
    for frame in frames:
        if abandoned.is_set():
            return
        yield frame
