"""Runs models over labelled files or texts, as a scan would, and keeps what they said."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from figleaf.errors import NoSuchColumn, SetupError
from figleaf.evaluation.cells import class_folders
from figleaf.evaluation.media_labels import Example, inside, read_labelled_files
from figleaf.evaluation.metrics import Outcomes
from figleaf.evaluation.splits import connected
from figleaf.evaluation.text_labels import read_labelled_texts, text_key
from figleaf.media.overlays import Patches, overlaid
from figleaf.models.folder import CALIBRATED_ON, TRAINED_ON, read_keys
from figleaf.models.resolve import ModelSet
from figleaf.options import FULL_RATE, Purpose, ScanOptions
from figleaf.results import Result
from figleaf.scanning.hooks import ScanHooks
from figleaf.scanning.pipeline import Pipeline
from figleaf.scanning.unpacking import item_named

Progress = Callable[[float], None]

_TEXTS_AT_ONCE = 2048


class Answered(NamedTuple):
    example: Example
    result: Result

    @property
    def times(self) -> Any:
        return np.arange(len(self.result.timeline or ())) / FULL_RATE

    @property
    def spans(self) -> list[tuple[float, float]]:
        return [(segment.start, segment.end) for segment in self.result.segments]


@dataclass
class EvalDataset:
    examples: list[Example]
    texts: dict[str, str]
    """Of the rows of a table, by their place."""
    faults: list[str]
    refused: list[str] = field(default_factory=list)
    calibrated_on: int = 0

    @classmethod
    def of(cls, source: str, model_set: ModelSet, keeps_trained: bool = False) -> "EvalDataset":
        """What any of the models was trained on is refused."""
        data = _read(source)
        folders = [model_set.text.path, *(model.path for model in model_set.named)]
        trained, calibrated = (
            set().union(*(read_keys(folder / name) for folder in folders))
            for name in (TRAINED_ON, CALIBRATED_ON)
        )
        data.refused = [it.place for it in data.examples if it.key in trained]
        data.examples = [it for it in data.examples if keeps_trained or it.key not in trained]
        data.calibrated_on = sum(it.key in calibrated for it in data.examples)
        if not data.examples:
            cause = (
                f"the model was trained on all {len(data.refused):,} of them, so they are refused"
            )
            causes = [
                *data.faults,
                f"{source}: {cause if data.refused else 'no label can be used'}",
            ]
            raise SetupError("\n".join(causes))
        return data

    def run(
        self,
        options: ScanOptions,
        progress: Progress,
        patches: Callable[[Example], Patches] | None = None,
    ) -> "Answers":
        """Named visual models are measured alone."""
        is_alone = bool(ModelSet.of(options.model).named)
        pipeline = Pipeline(replace(options, alone=is_alone, depth=0), Purpose.MEASURE)
        examples, results = self.examples, list[Result]()

        def scan(example: Example) -> Result:
            threads = -(-pipeline.threads // len(examples))
            with closing(item_named(example.path)) as item:
                if patches is None:
                    return next(pipeline.scan_items([item], ScanHooks(), threads)).result
                return pipeline.judge_contents(
                    lambda: overlaid(item.contents(), patches(example)), lambda _: None, threads
                )

        if self.texts:
            for start in range(0, len(examples), _TEXTS_AT_ONCE):
                results += pipeline.scan_texts(
                    self.texts[it.place] for it in examples[start : start + _TEXTS_AT_ONCE]
                )
                progress(len(results) / len(examples))
        else:
            with ThreadPoolExecutor(pipeline.threads) as pool:
                for result in pool.map(scan, examples):
                    results.append(result)
                    progress(len(results) / len(examples))
        return Answers(list(map(Answered, examples, results)))


class Answers:
    def __init__(self, everything: list[Answered]) -> None:
        """What was not judged is never counted as a negative."""
        self.judged = [it for it in everything if it.result.flagged is not None]
        self.unjudged = [it for it in everything if it.result.flagged is None]
        if not self.judged:
            example, result = everything[0]
            raise SetupError(f"nothing could be judged; {example.place}: {result.reason}")
        examples = [it.example for it in self.judged]
        self._groups = connected(
            len(examples), [[it.group for it in examples], [it.key for it in examples]]
        )

    def by_file(self) -> Outcomes:
        truth = np.array([it.example.label for it in self.judged])
        scores = np.array([it.result.score or 0.0 for it in self.judged])
        return Outcomes(
            scores,
            truth,
            np.array([it.result.flagged for it in self.judged], bool),
            self._groups,
            truth,
        )

    def by_frame(self) -> Outcomes | None:
        """At 12 a second. A frame is flagged if it lies in a segment."""
        parts = [
            (
                it.result.timeline,
                it.example.truth(it.times),
                inside(it.spans, it.times),
                np.full(len(it.times), group),
                np.full(len(it.times), it.example.label),
            )
            for it, group in zip(self.judged, self._groups, strict=True)
            if it.result.timeline
        ]
        return Outcomes(*map(np.concatenate, zip(*parts, strict=True))) if parts else None


def _read(source: str) -> EvalDataset:
    if source != "-" and (not Path(source).is_dir() or class_folders(Path(source))):
        try:
            files = read_labelled_files(source)
        except NoSuchColumn as absent:
            if absent.name != "path":
                raise
        else:
            return EvalDataset(files.examples, {}, files.faults)
    try:
        rows = read_labelled_texts(source)
    except NoSuchColumn as absent:
        raise SetupError(str(absent).replace("'text'", "'path' or 'text'", 1)) from None
    examples = [
        Example(place, place, label, group=group, kind="text", key=text_key(text))
        for text, label, group, place in zip(
            rows.texts, rows.labels, rows.groups, rows.places, strict=True
        )
    ]
    return EvalDataset(examples, dict(zip(rows.places, rows.texts, strict=True)), rows.faults)
