"""The blobs and the text of a database, as members."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from io import BytesIO
from itertools import accumulate
from typing import BinaryIO, cast

import filetype

from figleaf.encoding import STRAY_CONTROL_SHARE, ByteStream, text_of
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import (
    IN_MEMORY_BYTES,
    ExpansionBudget,
    Member,
    Members,
    Role,
    unpack,
)
from figleaf.media.containers.registry import FORMATS
from figleaf.media.containers.window import SharedFile
from figleaf.media.errors import NotMedia, Unreadable
from figleaf.media.sqlite.blobs import (
    LEAST_PICTURE_BYTES,
    Unjudged,
    is_compressed,
    is_known,
    is_unknown_encoded,
)
from figleaf.media.sqlite.deleted import Remnants
from figleaf.media.sqlite.journal import is_journal, journal_pages
from figleaf.media.sqlite.pages import LOG_MAGICS, TABLE_LEAF, Field, Pages
from figleaf.media.sqlite.search import span_of
from figleaf.media.sqlite.tables import Row, Table, Trees

_SMALL_BYTES = 1 << 14  # of a value that is read together with others
_BATCH_BYTES, _BATCH_ROWS = 4 << 20, 20_000
_PASSAGE_CHARACTERS = 60  # a shorter line would be judged together with the next row's
_LEAST_FILE_BYTES = 24
_LEAST_BLOB_TEXT_BYTES = 16  # fewer may be text by chance
_CONTROLS = bytes([*range(0x09), *range(0x0E, 0x20)])
_CONTROLS_TO_SPACES = bytes.maketrans(_CONTROLS, b" " * len(_CONTROLS))
_UTF_16 = re.compile(rb"(?:\xff\xfe)?(?:[\t\n\r -~]\0){8}")
_ENCODED = re.compile(rb";base64|/9j/|iVBORw0KGgo|R0lGOD|UklGR")
_OWN_FORMAT = re.compile(rb"\{\\rtf|<svg|<\?xml|%PDF-|SQLite format 3|[^\s]{2000}")
_MARKUP = re.compile(rb"</[a-zA-Z]{1,10}\d?>|<br\s?/?>")
_LETTER = re.compile(rb"[A-Za-z\x80-\xff]")
# A name, a key or an address, which a model can rarely judge.
_IDENTIFIER = re.compile(rb"[!-~]++")
_NUMBER = re.compile(rb"[\da-fA-F{}-]{16,128}|[\d :+./TZ-]{1,64}+(?:[AP]M|UTC|GMT)?")
_BLOBS, _PROSE, _PAGES, _IDENTIFIERS = "blobs", "rows-{}.txt", "rows-{}.html", "keys-{}.txt"


def database_members(holder: Holder, budget: ExpansionBudget) -> Members:
    is_log = holder.head.startswith(LOG_MAGICS)
    name = re.split(r"[/\\]", holder.name)[-1]
    own = holder.shared.window(0, holder.size)
    beside = None if is_log else holder.open_beside(f"{name}-wal")
    with beside or nullcontext():
        try:
            pages = Pages(None, own) if is_log else Pages(own, beside)
        except ValueError as error:
            raise Unreadable(f"damaged database: {error}", "other") from error
        budget.widen(beside.seek(0, 2) if beside else 0)
        yield from _members(pages, holder, budget)


def journal_members(holder: Holder, budget: ExpansionBudget) -> Members:
    if journal := journal_pages(holder):
        yield from _members(
            Pages(None, holder.shared.window(0, holder.size), journal), holder, budget
        )
    raise NotMedia("a database's rollback journal, whose rows may be incomplete")


def _members(pages: Pages, holder: Holder, budget: ExpansionBudget) -> Members:
    remnants = Remnants(pages, budget)
    trees = Trees(pages, remnants.note_unused)
    for table, rows in _tables(pages, trees):
        yield from _TableReader(table, pages, remnants, budget).members(rows)
    holder.covered.add(0, pages.end)
    yield from remnants.members()
    if trees.damage and not holder.head.startswith(LOG_MAGICS) and not is_journal(holder):
        raise Unreadable(f"damaged database: {trees.damage}", "other")


def _tables(pages: Pages, trees: Trees) -> Iterator[tuple[Table, Iterable[Row]]]:
    for table in trees.tables():
        yield table, trees.rows(pages.slot_of(table.root))
    if trees.damage:
        yield Table("lost" if pages.file_slots else "log", 0, []), _lost_rows(pages, trees)


def _lost_rows(pages: Pages, trees: Trees) -> Iterator[Row]:
    """Those of the pages to which no table leads."""
    free = {pages.slot_of(it) for _, numbers in pages.free_pages() for it in numbers}
    for slot in pages.current_slots():
        if not pages.taken[slot] and slot not in free and pages.read(slot, 1)[0] == TABLE_LEAF:
            yield from trees.rows(slot)


class _TableReader:
    """Small values are gathered by column, since a member for each would cost a millisecond."""

    def __init__(
        self, table: Table, pages: Pages, remnants: Remnants, budget: ExpansionBudget
    ) -> None:
        self._table, self._pages, self._remnants, self._budget = table, pages, remnants, budget
        self._rowids: list[int] = []
        self._batches: dict[tuple[int, str], list[tuple[int, bytes]]] = {}
        self._bytes = 0
        self._unjudged: dict[int, Unjudged] = defaultdict(Unjudged)

    def members(self, rows: Iterable[Row]) -> Members:
        for number, row in enumerate(rows, 1):
            self._rowids.append(number if row.rowid is None else row.rowid)
            for field in row.fields:
                if field.end > len(row.data):
                    yield from self._large(field, row)
                    continue
                value = row.data[field.start : field.end]
                if len(value) > _SMALL_BYTES or not self._gather(field, value):
                    yield from self._alone(field, BytesIO(value))
            if self._bytes > _BATCH_BYTES or len(self._rowids) >= _BATCH_ROWS:
                yield from self._flush()
        yield from self._flush()
        for column, unjudged in self._unjudged.items():
            if reason := unjudged.reason():
                self._budget.spend()
                yield Member(f"{self._folder(column)}/other-blobs", NotMedia(reason))

    def _gather(self, field: Field, value: bytes) -> bool:
        """False if it needs a member of its own."""
        size, kind = len(value), None
        if _NUMBER.fullmatch(value):
            return True
        if field.is_text and self._pages.encoding != "utf-8":
            value = value.decode(self._pages.encoding, "replace").encode()
        elif size > _LEAST_FILE_BYTES and _UTF_16.match(value):
            value = text_of(value).encode(errors="replace")
        if size > _LEAST_FILE_BYTES and (_ENCODED.search(value) or _OWN_FORMAT.match(value)):
            return False
        if not _is_text(value, field.is_text):
            if size > _LEAST_FILE_BYTES:
                if field.is_text or is_compressed(value):
                    return False
                if size >= LEAST_PICTURE_BYTES and filetype.guess(value):
                    return False
                kind = _BLOBS
        elif _IDENTIFIER.fullmatch(value) or (size < _LEAST_BLOB_TEXT_BYTES and not field.is_text):
            kind = _IDENTIFIERS if _LETTER.search(value) else None
        else:
            kind = _PAGES if b"<" in value and _MARKUP.search(value) else _PROSE
        if kind:
            batch = self._batches.setdefault((field.column, kind), [])
            batch.append((len(self._rowids) - 1, value))
            self._bytes += len(value) + _PASSAGE_CHARACTERS
        return True

    def _large(self, field: Field, row: Row) -> Members:
        assert row.whole is not None
        size = min(field.end, row.whole.size) - field.start
        is_cut = field.end > row.whole.size
        # A log alone lacks the pages that its database holds.
        if size > 0 and (not is_cut or self._pages.file_slots):
            value = SharedFile(cast(BinaryIO, row.whole)).window(field.start, size)
            for member in self._alone(field, value):
                member.damage = "the rest of it is missing" if is_cut else member.damage
                yield member

    def _alone(self, field: Field, value: BinaryIO, index: int = -1) -> Members:
        name = f"{self._folder(field.column)}/row-{self._rowids[index]}"
        encoding = self._pages.encoding if field.is_text else "utf-8"
        head = value.read(_SMALL_BYTES)
        if encoding != "utf-8" and value.seek(0, 2) <= IN_MEMORY_BYTES:
            value.seek(0)
            value = BytesIO(head := value.read().decode(encoding, "replace").encode())
        is_text = _is_text(head[:_SMALL_BYTES], field.is_text)
        is_container = not is_text and any(it.matches(Holder(value, "")) for it in FORMATS)
        if is_text:
            if is_unknown_encoded(head[:_SMALL_BYTES]):
                self._unjudged[field.column].add_unknown(self._rowids[index])
        elif not (is_container or is_known(value, self._remnants.search)):
            self._unjudged[field.column].add(self._rowids[index], value)
        self._remnants.note_blob(value)
        self._budget.spend()
        if self._budget.wants(name):
            member = unpack(name, cast(ByteStream, value), self._budget.spend)
            is_prose = (is_text and not _IDENTIFIER.fullmatch(head)) or b";base64," in head
            member.role = Role.DOCUMENT_PART if is_prose or is_container else Role.BOILERPLATE
            yield member

    def _flush(self) -> Members:
        self._budget.report()
        for (column, kind), values in self._batches.items():
            if kind == _BLOBS:
                yield from self._blobs(column, values)
            else:
                yield from self._text(column, kind, values)
        self._rowids, self._batches, self._bytes = [], {}, 0

    def _blobs(self, column: int, values: list[tuple[int, bytes]]) -> Members:
        """Those in which a search finds anything."""
        starts = [0, *accumulate(len(value) for _, value in values)]
        found: set[int] = set()
        for each in self._remnants.search.finds(BytesIO(b"".join(value for _, value in values))):
            start, end = span_of(each)
            found.update(range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1)))
        for number, (index, value) in enumerate(values):
            if number in found:
                yield from self._alone(Field(column, 0, 0, False), BytesIO(value), index)
            else:
                self._unjudged[column].add(self._rowids[index], BytesIO(value))

    def _text(self, column: int, kind: str, values: list[tuple[int, bytes]]) -> Members:
        """A row counts as a page, so a passage says how many rows follow the first before it."""
        first, last = values[0][0], values[-1][0]
        span = dict.fromkeys(str(self._rowids[it]) for it in (first, last))
        name = f"{self._folder(column)}/{kind.format('-to-'.join(span))}"
        self._budget.spend()
        if not self._budget.wants(name):
            return
        # The first line keeps a row from being taken for the header of another format.
        pieces = ["<html>" if kind == _PAGES else ".".ljust(_PASSAGE_CHARACTERS) + "\n"]
        starts = [0]
        position = len(pieces[0])
        for index, value in values:
            starts += [position] * (index - first + 1 - len(starts))
            text = value.translate(_CONTROLS_TO_SPACES).decode(errors="replace")
            text = text.ljust(_PASSAGE_CHARACTERS)
            pieces.append(f"{text}<p>\n" if kind == _PAGES else f"{text.replace('<', ' ')}\n\n")
            position += len(pieces[-1])
        self._budget.spend(position)
        role = Role.BOILERPLATE if kind == _IDENTIFIERS else Role.DOCUMENT_PART
        yield Member(name, BytesIO("".join(pieces).encode()), role=role, page_starts=starts)

    def _folder(self, column: int) -> str:
        return f"{self._table.name}/{self._table.column(column)}"


def _is_text(value: bytes, is_declared: bool) -> bool:
    """Programs store text as blobs, and files as text."""
    stray = len(value) - len(value.translate(None, _CONTROLS))
    if is_declared:
        return stray <= STRAY_CONTROL_SHARE * len(value) + 2
    return not stray and (value.isascii() or "\ufffd" not in value.decode(errors="replace")[:-1])
