"""Reads labelled texts."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from figleaf.errors import SetupError
from figleaf.media.faults import NotMedia, Unreadable, describe
from figleaf.media.opening import open_source
from figleaf.media.text.rows import Cell, Columns
from figleaf.media.text.tables import read_rows

_COLUMNS = Columns(["text", "label"], optional=("group",))
_TABLE_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson"}
_LABELS: dict[str | float, bool] = {
    **dict.fromkeys([1, "true", "yes", "positive"], True),
    **dict.fromkeys([0, "false", "no", "negative"], False),
}


@dataclass
class LabelledTexts:
    texts: list[str] = field(default_factory=list)
    labels: list[bool] = field(default_factory=list)
    groups: list[str | None] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """One for each row or file that was left out."""

    def add(self, place: str, text: Cell, label: Cell, group: Cell = None) -> None:
        if (value := _read_label(_plain(label).lower())) is None:
            self.faults.append(f"{place} has the label {_plain(label)[:40]!r}, not 1 or 0")
        elif not _plain(text):
            self.faults.append(f"{place} has no text")
        else:
            self.texts.append(_plain(text))
            self.labels.append(value)
            self.groups.append(_plain(group) or None)


def read_labelled_texts(path: str) -> LabelledTexts:
    labelled = LabelledTexts()
    if path == "-" or not Path(path).is_dir():
        _add_table(labelled, path)
        return labelled
    entries = _visible(Path(path).iterdir())
    classes = [e for e in entries if e.is_dir() and e.name.lower() in ("positive", "negative")]
    tables = [e for e in entries if _TABLE_SUFFIXES & set(map(str.lower, e.suffixes))]
    if not classes and not tables:
        raise SetupError(f"{path} holds neither positive/ and negative/ nor any table")
    for folder in classes:
        for file in filter(Path.is_file, _visible(folder.rglob("*"))):
            _add_file(labelled, file, folder.name)
    for table in () if classes else tables:
        _add_table(labelled, str(table))
    return labelled


def _add_table(labelled: LabelledTexts, path: str) -> None:
    for rows in read_rows(path, _COLUMNS):
        for cells, line, fault in rows:
            if fault:
                labelled.faults.append(f"{path}: {fault}")
            else:
                labelled.add(f"{path}: line {line}", *cells)


def _add_file(labelled: LabelledTexts, file: Path, label: str) -> None:
    try:
        with open_source(file, lambda _: None) as contents:
            if not contents.is_text:
                raise NotMedia("not text")
            texts = [excerpt.text for script in contents.scripts for excerpt in script.excerpts]
        labelled.add(str(file), "\n\n".join(texts), label)
    except (NotMedia, Unreadable, OSError) as error:
        labelled.faults.append(f"{file}: {describe(error)}")


def _read_label(written: str) -> bool | None:
    try:
        return _LABELS.get(float(written.replace(",", ".")))
    except ValueError:
        return _LABELS.get(written)


def _visible(paths: Iterator[Path]) -> list[Path]:
    return sorted(path for path in paths if not path.name.startswith("."))


def _plain(cell: Cell) -> str:
    return "" if cell is None else str(cell).strip()
