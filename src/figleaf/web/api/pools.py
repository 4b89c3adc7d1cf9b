"""A queue and workers for each kind of input, so that none waits behind a slower kind."""

import asyncio
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import filetype

from figleaf.encoding import looks_like_text
from figleaf.errors import SetupError
from figleaf.options import Effort, usable_cores
from figleaf.processes import Lost, TimedOut, Worker
from figleaf.results import Kind, Result
from figleaf.web.api.config import DEFAULT, JUDGING_SECONDS, VIDEO_SECONDS, ServiceConfig
from figleaf.web.api.errors import ApiError, busy
from figleaf.web.api.json_body import LongString
from figleaf.web.api.messages import (
    Answer,
    Choice,
    FileTask,
    Provenances,
    ServiceWorkerConfig,
    Task,
    TextTask,
    TooLong,
    Verdict,
)
from figleaf.web.api.metrics import Metrics

_SHORT_TEXT = 20_000  # characters or bytes: a few milliseconds
_TEXT_BATCH = 64
_CORES_A_SLOW_WORKER = 4
_SLOW_NICENESS = 3  # any nicer, and a busy machine would starve it


def new_worker(worker_config: ServiceWorkerConfig, stall_seconds: float) -> Worker:
    """It is called with a list of `Task`s, and gives an `Answer` for each."""
    return Worker("figleaf.web.api.worker:work", worker_config, stall_seconds=stall_seconds)


class WorkQueue:
    def __init__(self, name: str, workers: list[Worker], places: int, batch: int = 1) -> None:
        """A worker takes up to `batch` tasks that wait, and never waits for more."""
        self.name, self.workers, self._places, self._batch = name, workers, places, batch
        self._queue: SimpleQueue[Future[Answer]] = SimpleQueue()
        self._tasks: dict[Future[Answer], Task] = {}  # apart, so that one can be withdrawn
        for worker in workers:
            threading.Thread(target=self._serve, args=[worker], daemon=True).start()

    def waiting(self) -> int:
        return len(self._tasks)

    async def ask(self, task: Task) -> Answer:
        """Raises `ApiError`, `Lost` or `SetupError`."""
        if self.waiting() >= self._places:
            raise busy(self.name)
        answer: Future[Answer] = Future()
        self._tasks[answer] = task
        self._queue.put(answer)
        try:
            return await asyncio.wrap_future(answer)
        finally:
            self._tasks.pop(answer, None)

    def _serve(self, worker: Worker) -> None:
        while True:
            self._serve_batch(worker)  # a call, so that no task is held while the queue is empty

    def _serve_batch(self, worker: Worker) -> None:
        taken = [self._queue.get()]
        with suppress(Empty):
            while len(taken) < self._batch:
                taken.append(self._queue.get_nowait())
        wanted = [(task, it) for it in taken if (task := self._tasks.pop(it, None))]
        if batch := [it for it in wanted if it[1].set_running_or_notify_cancel()]:
            self._run_batch(worker, batch)

    def _run_batch(self, worker: Worker, batch: list[tuple[Task, Future[Answer]]]) -> None:
        try:
            answers = worker.call([task for task, _ in batch], seconds=JUDGING_SECONDS)
        except TimedOut:
            answers = [TooLong(f"Judging it takes over {JUDGING_SECONDS:g} s.")] * len(batch)
        except (Lost, SetupError, OSError) as error:
            if len(batch) == 1:
                batch[0][1].set_exception(error)
            else:
                for each in batch:  # only the one that is to blame may fail
                    self._run_batch(worker, [each])
            return
        for (_, future), answer in zip(batch, answers, strict=True):
            future.set_result(answer)


class Dispatcher:
    def __init__(
        self, config: ServiceConfig, worker_config: ServiceWorkerConfig, metrics: Metrics
    ) -> None:
        def workers(count: int, **changes: Any) -> list[Worker]:
            own = worker_config._replace(**changes)
            return [new_worker(own, config.stall_seconds) for _ in range(count)]

        size = config.workers or usable_cores()
        self._texts = WorkQueue("texts", workers(1, reads_text=True), config.queue, _TEXT_BATCH)
        self._images = WorkQueue("images", workers(size), config.queue)
        slow = workers(max(2, size // _CORES_A_SLOW_WORKER), niceness=_SLOW_NICENESS)
        self._others = WorkQueue("videos and documents", slow, config.queue)
        self.queues = (self._texts, self._images, self._others)
        self.policies, self._metrics = list(worker_config.policies), metrics
        self._effort = Effort(config.options.effort or Effort.STANDARD).value
        self._provenances: Provenances = {}

    def open(self) -> None:
        """Raises `SetupError`. The workers for videos start when they are first needed."""
        eager = [*self._texts.workers, *self._images.workers]
        with ThreadPoolExecutor(len(eager)) as pool:
            try:
                self._provenances, *_ = pool.map(Worker.start, eager)
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        for work_queue in self.queues:
            for worker in work_queue.workers:
                worker.close()

    def choose(self, policy: str | None, effort: str | None) -> Choice:
        choice = Choice(policy or DEFAULT, (effort or self._effort).lower())
        for name, known in (("policy", self.policies), ("effort", list(Effort))):
            if getattr(choice, name) not in known:
                message = f"Unknown {name}: use {', '.join(known)}."
                raise ApiError(400, f"unknown_{name}", message, name)
        return choice

    async def judge_texts(
        self, choice: Choice, texts: list[str | LongString], is_whole: bool
    ) -> list[Verdict]:
        work_queue = self._texts if sum(map(len, texts)) <= _SHORT_TEXT else self._others
        return await self._submit(work_queue, TextTask(choice, texts, is_whole))

    async def judge_file(self, task: FileTask, head: bytes) -> Verdict:
        """`head` is how the file begins."""
        if filetype.is_image(head):
            work_queue = self._images
        elif looks_like_text(head):
            is_short = isinstance(task.source, bytes) and len(task.source) <= _SHORT_TEXT
            work_queue = self._texts if is_short and not filetype.guess(head) else self._others
        else:
            work_queue, task = self._others, task._replace(longest=VIDEO_SECONDS)
        return (await self._submit(work_queue, task))[0]

    def failure(self, task: Task, reason: str) -> Verdict:
        provenance = self._provenances.get(task.choice) or next(iter(self._provenances.values()))
        path = task.name if isinstance(task, FileTask) else None
        kind: Kind = "other" if isinstance(task, FileTask) else "text"
        return Verdict.of(Result.failed(reason, provenance, kind=kind, path=path))

    async def _submit(self, work_queue: WorkQueue, task: Task) -> list[Verdict]:
        try:
            answer = await work_queue.ask(task)
        except Lost as why:
            self._metrics.lost_workers.inc()
            count = len(task.texts) if isinstance(task, TextTask) else 1
            answer = [self.failure(task, f"the decoder {why}")] * count
        except (SetupError, OSError) as error:
            raise ApiError(503, "no_worker", f"No worker can be started: {error}") from None
        if isinstance(answer, TooLong):
            raise ApiError(413, "too_long", f"{answer.reason} Send it to /v1/jobs.")
        self._metrics.count(answer)
        return answer
