"""Counts for Prometheus. No label comes from a caller."""

from collections import Counter as Tally

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from figleaf.options import Unjudged
from figleaf.web.api.messages import Verdict

_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 120)
_VERDICTS = {True: "flagged", False: "clean", None: "none"}


class Metrics:
    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        self._requests = Counter(
            "figleaf_requests", "Requests answered.", ["route", "code"], registry=own
        )
        self._seconds = Histogram(
            "figleaf_request_seconds", "Time to answer.", ["route"], buckets=_SECONDS, registry=own
        )
        self._results = Counter(
            "figleaf_results", "Inputs judged.", ["kind", "status", "verdict"], registry=own
        )
        unjudged = Counter(
            "figleaf_unjudged",
            "Moderations' inputs that were not judged.",
            ["action"],
            registry=own,
        )
        self.unjudged = {action: unjudged.labels(action.value) for action in Unjudged}
        self.lost_workers = Counter("figleaf_lost_workers", "Crashes and hangs.", registry=own)
        self.waiting = Gauge("figleaf_waiting", "Inputs in a queue.", ["queue"], registry=own)

    def note(self, route: str, code: int, seconds: float) -> None:
        self._requests.labels(route, code).inc()
        self._seconds.labels(route).observe(seconds)

    def count(self, verdicts: list[Verdict]) -> None:
        tally = Tally((it.kind, it.status, _VERDICTS[it.flagged]) for it in verdicts)
        for labels, count in tally.items():
            self._results.labels(*labels).inc(count)
