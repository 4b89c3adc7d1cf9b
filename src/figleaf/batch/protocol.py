"""What a worker and the driver say to each other, and what a pool of workers offers.

The driver speaks only to answer a message that is `AWAITED`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from figleaf.errors import SetupError
from figleaf.options import ScanOptions
from figleaf.processes import Lost
from figleaf.results import Provenance
from figleaf.scanning.hooks import Finding, Query
from figleaf.scanning.walk import Entry


class WorkerConfig(NamedTuple):
    """What a worker starts with."""

    options: ScanOptions
    wants_digests: bool


class Task(NamedTuple):
    entries: list[Entry]
    threads: int
    is_retry: bool
    """The worker then says which member it is at, so that a crash can be put down to one."""


class SharedTask(NamedTuple):
    """Members of another worker's container. The driver does not look into them."""

    members: Sequence[object]


class Ready(NamedTuple):
    """Is answered with a `Task` or a `SharedTask`."""

    provenance: Provenance


class Report(NamedTuple):
    findings: list[Finding]
    share_read: float


class Question(NamedTuple):
    """Is answered with a `CacheEntry` for each query."""

    findings: list[Finding]
    queries: list[Query]


class Entering(NamedTuple):
    """Is answered with the reason why this path must not be read, or with None."""

    findings: list[Finding]
    path: str | None


class Offer(NamedTuple):
    """Is answered with how many of these members it is to send in a `HandOver`, if any."""

    findings: list[Finding]
    members: int


class HandOver(NamedTuple):
    findings: list[Finding]
    members: Sequence[object]


class Collect(NamedTuple):
    """Is answered with the outcome of each member that it handed over, or None for one."""

    findings: list[Finding]


class Done(NamedTuple):
    """Is answered as `Ready` is."""

    findings: list[Finding]
    outcomes: Sequence[object] = ()
    """Of a `SharedTask`."""


Update = Report | Question | Entering | Offer | HandOver | Collect | Done
Message = Ready | Update | Lost | SetupError
"""`Lost` is said for a worker that has died."""
AWAITED = (Ready, Question, Entering, Offer, Collect, Done)


class WorkerHandle(Protocol):
    """To one worker."""

    def send(self, answer: object) -> None: ...

    def stop(self) -> None: ...


class WorkerPool(Protocol):
    retries: int
    """How often a file is tried again when its worker is lost."""
    cores: int
    """That one file may take."""
    may_queue: bool
    """Whether a new worker may have to wait for room, for any length of time."""

    def size(self) -> int: ...

    def spawn(self) -> WorkerHandle: ...

    def listen(self, seconds: float) -> Iterator[tuple[WorkerHandle, Message]]:
        """Waits no longer than that for the first message."""

    def close(self) -> None: ...
