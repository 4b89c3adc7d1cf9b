"""The running totals of a scan, and its closing lines."""

import time
from collections import Counter
from typing import Literal

from figleaf.outputs.wording import clock, counted
from figleaf.results import Result

Outcome = Literal["flagged", "partial", "error", "glimpse", "clean", "skipped"]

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
    return "glimpse" if result.glimpses or result.near_misses else "clean"


class Summary:
    def __init__(self, noun: str) -> None:
        self.noun, self._began = noun, time.monotonic()
        self.outcomes: Counter[Outcome] = Counter()
        self.unread = 0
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
        if result.not_assessed:
            self._not_assessed |= dict.fromkeys(result.not_assessed)
        if result.duration and result.coverage:
            self._effort = result.provenance.effort
            self._video_seconds += result.duration
            self._longest_gap = max(self._longest_gap, result.coverage.longest_gap)

    def lines(self) -> list[str]:
        counts = [f"{n:,} {name}" for key, name in _NAMES.items() if (n := self.outcomes[key])]
        total, seconds = counted(self.outcomes.total(), self.noun), time.monotonic() - self._began
        lines = [f"{total} in {seconds:.1f} s{': ' if counts else ''}{', '.join(counts)}."]
        if partly := self.unread - self.outcomes["partial"] - self.outcomes["error"]:
            lines.append(f"{counted(partly, f'flagged {self.noun}')} could only be partly read.")
        if self._video_seconds:
            lines.append(
                f"{clock(self._video_seconds)} of video at effort {self._effort}; "
                f"the longest gap between looks was {self._longest_gap:.2f} s."
            )
        if self._not_assessed:
            lines.append(f"Not assessed: {', '.join(self._not_assessed)}.")
        return lines
