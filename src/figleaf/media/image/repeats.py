"""Whether a picture inside an image file only repeats the main one."""

from enum import Enum, auto
from typing import BinaryIO

from figleaf.media.picture import Picture


class Likeness(Enum):
    SAME = auto()
    """It shows nothing that the main picture does not, so it needs no model."""
    RELATED = auto()
    """Another rendering of the same scene, such as a gain map or a sharper preview."""
    OTHER = auto()


def likeness(main: Picture, file: BinaryIO) -> Likeness:
    """`file` may be anything, and is left open."""
    return Likeness.OTHER
