"""Adds up the passages of one text, or of a subtitle track, to its findings and its verdict."""

import heapq
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from figleaf.media.text.passages import TextSpan
from figleaf.models.text.base import Doubles
from figleaf.models.text.language import UNKNOWN_WORDS, LanguageIssue
from figleaf.models.text.unknown_words import is_data
from figleaf.results import Passage, Result
from figleaf.timeline.scores import discounted, probability

MOST_PASSAGES = 1000
_LONG_RUN = 20  # words: a motto or a list of names does not spoil a book
_MOST_UNJUDGED = 1 / 3
_FEW_CHARACTERS = 200
_LEAST_SCORE = 1e-4  # 0 is for text without words

Fields = dict[str, Any]


class TextGap(NamedTuple):
    """What the model could not judge."""

    issue: LanguageIssue
    start: int
    share: float
    """Of the text's words."""


class TextFindings(NamedTuple):
    score: float | None
    """0 where there are no words, and None where none could be judged."""
    passages: list[Passage]
    near_misses: list[Passage]
    gap: TextGap | None
    unjudged: Sequence[int] = ()
    """In a subtitle track, where each passage begins that the model could not judge."""


class FindingsBuilder:
    def __init__(self, limit: float, is_track: bool) -> None:
        """`limit` is the threshold, as log-odds. A track's every cue is listed, since copies and
        skip lists are made from them."""
        self._is_track, self._unjudged = is_track, list[int]()
        self._limit, self._best = limit, -math.inf
        self._passages = self._words = self._run = 0
        self._over_limit: list[tuple[float, int, TextSpan]] = []
        self._issues: dict[LanguageIssue, list[int]] = {}
        """For each issue, its words and where it first arose."""
        self._gap: int | None = None
        self._few: list[tuple[TextSpan, float, int]] | None = []
        """The passages with a language issue, while they are short in all."""

    def add(self, span: TextSpan, odds: float, words: int, issue: LanguageIssue | None) -> None:
        if not words:
            if not is_data(span.text):
                return
            odds, words, issue = -math.inf, 1 + len(span.text) // 12, UNKNOWN_WORDS
        self._words += words
        is_over = odds >= self._limit
        if issue is None:
            self._run = 0
            self._passages += 1
            self._best = max(self._best, odds)
            if is_over:
                has_room = self._is_track or len(self._over_limit) < MOST_PASSAGES
                push = heapq.heappush if has_room else heapq.heappushpop
                push(self._over_limit, (odds, -self._words, span))
            return
        if self._is_track:
            self._unjudged.append(span.start)
        self._issues.setdefault(issue, [0, span.start])[0] += words
        self._run += words * issue.is_firm
        if self._gap is None and (is_over or self._run >= _LONG_RUN):
            self._gap = span.start
        if self._few is not None:
            self._few.append((span, odds, words))
            if sum(len(each.text) for each, _, _ in self._few) > _FEW_CHARACTERS:
                self._few = None

    def recheck_short_text(self, can_be_judged: Callable[[str], bool]) -> None:
        """The passages are asked about together, as each cue of a foreign video is a few words."""
        if not self._few or not self._find_gap():
            return
        if can_be_judged("\n".join(span.text for span, _, _ in self._few)):
            few, self._few, self._issues, self._gap = self._few, [], {}, None
            self._words -= sum(words for _, _, words in few)
            for span, odds, words in few:
                self.add(span, odds, words, None)

    def findings(self, report: Callable[[TextSpan, float], Passage]) -> TextFindings:
        gap = self._find_gap() if self._issues else None
        if not self._passages:
            return TextFindings(None if gap else 0.0, [], [], gap, self._unjudged)
        over_limit = sorted(self._over_limit, reverse=True)
        odds = discounted([it[0] for it in over_limit] or [self._best], self._passages, self._words)
        passages: list[Passage] = []
        near_misses: list[Passage] = []
        # In the order of the text.
        for (_, _, span), own in sorted(
            zip(over_limit, odds, strict=False), key=lambda p: -p[0][1]
        ):
            found = passages if own >= self._limit else near_misses
            found.append(report(span, score_of(own)))
        return TextFindings(score_of(odds[0]), passages, near_misses, gap, self._unjudged)

    def _find_gap(self) -> TextGap | None:
        share = sum(words for words, _ in self._issues.values()) / self._words
        if self._gap is None and share <= _MOST_UNJUDGED:
            return None
        # Short passages of a foreign text are often too short to name its language.
        issue = max(self._issues, key=lambda issue: (bool(issue.language), self._issues[issue]))
        return TextGap(issue, self._issues[issue][1] if self._gap is None else self._gap, share)


def score_of(log_odds: float | Doubles) -> Any:
    """To four decimals, and above 0. Gives a float for a float, and a list for an array."""
    return probability(log_odds).round(4).clip(_LEAST_SCORE).tolist()


def text_verdict(found: TextFindings, errors: Sequence[str] = ()) -> Fields:
    score, passages, near_misses, gap, _ = found
    reasons = [gap_reason(gap), *errors] if gap else errors
    if reasons and not passages and (not score or (gap and gap.share > 0.5)):
        reason = "; ".join(reasons)
        return {"kind": "text", "status": "skipped", "reason": reason, "near_misses": near_misses}
    fields: Fields = {"kind": "text", "status": "ok", "flagged": False, "score": 0.0}
    if reasons:
        fields |= {"status": "partial", "reason": "; ".join(reasons), "flagged": None}
    add_findings(fields, found)
    return fields


def add_findings(fields: Fields, found: TextFindings) -> None:
    """Adds one text track's findings to the fields of a result of any kind."""
    fields["score"] = max(fields["score"], found.score or 0.0)
    if found.near_misses:
        fields["near_misses"] = [*fields.get("near_misses", ()), *found.near_misses]
    if found.passages:
        severity, score = max((passage.severity, passage.score) for passage in found.passages)
        worst = severity, round(1 + math.log(score), 4)  # on the scale of a segment's rank score
        if fields.get("rank_score") is not None:
            worst = max(worst, (fields["severity"], fields["rank_score"]))
        fields["severity"], fields["rank_score"] = worst
        fields |= {"flagged": True, "passages": [*fields.get("passages", ()), *found.passages]}


def row_verdict(columns: dict[str, Result], fault: str | None) -> Result:
    """That of its worst column. It is clean only if they all are."""
    worst = max(columns.values(), key=lambda it: (bool(it.flagged), it.score or 0))
    reasons = [f"column {name!r}: {it.reason}" for name, it in columns.items() if it.reason]
    reasons += [fault] if fault else []
    if not reasons and not any(it.passages or it.near_misses for it in columns.values()):
        return worst
    fields: Fields = {
        field: [
            passage.model_copy(update={"column": name})
            for name, result in columns.items()
            for passage in getattr(result, field)
        ]
        for field in ("passages", "near_misses")
    }
    if reasons:
        fields |= {"reason": "; ".join(reasons), "flagged": worst.flagged or None}
        fields |= {"status": "partial"} if worst.score else {"status": "skipped", "score": None}
    return worst.model_copy(update=fields)


def gap_reason(gap: TextGap) -> str:
    part = "it"
    if gap.share < 1:
        part = f"{min(max(gap.share, 0.01), 0.99):.0%} of it (see character {gap.start:,})"
    if gap.issue.language:
        return f"{part} is in a language that the model cannot judge ({gap.issue.language})"
    return f"{part} has too many words that the model does not know; it may be in another language"
