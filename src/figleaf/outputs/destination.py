"""Where an export goes: a file that appears whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from figleaf.disk import drafting, require_free


@contextmanager
def writing(name: str, encoding: str, overwrite: bool) -> Iterator[TextIO]:
    path = Path(name)
    if path.exists() and not path.is_file():  # such as a pipe
        with path.open("w", encoding=encoding, errors="surrogateescape", newline="") as out:
            yield out
        return
    require_free(path, overwrite)
    with (
        drafting(path) as draft,
        draft.open("w", encoding=encoding, errors="surrogateescape", newline="") as out,
    ):
        yield out
