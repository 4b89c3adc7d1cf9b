"""Writes an image or an animation again from its pixels alone, so no thumbnail comes along."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageOps

from figleaf.fileio import suffix_of
from figleaf.media.blur import obscure
from figleaf.media.contents import Contents, ReadErrors
from figleaf.media.errors import describe
from figleaf.media.hdr import HDR_TRANSFERS
from figleaf.media.image.animation import Animation
from figleaf.media.image.decode import FAINT_ALPHA, hides_colours, is_drawn_in_alpha
from figleaf.media.image.reader import identify, load_leniently
from figleaf.media.limits import MAX_ANIMATION_PIXELS_HELD
from figleaf.media.picture import Area, Picture
from figleaf.media.sampling import SLACK
from figleaf.media.write.colour_profile import with_plain_profile
from figleaf.media.write.edits import Cuts, Edits, Unwritable
from figleaf.media.write.verify import FrameLog

IMAGE_FORMATS = {
    **dict.fromkeys(("jpg", "jpeg", "jfif"), "JPEG"),
    **dict.fromkeys(("png", "apng"), "PNG"),
    **dict.fromkeys(("tif", "tiff"), "TIFF"),
    **{name: name.upper() for name in ("webp", "avif", "gif", "bmp")},
}
ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")
_SETTINGS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95},
    "WEBP": {"quality": 90},
    "AVIF": {"quality": 85},
    "TIFF": {"compression": "tiff_deflate"},
}
_LEAST_DELAY = 20  # milliseconds: browsers slow a quicker frame down
_PLAIN_MODES = ("1", "L", "LA", "P", "PA", "RGB", "RGBA", "CMYK", "YCbCr")


def rewrite_image(
    file: BinaryIO, contents: Contents, path: Path, areas: Mapping[int, list[Area]]
) -> list[FrameLog]:
    """`areas` are by page, and a page's number stands for its time. Only TIFF holds several."""
    form = IMAGE_FORMATS[suffix_of(path)]
    pages: list[Image.Image] = []
    log: list[FrameLog] = []
    for page, picture in islice(contents.stills, None if form == "TIFF" else 1):
        pages.append(_obscured(_in_full(file, page, picture, form), areas.get(page, [])))
        log.append(FrameLog(len(log), page, pages[-1].size, areas.get(page, [])))
    _save(pages, path, form, {"icc_profile": pages[0].info.get("icc_profile")})
    return log


def rewrite_animation(animation: Animation, path: Path, edits: Edits) -> list[FrameLog]:
    form, cuts = IMAGE_FORMATS[suffix_of(path)], Cuts(edits.cuts)
    unit = 10 if form == "GIF" else 1  # milliseconds
    frames: list[Image.Image] = []
    log: list[FrameLog] = []
    delays, due, written = [], 0.0, 0
    for start, end, shown, _ in animation.shown():
        if (left := cuts.left_of(start, end)) < (end - start) / 2 and left < 0.1 + SLACK:
            continue
        picture = shown()
        if (len(frames) + 1) * picture.width * picture.height > MAX_ANIMATION_PIXELS_HELD:
            raise Unwritable(f"it has more than the limit of {MAX_ANIMATION_PIXELS_HELD:,} pixels")
        areas = edits.areas(0, start, end, log[0].size if log else (picture.width, picture.height))
        frames.append(_obscured(Image.fromarray(picture.render(picture.whole, 1)), areas))
        log.append(FrameLog(written / 1000, start, frames[-1].size, areas))
        due += 1000 * (left if left > 0.1 else end - start)
        delays.append(max(_LEAST_DELAY, unit * round((due - written) / unit)))
        written += delays[-1]
    if not frames:
        raise Unwritable("all of it would be cut")
    timing = {"duration": delays if len(frames) > 1 else delays[0], **animation.looping()}
    _save(frames, path, form, timing)
    return log


def _in_full(file: BinaryIO, page: int, judged: Picture, form: str) -> Image.Image:
    """At its own size and with its transparency, where that is all that the scan changed."""
    image = identify(file, ("TGA",))
    transfer = getattr(judged, "transfer", None)
    if image is None or image.mode not in _PLAIN_MODES or transfer in HDR_TRANSFERS:
        return Image.fromarray(judged.render(judged.whole, 1))
    if page:
        image.seek(page)
    load_leniently(image, ReadErrors())
    profile = image.info.get("icc_profile") if image.mode in ("RGB", "RGBA") else None
    upright = ImageOps.exif_transpose(image)
    if not upright.has_transparency_data:
        plain = upright.convert("RGB")
    elif form in ("JPEG", "BMP") or is_drawn_in_alpha(upright):  # only that over grey was judged
        return Image.fromarray(judged.render(judged.whole, 1))
    else:
        pixels = np.array(upright.convert("RGBA"))
        unseen = FAINT_ALPHA if hides_colours(upright) else 1
        pixels[pixels[..., 3] < unseen] = 0  # what cannot be seen was not judged
        plain = Image.fromarray(pixels)
    return with_plain_profile(plain, profile)


def _obscured(image: Image.Image, areas: list[Area]) -> Image.Image:
    pixels = np.array(image)
    for area in areas:
        obscure(pixels[..., :3], area)
        if image.mode == "RGBA":  # an outline shows much
            obscure(pixels[..., 3], area)
    copy = Image.fromarray(pixels)
    copy.info = {"icc_profile": profile} if (profile := image.info.get("icc_profile")) else {}
    return copy


def _save(images: list[Image.Image], path: Path, form: str, settings: dict[str, Any]) -> None:
    more = {"save_all": True, "append_images": images[1:]} if len(images) > 1 else {}
    given = {key: value for key, value in settings.items() if value is not None}
    try:
        images[0].save(path, form, **_SETTINGS.get(form, {}), **given, **more)
    except (OSError, ValueError) as error:
        raise Unwritable(describe(error)) from error
