"""The table of container formats, and the members of any file."""

from collections.abc import Sequence
from typing import NamedTuple

from figleaf.media.archives import rows_archives, rows_images, rows_mail, rows_text, rows_videos
from figleaf.media.archives.holder import ContainerFormat, Holder
from figleaf.media.archives.members import ExpansionBudget, Members, TooLarge
from figleaf.media.carving.search import carved_members, may_hold_more


def _is_pdf(it: Holder) -> bool:
    head = it.head[:1024]
    return head.lstrip().startswith(b"%PDF-") or (b"%PDF-" in head and b"startxref" in it.tail)


def _pdf_members(it: Holder, budget: ExpansionBudget) -> Members:
    from figleaf.media.archives.pdf import pdf_members

    return pdf_members(it, budget)


FORMATS = (
    *rows_archives.FORMATS,
    *rows_mail.FORMATS,
    *rows_videos.FORMATS,
    *rows_text.FORMATS,
    ContainerFormat("pdf", _is_pdf, _pdf_members),
    *rows_images.FORMATS,
)


class Container(NamedTuple):
    holder: Holder
    formats: Sequence[ContainerFormat]

    @property
    def has_own_content(self) -> bool:
        return all(it.has_own_content for it in self.formats)

    def members(self, budget: ExpansionBudget) -> Members:
        """Those of its formats, and then all that a search of its other bytes finds."""
        fault: Exception | None = None
        for each in self.formats:
            try:
                yield from each.members(self.holder, budget)
            except TooLarge:
                raise
            except Exception as error:  # what it did not get to is still searched
                fault = fault or error
        yield from carved_members(self.holder, budget)
        if fault is not None:
            raise fault


def container_in(holder: Holder) -> Container | None:
    """None if it can hold no other file. A format without content of its own reads it alone."""
    parts = []
    for each in FORMATS:
        if each.matches(holder):
            if not each.has_own_content:
                return Container(holder, [each])
            parts.append(each)
    return Container(holder, parts) if parts or may_hold_more(holder) else None
