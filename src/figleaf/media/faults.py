"""Why an input gives nothing to judge, and the limits past which it is refused."""

from typing import Literal

MAX_IMAGE_PIXELS = 250_000_000
MAX_FRAME_PIXELS = 8192 * 8192
MAX_PAGES = 10_000
MAX_TRACKS = 32
MAX_ANIMATION_FRAMES = 100_000
MAX_TOTAL_PIXELS = 20_000_000_000  # over all the pages or frames of one image file
MAX_ANIMATION_PIXELS_HELD = 1_000_000_000  # to write one
MAX_MARKUP_BYTES = 64_000_000  # plain text is streamed, and has no limit
MAX_ROW_CHARACTERS = 4_000_000
MAX_PDF_PAGES = 100_000
MAX_COMPOUND_BYTES = 1_000_000_000
FREE_EXPANSION_BYTES, MAX_EXPANSION = 64_000_000, 100  # and this many times its own size

MediaKind = Literal["video", "image", "text", "other"]


class NotMedia(Exception):
    """There is nothing here to judge."""

    def __init__(self, reason: str, file_type: str | None = None) -> None:
        super().__init__(reason)
        self.file_type = file_type
        """What to count it as, where that is not its format."""


class Unreadable(Exception):
    """There should be something to judge here, and it cannot be read."""

    def __init__(self, reason: str, kind: MediaKind) -> None:
        super().__init__(reason)
        self.kind: MediaKind = kind


class UnknownContainer(Unreadable):
    """No permitted demuxer opens it: it is a damaged video, or no video at all."""


class CannotSplit(Exception):
    """A track that was cut into stretches must be read again in one."""


def refuse_over(limit: int, amount: int, unit: str, kind: MediaKind) -> None:
    if amount > limit:
        raise Unreadable(f"too large: {amount:,} {unit}, and the limit is {limit:,}", kind)


def describe(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "out of memory"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
