"""Writes a model folder whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from figleaf.errors import SetupError
from figleaf.models.card_files import CARD


def require_room(path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise SetupError(f"{path} is not empty; remove it or name another folder")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Gives a draft, which becomes `path` only if all goes well."""
    try:
        require_room(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".figleaf-", dir=path.parent) as draft:
            yield Path(draft)
            path.mkdir(exist_ok=True)
            for file in sorted(Path(draft).iterdir(), key=lambda file: file.name == CARD):
                shutil.move(file, path)  # the card last: without it, this is no model
    except OSError as error:
        raise SetupError(f"cannot write {path}: {error.strerror}") from None
