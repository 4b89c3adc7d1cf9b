"""The verdict on a folder or a container, which is that of the worst file in it."""

from collections import Counter
from typing import Any

from figleaf.results import Result, Status


class Rollup:
    def __init__(self) -> None:
        self._statuses: Counter[Status] = Counter()
        self._undecided = 0
        self._flagged = False
        self._score: float | None = None
        self._worst: tuple[bool, int, float] | None = None
        self._not_assessed: dict[str, None] = {}
        self._reasons: set[str | None] = set()

    def add(self, result: Result, is_counted: bool = True) -> None:
        self._statuses[result.status] += is_counted
        self._undecided += result.flagged is None or result.status != "ok"
        self._flagged |= bool(result.flagged)
        if result.score is not None:
            self._score = max(self._score or 0.0, result.score)
            self._not_assessed |= dict.fromkeys(result.not_assessed)
        if result.rank_score is not None:
            own = (bool(result.flagged), result.severity, result.rank_score)
            self._worst = max(self._worst or own, own)
        if len(self._reasons) < 2:
            self._reasons.add(result.reason)

    def fields(self, gap: tuple[Status, str] | None = None) -> dict[str, Any]:
        """`gap` says why there may be more than was added, and is `skipped` or `error`."""
        total, is_judged = self._statuses.total(), self._score is not None
        unread = self._statuses["partial"] + self._statuses["error"]
        status: Status = "ok" if is_judged else "skipped"
        if unread or (gap and gap[0] == "error"):
            status = "partial" if is_judged else "error"
        reasons = [gap[1]] if gap else []
        if unread:
            reasons.append(f"{unread:,} of its {total:,} files could not be read in full")
        elif self._undecided and is_judged:
            reasons.append(f"{self._undecided:,} of its {total:,} files were skipped")
        elif not is_judged and not gap:
            shared = next(iter(self._reasons)) if len(self._reasons) == 1 else None
            reasons.append(
                "it holds nothing that can be judged" + (f": {shared}" if shared else "")
            )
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
