"""`figleaf.watch`: any number of sources, one set of models, one stream of events."""

import os
import threading
from collections.abc import Generator, Iterable
from contextlib import suppress
from queue import Empty, Full, Queue
from typing import Any

from figleaf.errors import SetupError
from figleaf.live.events import Event
from figleaf.live.stream import StreamWatch
from figleaf.media.live.addresses import Address
from figleaf.policy import Policy
from figleaf.scanning.scanner import Scanner

Source = str | os.PathLike[str]

_MOST_WAITING = 10_000
_POLL_SECONDS = 0.1
_STOP_SECONDS = 2.0


def watch(
    sources: Source | Iterable[Source],
    policy: Policy | Source | None = None,
    *,
    retries: int | None = None,
    **settings: Any,
) -> Generator[Event, None, None]:
    """Events until every source has ended. Closing the iterator stops the watch.

    `settings` are `Scanner`'s model, alone, device, runtime and precision. `retries` limits the
    attempts in a row to connect again. On Ctrl-C, open scenes get their `end` before it is raised.
    """
    written = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    addresses = [Address.of(os.fspath(each)) for each in written]
    if not addresses or written.count("-") > 1:
        raise SetupError("name at least one source, and standard input at most once")
    scanner = Scanner(policy, **settings)
    if scanner.lineup.shots is not None:
        raise SetupError("a shot model looks seconds ahead, so it cannot be used on live video")
    scanner.panel.warm_up()
    return _events(addresses, scanner, retries)


def _events(
    addresses: list[Address], scanner: Scanner, retries: int | None
) -> Generator[Event, None, None]:
    events: Queue[Event] = Queue(_MOST_WAITING)
    stopping = threading.Event()

    def tell(event: Event) -> None:
        while True:
            with suppress(Full):
                return events.put(event, timeout=_POLL_SECONDS)
            if stopping.is_set():
                return None

    watches = (
        StreamWatch(address, number, scanner, tell) for number, address in enumerate(addresses)
    )
    threads = [
        threading.Thread(target=each.run, args=(retries, stopping), daemon=True) for each in watches
    ]

    def until_all_end() -> Generator[Event, None, None]:
        while any(thread.is_alive() for thread in threads) or not events.empty():
            with suppress(Empty):
                yield events.get(timeout=_POLL_SECONDS)

    def stop() -> None:
        stopping.set()
        for thread in threads:
            thread.join(_STOP_SECONDS)

    for thread in threads:
        thread.start()
    try:
        yield from until_all_end()
    except KeyboardInterrupt:
        stop()
        while not events.empty():
            yield events.get()
        raise
    finally:
        stop()
