"""What runs inside a worker process: one `Scanner`, one file at a time."""

import logging
import multiprocessing
import os
import signal
import threading
import time
import warnings
from multiprocessing.connection import Connection
from typing import Any

from figleaf.errors import SetupError

_REPORT_INTERVAL = 0.1


def serve(pipe: Connection, settings: dict[str, Any]) -> None:
    """Sends the provenance or a `SetupError`; then, for each path, shares read and a result."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows does not hand this down
    os.dup2(2, 1)  # nothing that a library prints may land among the results
    # Decoders' complaints name no file; the results say what went wrong.
    warnings.simplefilter("ignore")
    logging.getLogger("PIL").addHandler(logging.NullHandler())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # Its idle threads spin on the cores that decoding needs, and no matrix here is large.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    from figleaf.scanning.scanner import Scanner

    reported_at, reporting = 0.0, threading.Lock()

    def report(share: float) -> None:
        nonlocal reported_at
        if (now := time.monotonic()) - reported_at >= _REPORT_INTERVAL:
            reported_at = now
            with reporting:  # any decoding thread may report
                pipe.send(share)

    try:
        try:
            scanner = Scanner(**settings)
        except SetupError as error:
            pipe.send(error)
            return
        pipe.send(scanner.provenance)
        while True:
            path, threads = pipe.recv()
            pipe.send(scanner.scan(path, report, threads))
    except (EOFError, ConnectionError):
        return


def _exit_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)
