"""Writes a text model's folder."""

import gzip
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from figleaf.errors import SetupError
from figleaf.models.text.card import CARD, TERMS, TextCard


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Gives a draft, which becomes `path` only if all goes well."""
    try:
        if path.exists() and any(path.iterdir()):
            raise SetupError(f"{path} is not empty; remove it or name another folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".figleaf-", dir=path.parent) as draft:
            yield Path(draft)
            path.mkdir(exist_ok=True)
            for file in sorted(Path(draft).iterdir(), key=lambda file: file.name == CARD):
                shutil.move(file, path)  # the card last: without it, this is no model
    except OSError as error:
        raise SetupError(f"cannot write {path}: {error.strerror}") from None


def write_terms(terms: list[str], folder: Path) -> None:
    (folder / TERMS).write_bytes(gzip.compress("\n".join(terms).encode(), mtime=0))


def write_card(card: TextCard, folder: Path) -> None:
    (folder / CARD).write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")
