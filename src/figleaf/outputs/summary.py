"""The running totals of a scan, and its closing lines."""

import time
from collections import Counter
from typing import Literal

from figleaf.outputs.formatting import clock, counted
from figleaf.results import Result

Outcome = Literal["flagged", "partial", "error", "glimpse", "clean", "skipped"]

_MOST_TYPES = 30
_NAMES: dict[Outcome, str] = {
    "flagged": "flagged",
    "glimpse": "with only a glimpse",
    "clean": "clean",
    "partial": "partly read",
    "error": "unreadable",
    "skipped": "skipped",
}


def outcome(result: Result) -> Outcome:
    if result.flagged:
        return "flagged"
    if result.status != "ok":
        return result.status
    if result.flagged is None:  # a container, with something in it that was skipped
        return "skipped"
    return "glimpse" if result.glimpses or result.near_misses else "clean"


class Summary:
    def __init__(self, noun: str, is_timed: bool = True) -> None:
        self.noun, self._began = noun, time.monotonic() if is_timed else None
        self.not_examined: Counter[str] = Counter()
        self.on_disk = 0
        self._containers = self._alerts = self._gone = 0
        self.outcomes: Counter[Outcome] = Counter()
        self.unread = self.outdated = 0
        self._video_seconds = 0.0
        self._longest_gap = 0.0
        self._effort = ""
        self._not_assessed: dict[str, None] = {}

    @property
    def all_clean(self) -> bool:
        return self.outcomes.keys() <= {"clean", "glimpse"}

    def add(self, result: Result) -> None:
        self.outcomes[outcome(result)] += 1
        self.unread += result.status in ("partial", "error")
        self.on_disk += 1 if "!/" in (result.path or "") else 1 - (result.members or 0)
        self._containers += bool(result.members)
        self._alerts += bool(result.alerts)
        self._gone += result.presence == "gone"
        if (review := result.review) and review.is_outdated:
            self.outdated += bool(review.verdict or review.has_own_segments)
        if result.file_type:
            self.not_examined[result.file_type] += 1
        if result.not_assessed:
            self._not_assessed |= dict.fromkeys(result.not_assessed)
        if result.duration and result.coverage:
            self._effort = result.provenance.effort
            self._video_seconds += result.duration
            self._longest_gap = max(self._longest_gap, result.coverage.longest_gap)

    def lines(self) -> list[str]:
        counts = [f"{n:,} {name}" for key, name in _NAMES.items() if (n := self.outcomes[key])]
        total = counted(self.outcomes.total(), self.noun)
        taken = "" if self._began is None else f" in {time.monotonic() - self._began:.1f} s"
        lines = [f"{total}{taken}{': ' if counts else ''}{', '.join(counts)}."]
        if self._alerts:
            lines.append(f"ALERT: {counted(self._alerts, 'file')} matched an alert hash set.")
        if self.outdated:
            files = counted(self.outdated, "file")
            lines.append(f"Outdated decisions: {files} with findings added since review.")
        if self._containers:
            inside = self.outcomes.total() - self.on_disk
            lines.append(
                f"Of those, {inside:,} came out of {counted(self._containers, 'container')}."
            )
        if self._gone:
            lines.append(f"No longer there at the last scan: {counted(self._gone, 'file')}.")
        if partly := self.unread - self.outcomes["partial"] - self.outcomes["error"]:
            lines.append(f"{counted(partly, f'flagged {self.noun}')} could only be partly read.")
        if self.not_examined and self.noun == "file":
            lines.append(f"Not examined: {_by_type(self.not_examined)}.")
        if self._video_seconds:
            lines.append(
                f"{clock(self._video_seconds)} of video at effort {self._effort}; "
                f"the longest gap between sampled frames was {self._longest_gap:.2f} s."
            )
        if self._not_assessed:
            lines.append(f"Not assessed: {', '.join(self._not_assessed)}.")
        return lines


def _by_type(counts: Counter[str]) -> str:
    ordered = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    parts = [f"{count:,} {name}" for name, count in ordered[:_MOST_TYPES]]
    if rest := ordered[_MOST_TYPES:]:
        parts.append(f"{sum(count for _, count in rest):,} of {counted(len(rest), 'other type')}")
    return ", ".join(parts)
