"""The pipeline behind `Scanner`, the commands, the service and the cluster."""

import copy
import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Self

import numpy as np

from figleaf.errors import SetupError
from figleaf.media.containers.members import Member
from figleaf.media.contents import Contents, Progress, TextTrack
from figleaf.media.errors import NotMedia, Unreadable, describe
from figleaf.media.image.pil_images import PillowImage, file_behind, is_as_in, open_pixels
from figleaf.media.reader import Source, open_array
from figleaf.models.resolve import ModelSet
from figleaf.models.runtime.engine import Engine
from figleaf.options import (
    MOST_DEPTH,
    MOST_THREADS,
    Precision,
    Purpose,
    Runtime,
    ScanOptions,
    choose,
    effort_and_rate,
    usable_cores,
)
from figleaf.passwords import read_passwords
from figleaf.policy import Policy
from figleaf.results import FolderResult, ModelId, Provenance, Result, rank
from figleaf.scanning.arguments import require_many
from figleaf.scanning.files import FileScan
from figleaf.scanning.hooks import Finding, ScanHooks
from figleaf.scanning.item import Item
from figleaf.scanning.result_builder import image_verdict, video_verdict
from figleaf.scanning.rollup import Rollup
from figleaf.scanning.text.findings import Fields, TextFindings
from figleaf.scanning.text.scanner import TextScanner
from figleaf.scanning.visual.ensemble import Ensemble
from figleaf.scanning.visual.image import SmallStills
from figleaf.scanning.walk import Entry, locate, walk
from figleaf.version import __version__


class Pipeline:
    """The loaded models, and the way from an input to its result. Not part of the public API."""

    def __init__(self, options: ScanOptions, purpose: Purpose = Purpose.SCAN) -> None:
        if not 0 <= options.depth <= MOST_DEPTH:
            raise SetupError(f"depth must be from 0 to {MOST_DEPTH}, not {options.depth}")
        self._depth, self._purpose, self._policy = options.depth, purpose, Policy.of(options.policy)
        self.effort, rate = effort_and_rate(options.effort, options.fps)
        self._passwords = read_passwords(options.passwords)
        self.threads = min(usable_cores(), MOST_THREADS)
        engine = Engine(options.device, choose(Runtime, options.runtime))
        self.model_set = ModelSet.of(options.model)
        # These mean the same in another process, whatever becomes of the policy's file.
        self.options = replace(options, policy=self._policy, model=tuple(self.model_set.sources))
        self._text_scanner = TextScanner(self._policy, self.model_set, self.effort)
        precision = choose(Precision, options.precision)
        self.ensemble = ensemble = Ensemble(
            self.model_set, self._policy, engine, precision, self.threads, purpose
        )
        if options.alone:
            ensemble.flag_with_named_only()
        self._sampling = ensemble.sampling(self.effort, rate)
        self.not_assessed = ensemble.not_assessed()
        self.provenance = Provenance(
            version=__version__,
            models=[
                ModelId(name=it.config.name, sha256=it.sha256())
                for it in self.model_set.visual_and_shots
            ],
            calibrated=all(it.model.config.calibration for it in ensemble.scorers if it.flags),
            policy_sha256=ensemble.policy_sha256(),
            effort=self.effort.value,
            fps="all" if math.isinf(rate) else self._sampling.rate,
            runtime=engine.runtime,
            device=options.device,
            precision=ensemble.precision,
        )

    def model_ids(self) -> list[ModelId]:
        return [*self.provenance.models, *self._text_scanner.provenance.models]

    def at_effort(self, effort: str) -> Self:
        other = copy.copy(self)
        other.effort, rate = effort_and_rate(effort, None)
        other.options = replace(self.options, effort=effort, fps=None)
        other._sampling = self.ensemble.sampling(other.effort, rate)
        other._text_scanner = self._text_scanner.at_effort(other.effort)
        other.provenance = self.provenance.model_copy(
            update={"effort": other.effort.value, "fps": other._sampling.rate}
        )
        return other

    def scan(
        self,
        source: Source,
        progress: Progress | None = None,
        threads: int | None = None,
        *,
        name: str | None = None,
    ) -> Result:
        threads, relay = min(threads or self.threads, self.threads), _ProgressHooks(progress)
        if isinstance(source, str | os.PathLike):
            location = os.fsdecode(source)
            path = location if name is None else name
            if os.path.isdir(location):  # noqa: PTH112  (Path.is_dir raises for some names)
                return self._scan_folder(path, location, relay, threads)
            return self._scan_item(Item.at(path, location), relay, threads)
        if isinstance(source, bytes | bytearray | memoryview):
            item = Item(name, Member(name or "", BytesIO(bytes(source))))
            return self._scan_item(item, relay, threads)
        if isinstance(source, np.ndarray):
            result = self.judge_contents(lambda: open_array(source), relay.progress, threads)
            return result.model_copy(update={"path": name})
        if isinstance(source, PillowImage):
            return self._scan_image(source, name, relay, threads)
        if not hasattr(source, "read"):
            raise TypeError(
                "scan takes a path, bytes, a binary file, a PIL image or a NumPy array, "
                f"not {type(source).__name__}"
            )
        with Item.borrowing(source, name, relay.progress) as item:
            return self._scan_item(item, relay, threads)

    def _scan_item(self, item: Item, hooks: ScanHooks, threads: int) -> Result:
        *inside, own = (found.result for found in self.scan_items([item], hooks, threads))
        return own if own.members is None else FolderResult(**dict(own), files=rank(inside))

    def _scan_image(
        self, image: PillowImage, name: str | None, hooks: ScanHooks, threads: int
    ) -> Result:
        with file_behind(image) as file:
            if file is not None and is_as_in(file, image):
                return self._scan_item(Item(name, Member("", file)), hooks, threads)
            opening = partial(open_pixels, image, file, hooks.progress)
            result = self.judge_contents(opening, hooks.progress, threads)
        return result.model_copy(update={"path": name})

    def _scan_folder(
        self, path: str, location: str, hooks: ScanHooks, threads: int
    ) -> FolderResult:
        def judge(entry: Entry) -> list[Result]:
            item = Item.at(entry.path, entry.location, entry.problem)
            return [found.result for found in self.scan_items([item], ScanHooks(), threads)]

        entries = list(walk(dict.fromkeys(locate([location]), path)))
        files, rollup = [], Rollup()
        with ThreadPoolExecutor(threads) as pool:
            for done, results in enumerate(pool.map(judge, entries), 1):
                files += results
                rollup.add(results[-1])
                hooks.progress(done / len(entries))
        fields: Fields = rollup.fields() | {"provenance": self.provenance}
        return FolderResult(path=path, kind="other", files=rank(files), **fields)

    def scan_items(self, items: list[Item], hooks: ScanHooks, threads: int) -> Iterator[Finding]:
        # A redaction or a measurement is of the file's own pictures alone.
        depth = self._depth if self._purpose is Purpose.SCAN else None
        threads = min(threads, self.threads)
        judge = partial(self.judge_contents, small=SmallStills(self.ensemble.frame_scorers))
        return FileScan(judge, self.provenance, depth, self._passwords, hooks, threads).scan(items)

    def first_member_of(self, path: Path) -> str | None:
        """Of those that a scan would list. The file's own pictures are not judged."""
        scan = FileScan(
            self.judge_contents, self.provenance, MOST_DEPTH, (), ScanHooks(), self.threads
        )
        return scan.first_member_of(Item.at(path.name, os.fspath(path)))

    def judge_contents(
        self,
        opening: Callable[[], Contents],
        progress: Progress,
        threads: int,
        small: SmallStills | None = None,
    ) -> Result:
        fields: Fields = {"kind": "other", "status": "error"}
        try:
            contents = opening()
            if contents.is_text:
                fields["kind"] = "text"
                fields = self._text_scanner.judge_text_file(contents)
            else:
                fields["kind"] = "video" if contents.tracks else "image"
                fields = self._judge_pictures(contents, progress, threads, small)
        except NotMedia as why:
            fields |= {"status": "skipped", "reason": str(why), "file_type": why.file_type}
        except Unreadable as why:
            fields |= {"kind": why.kind, "reason": str(why)}
        except (OSError, MemoryError) as error:
            fields["reason"] = f"cannot be read: {describe(error)}"
        except Exception as error:  # whatever one file provokes, it costs only that file
            fields["reason"] = f"cannot be judged: {type(error).__name__}: {error}"
        if fields["kind"] == "text":
            return Result(path=None, provenance=self._text_scanner.provenance, **fields)
        not_assessed = [*self.not_assessed, *fields.pop("not_assessed", ())]
        fields.setdefault("provenance", self.provenance)
        return Result(path=None, not_assessed=not_assessed, **fields)

    def scan_text(self, text: str) -> Result:
        if not isinstance(text, str):
            raise TypeError(f"scan_text takes a string, not {type(text).__name__}")
        return self.scan_texts([text])[0]

    def scan_texts(self, texts: Iterable[str]) -> list[Result]:
        if isinstance(texts, str):
            raise TypeError("scan_texts takes many strings; scan_text takes one")
        require_many(texts, "scan_texts", "many strings")
        items, scanner = list(texts), self._text_scanner
        # A column of a data frame has None or NaN in its empty cells.
        results = scanner.judge_strings([item if isinstance(item, str) else "" for item in items])
        return [
            result
            if isinstance(item, str)
            else scanner.failure(f"not a string: {type(item).__name__}")
            for item, result in zip(items, results, strict=True)
        ]

    def _judge_pictures(
        self, contents: Contents, progress: Progress, threads: int, small: SmallStills | None
    ) -> Fields:
        ensemble = self.ensemble
        if not contents.tracks and not any(scorer.flags for scorer in ensemble.frame_scorers):
            raise NotMedia("a still image, which a model of movement cannot judge")
        if self._purpose is Purpose.REDACT:
            contents.captions = ()  # no copy has them
        tracks = [
            (ensemble.score_track(track, self._sampling, threads, lambda: progress(1.0)), track)
            for track in contents.tracks
        ]
        stills = (small or SmallStills(ensemble.frame_scorers)).scan(contents.stills)
        verdict = (
            partial(video_verdict, tracks, stills, contents.errors, self._policy, self._purpose)
            if tracks
            else partial(image_verdict, stills, contents.errors)
        )
        return self._text_scanner.judge_with_pictures(contents, verdict, self.provenance)

    def judge_subtitles(self, contents: Contents) -> Iterator[tuple[TextTrack, TextFindings]]:
        return self._text_scanner.judge_tracks(replace(contents, captions=()))


class _ProgressHooks(ScanHooks):
    def __init__(self, progress: Progress | None) -> None:
        self._progress = progress

    def progress(self, share: float) -> None:
        if self._progress is not None:
            self._progress(share)
