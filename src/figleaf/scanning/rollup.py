"""The verdict on a folder or a container, which is that of the worst file in it."""

from collections import Counter
from typing import Any

from figleaf.results import Result, Status


class Rollup:
    def __init__(self, own: Result | None = None) -> None:
        """`own` is the verdict on a container that is a picture, video or text as well."""
        self._own = own
        self._first_undecided: Result | None = None
        self._statuses: Counter[Status] = Counter()
        self._undecided = 0
        self._flagged = False
        self._score: float | None = None
        self._worst: tuple[bool, int, float] | None = None
        self._not_assessed: dict[str, None] = {}
        self._reasons: set[str | None] = set()
        if own is not None:
            self._add_findings(own)

    @property
    def is_own_flagged(self) -> bool:
        return self._own is not None and bool(self._own.flagged)

    def add(self, result: Result, is_counted: bool = True) -> None:
        self._statuses[result.status] += is_counted
        if result.flagged is None or result.status != "ok":
            self._undecided += 1
            self._first_undecided = self._first_undecided or result
        if len(self._reasons) < 2:
            self._reasons.add(result.reason)
        self._add_findings(result)

    def _add_findings(self, result: Result) -> None:
        self._flagged |= bool(result.flagged)
        if result.score is not None:
            self._score = max(self._score or 0.0, result.score)
            self._not_assessed |= dict.fromkeys(result.not_assessed)
        if result.rank_score is not None:
            own = (bool(result.flagged), result.severity, result.rank_score)
            self._worst = max(self._worst or own, own)

    def fields(self, gap: tuple[Status, str] | None = None) -> dict[str, Any]:
        """`gap` says why there may be more than was added, and is `skipped` or `error`."""
        own, is_judged = self._own, self._score is not None
        is_unread = self._statuses["partial"] or self._statuses["error"]
        status: Status = "ok" if is_judged else "skipped"
        if (gap and gap[0] == "error") or (own and own.status in ("partial", "error")):
            status = "partial" if is_judged else "error"
        elif is_unread:  # what a search finds in a file of no known type may be noise
            status = "partial" if is_judged else "skipped" if own else "error"
        elif own and own.status == "skipped" and not self._flagged:
            status = "skipped"  # a harmless cover says nothing of the song
        reasons = [own.reason] if own and own.reason else []
        if own and own.status == "skipped" and is_judged:
            reasons = [f"apart from the files in it, {own.reason}"]
        reasons += [gap[1]] if gap else []
        reasons += filter(None, [self._naming_first() if own else self._counting(gap is not None)])
        _, severity, rank_score = self._worst or (False, 0, None)
        return {
            "status": status,
            "reason": "; ".join(reasons) or None,
            "flagged": self._flagged or (None if reasons else False),
            "score": self._score,
            "severity": severity,
            "rank_score": rank_score,
            "not_assessed": list(self._not_assessed),
        }

    def _counting(self, has_gap: bool) -> str | None:
        total, is_judged = self._statuses.total(), self._score is not None
        if unread := self._statuses["partial"] + self._statuses["error"]:
            return f"{unread:,} of its {total:,} files could not be read in full"
        if self._undecided and is_judged:
            return f"{self._undecided:,} of its {total:,} files were skipped"
        if is_judged or has_gap:
            return None
        shared = next(iter(self._reasons)) if len(self._reasons) == 1 else None
        return "it holds nothing that can be judged" + (f": {shared}" if shared else "")

    def _naming_first(self) -> str | None:
        if (first := self._first_undecided) is None:
            return None
        name = (first.path or "").rpartition("!/")[2]
        place = "" if first.offset is None else f" at byte {first.offset:,}"
        more = f" (and {self._undecided - 1:,} more)" if self._undecided > 1 else ""
        return f"it holds {name}{place}{more}, which was not judged in full: {first.reason}"
