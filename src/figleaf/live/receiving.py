"""Reads a source on a thread of its own, so that a silent one holds nothing else up."""

import threading
from collections import deque
from typing import NamedTuple

from figleaf.media.faults import NotMedia
from figleaf.media.live.addresses import Address
from figleaf.media.live.connections import Arrival, Dropped, arrivals

_MOST_WAITING, _MOST_WAITING_BYTES = 1000, 32 << 20
_PAUSES = (0.5, 1.0, 2.0, 2.0, 5.0)


class Closing(NamedTuple):
    """Of one connection."""

    reason: str | None
    """None if the source came to its end."""
    is_final: bool


class Receiver:
    def __init__(self, address: Address, retries: int | None, stopping: threading.Event) -> None:
        self._address, self._retries, self._stopping = address, retries, stopping
        self._waiting: deque[Arrival | Closing] = deque()
        self._bytes, self._changed = 0, threading.Condition()
        threading.Thread(target=self._run, daemon=True).start()

    @property
    def is_dry(self) -> bool:
        return not self._waiting

    def take(self, seconds: float) -> Arrival | Closing | None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._waiting, seconds):
                return None
            item = self._waiting.popleft()
            self._bytes -= item.size if isinstance(item, Arrival) else 0
            self._changed.notify()
            return item

    def _put(self, item: Arrival | Closing) -> None:
        """Waits for room: a file that is replayed comes faster than any camera."""
        with self._changed:
            while len(self._waiting) >= _MOST_WAITING or self._bytes >= _MOST_WAITING_BYTES:
                if self._stopping.is_set():
                    return
                self._changed.wait(0.25)
            self._waiting.append(item)
            self._bytes += item.size if isinstance(item, Arrival) else 0
            self._changed.notify()

    def _run(self) -> None:
        failures = 0
        while not self._stopping.is_set():
            try:
                for arrival in arrivals(self._address):
                    if self._stopping.is_set():
                        return
                    failures *= not arrival.size
                    self._put(arrival)
                closing = Closing(None, True)
            except Dropped as why:
                closing = Closing(str(why), self._retries is not None and failures >= self._retries)
            except Exception as why:  # its type alone, since its message may hold the address
                closing = Closing(
                    str(why) if isinstance(why, NotMedia) else type(why).__name__, True
                )
            self._put(closing)
            if closing.is_final:
                return
            self._stopping.wait(_PAUSES[min(failures, len(_PAUSES) - 1)])
            failures += 1
