"""What the dispatcher needs of its workers, wherever they run."""

from collections.abc import Iterator
from typing import Protocol

from figleaf.cases.messages import Message


class Link(Protocol):
    """To one worker."""

    def send(self, answer: object) -> None: ...

    def stop(self) -> None: ...


class Crew(Protocol):
    retries: int
    """How often a file is tried again when its worker is lost."""
    cores: int
    """That one file may take."""
    may_queue: bool
    """Whether a new worker may have to wait for room, for any length of time."""

    def size(self) -> int: ...

    def hire(self) -> Link: ...

    def listen(self, seconds: float) -> Iterator[tuple[Link, Message]]:
        """Waits no longer than that for the first message."""

    def close(self) -> None: ...
