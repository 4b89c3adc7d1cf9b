"""What a file's own structure says of where it ends, and of which bytes its reader judges."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

Read = Callable[[int, int], bytes]
"""Takes a start and a size, and gives fewer bytes only at the end of the holder."""


class Layout(NamedTuple):
    suffix: str
    end: int
    """Like `payload`, it counts from the start of the holder."""
    payload: Sequence[tuple[int, int]] = ()
    """The ranges that hold its coded pictures and sound. The rest of it may hold other files."""
    is_cut: bool = False
    """Whether its structure breaks off at `end`."""


class Signature(NamedTuple):
    magic: bytes
    at: int
    """How far into the file the magic stands."""
    measure: Callable[[Read, int, int], Layout | None]
    """Takes where the file would start and the most at which it could end. Gives None for noise."""
    also: Sequence[tuple[int, bytes]] = ()
    """Other places in its header, each with the values that its byte may have. They are tested
    in bulk, so a magic that is short or common needs them."""
