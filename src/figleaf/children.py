"""Child processes that can be killed, and that never outlive their parent."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

_REPORT_SECONDS = 0.1


class Child:
    def __init__(self, work: Callable[..., None], *arguments: object) -> None:
        """`work` is called there, with its end of the pipe and the arguments."""
        context = multiprocessing.get_context("spawn")  # forking a threaded parent can deadlock
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_run, args=(work, theirs, *arguments), daemon=True)
        with _ignoring_interrupts():
            self.process.start()
        theirs.close()

    def send(self, answer: object) -> None:
        with suppress(ConnectionError):  # its death shows on the next read
            self.pipe.send(answer)

    def fate(self) -> str:
        """Once its pipe has ended."""
        self.process.join(1)
        code = self.process.exitcode or 0
        return (signal.strsignal(-code) if code < 0 else None) or f"exit status {code}"

    def stop(self) -> None:
        self.process.kill()
        self.process.join(1)  # one that is stuck on a failing disk cannot even be killed
        self.pipe.close()


def quieten_libraries() -> None:
    # Decoders' complaints name no file; the results say what went wrong.
    warnings.simplefilter("ignore")
    logging.getLogger("PIL").addHandler(logging.NullHandler())
    # Its idle threads spin on the cores that decoding needs, and no matrix here is large.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # OpenVINO would load its converter, which figleaf never uses, at every start.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]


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


def _run(work: Callable[..., None], pipe: Connection, *arguments: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows does not hand this down
    os.dup2(2, 1)  # nothing that a library prints may land among the results
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    quieten_libraries()
    with suppress(EOFError, ConnectionError):
        work(pipe, *arguments)


def _exit_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)


class Heartbeat:
    """Passes progress on to the parent no more often than it needs, from any thread."""

    def __init__(self, report: Callable[[float], None]) -> None:
        self._report, self.speaking = report, threading.RLock()
        self.begin()

    def begin(self) -> None:
        self._reported_at = time.monotonic()

    def __call__(self, share: float) -> None:
        if time.monotonic() - self._reported_at >= _REPORT_SECONDS:
            with self.speaking:
                self.begin()
                self._report(float(share))
