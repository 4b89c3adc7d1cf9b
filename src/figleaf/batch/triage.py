"""One run over some paths: walks them, reuses what the case holds, and has the rest judged."""

import os
import platform
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from figleaf.batch.dedupe import Deduplicator
from figleaf.batch.process_pool import ProcessPool
from figleaf.batch.protocol import WorkerConfig, WorkerPool
from figleaf.batch.scheduler import Scheduler
from figleaf.case.alerts import alert_sets, in_force, names_to_withdraw, read_again
from figleaf.case.database import files_of, translating_errors
from figleaf.case.writer import CaseWriter
from figleaf.errors import SetupError
from figleaf.options import KNOWN_CATEGORIES, STALL_SECONDS, PathName, ScanOptions
from figleaf.passwords import read_passwords
from figleaf.results import Result
from figleaf.scanning.fingerprint import fingerprint, resolved
from figleaf.scanning.walk import Entry, locate, walk

if TYPE_CHECKING:
    from figleaf.hashsets.sets import HashSet, HashSets


_FILES_BETWEEN_STEPS = 64
_PROGRESS_SECONDS = 0.1


@dataclass
class Triage:
    paths: Sequence[str]
    options: ScanOptions
    case: PathName | None = None
    alert_hashes: Sequence[PathName] = ()
    ignore_hashes: Sequence[PathName] = ()
    known_categories: Sequence[str] = KNOWN_CATEGORIES
    workers: int | None = None
    ray: str | None = None
    stall_seconds: float = STALL_SECONDS
    withdraw_alerts: Sequence[PathName] = ()
    """The names of alert sets that the case is to drop, with their alerts."""

    counts: Counter[str] = field(default_factory=Counter, init=False)
    """Files on disk that were `read`, `unchanged`, `gone` or `replaced`, and results whose alert
    was `withdrawn` or that were `alerted elsewhere` than in this run's paths."""
    hash_sets: list["HashSet"] = field(default_factory=list, init=False)
    missing_sets: list[str] = field(default_factory=list, init=False)
    """The paths of the case's alert sets that are gone or have changed."""
    moves: dict[str, str] = field(default_factory=dict, init=False)
    """Where folders of earlier runs were, and where they have been found."""

    def entries(self) -> Iterator[Entry]:
        return walk(locate(self.paths), files_of(self.case) if self.case else ())

    def results(self, on_progress: Callable[[float], None] = lambda _: None) -> Iterator[Result]:
        """Each as soon as the case holds it. `on_progress` gets the work done so far, in the
        units of `Entry.work`. Raises `SetupError` for a wrong call, and `ScanError`."""
        has_sets = self.alert_hashes or self.ignore_hashes
        if not has_sets and tuple(self.known_categories) != KNOWN_CATEGORIES:
            raise SetupError("known categories have no effect unless a hash set is named")
        with ExitStack() as stack, translating_errors(self.case):
            policy, self.options = self.options.policy, resolved(self.options)
            settings = fingerprint(self.options) if self.case else {}
            case = stack.enter_context(CaseWriter(self.case, settings)) if self.case else None
            runs = case.runs() if case else []
            withdrawn = self._withdrawn(runs)
            if case is not None and self.options.passwords is None:
                self.options = replace(self.options, passwords=_earlier_passwords(case, runs))
            deduplicator = Deduplicator(
                [each.listing for each in self._load_hash_sets(runs, withdrawn)],
                has_passwords=bool(read_passwords(self.options.passwords)),
                are_lines_stale=_have_passwords_changed(self.options.passwords, runs),
            )
            pool = stack.enter_context(closing(self._pool()))
            scheduler, entries = Scheduler(pool, deduplicator, self.stall_seconds), self.entries()
            if case is None or not case.has_used_settings():
                first = list(islice(entries, pool.size()))
                scheduler.start(len(first))
                entries = chain(first, entries)
            if case is not None:
                details = self._description(policy, withdrawn)
                self.moves = case.begin(locate(self.paths), details, self.counts)
                deduplicator.case = case
            yield from self._scan(entries, scheduler, deduplicator, on_progress)
            if case is not None:
                is_new = _has_new_alert_sets(details, runs)
                case.finish(
                    (lambda digests: deduplicator.listing(digests).alerts) if is_new else None
                )

    def _scan(
        self,
        entries: Iterable[Entry],
        scheduler: Scheduler,
        deduplicator: Deduplicator,
        on_progress: Callable[[float], None],
    ) -> Iterator[Result]:
        reused_work, shown_at = 0, 0.0

        def step(may_wait: bool) -> list[Result]:
            nonlocal shown_at
            results = scheduler.step(may_wait) if scheduler.is_busy else []
            if deduplicator.case is not None:
                deduplicator.case.commit()
            if time.monotonic() - shown_at >= _PROGRESS_SECONDS:
                shown_at = time.monotonic()
                on_progress(reused_work + scheduler.work_done + scheduler.work_in_hand())
            return results

        for number, entry in enumerate(entries, 1):
            if (kept := deduplicator.unchanged(entry)) is None:
                scheduler.backlog.add(entry)
            else:
                reused_work += entry.work
                yield from kept
            if number % _FILES_BETWEEN_STEPS == 0:
                yield from step(may_wait=False)
                while scheduler.is_full:
                    yield from step(may_wait=True)
        while scheduler.is_busy:
            yield from step(may_wait=True)
        on_progress(reused_work + scheduler.work_done)

    def _withdrawn(self, runs: list[dict[str, Any]]) -> list[str]:
        if self.withdraw_alerts and not self.case:
            raise SetupError("alerts are withdrawn from a case: name it with --case")
        return names_to_withdraw([os.fspath(name) for name in self.withdraw_alerts], runs)

    def _load_hash_sets(self, runs: list[dict[str, Any]], withdrawn: list[str]) -> list["HashSets"]:
        """Those that are named, and the case's other alert sets."""
        loaded = []
        if self.alert_hashes or self.ignore_hashes:
            from figleaf.hashsets.sets import HashSets  # which needs NumPy

            loaded.append(HashSets(self.alert_hashes, self.ignore_hashes, self.known_categories))
        given = alert_sets(each.description() for sets in loaded for each in sets.all)
        for name, logged in in_force(runs).items():
            # Two agencies may send files of one name, so one that is still there stays in force.
            namesakes = {it["sha256"] for it in given if Path(it["path"]).name == name}
            for each in () if name in withdrawn else logged:
                if each["sha256"] in namesakes:
                    continue
                if (sets := read_again(each)) is not None:
                    loaded.append(sets)
                elif not namesakes:
                    self.missing_sets.append(each["path"])
        self.hash_sets = [each for sets in loaded for each in sets.all]
        return loaded

    def _pool(self) -> WorkerPool:
        worker_config = WorkerConfig(self.options, wants_digests=bool(self.case or self.hash_sets))
        if self.ray is None:
            return ProcessPool(worker_config, self.workers)
        from figleaf.batch.ray_pool import RayPool

        return RayPool(self.ray, worker_config, self.workers, list(locate(self.paths)))

    def _description(self, policy: object, withdrawn: list[str]) -> dict[str, Any]:
        from importlib.metadata import PackageNotFoundError, version

        versions = {"python": platform.python_version()}
        for name in ("av", "pillow", "simplejpeg", "pypdfium2", "openvino", "onnxruntime"):
            with suppress(PackageNotFoundError):
                versions[name] = version(name)
        return {
            "paths": list(self.paths),
            "model_folders": self.options.model,
            "hash_sets": [each.description() for each in self.hash_sets],
            "withdrawn_alerts": withdrawn,
            "policy_file": os.fspath(policy) if isinstance(policy, str | os.PathLike) else None,
            "password_file": self.options.passwords and os.fspath(self.options.passwords),
            "password_file_modified": _modified(self.options.passwords),
            "libraries": versions,
            "system": f"{platform.system()} {platform.machine()}",
            "cluster": self.ray,
        }


def _has_new_alert_sets(details: dict[str, Any], runs: list[dict[str, Any]]) -> bool:
    """Whether the results of earlier runs have yet to be looked up in this run's sets."""
    if not runs:
        return False
    now, before = (
        {(Path(it["path"]).name, it["sha256"], *it["known_categories"]) for it in alert_sets(sets)}
        for sets in (details["hash_sets"], runs[-1]["hash_sets"])
    )
    is_done = runs[-1]["outcome"] == "finished" and not details["withdrawn_alerts"]
    return bool(now - before if is_done else now)


def _earlier_passwords(case: CaseWriter, runs: list[dict[str, Any]]) -> Path | None:
    """The file that the case was last scanned with. Without it, a scan would lose findings."""
    named = (Path(it["folder"], it["password_file"]) for it in runs[::-1] if it["password_file"])
    if (path := next(named, None)) is None or path.is_file():
        return path
    if case.has_used_passwords():
        raise SetupError(f"the case was scanned with {path}, which is gone: pass --passwords")
    return None


def _modified(passwords: PathName | None) -> int | None:
    """Not a hash, from which a password could be worked out."""
    return Path(passwords).stat().st_mtime_ns if passwords else None


def _have_passwords_changed(passwords: PathName | None, runs: list[dict[str, Any]]) -> bool:
    finished = [it for it in runs if it["outcome"] == "finished"] or runs[:1]
    return bool(finished) and finished[-1].get("password_file_modified") != _modified(passwords)
