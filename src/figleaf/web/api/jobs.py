"""Works through the jobs in their order, one at a time, on what the requests leave of the cores."""

import sqlite3
import sys
import threading
from typing import Any, Literal

from pydantic import BaseModel

from figleaf.errors import SetupError
from figleaf.processes import Lost, Worker
from figleaf.results import FolderResult, Result, Score
from figleaf.web.api.errors import ApiError, busy
from figleaf.web.api.job_store import JobStore
from figleaf.web.api.messages import Choice, FileTask, Verdict
from figleaf.web.api.metrics import Metrics
from figleaf.web.api.pools import Dispatcher
from figleaf.web.api.uploads import Upload

NICENESS = 5
_IDLE_SECONDS, _RETRY_SECONDS = 3600.0, 10.0
_ALMOST = 0.99


class Job(BaseModel):
    id: str
    status: Literal["queued", "running", "done", "failed", "cancelled"]
    progress: Score
    created: str
    finished: str | None
    name: str | None
    policy: str
    effort: str
    result: FolderResult | Result | None


class Jobs:
    """Its methods may wait for the disk."""

    def __init__(
        self, store: JobStore, worker: Worker, dispatcher: Dispatcher, metrics: Metrics, places: int
    ) -> None:
        self.store, self._worker = store, worker
        self._dispatcher, self._metrics = dispatcher, metrics
        self._places, self._admitting = places, threading.Lock()
        self._running: str | None = None
        self._share = 0.0
        self._wake, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """The running job stays queued, for the next start."""
        self._closing.set()
        self._wake.set()
        self._worker.close()
        self._thread.join()

    def check_room(self) -> None:
        if len(self.store.queued()) >= self._places:
            raise busy("jobs")

    def submit(self, upload: Upload, choice: Choice) -> dict[str, Any]:
        with self._admitting:
            self.check_room()
            number = self.store.add(upload, choice)
        job = self.describe(number)
        self._wake.set()
        return job

    def describe(self, number: str) -> dict[str, Any]:
        is_running, share = self._running == number, self._share
        if (job := self.store.find(number)) is None:
            raise ApiError(404, "unknown_job", "There is no such job.", "id")
        if job["status"] == "queued" and is_running:
            return job | {"status": "running", "progress": round(share, 3)}
        return job | {"progress": float(job["result"] is not None)}

    def delete(self, number: str) -> dict[str, Any]:
        """Cancels it, or forgets it if it has ended."""
        if (job := self.describe(number))["finished"]:
            self.store.forget(number)
            return job
        self.store.finish(number, None)
        if self._running == number:
            self._running = None
        return self.describe(number)

    def _run(self) -> None:
        while not self._closing.is_set():
            self._wake.clear()
            try:
                self.store.forget()
                if queued := self.store.queued():
                    self._run_job(queued[0])
                elif not self._closing.is_set():
                    self._wake.wait(_IDLE_SECONDS)
            except (SetupError, OSError, sqlite3.Error) as error:  # no fault of the job's
                self._running = None
                if not self._closing.is_set():
                    print(f"figleaf: the jobs must wait: {error}", file=sys.stderr, flush=True)
                    self._closing.wait(_RETRY_SECONDS)

    def _run_job(self, number: str) -> None:
        self._share, self._running = 0.0, number
        if (job := self.store.find(number)) is None or job["finished"]:
            return
        verdict = self._scan(number, self.store.task(job))
        if verdict is not None:
            self._metrics.count([verdict])
            self.store.finish(number, verdict)

    def _scan(self, number: str, task: FileTask) -> Verdict | None:
        def is_wanted() -> bool:
            return self._running == number and not self._closing.is_set()

        if task.choice.policy not in self._dispatcher.policies:
            return self._dispatcher.failure(task, "the service no longer has its policy")
        try:
            answers: list[list[Verdict]] = self._worker.call([task], self._on_progress, is_wanted)
        except Lost as why:
            if not is_wanted():
                return None
            self._metrics.lost_workers.inc()
            return self._dispatcher.failure(task, f"the decoder {why}")
        return answers[0][0]  # never `TooLong`: a job has no limit of time

    def _on_progress(self, share: float) -> None:
        self._share = max(self._share, min(share, _ALMOST))
