"""Decodes a track once for any number of consumers, sharing its chunks among threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import islice
from threading import Event
from typing import Any, Generic, Protocol, TypeVar

from figleaf.media.contents import Track
from figleaf.media.errors import CannotSplit
from figleaf.media.sampling import Focus, Frame, Sampling

_FRAMES_AHEAD = 4

Kept = TypeVar("Kept")


class FrameConsumer(Protocol):
    """Of one chunk."""

    @property
    def needs_exact_frames(self) -> bool:
        """Whether it needs the very frames that are on screen at the coming sample times."""

    def add(self, frame: Frame) -> object: ...

    def finish(self) -> Any:
        """Its output, which `extend` joins with that of the next chunk."""


def decode_track(
    track: Track, sampling: Sampling, consumers: Sequence[Callable[[], FrameConsumer]], threads: int
) -> list[Any]:
    """Each one's output. The chunks depend on the file alone, so these are the same at any
    number of threads."""
    try:
        outputs = _decode(track, sampling, consumers, threads, split=True)
    except CannotSplit:
        outputs = _decode(track, sampling, consumers, threads, split=False)
    track.finish()
    return outputs


def _decode(
    track: Track,
    sampling: Sampling,
    consumers: Sequence[Callable[[], FrameConsumer]],
    threads: int,
    split: bool,
) -> list[Any]:
    outputs = [begin().finish() for begin in consumers]
    pending: deque[Future[list[Any]]] = deque()
    abandoned = Event()

    def consume(frames: Iterable[Frame], focus: Focus) -> list[Any]:
        started = [begin() for begin in consumers]
        for frame in frames:
            if abandoned.is_set():
                break
            for consumer in started:
                consumer.add(frame)
            focus.needs_exact_frames = any(consumer.needs_exact_frames for consumer in started)
        return [consumer.finish() for consumer in started]

    def join(latest: list[Any]) -> None:
        for output, later in zip(outputs, latest, strict=True):
            output.extend(later)

    def collect(leaving: int) -> None:
        while len(pending) > leaving:
            join(pending.popleft().result())

    with (
        closing(track.read_chunks(sampling, split)) as read_chunks,
        ThreadPoolExecutor(threads) as pool,
    ):
        try:
            for frames, focus, most_at_once, may_run_ahead in read_chunks:
                if min(most_at_once, threads) > 1:
                    # Where memory allows, one more waits for the next thread that comes free.
                    collect(leaving=threads if most_at_once > threads else most_at_once - 1)
                    pending.append(pool.submit(consume, frames, focus))
                else:
                    is_shared = may_run_ahead and threads > 1
                    latest = consume(_decoded_ahead(frames, pool) if is_shared else frames, focus)
                    collect(leaving=0)
                    join(latest)
            collect(leaving=0)
        finally:
            abandoned.set()
    return outputs


def _decoded_ahead(frames: Iterable[Frame], pool: ThreadPoolExecutor) -> Iterator[Frame]:
    """A track that cannot be cut into chunks still keeps two cores busy."""
    source = iter(frames)
    coming = pool.submit(list, islice(source, _FRAMES_AHEAD))
    while batch := coming.result():
        coming = pool.submit(list, islice(source, _FRAMES_AHEAD))
        yield from batch


class _Collector(Generic[Kept]):
    needs_exact_frames = True

    def __init__(self, keep: Callable[[Frame], Kept]) -> None:
        self._keep, self.times, self.kept = keep, list[float](), list[Kept]()

    def add(self, frame: Frame) -> None:
        if frame.sample_numbers:
            self.times.append(frame.time)
            self.kept.append(self._keep(frame))

    def finish(self) -> "_Collector[Kept]":
        return self

    def extend(self, later: "_Collector[Kept]") -> None:
        self.times += later.times
        self.kept += later.kept


def collect(
    track: Track, rate: float, keep: Callable[[Frame], Kept], threads: int = 1
) -> tuple[list[float], list[Kept]]:
    [collector] = decode_track(track, Sampling(rate), [partial(_Collector, keep)], threads)
    return collector.times, collector.kept
