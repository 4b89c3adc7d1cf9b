"""Workers as processes on this machine."""

from collections.abc import Iterator
from multiprocessing.connection import Connection, wait

from figleaf.cases.crew import Link
from figleaf.cases.messages import Brief, Lost, Message
from figleaf.cases.worker import serve
from figleaf.children import Child
from figleaf.settings import usable_cores


class Processes:
    retries, may_queue = 0, False

    def __init__(self, brief: Brief, size: int | None) -> None:
        self.cores = usable_cores()
        self._brief, self._size = brief, size or self.cores
        self._hired: list[Child] = []

    def size(self) -> int:
        return self._size

    def hire(self) -> Link:
        self._hired.append(Child(_work, self._brief))
        return self._hired[-1]

    def listen(self, seconds: float) -> Iterator[tuple[Link, Message]]:
        self._hired = [worker for worker in self._hired if not worker.pipe.closed]
        speaking = wait([worker.pipe for worker in self._hired], seconds)
        for worker in list(self._hired):
            if worker.pipe in speaking:
                yield worker, _receive(worker)

    def close(self) -> None:
        for worker in self._hired:
            worker.process.kill()
        for worker in self._hired:
            worker.stop()


def _receive(worker: Child) -> Message:
    try:
        message: Message = worker.pipe.recv()
    except (EOFError, OSError):
        return Lost(f"crashed ({worker.fate()})")
    return message


def _work(pipe: Connection, brief: Brief) -> None:
    serve(pipe.send, pipe.recv, brief)
