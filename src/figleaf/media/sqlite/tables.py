"""The tables of a database and their rows, by walking its B-trees."""

import re
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from figleaf.media.containers.extents import Extent, Extents
from figleaf.media.limits import refuse_over
from figleaf.media.sqlite.pages import (
    INDEX_LEAF,
    PAGE_KINDS,
    TABLE_INTERIOR,
    TABLE_LEAF,
    Field,
    Pages,
    fields_of,
    value_bytes,
    varint,
)

MAX_TABLES = 100_000
_HELD_BYTES = 1 << 20  # of a record: the rest is read when it is needed
_MOST_HEADER_BYTES = 100_000
_MOST_LEVELS = 40
_MOST_NAME_CHARACTERS = 200
_TOKEN = re.compile(
    r"""--[^\n]*+|/\*.*?(?:\*/|\Z)|(?P<quote>["'`])(?P<quoted>.*?)(?:(?P=quote)|\Z)"""
    r"|\[(?P<bracketed>[^\]]*+)\]?|(?P<bare>[\w$]++|[(),])",
    re.DOTALL,
)
_CONSTRAINTS = ("constraint", "primary", "unique", "check", "foreign")


class Table(NamedTuple):
    name: str
    root: int
    columns: list[str]
    """In the order in which they are stored."""

    def column(self, index: int) -> str:
        return self.columns[index] if index < len(self.columns) else f"column-{index + 1}"


class Row(NamedTuple):
    rowid: int | None
    fields: list[Field]
    data: bytes
    """The record, or its beginning."""
    whole: Extents | None = None
    """All that there is of a record with overflow pages."""


class Trees:
    def __init__(self, pages: Pages, note_unused: Callable[[int, int, int], None]) -> None:
        """`note_unused` takes a slot, and a range of it that holds something but no row."""
        self._pages, self._note_unused = pages, note_unused
        self.damage: str | None = None

    def tables(self) -> list[Table]:
        """Views, triggers and virtual tables have no pages, and an index only repeats a table."""
        tables: list[Table] = []
        for row in self.rows(self._pages.slot_of(1)):
            texts = {
                it.column: row.data[it.start : it.end].decode(self._pages.encoding, "replace")
                for it in row.fields
            }
            if texts.get(0, "").lower() == "table" and (root := _root_page(row)):
                name = texts.get(1, "")[:_MOST_NAME_CHARACTERS]
                tables.append(Table(name, root, _stored_columns(texts.get(4, ""))))
                refuse_over(MAX_TABLES, len(tables), "tables", "other")
        return tables

    def rows(self, slot: int | None, level: int = 0) -> Iterator[Row]:
        pages = self._pages
        if slot is None or pages.taken[slot] or level > _MOST_LEVELS:
            self.damage = "a page is missing, or is used twice"
            return
        page = pages.read(slot)[: pages.usable]
        first = 100 if page.startswith(b"SQLite format 3\0") else 0
        kind = page[first] if len(page) > first + 12 else 0
        is_leaf = kind >= INDEX_LEAF
        count, end = int.from_bytes(page[first + 3 : first + 5]), first + (8 if is_leaf else 12)
        if kind not in PAGE_KINDS or end + 2 * count > len(page):
            self.damage = "a page cannot be read"
            return
        pages.taken[slot] = 1
        used, left = [(0, end + 2 * count)], len(page)
        for start in struct.unpack_from(f">{count}H", page, end):
            if not is_leaf:
                yield from self._child(page, start, level)
            try:
                row, end = self._cell(slot, page, start if is_leaf else start + 4, kind)
            except IndexError:
                self.damage = "a row cannot be read"
                continue
            if (left := left - (end - start)) < 0:
                self.damage = "its rows overlap"
                break
            used.append((start, end))
            if row:
                yield row
        if not is_leaf:
            yield from self._child(page, first + 8, level)
        position = 0
        for start, end in (*sorted(used), (len(page), 0)):
            if start > position and page.count(0, position, start) < start - position:
                self._note_unused(slot, position, start)
            position = end if end > position else position

    def _child(self, page: bytes, pointer: int, level: int) -> Iterator[Row]:
        number = int.from_bytes(page[pointer : pointer + 4])
        return self.rows(self._pages.slot_of(number), level + 1)

    def _cell(self, slot: int, page: bytes, start: int, kind: int) -> tuple[Row | None, int]:
        """And where it ends."""
        size, start = varint(page, start)
        if kind == TABLE_INTERIOR:
            return None, start
        rowid, whole = None, None
        if kind == TABLE_LEAF:
            rowid, start = varint(page, start)
            rowid -= rowid >> 63 << 64
        end = start + self._pages.local_bytes(size, kind == TABLE_LEAF)
        data = page[start:end]
        if end - start < size:
            rest = self._overflow(int.from_bytes(page[end : end + 4]), size - len(data))
            whole, end = Extents([self._pages.extent(slot, start, len(data)), *rest]), end + 4
            data = whole.read(min(whole.size, _HELD_BYTES)) or b""
        header_bytes = data[0] if data[0] < 0x80 else varint(data, 0)[0]
        fields, total = fields_of(data[: min(header_bytes, _MOST_HEADER_BYTES)])
        if end > len(page) or (total != size and not whole):
            raise IndexError
        if total != size:
            self.damage = "a row cannot be read"
        return Row(rowid, fields, data, whole), end

    def _overflow(self, number: int, size: int) -> Iterator[Extent]:
        pages = self._pages
        while size > 0:
            if (slot := pages.slot_of(number)) is None or pages.taken[slot]:
                self.damage = "a page is missing, or is used twice"
                return
            pages.taken[slot] = 1
            yield pages.extent(slot, 4, min(size, pages.usable - 4))
            if (size := size - (pages.usable - 4)) < 0:
                self._note_unused(slot, pages.usable + size, pages.usable)
            number = int.from_bytes(pages.read(slot, 4))


def _root_page(row: Row) -> int:
    """The fourth value of a row of the schema."""
    try:
        start, position = varint(row.data, 0)
        for _ in range(3):
            serial_type, position = varint(row.data, position)
            start += value_bytes(serial_type)
        size = value_bytes(varint(row.data, position)[0])
    except IndexError:
        return 0
    return int.from_bytes(row.data[start : start + min(size, 8)])


def _stored_columns(sql: str) -> list[str]:
    """From CREATE TABLE. Computed columns are not stored, and without a rowid the key is first."""
    definitions: list[list[tuple[int, str, str]]] = [[]]
    depth, after = 0, []
    for token in _TOKEN.finditer(sql):
        name, word = token["quoted"] or token["bracketed"] or token["bare"], token["bare"] or ""
        depth += (word == "(") - (word == ")")
        if not name or word in ("(", ")"):
            continue
        if not depth:
            after.append(word.lower())
        elif word == "," and depth == 1:
            definitions.append([])
        else:
            definitions[-1].append((depth, word.lower(), name[:_MOST_NAME_CHARACTERS]))
    columns, key = {}, []
    for tokens in filter(None, definitions):
        words = [word for depth, word, _ in tokens if depth == 1] or [""]
        if words[0] in _CONSTRAINTS:
            key += [name for depth, _, name in tokens if depth > 1 and "primary" in words]
        elif "as" not in words or "stored" in words:
            columns[tokens[0][2].lower()] = tokens[0][2]
            key += [tokens[0][2]] * ("primary" in words)
    first = (it.lower() for it in key if it.lower() in columns)
    order = dict.fromkeys((*(first if "without" in after else ()), *columns))
    return [columns[it] for it in order]
