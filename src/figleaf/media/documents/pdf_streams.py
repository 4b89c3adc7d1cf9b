"""A PDF's pictures and attachments as they lie in its bytes, whether or not a page uses them.

PDFium reads only the objects that a page leads to. So to decode any other, an update is added to
the file, in memory, with a new page that shows it. It is the page's thumbnail too, which needs no
content stream, so that serves for encrypted files and for streams that are no pictures.
"""

import re
from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import BinaryIO, NamedTuple

from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget
from figleaf.media.containers.window import joined

_BLOCK_BYTES, _OVERLAP_BYTES = 1 << 16, 64
_MOST_DICTIONARY_BYTES = 16 << 10
_START = re.compile(rb"stream[ \t]*(?:\r\n|\n|\r)")
_END = re.compile(rb"endstream")
_HEADER = re.compile(rb"(?<!\d)(\d{1,7})\s+(\d{1,5})\s+obj\s*(?=<<)")
_LENGTH = re.compile(rb"/Length\s+(\d{1,12})\b(\s+\d+\s+R)?")
_IS_IMAGE = re.compile(rb"/Subtype\s*/Image\b|/Height\s+\d")
_IS_FILE = re.compile(rb"/Type\s*/EmbeddedFile\b|/Params\b")
_LAST_TABLE = re.compile(rb".*startxref\s+(\d{1,12})", re.DOTALL)
_PAGE = (
    b"<</Type/Page/Parent %d 0 R/Contents %d 0 R/Thumb %d %d R"
    b"/Resources<</XObject<</I %d %d R>>>>>>"
)
_FIRST_NEW_NUMBER = 4_000_000  # PDFium takes none from 2 ** 22


class Stream(NamedTuple):
    number: int | None
    """None where damage has taken its header."""
    generation: int
    dictionary: bytes
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start

    @property
    def is_image(self) -> bool:
        return bool(_IS_IMAGE.search(self.dictionary))

    @property
    def may_be_mask(self) -> bool:
        return b"/DeviceGray" in self.dictionary or b"/ImageMask" in self.dictionary

    def integer(self, key: bytes) -> int | None:
        found = re.search(rb"/%b\s+(\d{1,12})\b(?!\s+\d+\s+R)" % key, self.dictionary)
        return int(found[1]) if found else None


def media_streams(holder: Holder, budget: ExpansionBudget) -> Iterator[Stream]:
    position = 0
    while found := _find(holder, _START, position, budget):
        keyword, start = found
        first = max(position, keyword - _MOST_DICTIONARY_BYTES)
        before, position = holder.read(first, keyword - first).rstrip(), start
        if not before.endswith(b">>"):
            continue
        before = before.rpartition(b"endobj")[2]
        header = max(_HEADER.finditer(before), key=re.Match.start, default=None)
        dictionary = before[header.end() if header else before.find(b"<<") :]
        end = position = _end_of(holder, dictionary, start, budget)
        if _IS_IMAGE.search(dictionary) or _IS_FILE.search(dictionary):
            number, generation = map(int, header.groups()) if header else (None, 0)
            yield Stream(number, generation or 0, dictionary, start, end)


def _end_of(holder: Holder, dictionary: bytes, start: int, budget: ExpansionBudget) -> int:
    if (length := _LENGTH.search(dictionary)) and not length[2]:
        end = start + int(length[1])
        if holder.read(end, _OVERLAP_BYTES).lstrip().startswith(b"endstream"):
            return end
    if (found := _find(holder, _END, start, budget)) is None:
        return holder.size
    line_end = holder.read(found[0] - 2, 2)
    return max(start, found[0] - (2 if line_end == b"\r\n" else line_end.endswith((b"\r", b"\n"))))


def revision_ends(holder: Holder, budget: ExpansionBudget) -> Iterator[int]:
    """Of the earlier ones: a save may add to the file, and leave what it replaces in place."""
    # A linearized file has one such ending near its start, which points to 0.
    ending, position = re.compile(rb"startxref\s+0*[1-9]\d{0,11}\s+%%EOF"), 0
    while found := _find(holder, ending, position, budget):
        if holder.size - (position := found[1]) > _OVERLAP_BYTES:
            yield position


def _find(
    holder: Holder, pattern: re.Pattern[bytes], position: int, budget: ExpansionBudget
) -> tuple[int, int] | None:
    size = 1024
    while position < holder.size:
        found = pattern.search(holder.read(position, size + _OVERLAP_BYTES))
        if found and found.start() < size:
            return position + found.start(), position + found.end()
        position, size = position + size, min(4 * size, _BLOCK_BYTES)
        budget.report()
    return None


def with_pages_for(holder: Holder, streams: Sequence[Stream]) -> BinaryIO:
    """The PDF with one page for each stream, and no other. No two may have the same number."""
    catalog, tree, content, first_page = range(_FIRST_NEW_NUMBER, _FIRST_NEW_NUMBER + 4)
    pages = range(first_page, first_page + 2 * len(streams), 2)
    kids = b" ".join(b"%d 0 R" % page for page in pages)
    objects = {
        (catalog, 0): b"<</Type/Catalog/Pages %d 0 R>>" % tree,
        (tree, 0): b"<</Type/Pages/Count %d/Kids[%b]>>" % (len(pages), kids),
        (content, 0): b"<</Length 5>>\nstream\n/I Do\nendstream",
    }
    for page, stream in zip(pages, streams, strict=True):
        # It keeps its number, from which an encrypted file derives its key.
        name = (stream.number or page + 1, stream.generation)
        data = holder.read(stream.start, stream.size)
        entries = _LENGTH.sub(b"", stream.dictionary).removesuffix(b">>")
        objects[name] = b"%b/Length %d>>\nstream\n%b\nendstream" % (entries, len(data), data)
        objects[page, 0] = _PAGE % (tree, content, *name, *name)
    update, table = BytesIO(), b"xref\n"
    offset = holder.size - holder.head.find(b"%PDF-")  # offsets count from the signature
    update.write(b"\nendstream\nendobj\n")  # in case the file was cut inside an object
    for (number, generation), body in sorted(objects.items()):
        table += b"%d 1\n%010d %05d n \n" % (number, offset + update.tell(), generation)
        update.write(b"%d %d obj\n%b\nendobj\n" % (number, generation, body))
    earlier = b"/Prev " + found[1] if (found := _LAST_TABLE.match(holder.tail)) else b""
    trailer = b"trailer<</Size %d/Root %d 0 R%b>>" % (pages.stop, catalog, earlier)
    update.write(b"%b%b\nstartxref\n%d\n%%%%EOF\n" % (table, trailer, offset + update.tell()))
    return joined([holder.shared.window(0, holder.size), update])
