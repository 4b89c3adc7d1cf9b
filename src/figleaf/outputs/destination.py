"""Where an export goes: a file that appears whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from figleaf.errors import SetupError


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A draft beside `path`, which takes its place unless there is an exception."""
    descriptor, name = tempfile.mkstemp(path.suffix, ".figleaf-", path.parent)
    os.close(descriptor)
    try:
        yield Path(name)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


@contextmanager
def writing(name: str, encoding: str, overwrite: bool) -> Iterator[TextIO]:
    path = Path(name)
    if path.exists() and not path.is_file():  # such as a pipe
        with path.open("w", encoding=encoding, newline="") as out:
            yield out
        return
    if path.exists() and path.stat().st_size and not overwrite:
        raise SetupError(f"{name} exists; --overwrite replaces it")
    with drafting(path.resolve()) as draft, draft.open("w", encoding=encoding, newline="") as out:
        yield out
