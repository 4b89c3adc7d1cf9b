"""The rows of the table of container formats for mail and OLE files."""

from figleaf.media.archives.holder import ContainerFormat, Holder
from figleaf.media.archives.members import ExpansionBudget, Members


def _ole_members(it: Holder, budget: ExpansionBudget) -> Members:
    from figleaf.media.archives.ole import compound_members

    it.covered.add(0, it.size)
    return compound_members(it.file, budget)


FORMATS = (
    ContainerFormat(
        "ole", lambda it: it.head.startswith(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"), _ole_members
    ),
)
