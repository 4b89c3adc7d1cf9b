"""Makes previews in worker processes, so that a hostile file cannot end the caller."""

from queue import LifoQueue
from typing import Any, Self

from figleaf.errors import PreviewError, SetupError
from figleaf.options import PathName
from figleaf.passwords import read_passwords
from figleaf.processes import Lost, TimedOut, Worker
from figleaf.results import Listed

_WORKERS = 2  # one for the image on show, and one for its keyframes
_SECONDS = 120.0


class Previews:
    """May be shared among threads. `passwords` is a file of those that open encrypted files."""

    def __init__(self, passwords: PathName | None = None) -> None:
        self._passwords = read_passwords(passwords)
        self._workers = [Worker("figleaf.previews.render:serve") for _ in range(_WORKERS)]
        self._free: LifoQueue[Worker] = LifoQueue()
        for worker in self._workers:
            self._free.put(worker)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.close()

    def warm_up(self) -> None:
        """Before the first `show`."""
        for worker in self._workers:
            worker.spawn()

    def show(self, view: str, copies: list[Listed], **arguments: Any) -> Any:
        """`view` is picture, heatmap, clip or passages. Raises `PreviewError`."""
        worker = self._free.get()
        try:
            answer = worker.call((view, copies, self._passwords, arguments), seconds=_SECONDS)
        except TimedOut as why:
            raise PreviewError(f"it {why}") from None
        except Lost as why:
            raise PreviewError(f"the decoder {why}") from None
        except SetupError as error:
            raise PreviewError(str(error)) from None
        finally:
            self._free.put(worker)
        if isinstance(answer, PreviewError):
            raise answer
        return answer
