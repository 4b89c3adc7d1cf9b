"""The rows of the table of container formats for mail, OLE files and databases."""

from figleaf.media.archives.holder import ContainerFormat, Holder
from figleaf.media.archives.members import ExpansionBudget, Members
from figleaf.media.mail.headers import is_mail


def _ole_members(it: Holder, budget: ExpansionBudget) -> Members:
    from figleaf.media.archives.ole import compound_members

    return compound_members(it, budget)


def _tnef_members(it: Holder, budget: ExpansionBudget) -> Members:
    from figleaf.media.mail.tnef import tnef_members

    return tnef_members(it, budget)


def _mail_members(it: Holder, budget: ExpansionBudget) -> Members:
    from figleaf.media.mail.mime import mail_members

    return mail_members(it, budget)


def _database_members(it: Holder, budget: ExpansionBudget) -> Members:
    from figleaf.media.sqlite.members import database_members

    return database_members(it, budget)


_DATABASE_OR_LOG = (b"SQLite format 3\0", b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83")

FORMATS = (
    ContainerFormat(
        "ole", lambda it: it.head.startswith(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"), _ole_members
    ),
    ContainerFormat("tnef", lambda it: it.head.startswith(b"\x78\x9f\x3e\x22"), _tnef_members),
    ContainerFormat("sqlite", lambda it: it.head.startswith(_DATABASE_OR_LOG), _database_members),
    ContainerFormat("mail", lambda it: is_mail(it.head, it.suffix), _mail_members),
)
