"""Scans files in worker processes, replacing any that crashes or stops making progress.

Stock pools time a whole task, and no one limit suits both a thumbnail and a day of video.
"""

import math
import multiprocessing
import signal
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any, Self

from figleaf.cases.walking import Entry
from figleaf.cases.worker import serve
from figleaf.errors import SetupError
from figleaf.results import Provenance, Result
from figleaf.settings import usable_cores

_POLL_SECONDS = 0.25
_START_SECONDS = 300.0  # a GPU may compile its kernels on first use


class _Worker:
    def __init__(self, settings: dict[str, Any]) -> None:
        context = multiprocessing.get_context("spawn")  # forking a threaded parent can deadlock
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs, settings), daemon=True)
        # It inherits this, so that Ctrl-C is the parent's to answer from its first instruction.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            self.process.start()
        finally:
            signal.signal(signal.SIGINT, handler)
        theirs.close()
        self.is_ready = False
        self.entry: Entry | None = None
        self.share_read = 0.0
        self.silent_for = 0.0

    def give(self, entry: Entry, threads: int) -> None:
        self.entry, self.share_read, self.silent_for = entry, 0.0, 0.0
        with suppress(ConnectionError):  # its death shows on the next read
            self.pipe.send((entry.path, threads))

    def stop(self) -> str:
        """Ends the process, and says how it ended."""
        self.process.kill()
        self.process.join(1)  # one that is stuck on a failing disk cannot even be killed
        self.pipe.close()
        code = self.process.exitcode or 0
        return (signal.strsignal(-code) if code < 0 else None) or f"exit status {code}"


class WorkerPool:
    def __init__(self, settings: dict[str, Any], size: int, stall_seconds: float) -> None:
        """`settings` are `Scanner`'s arguments."""
        self._settings, self._stall_seconds = settings, stall_seconds
        self._workers = [_Worker(settings) for _ in range(size)]
        self._work_left = 0
        self._provenance: Provenance | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for worker in self._workers:
            worker.process.kill()
        for worker in self._workers:
            worker.stop()

    def scan(
        self, entries: Iterable[Entry], on_progress: Callable[[float], None]
    ) -> Iterator[Result]:
        """One result an entry, as each finishes. `on_progress` gets the work done so far,
        in the units of `Entry.work`. Raises `SetupError` before the first result, if at all."""
        todo = deque(entries)
        finished: list[tuple[Entry, Result]] = []
        self._work_left = total = sum(entry.work for entry in todo)
        while True:
            # Hand out work first, so that no worker waits while results are printed.
            finished += self._hand_out(todo)
            self._work_left -= sum(entry.work for entry, _ in finished)
            yield from (result for _, result in finished)
            busy = [(worker.entry, worker.share_read) for worker in self._workers if worker.entry]
            on_progress(total - self._work_left + sum(entry.work * share for entry, share in busy))
            if self._provenance is not None and not todo and not busy:
                return
            finished = list(self._listen())

    def _hand_out(self, todo: deque[Entry]) -> Iterator[tuple[Entry, Result]]:
        for worker in self._workers:
            while todo and self._provenance and worker.is_ready and worker.entry is None:
                entry = todo.popleft()
                if refusal := entry.refusal(self._provenance):
                    yield entry, refusal
                else:
                    # A file that is most of the work takes most of the cores, or it would end last.
                    share = max(entry.work / self._work_left, 1 / len(self._workers))
                    worker.give(entry, math.ceil(usable_cores() * share))

    def _listen(self) -> Iterator[tuple[Entry, Result]]:
        began = time.monotonic()
        speaking = wait([worker.pipe for worker in self._workers], _POLL_SECONDS)
        # Time in which the whole scan was suspended is no worker's fault.
        waited = min(time.monotonic() - began, _POLL_SECONDS)
        for worker in list(self._workers):
            if worker.pipe in speaking:
                yield from self._hear(worker)
            elif worker.entry is not None or not worker.is_ready:
                worker.silent_for += waited
                limit = self._stall_seconds if worker.is_ready else _START_SECONDS
                if worker.silent_for > limit:
                    worker.stop()
                    yield from self._replace(worker, f"made no progress for {limit:g} s")

    def _hear(self, worker: _Worker) -> Iterator[tuple[Entry, Result]]:
        try:
            message = worker.pipe.recv()
        except (EOFError, OSError):
            worker.process.join(1)
            yield from self._replace(worker, f"crashed ({worker.stop()})")
            return
        worker.silent_for = 0.0
        if isinstance(message, SetupError):
            raise message
        if isinstance(message, Provenance):
            self._provenance, worker.is_ready = message, True
        elif isinstance(message, Result) and worker.entry is not None:
            entry, worker.entry = worker.entry, None
            yield entry, message
        else:
            worker.share_read = message

    def _replace(self, worker: _Worker, fate: str) -> Iterator[tuple[Entry, Result]]:
        self._workers.remove(worker)
        if worker.is_ready:
            self._workers.append(_Worker(self._settings))
        elif not self._workers:  # one that never started would only fail again
            raise SetupError(f"no worker could start: the last one {fate}")
        if worker.entry is not None and self._provenance is not None:
            reason = f"the decoder {fate}"
            yield worker.entry, worker.entry.unjudged("error", reason, self._provenance)
