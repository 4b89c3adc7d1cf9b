"""What a member's headers say of its pictures, which is known before any is decoded."""

from contextlib import suppress
from typing import BinaryIO, NamedTuple

from figleaf.fileio import suffix_of
from figleaf.media import limits
from figleaf.media.image.reader import ANIMATED, identify
from figleaf.media.reader import SniffedFile
from figleaf.options import SIGNATURE_BYTES


class DeclaredSize(NamedTuple):
    width: int
    height: int
    frames: int


def declared_sizes(file: BinaryIO, name: str) -> list[DeclaredSize]:
    """Of each page that would be decoded. Empty if it is no image."""
    sizes = []
    with suppress(Exception):  # its own verdict tells of any damage or limit
        file.seek(0)
        sniffed = SniffedFile(file, suffix_of(name), file.read(SIGNATURE_BYTES))
        also = ("TGA",) * (sniffed.suffix == "tga")
        if not sniffed.is_text() and (image := identify(file, also)):
            sizes.append(DeclaredSize(*image.size, 1))
            count = 1 if image.format == "PSD" else getattr(image, "n_frames", 1)
            if image.format in ANIMATED:
                sizes[0] = DeclaredSize(*image.size, count)
            elif count <= limits.MAX_PAGES:
                for page in range(1, count):
                    image.seek(page)
                    sizes.append(DeclaredSize(*image.size, 1))
    file.seek(0)
    return [it for it in sizes if it.width * it.height <= limits.MAX_IMAGE_PIXELS]
