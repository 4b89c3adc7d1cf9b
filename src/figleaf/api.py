"""The one-call forms of the Python interface.

Each takes those of `Scanner`'s options that have an effect on it, and imports what it needs when
it is called.
"""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from figleaf.batch.triage import Triage
from figleaf.case.reader import Case
from figleaf.errors import RedactionError, SetupError
from figleaf.fileio import open_regular, sha256_of
from figleaf.options import (
    AUDITED_FILES,
    KNOWN_CATEGORIES,
    STALL_SECONDS,
    Codec,
    Mode,
    PathName,
    Preset,
    ScanOptions,
    choose,
)
from figleaf.policy import Policy
from figleaf.results import Redaction, Result
from figleaf.scanning.arguments import require_many
from figleaf.scanning.keywords import FlagKeywords, MeasureKeywords, ScanKeywords, checked_options
from figleaf.scanning.own_verdict import without_members

if TYPE_CHECKING:
    from figleaf.media.reader import Source

Paths = PathName | Iterable[PathName]


@checked_options
def scan(
    source: "Source",
    policy: Policy | PathName | None = None,
    effort: str | None = None,
    **options: Unpack[ScanKeywords],
) -> Result:
    """Judges whatever `Scanner.scan` does, with the options that `Scanner` takes.

    A folder or a container gives a `FolderResult`, whose `files` are ranked. Each call loads the
    model: keep a `Scanner` for many calls.
    """
    from figleaf.scanning.scanner import Scanner

    return Scanner(policy, effort, **options).scan(source)


@checked_options
def triage(
    paths: Paths,
    *,
    case: PathName | None = None,
    alert_hashes: Paths = (),
    withdraw_alerts: Paths = (),
    ignore_hashes: Paths = (),
    known_categories: Iterable[int | str] = KNOWN_CATEGORIES,
    workers: int | None = None,
    ray: str | None = None,
    stall_timeout: float = STALL_SECONDS,
    policy: Policy | PathName | None = None,
    effort: str | None = None,
    **options: Unpack[ScanKeywords],
) -> Iterator[Result]:
    """`figleaf scan` as an iterator: worker processes, and results as they finish.

    Nothing happens until it is iterated. A script must call it under
    `if __name__ == "__main__":`, since each worker imports the script.
    """
    if workers is not None and workers < 1:
        raise SetupError(f"workers must be at least 1, not {workers}")
    if isinstance(known_categories, str):  # "10" is not the categories 1 and 0
        raise TypeError("known_categories takes a list, not one string")
    run = Triage(
        _listed(paths),
        ScanOptions(policy=policy, effort=effort, **options),
        case=case,
        alert_hashes=_listed(alert_hashes),
        ignore_hashes=_listed(ignore_hashes),
        known_categories=[str(category) for category in known_categories],
        workers=workers,
        ray=ray,
        stall_seconds=stall_timeout,
        withdraw_alerts=_listed(withdraw_alerts),
    )
    yield from run.results()
    for path in run.missing_sets:
        warnings.warn(f"the alert set {path} is gone or has changed", stacklevel=2)
    for each in run.hash_sets:
        if each.faults:
            warnings.warn(
                f"{each.path}: no valid hash in {', '.join(each.faults[:5])}", stacklevel=2
            )


@checked_options
def redact(
    source: PathName,
    out: PathName,
    mode: str = Mode.FRAMES,
    *,
    policy: Policy | PathName | None = None,
    case: PathName | None = None,
    drop_unread: bool = False,
    overwrite: bool = False,
    codec: str | None = None,
    crf: int | None = None,
    preset: str = Preset.VERYFAST,
    on_step: Callable[[str], Callable[[float], None]] = lambda _: lambda _: None,
    **options: Unpack[FlagKeywords],
) -> Redaction:
    """Writes a copy of a video or an image, whole or not at all.

    It scores every frame. Raises `SetupError` for a wrong call, and `RedactionError` if the input
    cannot be read or the copy cannot be written.
    """
    from figleaf.media.write.encode import Quality
    from figleaf.redaction.run import RedactionRun

    quality = Quality(codec and choose(Codec, codec).value, crf, choose(Preset, preset).value)
    run = RedactionRun(Path(source), Path(out), choose(Mode, mode), quality, drop_unread, overwrite)
    run.check()
    reviewed = None
    if case is not None:
        reviewed, its_policy = _from_case(case, os.fspath(source), out)
        policy = policy or its_policy
    return run.run(ScanOptions(policy=policy, **options), reviewed, on_step)


def _from_case(path: PathName, source: str, out: PathName) -> tuple[Result, Policy]:
    """By content, so that decisions about other bytes are never applied."""
    with Case(path) as case:
        case.refuse_as_output(out)
        try:
            if (file := open_regular(source)) is None:
                raise RedactionError(f"{source}: not a regular file")
            with file:
                found = case.with_content(sha256_of(file))
        except OSError as error:
            raise RedactionError(f"{source}: cannot be read: {error.strerror}") from None
    if found is None:
        raise SetupError(f"the case has no result for {source}, or the file has changed since")
    return without_members(found[0]), Policy(**found[1]["policy"])


@checked_options
def evaluate(
    labels: PathName,
    **options: Unpack[MeasureKeywords],
) -> dict[str, Any]:
    """What `figleaf evaluate --json` writes."""
    from figleaf.evaluation.evaluate import measure

    return measure(os.fspath(labels), ScanOptions(**options), lambda _: None)


@checked_options
def calibrate(
    labels: PathName,
    out: PathName,
    false_alarms: float = 0.05,
    **options: Unpack[MeasureKeywords],
) -> dict[str, Any]:
    """Writes the model folder `out`, and gives what `figleaf calibrate --json` writes."""
    from figleaf.evaluation.calibrate import recalibrate

    return recalibrate(
        os.fspath(labels), Path(out), false_alarms, ScanOptions(**options), lambda _: None
    )


@checked_options
def audit_logos(
    labels: PathName,
    most: int = AUDITED_FILES,
    **options: Unpack[MeasureKeywords],
) -> dict[str, Any]:
    """What `figleaf audit logos --json` writes."""
    from figleaf.evaluation.audits import logos

    return logos.audit_logos(
        os.fspath(labels), ScanOptions(**options), lambda _: lambda _: None, most
    )


@checked_options
def audit_keyframes(
    paths: Paths,
    *,
    alone: bool = False,
    **options: Unpack[MeasureKeywords],
) -> dict[str, Any]:
    """What `figleaf audit keyframes --json` writes."""
    from figleaf.evaluation.audits import keyframes

    return keyframes.audit_keyframes(
        _listed(paths), ScanOptions(alone=alone, **options), lambda _: None
    )


def _listed(paths: Paths) -> list[str]:
    if isinstance(paths, str | os.PathLike):
        return [os.fspath(paths)]
    require_many(paths, "this argument", "a path or many paths")
    return [os.fspath(one) for one in paths]
