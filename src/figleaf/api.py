"""The one-call form of the Python interface."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from figleaf.cases.walking import Entry, walk
from figleaf.media.opening import Source
from figleaf.policy import Policy
from figleaf.results import FolderResult, Result, rank
from figleaf.scanning.scanner import Scanner


def scan(
    source: Source,
    policy: Policy | str | os.PathLike[str] | None = None,
    effort: str | None = None,
    **settings: Any,
) -> Result:
    """Judges a path, a file's bytes or an RGB array, with the settings that `Scanner` takes.

    A folder gives a `FolderResult`, whose `files` are ranked. Each call loads the model:
    keep a `Scanner` for many calls.
    """
    scanner = Scanner(policy, effort, **settings)
    if not isinstance(source, str | os.PathLike) or not Path(source).is_dir():
        return scanner.scan(source)

    def judge(entry: Entry) -> Result:
        return entry.refusal(scanner.provenance) or scanner.scan(entry.path)

    with ThreadPoolExecutor(scanner.threads) as pool:
        files = rank(pool.map(judge, walk([os.fspath(source)])))
    return FolderResult.of(os.fspath(source), files, scanner.provenance)
