"""Shares files among workers, replacing any that dies or stops making progress.

Stock pools time a whole task, and no one limit suits both a thumbnail and a day of video.
"""

import math
import time
from collections import deque
from dataclasses import dataclass, field

from figleaf.batch.dedupe import Deduplicator
from figleaf.batch.protocol import (
    Collect,
    Done,
    Entering,
    HandOver,
    Message,
    Offer,
    Question,
    Ready,
    Report,
    SharedTask,
    Task,
    Update,
    WorkerHandle,
    WorkerPool,
)
from figleaf.batch.sharing import SharedGroup
from figleaf.errors import ScanError, SetupError
from figleaf.options import MOST_THREADS
from figleaf.processes import Lost
from figleaf.results import Provenance, Result
from figleaf.scanning.hooks import Finding, Query
from figleaf.scanning.walk import Entry

_MOST_FILES_A_TASK, _MOST_WORK_A_TASK = 64, 100_000_000  # messages cost the driver most
_TASKS_A_WORKER = 4  # at the end, so that all finish together
_MOST_FATAL_MEMBERS = 10

_POLL_SECONDS = 0.25
_START_SECONDS = 300.0  # a GPU may compile its kernels on first use
_MOST_FAILED_STARTS = 3  # in a row, for each worker
_FILES_AHEAD, _FILES_AHEAD_A_WORKER = 2000, 256


@dataclass
class PendingFile:
    entry: Entry
    is_retry: bool = False
    losses: int = 0
    delivered: set[str | None] = field(default_factory=set)
    """Its members that have their result, which a retry gives again."""
    fatal: dict[str | None, str] = field(default_factory=dict)
    """Its members that no worker survives, and why."""

    def may_go_on(self, is_alone: bool, at: str | None, reason: str, retries: int) -> bool:
        """After its worker was lost, `at` this path of a container."""
        was_watched, self.is_retry = self.is_retry, True
        if not is_alone or (at is not None and not was_watched):
            return True  # the fault may be another file's, or one member's
        self.losses += 1
        if self.losses <= retries:
            return True
        if at in (None, self.entry.path) or len(self.fatal) >= _MOST_FATAL_MEMBERS:
            return False
        self.fatal[at], self.losses = reason, 0
        return True


class Backlog:
    def __init__(self) -> None:
        self._waiting: deque[PendingFile] = deque()
        self.work_left = 0
        """Of the jobs that wait, and of those that are being done."""

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, entry: Entry) -> None:
        self._waiting.append(PendingFile(entry))
        self.work_left += entry.work

    def put_back(self, job: PendingFile) -> None:
        self._waiting.appendleft(job)

    def take(self, workers: int) -> list[PendingFile]:
        jobs = [self._waiting.popleft()]
        room = min(_MOST_WORK_A_TASK, self.work_left // (_TASKS_A_WORKER * workers))
        room -= jobs[0].entry.work
        while self._waiting and not (jobs[0].is_retry or self._waiting[0].is_retry):
            if (room := room - self._waiting[0].entry.work) < 0 or len(jobs) == _MOST_FILES_A_TASK:
                break
            jobs.append(self._waiting.popleft())
        return jobs


@dataclass(eq=False)
class _Worker:
    link: WorkerHandle
    is_ready: bool = False
    jobs: dict[int, PendingFile] = field(default_factory=dict)
    """Those of its task that have no result yet."""
    is_alone: bool = False
    at: str | None = None
    share_read: float = 0.0
    heard_at: float = 0.0
    helping: "SharedGroup[_Worker] | None" = None


class Scheduler:
    def __init__(self, pool: WorkerPool, records: Deduplicator, stall_seconds: float) -> None:
        self.backlog = Backlog()
        self.work_done = 0
        self._pool, self._records, self._stall_seconds = pool, records, stall_seconds
        self._workers: dict[WorkerHandle, _Worker] = {}
        self._idle: deque[_Worker] = deque()
        self._asking: dict[_Worker, list[Query]] = {}
        self._shared_groups: dict[_Worker, SharedGroup[_Worker]] = {}
        self._takers_wanted = 0
        self._results: list[Result] = []
        self._provenance: Provenance | None = None
        self._unfinished = self._failed_starts = 0
        self._clock = self._checked_at = 0.0  # time in which the driver was there to listen

    @property
    def is_full(self) -> bool:
        return len(self.backlog) >= _FILES_AHEAD + _FILES_AHEAD_A_WORKER * len(self._workers)

    @property
    def is_busy(self) -> bool:
        return bool(self.backlog or self._unfinished)

    def work_in_hand(self) -> float:
        alone = (worker for worker in self._workers.values() if worker.is_alone)
        return sum(job.entry.work * each.share_read for each in alone for job in each.jobs.values())

    def start(self, files: int) -> None:
        """Waits for the first worker, so that a wrong setting shows before anything is done."""
        while self._provenance is None:
            self._spawn(max(1, files))
            self._listen(_POLL_SECONDS)

    def step(self, may_wait: bool) -> list[Result]:
        """The results that have come in, which the records hold by now."""
        self._spawn(len(self.backlog) + self._unfinished + self._takers_wanted)
        self._hand_out()
        self._listen(_POLL_SECONDS if may_wait else 0.0)
        self._hand_out()  # first, so that no worker waits while results are saved and printed
        results, self._results = self._results, []
        return results

    def _spawn(self, files: int) -> None:
        for _ in range(min(files, max(1, self._pool.size())) - len(self._workers)):
            link = self._pool.spawn()
            self._workers[link] = _Worker(link, heard_at=self._clock)

    def _hand_out(self) -> None:
        while self._idle and self.backlog:
            worker, jobs = self._idle.popleft(), self.backlog.take(len(self._workers))
            worker.jobs, worker.is_alone = dict(enumerate(jobs)), len(jobs) == 1
            worker.at, worker.share_read, worker.heard_at = None, 0.0, self._clock
            self._unfinished += len(jobs)
            # A file that is most of the work takes most of the cores, or it would end last.
            share = max(jobs[0].entry.work / self.backlog.work_left, 1 / len(self._workers))
            threads = math.ceil(self._pool.cores * share)
            worker.link.send(Task([job.entry for job in jobs], threads, jobs[0].is_retry))

    def _listen(self, seconds: float) -> None:
        began = time.monotonic()
        for link, message in self._pool.listen(seconds):
            self._hear(self._workers[link], message)
        # Time in which the whole scan was suspended is no worker's fault.
        self._clock += min(time.monotonic() - began, _POLL_SECONDS)
        for worker, queries in list(self._asking.items()):
            worker.heard_at = self._clock
            if (answers := self._records.answer(worker, queries)) is not None:
                del self._asking[worker]
                worker.link.send(answers)
        for worker, group in list(self._shared_groups.items()):
            if group.is_awaited:
                worker.heard_at = self._clock
            if group.is_awaited and not group.pending:
                del self._shared_groups[worker]
                worker.link.send(group.outcomes)
        if self._clock - self._checked_at >= _POLL_SECONDS:
            self._checked_at = self._clock
            self._drop_the_silent()

    def _hear(self, worker: _Worker, message: Message) -> None:
        worker.heard_at = self._clock
        if isinstance(message, SetupError):
            raise message
        if isinstance(message, Lost):
            self._lose(worker, str(message))
        elif isinstance(message, Ready):
            self._provenance, worker.is_ready, self._failed_starts = message.provenance, True, 0
            self._idle.append(worker)
        else:
            for finding in message.findings:
                self._take(worker, finding)
            self._follow_up(worker, message)

    def _follow_up(self, worker: _Worker, message: Update) -> None:
        if isinstance(message, Report):
            worker.share_read = message.share_read
        elif isinstance(message, Entering):
            worker.at = message.path
            worker.link.send(next(iter(worker.jobs.values())).fatal.get(message.path))
        elif isinstance(message, HandOver):
            for taker, members in self._shared_groups[worker].divide(message.members):
                taker.helping, taker.heard_at = self._shared_groups[worker], self._clock
                taker.link.send(SharedTask(members))
        else:
            self._records.release(worker)
            if isinstance(message, Question):
                self._asking[worker] = message.queries
            elif isinstance(message, Offer):
                worker.link.send(self._set_aside(worker, message.members))
            elif isinstance(message, Collect):
                self._shared_groups[worker].is_awaited = True
            else:
                self._finish(worker, message)

    def _finish(self, worker: _Worker, message: Done) -> None:
        if worker.helping is not None:
            worker.helping.end(worker, message.outcomes)
        worker.helping = None
        self._idle.append(worker)

    def _set_aside(self, owner: _Worker, members: int) -> int:
        """Idle workers for some of its members. Gives how many those are."""
        if self._pool.size() <= min(self._pool.cores, MOST_THREADS):
            return 0  # its own threads use every core, and at less cost
        self._takers_wanted = members - 1
        count = 0 if self.backlog else min(len(self._idle), members - 1)
        if count:
            self._shared_groups[owner] = SharedGroup([self._idle.popleft() for _ in range(count)])
        return members * count // (count + 1)

    def _take(self, worker: _Worker, finding: Finding) -> None:
        job = worker.jobs[finding.origin]
        if not finding.is_member:
            del worker.jobs[finding.origin]
            self._unfinished -= 1
            self.backlog.work_left -= job.entry.work
            self.work_done += job.entry.work
        elif finding.result.path in job.delivered:
            return
        else:
            job.delivered.add(finding.result.path)
        self._results += self._records.keep(job.entry, finding)

    def _drop_the_silent(self) -> None:
        may_queue = self._pool.may_queue and any(each.is_ready for each in self._workers.values())
        for worker in list(self._workers.values()):
            if not worker.is_ready and may_queue:
                worker.heard_at = self._clock
            limit = self._stall_seconds if worker.is_ready else _START_SECONDS
            is_at_work = worker.jobs or worker.helping or not worker.is_ready
            if is_at_work and self._clock - worker.heard_at > limit:
                self._lose(worker, f"made no progress for {limit:g} s")

    def _lose(self, worker: _Worker, exit_reason: str) -> None:
        worker.link.stop()
        self._records.release(worker)
        self._asking.pop(worker, None)
        if (own := self._shared_groups.pop(worker, None)) is not None:
            self._idle += own.takers
        for group in self._shared_groups.values():
            group.end(worker, None)
        if worker in self._idle:
            self._idle.remove(worker)
        del self._workers[worker.link]
        if not worker.is_ready:
            self._failed_starts += 1
            is_alone = not any(each.is_ready for each in self._workers.values())
            if is_alone and self._failed_starts >= _MOST_FAILED_STARTS:
                fault = SetupError if self._provenance is None else ScanError
                raise fault(f"no worker could start: the last one {exit_reason}")
        reason = f"the decoder {exit_reason}"
        for origin, job in reversed(list(worker.jobs.items())):
            if job.may_go_on(worker.is_alone, worker.at, reason, self._pool.retries):
                self._unfinished -= 1
                self.backlog.put_back(job)
            else:
                self._take(worker, Finding(origin, self._failure(job, reason)))

    def _failure(self, job: PendingFile, reason: str) -> Result:
        assert self._provenance is not None  # a worker that had a job was ready
        path, members = job.entry.path, len(job.delivered) or None
        return Result.failed(
            reason, self._provenance, path=path, file_type="unknown", members=members
        )
