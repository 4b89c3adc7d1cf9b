"""The text, pictures and attachments of a PDF, in all its revisions."""

import ctypes
import re
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from io import BytesIO
from itertools import accumulate, islice
from math import prod
from typing import BinaryIO

import pypdfium2 as pdfium
from pypdfium2 import raw

from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import (
    IN_MEMORY_BYTES,
    ExpansionBudget,
    Member,
    Members,
    Role,
    TooLarge,
    encrypted,
)
from figleaf.media.containers.times import pdf_time
from figleaf.media.documents.pdf_pictures import (
    SMALLEST_SIDE,
    as_file,
    extract,
    identity,
    is_new,
    page_pictures,
)
from figleaf.media.documents.pdf_streams import Stream, media_streams, revision_ends, with_pages_for
from figleaf.media.errors import NotMedia, Unreadable, describe
from figleaf.media.limits import MAX_PDF_PAGES, refuse_over
from figleaf.passwords import Password

_SIDES = (b"Width", b"Height")
_MOST_REVISIONS = 20
_STREAMS_AT_ONCE = 256
_TINY_BYTES, _MOST_STREAM_BYTES = 4096, 1_000_000_000

_pdfium_in_use = threading.RLock()  # it is not safe on two threads, even for two documents
_HYPHENATION = re.compile("[\x02\ufffe](?:\r\n)?")
_CONTROL = re.compile("[\0-\x08\x0b\x0e-\x1f]")
_TAIL_BYTES = 4096


def pdf_members(holder: Holder, budget: ExpansionBudget) -> Members:
    reader = _Reader(holder, budget)
    members = reader.members()
    try:
        while True:
            with _pdfium_in_use:
                member = next(members, None)
            if member is None:
                return
            member.password_line = reader.password.line if reader.password else None
            yield member
    finally:
        with _pdfium_in_use:
            members.close()


class _Reader:
    """Gives each picture, attachment and page once, however many revisions have it."""

    def __init__(self, holder: Holder, budget: ExpansionBudget) -> None:
        self._holder, self._budget = holder, budget
        self.password: Password | None = None
        self._seen: set[bytes] = set()
        self._earlier_pages: set[bytes] = set()

    def members(self) -> Generator[Member, None, None]:
        holder = self._holder
        try:
            document = self._unlock()
        except Unreadable:
            yield from self._unused_streams()
            raise
        with closing(document):
            yield from self._revision(document, "")
        ends = list(islice(revision_ends(holder, self._budget), _MOST_REVISIONS + 1))
        for number, end in reversed(list(enumerate(ends[:_MOST_REVISIONS], 1))):
            earlier = holder.shared.window(0, end)
            # What looks like a revision may be the end of an attached PDF.
            with (
                suppress(pdfium.PdfiumError),
                closing(self._open(earlier)) as it,
            ):
                yield from self._revision(it, f"revision-{number}/")
        yield from self._unused_streams()
        if b"%%EOF" not in holder.read(max(0, holder.size - _TAIL_BYTES), _TAIL_BYTES):
            raise Unreadable("the PDF is cut short", "other")  # PDFium would say nothing
        if len(ends) > _MOST_REVISIONS:
            raise NotMedia(f"the words of only {_MOST_REVISIONS} earlier revisions were judged")

    def _unlock(self) -> pdfium.PdfDocument:
        for self.password in (None, *self._holder.passwords):  # noqa: B020
            try:
                return self._open(self._holder.shared.window(0, self._holder.size))
            except pdfium.PdfiumError as error:
                if error.err_code not in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
                    self.password = None
                    raise Unreadable(f"damaged PDF: {describe(error)}", "other") from None
            self._budget.report()
        raise encrypted(bool(self._holder.passwords))

    def _open(self, file: BinaryIO) -> pdfium.PdfDocument:
        return pdfium.PdfDocument(file, self.password and self.password.text)

    def _revision(self, document: pdfium.PdfDocument, folder: str) -> Members:
        budget, texts, pages = self._budget, [], set()
        refuse_over(MAX_PDF_PAGES, len(document), "pages", "other")
        for number in range(1, len(document) + 1):
            budget.spend()
            texts.append("")
            stem = f"{folder}page-{number}"
            try:
                with closing(document[number - 1]) as page:
                    budget.spend(len(text := _text_of(page)))
                    pages.add(summary := _summary(page, text))
                    if summary not in self._earlier_pages:
                        texts[-1] = text
                        yield from page_pictures(page, stem, self._seen, budget)
                        yield from self._attachments(_pinned_files(page), folder)
            except pdfium.PdfiumError as error:
                if not folder:
                    yield Member(stem, Unreadable(f"damaged page: {error}", "other"))
        self._earlier_pages |= pages
        attached = map(document.get_attachment, range(document.count_attachments()))
        yield from self._attachments(attached, folder)
        if any(text.strip() for text in texts):
            starts = list(accumulate((len(text) + 1 for text in texts[:-1]), initial=0))
            content = BytesIO("\n".join(texts).encode("utf-8-sig"))
            yield Member(f"{folder}text.txt", content, page_starts=starts)

    def _attachments(self, attachments: Iterable[pdfium.PdfAttachment], folder: str) -> Members:
        for attachment in attachments:
            name = f"{folder}attachments/{attachment.get_name()}"
            try:
                data = attachment.get_data()
                self._budget.spend(len(data))
            except (pdfium.PdfiumError, TooLarge) as error:
                yield Member(name, Unreadable(f"cannot be unpacked: {error}", "other"))
                continue
            member = Member(name, BytesIO(data))
            with suppress(pdfium.PdfiumError, UnicodeError):
                member.modified = pdf_time(attachment.get_str_value("ModDate"))
            if is_new(data, self._seen) or not folder:
                yield member

    def _unused_streams(self) -> Members:
        """Pictures and files that no page has given: lost ones, masks, patterns and videos."""
        holder, batch, size = self._holder, dict[int, Stream](), 0
        for stream in media_streams(holder, self._budget):
            sides = (stream.integer(key) or SMALLEST_SIDE for key in _SIDES)
            is_tiny = min(sides) < SMALLEST_SIDE and stream.size < _TINY_BYTES
            if stream.size > _MOST_STREAM_BYTES:
                yield _failed(stream, f"too large: the limit is {_MOST_STREAM_BYTES:,} bytes")
            elif is_tiny or identity(holder.read(stream.start, stream.size)) in self._seen:
                holder.covered.add(stream.start, stream.end)
            else:
                key = stream.number or -stream.start
                if key in batch or len(batch) == _STREAMS_AT_ONCE or size > IN_MEMORY_BYTES:
                    yield from self._decoded(list(batch.values()))
                    batch, size = {}, 0
                batch[key], size = stream, size + stream.size
        yield from self._decoded(list(batch.values()))

    def _decoded(self, streams: list[Stream]) -> Members:
        if not streams:
            return
        try:
            document = self._open(with_pages_for(self._holder, streams))
        except pdfium.PdfiumError:
            yield from (_failed(stream, "it cannot be decoded") for stream in streams)
            return
        with closing(document):
            for number, stream in enumerate(streams):
                self._budget.spend()
                try:
                    with closing(document[number]) as page:
                        member = self._member(page, stream)
                except (pdfium.PdfiumError, Unreadable) as error:
                    yield _failed(stream, f"it cannot be decoded: {error}")
                    continue
                if member is None or not isinstance(member.content, Exception):
                    self._holder.covered.add(stream.start, stream.end)
                if member is not None:
                    member.offset = stream.start
                    yield member

    def _member(self, page: pdfium.PdfPage, stream: Stream) -> Member | None:
        stem = f"offset-{stream.start}"
        if not stream.is_image:
            self._budget.spend(len(data := _bytes_of(raw.FPDFPage_GetDecodedThumbnailData, page)))
            return (
                Member(stem, BytesIO(data), role=Role.EMBEDDED)
                if is_new(data, self._seen)
                else None
            )
        if not is_new(_bytes_of(raw.FPDFPage_GetRawThumbnailData, page), self._seen):
            return None
        if pictures := list(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])):
            member = extract(pictures[0], stem, self._budget)
        else:
            self._budget.spend_pixels(prod(stream.integer(key) or 1 for key in _SIDES))
            member = _from_thumbnail(page, stream, stem)
        member.role = Role.LAYER if stream.may_be_mask else Role.EMBEDDED
        return member


def _from_thumbnail(page: pdfium.PdfPage, stream: Stream, stem: str) -> Member:
    if b"/DCTDecode" in stream.dictionary:
        return Member(f"{stem}.jpg", BytesIO(_bytes_of(raw.FPDFPage_GetDecodedThumbnailData, page)))
    bitmap = raw.FPDFPage_GetThumbnailAsBitmap(page)
    # A thumbnail comes without its palette.
    lowest = raw.FPDFBitmap_Gray if stream.may_be_mask else raw.FPDFBitmap_BGR
    if not bitmap or raw.FPDFBitmap_GetFormat(bitmap) < lowest:
        raise Unreadable("damaged or unsupported image", "image")
    return Member(f"{stem}.bmp", as_file(pdfium.PdfBitmap.from_raw(bitmap)))


def _failed(stream: Stream, reason: str) -> Member:
    fault = Unreadable(reason, "image" if stream.is_image else "other")
    return Member(f"offset-{stream.start}", fault, offset=stream.start)


def _bytes_of(read: Callable[..., int], page: pdfium.PdfPage) -> bytes:
    buffer = ctypes.create_string_buffer(size := read(page, None, 0))
    read(page, buffer, size)
    return buffer.raw


def _summary(page: pdfium.PdfPage, text: str) -> bytes:
    """Tells a page from its other revisions, but for a picture that took another's place."""
    counts = raw.FPDFPage_CountObjects(page), raw.FPDFPage_GetAnnotCount(page)
    return identity(ascii((text, counts)).encode())


def _text_of(page: pdfium.PdfPage) -> str:
    with closing(page.get_textpage()) as text_page:
        texts = [_HYPHENATION.sub("", text_page.get_text_range())]
    for annotation in _annotations(page):
        for key in (b"Contents", b"V"):  # a comment, and what was typed into a form
            size = raw.FPDFAnnot_GetStringValue(annotation, key, None, 0)
            units = (ctypes.c_ushort * (size // 2))()
            raw.FPDFAnnot_GetStringValue(annotation, key, units, size)
            texts.append(bytes(units)[:-2].decode("utf-16-le", "replace"))
    return _CONTROL.sub(" ", "\n\n".join(filter(None, texts)))


def _annotations(page: pdfium.PdfPage) -> Iterator[object]:
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        if annotation := raw.FPDFPage_GetAnnot(page, number):
            try:
                yield annotation
            finally:
                raw.FPDFPage_CloseAnnot(annotation)


def _pinned_files(page: pdfium.PdfPage) -> list[pdfium.PdfAttachment]:
    pinned = (raw.FPDFAnnot_GetFileAttachment(annotation) for annotation in _annotations(page))
    return [pdfium.PdfAttachment(one, page.pdf) for one in pinned if one]
