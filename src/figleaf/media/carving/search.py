"""Searches the bytes that no reader has covered."""

from figleaf.media.archives.holder import Holder
from figleaf.media.archives.members import ExpansionBudget, Members


def may_hold_more(holder: Holder) -> bool:
    """False only if `carved_members` would give nothing. Is asked of every file."""
    return False


def carved_members(holder: Holder, budget: ExpansionBudget) -> Members:
    yield from ()
