"""ZIP archives, whole or without their directory, and the documents that are built on them."""

import html
import re
import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from stat import S_ISLNK
from typing import NamedTuple
from urllib.parse import unquote

from figleaf.media.archives.decoders import Decoded, Deflate, read_exactly
from figleaf.media.archives.zip_data import DEFLATED, Contents, decompressed
from figleaf.media.archives.zip_entries import (
    DESCRIPTOR_MARK,
    ENCRYPTED_FLAG,
    END_MARK,
    LOCAL_MARK,
    SIZE_FOLLOWS_FLAG,
    End,
    Entry,
    directory,
    end_at,
    has_directory,
    last_ends,
    local_entry,
)
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import (
    ExpansionBudget,
    Member,
    Members,
    Role,
    encrypted,
    link,
    unpack,
)
from figleaf.media.containers.times import zip_time
from figleaf.media.errors import Unreadable

_MARKS = (
    {"[Content_Types].xml"},
    {"mimetype", "META-INF/manifest.xml"},
    {"META-INF/container.xml"},
)
_BOILERPLATE = re.compile(
    r"""mimetype | \[Content_Types\]\.xml | (?:settings|styles|meta)\.xml | layout-cache
    | (?:META-INF|Configurations2|docProps|customXml|docMetadata)/.*
    | .*\.(?:rels|rdf|vml|opf|ncx|css|xpgt|plist|ttf|otf|odttf|fntdata|woff2?)
    | (?:word|xl|ppt)/(?:
        (?:theme|printerSettings|slideLayouts|slideMasters|notesMasters|handoutMasters
          |glossary|webextensions|persons|tags)/.*
        | (?:styles\w*|settings|webSettings|fontTable|numbering|people|calcChain|workbook
          |presentation|presProps|viewProps|tableStyles)\.xml
        | (?:charts|diagrams)/(?:style|colors|layout|quickStyle)\d*\.xml )""",
    re.VERBOSE | re.IGNORECASE,
)
_LOCKED_IN_EPUB = re.compile(r"""CipherReference\s+URI\s*=\s*["']([^"']+)""")
_LOCKED_IN_OPENDOCUMENT = re.compile(
    r"""full-path="([^"<]+)"[^<]*+<(?:\w+:)?encryption-data""",
)

SIGNATURE = re.compile(rb"PK\x03\x04|PK\x05\x06|PK(?:\x07\x08|00)PK\x03\x04")
_FIRST_BLOCK_BYTES, _BLOCK_BYTES = 1 << 10, 1 << 18
_DESCRIPTOR_BYTES, _SEE_ZIP64 = 24, 0xFFFF
_LONGEST_LINK = 4096
_MOST_MANIFEST_BYTES = 4 << 20
_MOST_ENDS = 100_000


class Document(NamedTuple):
    locked: frozenset[str]

    @staticmethod
    def among(names: list[str], read: Callable[[str], str]) -> "Document | None":
        if not any(mark.issubset(names) for mark in _MARKS):
            return None
        locked = [
            *map(unquote, _LOCKED_IN_EPUB.findall(read("META-INF/encryption.xml"))),
            *_LOCKED_IN_OPENDOCUMENT.findall(read("META-INF/manifest.xml")),
        ]
        return Document(frozenset(map(html.unescape, locked)))

    def encrypts(self, name: str) -> bool:
        return name in self.locked

    def role_of(self, name: str) -> Role:
        return Role.BOILERPLATE if _BOILERPLATE.fullmatch(name) else Role.DOCUMENT_PART


def ends_in_zip(holder: Holder) -> bool:
    """As a picture or a program does that has an archive appended."""
    return END_MARK in holder.tail and (end := _end(holder)) is not None and end.directory_size > 0


def zip_members(
    holder: Holder, budget: ExpansionBudget, volumes: Mapping[int, int] | None = None
) -> Members:
    """`volumes` says where each begins, by number, if the holder is several in a row."""
    if (end := _end(holder, budget, is_split=volumes is not None)) is None:
        yield from _salvaged(holder, budget, 0, holder.size)
        raise Unreadable("the archive is damaged or cut short: its directory is missing", "other")
    entries, listed_to = [], end.directory_start
    for entry, listed_to in directory(holder, end):  # noqa: B007
        budget.spend()
        base = end.base if volumes is None else volumes.get(entry.volume, holder.size)
        entries.append(entry._replace(offset=entry.offset + base))
    is_whole = end.directory_end - listed_to < 4 or holder.read(listed_to, 4) == b"PK\5\5"
    yield from _listed(holder, budget, entries)
    # Entries that the directory omits keep their names. The search would know only their places.
    first = end.base if volumes is None else 0
    for start, stop in list(holder.covered.gaps(end.directory_start)):
        start, is_large = max(start, first), stop - max(start, first) > _DESCRIPTOR_BYTES + 8
        if is_large and LOCAL_MARK in holder.read(start, _DESCRIPTOR_BYTES + len(LOCAL_MARK)):
            yield from _salvaged(holder, budget, start, stop)
    if not is_whole or len(entries) < end.entries != _SEE_ZIP64:
        raise Unreadable("the archive is damaged: part of its directory is lost", "other")


def _end(
    holder: Holder, budget: ExpansionBudget | None = None, is_split: bool = False
) -> End | None:
    ends = (end for end in last_ends(holder) if has_directory(holder, end))
    if is_split or not budget or not SIGNATURE.match(holder.head):
        return next(ends, None)
    # The last directory may be that of an archive inside this one, or after it.
    marks = islice(_marks(holder, END_MARK, 0, holder.size, budget), _MOST_ENDS)
    earlier = (end for it in marks if (end := end_at(holder, it)) and has_directory(holder, end))
    return next((end for end in chain(ends, earlier) if _is_own(holder, end)), None)


def _is_own(holder: Holder, end: End) -> bool:
    if end.base in (0, holder.head.find(LOCAL_MARK)):
        return True
    # Some programs let the offset wrap around at 4 GB.
    return end.base > 0 and end.base % (1 << 32) == 0


def _listed(holder: Holder, budget: ExpansionBudget, entries: list[Entry]) -> Members:
    by_name = {entry.name: entry for entry in entries}
    document = Document.among(list(by_name), partial(_manifest, holder, by_name))
    contents = Contents(holder, budget)
    # Only reading a member shows where it ends, and the search for another one depends on that.
    is_one_sought = any(map(budget.wants, by_name))
    for entry in entries:
        local, start = local_entry(holder, entry.offset) or (None, 0)
        end = start + entry.packed_size
        is_folder = entry.name.endswith("/") and not entry.size
        if is_folder or (is_one_sought and not budget.wants(entry.name)):
            member = None
        elif local is None:
            fault = "cannot be unpacked: it is not where the directory says"
            member = Member(entry.name, Unreadable(fault, "other"))
        elif document and document.encrypts(entry.name):
            member = Member(entry.name, encrypted())
        elif S_ISLNK(entry.mode) and entry.size < _LONGEST_LINK:
            member, end = Member(entry.name, link()), start
        else:
            member, end = contents.member(entry, start)
        if local:
            _cover(holder, local, start, start if is_folder else end)
        if member:
            member.modified = zip_time(entry.dos_time, entry.extra, local.extra if local else b"")
            member.role = document.role_of(entry.name) if document else Role.FILE
            yield member


def _cover(holder: Holder, local: Entry, start: int, end: int) -> None:
    """All but its extra fields, which can hold anything."""
    holder.covered.add(local.offset, start - len(local.extra))
    holder.covered.add(start, end)


def _manifest(holder: Holder, entries: dict[str, Entry], name: str) -> str:
    with suppress(Exception):  # damage, which its own result will report
        if (entry := entries.get(name)) and (local := local_entry(holder, entry.offset)):
            source = holder.shared.stream(local[1], entry.packed_size)
            stream = decompressed(source, entry.method, entry.size)
            data = read_exactly(stream, min(entry.size, _MOST_MANIFEST_BYTES))
            return data.decode(errors="replace")
    return ""


def _salvaged(holder: Holder, budget: ExpansionBudget, position: int, stop: int) -> Members:
    """By their own headers."""
    contents = Contents(holder, budget)
    while (offset := next(_marks(holder, LOCAL_MARK, position, stop, budget), None)) is not None:
        if (local := local_entry(holder, offset)) is None:
            return
        budget.spend()
        entry, start = local
        is_open_ended = entry.flags & SIZE_FOLLOWS_FLAG
        if is_open_ended and entry.method == DEFLATED and not entry.flags & ENCRYPTED_FLAG:
            stream = Decoded(holder.shared.stream(start, stop - start), Deflate())
            member = unpack(entry.name, stream, budget.spend)
            position = start + stream.used
        else:
            entry = _described(holder, budget, entry, start, stop) if is_open_ended else entry
            member, position = contents.member(entry, start)
        _cover(holder, entry, start, position)
        member.modified = zip_time(entry.dos_time, entry.extra)
        if not entry.name.endswith("/") or entry.size:
            yield member


def _described(
    holder: Holder, budget: ExpansionBudget, entry: Entry, start: int, stop: int
) -> Entry:
    """With the sizes that follow its data, or else as reaching to `stop`."""
    for place in _marks(holder, DESCRIPTOR_MARK, start, stop, budget):
        budget.spend(_FIRST_BLOCK_BYTES)
        record = holder.shared.window(place + 4, 22).read().ljust(22, b"\0")
        is_wide = record[12:14] != b"PK" and record[20:22] == b"PK"
        crc, packed, size = struct.unpack_from("<IQQ" if is_wide else "<III", record)
        if packed == place - start:
            return entry._replace(crc=crc, packed_size=packed, size=size)
    budget.spend(left := max(0, stop - start))
    return entry._replace(packed_size=left, size=left + 1)


def _marks(
    holder: Holder, mark: bytes, position: int, stop: int, budget: ExpansionBudget
) -> Iterator[int]:
    size = _FIRST_BLOCK_BYTES
    while position < stop:
        block = holder.shared.window(position, min(size + len(mark) - 1, stop - position)).read()
        yield from (position + found.start() for found in re.finditer(re.escape(mark), block))
        position, size = position + size, min(2 * size, _BLOCK_BYTES)
        budget.report()
