"""Workers as processes on this machine."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait

from figleaf.cases.crew import Link
from figleaf.cases.messages import Brief, Lost, Message
from figleaf.cases.worker import serve
from figleaf.settings import usable_cores


class _Process:
    def __init__(self, brief: Brief) -> None:
        context = multiprocessing.get_context("spawn")  # forking a threaded parent can deadlock
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_run, args=(theirs, brief), daemon=True)
        with _ignoring_interrupts():
            self.process.start()
        theirs.close()

    def send(self, answer: object) -> None:
        with suppress(ConnectionError):  # its death shows on the next read
            self.pipe.send(answer)

    def receive(self) -> Message:
        try:
            message: Message = self.pipe.recv()
        except (EOFError, OSError):
            self.process.join(1)
            code = self.process.exitcode or 0
            cause = (signal.strsignal(-code) if code < 0 else None) or f"exit status {code}"
            return Lost(f"crashed ({cause})")
        return message

    def stop(self) -> None:
        self.process.kill()
        self.process.join(1)  # one that is stuck on a failing disk cannot even be killed
        self.pipe.close()


class Processes:
    retries, may_queue = 0, False

    def __init__(self, brief: Brief, size: int | None) -> None:
        self.cores = usable_cores()
        self._brief, self._size = brief, size or self.cores
        self._hired: list[_Process] = []

    def size(self) -> int:
        return self._size

    def hire(self) -> Link:
        self._hired.append(_Process(self._brief))
        return self._hired[-1]

    def listen(self, seconds: float) -> Iterator[tuple[Link, Message]]:
        self._hired = [worker for worker in self._hired if not worker.pipe.closed]
        speaking = wait([worker.pipe for worker in self._hired], seconds)
        for worker in list(self._hired):
            if worker.pipe in speaking:
                yield worker, worker.receive()

    def close(self) -> None:
        for worker in self._hired:
            worker.process.kill()
        for worker in self._hired:
            worker.stop()


@contextmanager
def _ignoring_interrupts() -> Iterator[None]:
    """A child inherits this, so that Ctrl-C is the parent's to answer from the very start."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _run(pipe: Connection, brief: Brief) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows does not hand this down
    os.dup2(2, 1)  # nothing that a library prints may land among the results
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        serve(pipe.send, pipe.recv, brief)


def _exit_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)
