"""The driver's answers about files: from the hash sets, the case, and who is judging what."""

from collections.abc import Callable, Hashable, Iterable, Sequence

from figleaf.case.alerts import merged
from figleaf.case.writer import CaseWriter
from figleaf.results import Result
from figleaf.scanning.hooks import CacheEntry, Digests, Finding, Listing, Query
from figleaf.scanning.walk import Entry


class Deduplicator:
    def __init__(
        self,
        listings: Sequence[Callable[[Digests], Listing]],
        has_passwords: bool,
        are_lines_stale: bool,
    ) -> None:
        self.case: CaseWriter | None = None
        self._listings, self._has_passwords = listings, has_passwords
        self._are_lines_stale = are_lines_stale
        self._claims: dict[Hashable, set[bytes]] = {}
        self._claimed: set[bytes] = set()

    def unchanged(self, entry: Entry) -> Iterable[Result] | None:
        """The case's results for this file, if they still hold."""
        return self.case.unchanged(entry, self._holds) if self.case else None

    def answer(self, worker: Hashable, queries: list[Query]) -> list[CacheEntry] | None:
        """None while another worker is judging one of them. Nobody asks with a claim in hand,
        so two never wait for each other."""
        wanted = {query.content for query in queries if query.is_worth_waiting}
        if not self._claimed.isdisjoint(wanted):
            return None
        answers = [self._recall(query) for query in queries]
        if self.case is not None:
            self._claims[worker] = {
                query.content
                for query, (listing, verdict) in zip(queries, answers, strict=True)
                if query.content in wanted and query.content and not (verdict or listing.ignored_by)
            }
            self._claimed |= self._claims[worker]
        return answers

    def release(self, worker: Hashable) -> None:
        self._claimed -= self._claims.pop(worker, set())

    def keep(self, entry: Entry, finding: Finding) -> list[Result]:
        return self.case.keep(entry, finding) if self.case else [finding.result]

    def listing(self, digests: Digests) -> Listing:
        """An alert, even one from an earlier run, outranks an ignore set."""
        alerts, ignored_by = [], None
        for listing in self._listings:
            found = listing(digests)
            alerts += found.alerts
            ignored_by = ignored_by or found.ignored_by
        if self.case and (kept := self.case.alerts_of(digests.sha256)):
            alerts = merged(alerts, kept)
        return Listing(alerts, None if alerts else ignored_by)

    def _recall(self, query: Query) -> CacheEntry:
        verdict = self.case.verdict(query.content) if self.case and query.content else None
        return CacheEntry(self.listing(query.digests), verdict)

    def _holds(self, result: Result) -> bool:
        # The case knows nothing of which passwords were tried, not even a hash.
        if self._has_passwords and (result.file_type or "").startswith("encrypted"):
            return False
        if self._are_lines_stale and result.password_line:
            return False
        if not (result.md5 and result.sha1 and result.sha256):
            return True
        alerts, ignored_by = self.listing(Digests(result.md5, result.sha1, result.sha256))
        return ignored_by == result.ignored_by and set(alerts) == set(result.alerts)
