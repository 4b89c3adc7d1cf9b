"""Image files: single pictures, pages and animations."""

import os
import re
import threading
import warnings
from collections.abc import Iterator
from functools import cache
from typing import BinaryIO

from PIL import Image, ImageFile, UnidentifiedImageError

from figleaf.media import limits
from figleaf.media.contents import Contents, Progress, ReadErrors
from figleaf.media.errors import Unreadable, describe
from figleaf.media.image.animation import Animation, refuse_animation
from figleaf.media.image.cgbi import CgbiImage, is_cgbi
from figleaf.media.image.decode import (
    Still,
    decode_jpeg,
    hides_colours,
    is_drawn_in_alpha,
    orientation_of,
    watching_for_surplus,
)
from figleaf.media.image.jpeg_xl import JpegXlImage, is_jpeg_xl
from figleaf.media.image.psd import PsdImage, is_deep_or_large_psd
from figleaf.media.image.raw import RawImage, open_raw
from figleaf.media.limits import refuse_over
from figleaf.media.picture import Picture

# A list, since Pillow also knows formats that it would hand to other programs.
_COMMON = ("JPEG", "PNG", "GIF", "BMP", "PPM")
_RARER = ("WEBP", "AVIF", "HEIF", "TIFF", "JPEG2000", "ICO", "PSD", "QOI", "DDS", "SGI")
ANIMATED = ("GIF", "PNG", "WEBP", "AVIF")
_TRANSFER_TAGS = {
    "AVIF": re.compile(rb"colrnclx..\0(.)", re.DOTALL),
    "PNG": re.compile(rb"\0\0\0\x04cICP.(.)", re.DOTALL),
}
_HEADER_BYTES = 16 << 10
_METADATA_BYTES = 32 << 20

_registering = threading.Lock()

if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, limits.MAX_IMAGE_PIXELS)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def open_image(file: BinaryIO, progress: Progress, also: tuple[str, ...] = ()) -> Contents | None:
    """The file's contents, or None if it is no image. `also` adds formats without a signature."""
    try:
        image = identify(file, also)
    except Unreadable:
        raise
    except Image.DecompressionBombError:
        limit = limits.MAX_IMAGE_PIXELS
        raise Unreadable(f"too large: more than the limit of {limit:,} pixels", "image") from None
    except Exception as error:  # Pillow's readers raise nearly anything on bad bytes
        raise Unreadable(f"damaged image: {describe(error)}", "image") from error
    if image is None:
        return None
    pixels = image.width * image.height
    refuse_over(limits.MAX_IMAGE_PIXELS, pixels, "pixels", "image")
    if transfer := _declared_transfer(image, file):
        image.info["nclx_profile"] = {"transfer_characteristics": transfer}  # as HEIC has it
    errors = ReadErrors()
    # Pillow takes the end of the file for the end of a GIF, wherever it comes.
    if is_cut := image.format == "GIF" and not _ends_with_gif_trailer(file):
        errors.add("the file is cut short")
    if image.format not in ANIMATED or not _is_animated(image):
        return Contents([], _pages(image, file, errors, progress), errors)
    count = _count(image)
    refuse_animation(count or 1, pixels)
    # A PNG's first picture may be no part of the animation, and all that some viewers show.
    poster = [(0, _decode(image, file, errors))] if image.info.get("default_image") else []
    return Contents([Animation(image, None if is_cut else count, errors, progress)], poster, errors)


def identify(file: BinaryIO, also: tuple[str, ...]) -> ImageFile.ImageFile | None:
    file.seek(0)
    head = file.read(32)
    file.seek(0)
    if is_cgbi(head):
        return CgbiImage(file)
    if is_jpeg_xl(head):
        return JpegXlImage(file)
    if is_deep_or_large_psd(head):
        return PsdImage(file)
    if raw := open_raw(file, head):
        return raw
    for formats in (_COMMON, _RARER + also):
        if formats is not _COMMON:
            with _registering:
                _register_rarer_formats()
        file.seek(0)
        try:
            return Image.open(file, formats=formats)
        except UnidentifiedImageError:
            continue
    return None


@cache
def _register_rarer_formats() -> None:
    import pillow_heif

    Image.init()
    pillow_heif.register_heif_opener()


def _declared_transfer(image: Image.Image, file: BinaryIO) -> int | None:
    """The transfer characteristic of an AVIF or PNG, which Pillow does not pass on."""
    if (tag := _TRANSFER_TAGS.get(image.format or "")) is None:
        return None
    file.seek(0)
    found = tag.search(file.read(_HEADER_BYTES))
    return found[1][0] if found else None


def _ends_with_gif_trailer(file: BinaryIO) -> bool:
    file.seek(max(0, file.seek(0, os.SEEK_END) - 1024))
    return file.read().rstrip(b"\0 \r\n").endswith(b"\0;")


def _is_animated(image: Image.Image) -> bool:
    try:
        return bool(getattr(image, "is_animated", False))
    except Exception:  # a GIF looks for its second frame to answer, and that may be damaged
        return True


def _count(image: Image.Image) -> int | None:
    """How many pictures the file declares, or None if damage hides that."""
    if image.format == "PSD":
        return 1  # the rest are the layers of the first
    try:
        return int(getattr(image, "n_frames", 1))
    except Unreadable:
        raise
    except Exception:
        return None


def _pages(
    image: ImageFile.ImageFile, file: BinaryIO, errors: ReadErrors, progress: Progress
) -> Iterator[tuple[int, Picture]]:
    if (count := _count(image)) is None:
        errors.add("its list of pages is damaged")
    refuse_over(limits.MAX_PAGES, count or 1, "pages", "image")
    declared_pixels = (count or 1) * image.width * image.height
    refuse_over(limits.MAX_TOTAL_PIXELS, declared_pixels, "pixels in all", "image")
    total_pixels = 0
    for page in range(count or limits.MAX_PAGES):
        progress(page / (count or limits.MAX_PAGES))
        which = "the picture" if count == 1 else f"page {page + 1}"
        try:
            if count != 1:
                image.seek(page)
            pixels = image.width * image.height
            total_pixels += pixels
            refuse_over(limits.MAX_IMAGE_PIXELS, pixels, "pixels", "image")
            refuse_over(limits.MAX_TOTAL_PIXELS, total_pixels, "pixels in all", "image")
            with watching_for_surplus(image) as has_surplus:
                still = _decode(image, file, errors)
            still.is_whole_file = count == 1 and not (
                has_surplus() or hides_colours(image) or is_drawn_in_alpha(image)
            )
        except Exception as error:
            errors.add(f"{which} cannot be read: {describe(error)}")
            if count is None or total_pixels > limits.MAX_TOTAL_PIXELS:
                return
        else:
            yield page, still


def _decode(image: ImageFile.ImageFile, file: BinaryIO, errors: ReadErrors) -> Still:
    if isinstance(image, RawImage):
        return image.still()
    if image.format not in ("JPEG", "MPO"):
        return Still(load_leniently(image, errors))
    start = getattr(image, "offset", 0)  # each of an MPO's pictures is a JPEG of its own
    size = file.seek(0, os.SEEK_END) - start
    file.seek(start)
    # Whatever else is appended to the file need not be read.
    data = file.read(min(size, 4 * image.width * image.height + _METADATA_BYTES))
    return decode_jpeg(data, errors, load_leniently)


def load_leniently(image: ImageFile.ImageFile, errors: ReadErrors) -> Image.Image:
    """Decodes, keeping the rows that come before any damage."""
    is_sideways = image.format == "TIFF" and orientation_of(image) >= 5  # its canvas differs
    row_by_row = image.format in (*_COMMON, "MPO", "TIFF") and not is_sideways
    if row_by_row:  # when a file ends early, Pillow throws away only a canvas of its own making
        ImageFile.ImageFile.load_prepare(image)
    try:
        image.load()
    except (OSError, SyntaxError, ValueError) as error:
        if not row_by_row or image.im.getbbox(False) is None:
            raise
        image.tile = []
        errors.add(f"part of the picture is damaged or missing: {describe(error)}")
    return image
