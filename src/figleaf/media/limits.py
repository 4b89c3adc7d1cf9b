"""The sizes past which an input is refused."""

from figleaf.media.errors import MediaKind, Unreadable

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
MAX_WINDOW_BYTES = 2 << 30  # what a decompressor may keep of its past output
FREE_EXPANSION_BYTES, MAX_EXPANSION = 64_000_000, 100  # and this many times its own size


def refuse_over(limit: int, amount: int, unit: str, kind: MediaKind) -> None:
    if amount > limit:
        raise Unreadable(f"too large: {amount:,} {unit}, and the limit is {limit:,}", kind)
