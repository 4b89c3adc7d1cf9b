"""Judges text, passage by passage."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache, partial
from itertools import chain, compress
from typing import Self

from figleaf.media.contents import Contents, TextTrack
from figleaf.media.errors import NotMedia
from figleaf.media.text.encoded import holds_encoded_file
from figleaf.media.text.passages import TextSpan, cut, is_one_passage
from figleaf.models.resolve import ModelSet
from figleaf.models.text.base import TextScores
from figleaf.models.text.language import UNKNOWN_WORDS, UNSURE
from figleaf.models.text.load import load_text_model
from figleaf.options import TEXT_LABEL, Effort
from figleaf.policy import Policy
from figleaf.results import FailedStatus, ModelId, Passage, Provenance, Result
from figleaf.scanning.labels import text_policy
from figleaf.scanning.text.findings import (
    Fields,
    FindingsBuilder,
    TextFindings,
    add_findings,
    gap_reason,
    score_of,
    text_verdict,
)
from figleaf.version import __version__

_CHARACTERS_AT_ONCE = 1 << 17
_TEXTS_AT_ONCE = 2048
_FEW_WORDS = 20
_RESULTS_KEPT = 20_000
_ENCODED_FILE = "it holds an encoded file, which only a scan of files can judge"


class TextScanner:
    def __init__(
        self, policy: Policy, model_set: ModelSet, effort: Effort = Effort.STANDARD
    ) -> None:
        self._folder, self._effort = model_set.text, effort
        self._policy, self._judges_files = text_policy(model_set, policy), policy.text
        self._severity = (self._policy.severity or {})[TEXT_LABEL]
        threshold = self._policy.thresholds[TEXT_LABEL]
        self._limit = math.log(threshold / (1 - threshold)) if threshold < 1 else math.inf
        self._clean = lru_cache(_RESULTS_KEPT)(self._clean_result)
        self._load = cache(partial(load_text_model, self._folder))
        if model_set.is_text_named:  # its faults must show before any scanning
            self._load()

    def at_effort(self, effort: Effort) -> Self:
        other = copy.copy(self)
        other._effort, other._clean = effort, lru_cache(_RESULTS_KEPT)(other._clean_result)
        vars(other).pop("provenance", None)
        return other

    @cached_property
    def provenance(self) -> Provenance:
        return Provenance(
            version=__version__,
            models=[ModelId(name=self._folder.config.name, sha256=self._folder.sha256())],
            calibrated=True,
            policy_sha256=self._policy.sha256(),
            effort=self._effort.value,
            fps=None,
            runtime="onnxruntime",
            device="cpu",
            precision="f32",
        )

    def judge_strings(self, texts: Sequence[str], path: str | None = None) -> list[Result]:
        """Most posts are one clean passage. Those need no builder, and share their results."""
        results: list[Result | None] = [None] * len(texts)
        for place in compress(range(len(texts)), map(holds_encoded_file, texts)):
            verdict = text_verdict(next(self._judge([cut(texts[place])], None)), [_ENCODED_FILE])
            results[place] = Result(path=path, provenance=self.provenance, **verdict)
        short = [at for at, text in enumerate(texts) if is_one_passage(text) and not results[at]]
        for start in range(0, len(short), _TEXTS_AT_ONCE):
            places = short[start : start + _TEXTS_AT_ONCE]
            odds, words, issues = self._read([texts[place] for place in places])
            is_clean = (odds < self._limit) & (words > 0)
            is_clean[list(issues)] = False
            for place, score in compress(
                zip(places, score_of(odds), strict=True), is_clean.tolist()
            ):
                results[place] = self._clean(score, path)
        others = self._judge(
            (cut(text) for text, result in zip(texts, results, strict=True) if result is None), None
        )
        return [self._result(next(others), path) if found is None else found for found in results]

    def failure(
        self, reason: str, path: str | None = None, status: FailedStatus = "error"
    ) -> Result:
        return Result.failed(reason, self.provenance, status=status, kind="text", path=path)

    def _clean_result(self, score: float, path: str | None) -> Result:
        return self._result(TextFindings(score, [], [], None), path)

    def _result(self, found: TextFindings, path: str | None) -> Result:
        return Result(path=path, provenance=self.provenance, **text_verdict(found))

    def judge_tracks(self, contents: Contents) -> Iterator[tuple[TextTrack, TextFindings]]:
        """The one route from a file's words to passages. What cannot be judged in a numbered
        track is added to the contents' errors."""
        for text_track in (
            chain(contents.text_tracks, contents.captions) if self._judges_files else ()
        ):
            found = next(self._judge([text_track.spans], text_track.track))
            if found.gap and text_track.track is not None:
                contents.errors.add(f"subtitle track {text_track.track}: {gap_reason(found.gap)}")
            yield text_track, found

    def judge_text_file(self, contents: Contents) -> Fields:
        if not self._judges_files:
            raise NotMedia("text, which the policy leaves out")
        [(_, found)] = self.judge_tracks(contents)
        return text_verdict(found, contents.errors.reasons)

    def judge_with_pictures(
        self, contents: Contents, picture_verdict: Callable[[], Fields], provenance: Provenance
    ) -> Fields:
        """The verdict on an image or a video, with that on its words added. `picture_verdict` is
        called once the contents' errors are complete, and `provenance` names its models."""
        findings = [found for _, found in self.judge_tracks(contents)]
        fields = picture_verdict()
        for found in findings:
            add_findings(fields, found)
        if findings:
            models = [*provenance.models, *self.provenance.models]
            fields["provenance"] = provenance.model_copy(update={"models": models})
        if not self._judges_files and (contents.text_subtitles or any(contents.captions)):
            fields["not_assessed"] = ["subtitles"]
        else:
            others = ["picture subtitles"] * bool(contents.picture_subtitles)
            fields["not_assessed"] = list(dict.fromkeys(others + contents.not_assessed))
        return fields

    def _judge(
        self, texts: Iterable[Iterable[TextSpan]], track: int | None
    ) -> Iterator[TextFindings]:
        """Batches run across texts, so that short ones and long ones cost the same by the word."""
        conclude = partial(self._conclude, track)
        batch: list[tuple[FindingsBuilder, TextSpan]] = []
        complete: list[FindingsBuilder] = []
        size = 0
        for spans in texts:
            builder = FindingsBuilder(self._limit, is_track=track is not None)
            for span in spans:
                batch.append((builder, span))
                if (size := size + len(span.text)) >= _CHARACTERS_AT_ONCE:
                    self._score(batch)
                    yield from map(conclude, complete)
                    batch, complete, size = [], [], 0
            complete.append(builder)
        self._score(batch)
        yield from map(conclude, complete)

    def _conclude(self, track: int | None, builder: FindingsBuilder) -> TextFindings:
        builder.recheck_short_text(self._load().can_pass_over_unknown)
        return builder.findings(partial(self._report, track))

    def _score(self, batch: list[tuple[FindingsBuilder, TextSpan]]) -> None:
        if not batch:
            return
        odds, words, issues = self._read([span.text for _, span in batch])
        readings = zip(batch, odds.tolist(), words.tolist(), strict=True)
        for place, ((builder, span), own, count) in enumerate(readings):
            issue = issues.get(place)
            is_slang = issue == UNSURE or (issue == UNKNOWN_WORDS and count <= _FEW_WORDS)
            if is_slang and own >= self._limit > self._blank:
                issue = None  # the words that it does know are enough
            builder.add(span, own, count, issue)

    @cached_property
    def _blank(self) -> float:
        """The log-odds of a text without any known word."""
        return float(self._read([""]).outputs[0])

    def _read(self, texts: list[str]) -> TextScores:
        """With log-odds for outputs."""
        outputs, words, issues = self._load().read(texts)
        calibration = self._folder.config.calibration
        return TextScores(calibration.slope * outputs + calibration.intercept, words, issues)

    def _report(self, track: int | None, span: TextSpan, score: float) -> Passage:
        start_time, end_time = span.times or (None, None)
        return Passage(
            start=span.start,
            end=span.end,
            score=score,
            severity=self._severity,
            terms=self._load().terms(span.text),
            start_time=start_time,
            end_time=end_time,
            track=track,
            page=span.page,
        )
