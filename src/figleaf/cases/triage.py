"""One run over some paths: walks them, reuses what the case holds, and has the rest judged."""

import os
import platform
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from figleaf.cases.crew import Crew
from figleaf.cases.dispatch import Dispatcher
from figleaf.cases.messages import Brief
from figleaf.cases.processes import Processes
from figleaf.cases.records import Records
from figleaf.cases.store.connection import files_of, translating_errors
from figleaf.cases.store.writer import CaseWriter
from figleaf.cases.walking import Entry, locate, walk
from figleaf.results import Result
from figleaf.scanning.fingerprint import fingerprint, with_models_found
from figleaf.settings import KNOWN_CATEGORIES, STALL_SECONDS

if TYPE_CHECKING:
    from figleaf.hashsets.sets import HashSet

PathName = str | os.PathLike[str]

_FILES_BETWEEN_STEPS = 64
_PROGRESS_SECONDS = 0.1


@dataclass
class Triage:
    paths: Sequence[str]
    settings: dict[str, Any]
    """`Scanner`'s arguments."""
    case: PathName | None = None
    alert_hashes: Sequence[PathName] = ()
    ignore_hashes: Sequence[PathName] = ()
    known_categories: Sequence[str] = KNOWN_CATEGORIES
    workers: int | None = None
    ray: str | None = None
    stall_seconds: float = STALL_SECONDS

    counts: Counter[str] = field(default_factory=Counter, init=False)
    """Files on disk that were `read`, `unchanged`, `gone` or `replaced`."""
    hash_sets: list["HashSet"] = field(default_factory=list, init=False)
    moves: dict[str, str] = field(default_factory=dict, init=False)
    """Where folders of earlier runs were, and where they have been found."""

    def entries(self) -> Iterator[Entry]:
        return walk(locate(self.paths), files_of(self.case) if self.case else ())

    def results(self, on_progress: Callable[[float], None] = lambda _: None) -> Iterator[Result]:
        """Each as soon as the case holds it. `on_progress` gets the work done so far, in the
        units of `Entry.work`. Raises `SetupError` for a wrong call, and `ScanError`."""
        with ExitStack() as stack, translating_errors(self.case):
            self.settings = with_models_found(self.settings)
            settings = fingerprint(self.settings) if self.case else {}
            case = stack.enter_context(CaseWriter(self.case, settings)) if self.case else None
            records = Records(self._load_hash_sets())
            crew = stack.enter_context(closing(self._crew()))
            dispatcher, entries = Dispatcher(crew, records, self.stall_seconds), self.entries()
            if case is None or not case.has_used_settings():
                first = list(islice(entries, crew.size()))
                dispatcher.start(len(first))
                entries = chain(first, entries)
            if case is not None:
                self.moves = case.begin(locate(self.paths), self._description(), self.counts)
                records.case = case
            yield from self._scan(entries, dispatcher, records, on_progress)
            if case is not None:
                case.finish()

    def _scan(
        self,
        entries: Iterable[Entry],
        dispatcher: Dispatcher,
        records: Records,
        on_progress: Callable[[float], None],
    ) -> Iterator[Result]:
        reused_work, shown_at = 0, 0.0

        def step(may_wait: bool) -> list[Result]:
            nonlocal shown_at
            results = dispatcher.step(may_wait) if dispatcher.is_busy else []
            if records.case is not None:
                records.case.commit()
            if time.monotonic() - shown_at >= _PROGRESS_SECONDS:
                shown_at = time.monotonic()
                on_progress(reused_work + dispatcher.work_done + dispatcher.work_in_hand())
            return results

        for number, entry in enumerate(entries, 1):
            if (kept := records.unchanged(entry)) is None:
                dispatcher.backlog.add(entry)
            else:
                reused_work += entry.work
                yield from kept
            if number % _FILES_BETWEEN_STEPS == 0:
                yield from step(may_wait=False)
                while dispatcher.is_full:
                    yield from step(may_wait=True)
        while dispatcher.is_busy:
            yield from step(may_wait=True)
        on_progress(reused_work + dispatcher.work_done)

    def _load_hash_sets(self) -> Any:
        if not self.alert_hashes and not self.ignore_hashes:
            return None
        from figleaf.hashsets.sets import HashSets  # which needs NumPy

        sets = HashSets(self.alert_hashes, self.ignore_hashes, self.known_categories)
        self.hash_sets = sets.all
        return sets.listing

    def _crew(self) -> Crew:
        brief = Brief(self.settings, wants_digests=bool(self.case or self.hash_sets))
        if self.ray is None:
            return Processes(brief, self.workers)
        from figleaf.cases.cluster import Cluster

        return Cluster(self.ray, brief, self.workers, list(locate(self.paths)))

    def _description(self) -> dict[str, Any]:
        from importlib.metadata import PackageNotFoundError, version

        versions = {"python": platform.python_version()}
        for name in ("av", "pillow", "simplejpeg", "pypdfium2", "openvino", "onnxruntime"):
            with suppress(PackageNotFoundError):
                versions[name] = version(name)
        return {
            "paths": list(self.paths),
            "model_folders": self.settings.get("model") or [],
            "hash_sets": [each.description() for each in self.hash_sets],
            "libraries": versions,
            "system": f"{platform.system()} {platform.machine()}",
            "cluster": self.ray,
        }
