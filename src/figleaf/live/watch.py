"""`figleaf.watch`: any number of sources, one set of models, one stream of events."""

import os
import threading
from collections.abc import Generator, Iterable
from contextlib import suppress
from queue import Empty, Full, Queue
from typing import Unpack

from figleaf.errors import SetupError
from figleaf.live.events import Event
from figleaf.live.stream import StreamWatch
from figleaf.media.stream.addresses import Origin, StreamAddress, read_addresses
from figleaf.media.stream.certificates import read_certificates
from figleaf.options import ScanOptions
from figleaf.policy import Policy
from figleaf.scanning.keywords import FlagKeywords, checked_options
from figleaf.scanning.pipeline import Pipeline

Source = str | os.PathLike[str]

_MOST_WAITING = 10_000
_POLL_SECONDS = 0.1
_STOP_SECONDS = 2.0


@checked_options
def watch(
    sources: Source | Iterable[Source] = (),
    policy: Policy | Source | None = None,
    *,
    retries: int | None = None,
    source_file: Source | Iterable[Source] = (),
    ca_file: Source | None = None,
    **options: Unpack[FlagKeywords],
) -> Generator[Event, None, None]:
    """Events until every source has ended. Closing the iterator stops the watch.

    `retries` limits the attempts in a row to connect again. `source_file` lists more sources, one
    a line. `ca_file` holds certificates to trust beside the system's. The other options are
    `Scanner`'s. On Ctrl-C, open scenes get their `end` before it is raised.
    """
    addresses = [StreamAddress.of(each) for each in _listed(sources)]
    addresses += (each for path in _listed(source_file) for each in read_addresses(path))
    if not addresses or sum(it.origin is Origin.STANDARD_INPUT for it in addresses) > 1:
        raise SetupError("name at least one source, and standard input at most once")
    if retries is not None and retries < 0:
        raise SetupError(f"retries must be at least 0, not {retries}")
    certificates = "" if ca_file is None else read_certificates(os.fspath(ca_file))
    policy = Policy.of(policy)
    pipeline = Pipeline(ScanOptions(policy=policy, **options))
    if pipeline.model_set.shots is not None:
        raise SetupError(
            "a shot model needs seconds of later frames, so it cannot be used on live video"
        )
    pipeline.ensemble.warm_up()
    return _events(addresses, pipeline, policy.text, certificates, retries)


def _listed(names: Source | Iterable[Source]) -> list[str]:
    return [os.fspath(it) for it in ([names] if isinstance(names, str | os.PathLike) else names)]


def _events(
    addresses: list[StreamAddress],
    pipeline: Pipeline,
    judges_text: bool,
    certificates: str,
    retries: int | None,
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
        StreamWatch(address, number, pipeline, judges_text, tell)
        for number, address in enumerate(addresses)
    )
    threads = [
        threading.Thread(target=each.run, args=(certificates, retries, stopping), daemon=True)
        for each in watches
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
