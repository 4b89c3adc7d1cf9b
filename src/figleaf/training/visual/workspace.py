"""What a training keeps on disk until it has finished, so that it can carry on."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from figleaf.errors import SetupError


class Workspace(NamedTuple):
    folder: Path
    checkpoint: Path
    """Named for the labels and the settings, so that no other training takes it up."""


def key_of(identity: object) -> str:
    return hashlib.sha256(json.dumps(identity, default=str).encode()).hexdigest()[:16]


@contextmanager
def workspace(out: Path, identity: object) -> Iterator[Workspace]:
    """It holds small copies of the pictures, so it is private, and goes at the end."""
    folder = out.resolve().with_name(f"{out.resolve().name}.unfinished")
    mark = folder / "figleaf-workspace"
    try:
        if folder.exists() and any(folder.iterdir()) and not mark.exists():
            raise SetupError(f"{folder} is in the way")
        folder.mkdir(0o700, parents=True, exist_ok=True)
        mark.touch()
        yield Workspace(folder, folder / f"{key_of(identity)}.safetensors")
    except OSError as error:
        raise SetupError(f"cannot write {error.filename or folder}: {error.strerror}") from None
    shutil.rmtree(folder)
