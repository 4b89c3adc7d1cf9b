"""What runs inside a worker: one `Pipeline`, one task at a time."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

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
    WorkerConfig,
)
from figleaf.errors import SetupError
from figleaf.processes import Heartbeat
from figleaf.scanning.hooks import CacheEntry, Finding, Query, ScanHooks


def serve(
    send: Callable[[Message], None], receive: Callable[[], Any], worker_config: WorkerConfig
) -> None:
    from figleaf.scanning.item import Item
    from figleaf.scanning.pipeline import Pipeline
    from figleaf.scanning.sharing import SharedMember, scan_shared

    try:
        pipeline = Pipeline(worker_config.options)
    except SetupError as error:
        send(error)
        return
    send(Ready(pipeline.provenance))
    while True:
        task: Task | SharedTask = receive()
        hooks = WorkerHooks(send, receive, worker_config.wants_digests, task)
        if isinstance(task, SharedTask):
            members = cast(Sequence[SharedMember | None], task.members)
            scan = partial(pipeline.scan_items, hooks=hooks, threads=1)
            send(Done([], scan_shared(members, scan, hooks)))
            continue
        items = [Item.at(entry.path, entry.location, entry.problem) for entry in task.entries]
        for finding in pipeline.scan_items(items, hooks, task.threads):
            hooks.add(finding)
        send(Done(hooks.take()))


class WorkerHooks(ScanHooks):
    """Leaves the records to the driver, and sends it findings a few at a time."""

    def __init__(
        self,
        send: Callable[[Message], None],
        receive: Callable[[], Any],
        wants_digests: bool,
        task: Task | SharedTask,
    ) -> None:
        self._send, self._receive = send, receive
        is_retry = isinstance(task, Task) and task.is_retry
        self.wants_digests, self.wants_one_at_a_time = wants_digests, is_retry
        self._findings: list[Finding] = []
        self._share = 0.0
        self._heartbeat = Heartbeat(lambda share: send(Report(self.take(), share)))
        self._has_entered = isinstance(task, SharedTask)  # a crash is its owner's to look into
        self._may_offer = isinstance(task, Task) and not is_retry
        self._speaking = self._heartbeat.speaking  # any decoding thread may report

    def add(self, finding: Finding) -> None:
        with self._speaking:
            self._findings.append(finding)
        self.progress(self._share)

    def take(self) -> list[Finding]:
        findings, self._findings = self._findings, []
        return findings

    def progress(self, share: float) -> None:
        self._share = share
        self._heartbeat(share)

    def recall(self, queries: list[Query]) -> list[CacheEntry]:
        with self._speaking:
            self._send(Question(self.take(), queries))
            return list(self._receive())

    def enter(self, path: str | None, is_container: bool) -> str | None:
        if not self.wants_one_at_a_time and (self._has_entered or not is_container):
            return None
        self._has_entered = True
        with self._speaking:
            self._send(Entering(self.take(), path))
            reason: str | None = self._receive()
            return reason

    def offer(self, count: int) -> int:
        if not self._may_offer:
            return 0
        with self._speaking:
            self._send(Offer(self.take(), count))
            return int(self._receive())

    def hand_over(self, members: Sequence[object]) -> None:
        self._may_offer = False  # of a container among the members that it keeps
        with self._speaking:
            self._send(HandOver(self.take(), members))

    def collect(self) -> Sequence[object]:
        self._may_offer = True
        with self._speaking:
            self._send(Collect(self.take()))
            return list(self._receive())
