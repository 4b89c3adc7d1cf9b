"""Reads labelled files, and finds every fault in the labels at once."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np

from figleaf.errors import SetupError
from figleaf.evaluation.cells import class_folders, plain, read_label, read_time, visible
from figleaf.evaluation.platt import Doubles, Labels
from figleaf.evaluation.text_labels import text_key
from figleaf.fileio import sha256_of
from figleaf.media.errors import describe
from figleaf.media.probe import probe
from figleaf.media.tables.reader import read_rows
from figleaf.media.tables.rows import Cell, Columns
from figleaf.options import usable_cores
from figleaf.scanning.unpacking import item_named
from figleaf.timeline.segments import Span, merge

_COLUMNS = Columns(["path", "label"], optional=("start", "end", "group"))
_END_SLACK = 0.25  # players round a video's length
_LITTER = ("thumbs.db", "desktop.ini")


@dataclass
class _Claim:
    place: str
    label: bool
    span: Span | None
    group: str | None


@dataclass
class Example:
    path: str
    """A file, or one inside another, such as a.zip!/b.jpg."""
    place: str
    """Where it is first labelled."""
    label: bool = False
    spans: list[Span] = field(default_factory=list)
    """Its positive times. Without any, the label holds throughout."""
    group: str | None = None
    kind: str = "other"
    duration: float = 0.0
    key: str = ""
    """The hash by which it is known again."""

    def truth(self, times: Doubles) -> Labels:
        if not self.spans:
            return np.full(len(times), self.label)
        return inside(self.spans, times)

    @property
    def amounts(self) -> tuple[float, float]:
        """How much of it is negative and positive: seconds, or 1 for a still."""
        whole = self.duration or 1.0
        positive = (
            sum(end - start for start, end in self.spans) if self.spans else whole * self.label
        )
        negative = whole - positive
        return negative * (negative > _END_SLACK or not self.spans), positive

    @contextmanager
    def open(self) -> Iterator[tuple[BinaryIO, str]]:
        """The file and its suffix."""
        with closing(item_named(self.path)) as item:
            yield item.opened(), item.suffix


@dataclass
class LabelledFiles:
    examples: list[Example] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """A file with any fault is left out."""


def inside(spans: list[Span], times: Doubles) -> Labels:
    edges = np.array(merge(spans)).reshape(-1) - 1e-3
    return np.asarray(np.searchsorted(edges, times, "right") % 2 == 1)


def read_labelled_files(source: str) -> LabelledFiles:
    labelled = LabelledFiles()
    claims: dict[str, list[_Claim]] = {}
    spoilt: set[str] = set()
    for place, path, cells in _rows(source, labelled.faults):
        try:
            claim = _claim(place, *cells)
        except ValueError as fault:
            labelled.faults.append(f"{place} {fault}")
            spoilt.add(path)
        else:
            claims.setdefault(path, []).append(claim)
    firsts: dict[str, Example] = {}
    with ThreadPoolExecutor(usable_cores()) as pool:
        for example, faults in pool.map(_example, claims, claims.values()):
            twin = firsts.setdefault(example.key, example)
            if not faults and (twin.label, twin.spans) != (example.label, example.spans):
                faults = [f"{example.place} labels the same bytes differently from {twin.place}"]
            labelled.faults += faults
            if not faults and example.path not in spoilt:
                labelled.examples.append(example)
    return labelled


def _rows(source: str, faults: list[str]) -> Iterator[tuple[str, str, list[Cell]]]:
    if source != "-" and Path(source).is_dir():
        if not (folders := class_folders(Path(source))):
            raise SetupError(f"{source} holds neither positive/ nor negative/")
        for folder in folders:
            for file in filter(Path.is_file, visible(folder.rglob("*"))):
                if file.name.lower() not in _LITTER:
                    yield str(file), str(file), [folder.name, None, None, None]
        return
    for rows in read_rows(source, _COLUMNS):
        for (path, *cells), line, fault in rows:
            if fault or not plain(path):
                faults.append(f"{source}: {fault or f'line {line} has no path'}")
            else:
                yield f"{source}: line {line}", located(str(path), Path(source).parent), cells


def located(written: str, folder: Path) -> str:
    """From the table's own folder, or else from the working one."""
    names = dict.fromkeys([written, written.strip(), written.strip().replace("\\", "/")])
    places = [os.path.normpath(start / name) for start in (folder, Path()) for name in names]
    return next((it for it in places if os.path.lexists(it.partition("!/")[0])), places[0])


def _claim(place: str, label: Cell, start: Cell, end: Cell, group: Cell) -> _Claim:
    value, first, last = read_label(label), read_time(start), read_time(end)
    if (first is None) != (last is None):
        raise ValueError("has only one of start and end")
    if first is not None and last is not None and first >= last:
        raise ValueError(f"has a span that ends at {last:g} s, which is not after its start")
    span = None if first is None or last is None else (first, last)
    return _Claim(place, value, span, plain(group) or None)


def _example(path: str, claims: list[_Claim]) -> tuple[Example, list[str]]:
    example = Example(path, claims[0].place, any(claim.label for claim in claims), key=path)
    try:
        with example.open() as (file, suffix):
            example.kind, example.duration, text = probe(file, suffix)
            example.key = text_key(text) if example.kind == "text" else sha256_of(file)
    except Exception as error:  # whatever one file provokes, the others are checked too
        name = "" if example.place == path else f": {path}"
        return example, [f"{example.place}{name}: {describe(error)}"]
    positive = [claim.span for claim in claims if claim.label and claim.span]
    example.spans = merge((start, min(end, example.duration)) for start, end in positive)
    example.group = next((claim.group for claim in claims if claim.group), None)
    faults = ((claim.place, _fault(claim, example)) for claim in claims)
    return example, [f"{place} {fault}" for place, fault in faults if fault]


def _fault(claim: _Claim, example: Example) -> str | None:
    if claim.group and claim.group != example.group:
        return (
            f"puts {example.path} in the group {claim.group!r}, and another row in "
            f"{example.group!r}"
        )
    if claim.span is None:
        is_clash = example.label and not claim.label and not example.spans
        return f"labels {example.path} 0, and another row 1" if is_clash else None
    start, end = claim.span
    if example.kind != "video":
        return f"has a span, but {example.path} is no video"
    if end > example.duration + _END_SLACK or start >= example.duration:
        return (
            f"has a span to {end:g} s, past the end of {example.path} at {example.duration:.2f} s"
        )
    positive = example.spans or [(0.0, example.duration)] * example.label
    if not claim.label and any(first < end and start < last for first, last in positive):
        return "has a negative span that meets a positive one"
    return None
