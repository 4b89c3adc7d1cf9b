"""Whether a picture inside an image file only repeats the main one."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, BinaryIO

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray

from figleaf.media.image.decode import Still
from figleaf.media.image.reader import open_image
from figleaf.media.picture import Picture, Pixels

_THUMBNAIL_BYTES = 1 << 18
_THUMBNAIL_SIDE = 640
_COMPARED_SIDE = 200  # or up to twice that
_OUTLINE_SIDE = 16
_LEAST_CORRELATION, _SURE_CORRELATION = 0.75, 0.995
_MOST_ENLARGEMENT = 1.15  # of the main picture as decoded, which is often an eighth of its size
_FLAT_RANGE = 20
# Thumbnails are compressed hard, so they may differ by this many levels over any five pixels
# square, and in light by as much again as the main picture has detail there. A part that was
# blurred or painted over has none.
_LUMA_NOISE, _CHROMA_NOISE, _LONE_PIXEL_NOISE = 5, 8, 28
_MOST_DETAIL = 1.6  # as a multiple of the main picture's
_AUXILIARY = re.compile(rb"hdr-gain-map|urn:iso:std:iso:ts:21496|HDRGainMap|AuxiliaryImageType")

Plane = NDArray[Any]


class Likeness(Enum):
    SAME = auto()
    """It shows nothing that the main picture does not, so it needs no model."""
    RELATED = auto()
    """Another rendering of the same scene, such as a gain map or a sharper preview."""
    OTHER = auto()


def likeness(main: Picture, file: BinaryIO) -> Likeness:
    """`file` may be anything, and is left open."""
    file.seek(0)
    head = file.read(_THUMBNAIL_BYTES)
    if head.startswith(b"\xff\xd8") and _AUXILIARY.search(head) and b"MPF\0" not in head:
        return Likeness.RELATED
    try:
        pixels, is_complete = _decoded(head, file)
    except Exception:  # the scan will say what is wrong with it
        return Likeness.OTHER
    if not isinstance(main, Still) or min(*pixels.shape[:2], *main.decoded.size) < _OUTLINE_SIDE:
        return Likeness.OTHER
    scale = min(1, _THUMBNAIL_SIDE / max(main.decoded.size))
    is_small = scale == 1 and not main.transfer
    scale *= main.decoded.width / main.width * 0.99
    known = np.asarray(main.decoded) if is_small else main.render(main.whole, scale)
    known = _shrunk(known, max(pixels.shape[:2]))
    outline = _outline(known)
    correlation, view = -1.0, pixels
    for alignment in _alignments(pixels, known, outline):
        correlation, view = max((correlation, view), alignment, key=lambda it: it[0])
        if correlation > _SURE_CORRELATION and _has_shape_of(view, known):
            break
    if correlation < _LEAST_CORRELATION and not _is_flat(pixels):
        is_map = _is_grey(pixels) and not _is_grey(known) and _has_shape_of(view, known)
        return Likeness.RELATED if is_map or _is_centre_of(pixels, known) else Likeness.OTHER
    most = np.minimum(np.multiply(known.shape[:2], _MOST_ENLARGEMENT), (main.height, main.width))
    is_comparable = is_complete and (view.shape[:2] <= most).all()
    return Likeness.SAME if is_comparable and _adds_nothing(view, known) else Likeness.RELATED


def _decoded(head: bytes, file: BinaryIO) -> tuple[Pixels, bool]:
    """Its first picture, and whether that is all of it, undamaged and at its full size."""
    if len(head) < _THUMBNAIL_BYTES and head.startswith(b"\xff\xd8") and b"MPF\0" not in head:
        try:
            if max(simplejpeg.decode_jpeg_header(head)[:2]) <= _THUMBNAIL_SIDE:
                return simplejpeg.decode_jpeg(head, fastupsample=True), True
        except ValueError:
            pass
    if (contents := open_image(file, lambda _: None)) is None or contents.tracks:
        raise ValueError("no still picture")
    stills = iter(contents.stills)
    picture = next(stills)[1]
    side = max(picture.width, picture.height)
    pixels = picture.render(picture.whole, 1 if side <= _THUMBNAIL_SIDE else 256 / side)
    return pixels, side <= _THUMBNAIL_SIDE and not next(stills, contents.errors.reasons)


def _shrunk(pixels: Pixels, side: int) -> Pixels:
    """By a whole factor, which is quick, to no less than `side`."""
    height, width = pixels.shape[:2]
    if max(height, width) < 2 * side or min(height, width) < 2 * _OUTLINE_SIDE:
        return pixels
    return _shrunk(_resized(pixels, width // 2, height // 2), side)


def _resized(pixels: Pixels, width: int, height: int) -> Pixels:
    """Halves first, as interpolation alone would skip pixels."""
    while pixels.shape[1] > 2 * width and pixels.shape[0] > 2 * height:
        pixels = _resized(pixels, (pixels.shape[1] + 1) // 2, (pixels.shape[0] + 1) // 2)
    return np.asarray(cv2.resize(pixels, (width, height)), np.uint8)


def _outline(pixels: Pixels) -> Plane:
    """Its coarse light and shade as a unit vector, so that a product is a correlation."""
    grey = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)
    small = _resized(grey, _OUTLINE_SIDE, _OUTLINE_SIDE).astype(np.float32)
    small -= small.mean()
    return small / np.float32(np.linalg.norm(small) + 1e-3)


def _turns(pixels: Plane) -> list[Plane]:
    """The four that keep its shape, and then the four that lay it on its side."""
    sides = (pixels, pixels.swapaxes(0, 1))
    return [it[::down, ::across] for it in sides for down in (1, -1) for across in (1, -1)]


def _alignments(pixels: Pixels, known: Pixels, outline: Plane) -> Iterator[tuple[float, Pixels]]:
    """Each way to lay it over `known`, with its correlation. Blank bars may be left out."""
    aspect = known.shape[1] / known.shape[0]
    yield from _turned(pixels, outline)
    for shape in (aspect, 1 / aspect):
        centre, margins = _centre(pixels, shape)
        if (
            centre.size < pixels.size
            and min(centre.shape[:2]) >= _OUTLINE_SIDE
            and all(map(_is_flat, margins))
        ):
            yield from _turned(centre, outline)


def _turned(view: Pixels, outline: Plane) -> Iterator[tuple[float, Pixels]]:
    for turned, own in zip(_turns(view), _turns(_outline(view)), strict=True):
        yield float(np.vdot(own, outline)), turned


def _centre(pixels: Pixels, aspect: float) -> tuple[Pixels, list[Pixels]]:
    """The largest part of that shape, and the margins but for the rows that may be mixed."""
    height, width = pixels.shape[:2]
    if width > height * aspect + 1:
        centre, margins = _centre(pixels.swapaxes(0, 1), 1 / aspect)
        return centre.swapaxes(0, 1), margins
    top = max(0, round((height - width / aspect) / 2))
    margins = [pixels[: top - 2], pixels[height - top + 2 :]] if top > 2 else []
    return pixels[top : max(top + 1, height - top)], margins


def _is_centre_of(pixels: Pixels, known: Pixels) -> bool:
    """A camera that is set to another shape than its sensor's crops its previews."""
    own, aspect = _turns(_outline(pixels)), pixels.shape[1] / pixels.shape[0]
    upright, sideways = (_outline(_centre(known, it)[0]) for it in (aspect, 1 / aspect))
    pairs = zip(own, [upright] * 4 + [sideways] * 4, strict=True)
    return any(np.vdot(*pair) >= _LEAST_CORRELATION for pair in pairs)


def _is_flat(pixels: Pixels) -> bool:
    grey = cv2.blur(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (3, 3))
    return int(grey.max()) - int(grey.min()) <= _FLAT_RANGE


def _is_grey(pixels: Pixels) -> bool:
    return int(np.ptp(pixels[::4, ::4], axis=2).max()) <= _CHROMA_NOISE


def _has_shape_of(pixels: Pixels, known: Pixels) -> bool:
    own, other = (max(it.shape[:2]) / min(it.shape[:2]) for it in (pixels, known))
    return bool(abs(own / other - 1) < 0.02)


def _adds_nothing(view: Pixels, known: Pixels) -> bool:
    """Anywhere, since a small change may be all that matters."""
    view = _shrunk(np.ascontiguousarray(view), _COMPARED_SIDE)
    size = (view.shape[1], view.shape[0])
    pair = (view, np.asarray(cv2.resize(known, size, interpolation=cv2.INTER_AREA), np.uint8))
    greys = (cv2.cvtColor(it, cv2.COLOR_RGB2GRAY).astype(np.float32) for it in pair)
    own, other = (cv2.GaussianBlur(it, (3, 3), 0.6) for it in greys)
    own_detail, detail = (it - cv2.blur(it, (3, 3)) for it in (own, other))
    if np.abs(own_detail).mean() > _MOST_DETAIL * np.abs(detail).mean() + 0.2:
        return False
    excess = np.abs(_unexplained(own, other, detail)) - np.abs(detail[2:-2, 2:-2])
    if cv2.blur(excess, (5, 5)).max() > _LUMA_NOISE or excess.max() > _LONE_PIXEL_NOISE:
        return False
    return _agree_in_colour(*pair)


def _unexplained(own: Plane, other: Plane, detail: Plane) -> Plane:
    """What is left once `other` is toned, shifted, stretched and sharpened to fit `own`."""
    inner = other[2:-2, 2:-2]
    across, down = other[2:-2, 3:-1] - other[2:-2, 1:-3], other[3:-1, 2:-2] - other[1:-3, 2:-2]
    y, x = (np.arange(side, dtype=np.float32) / side - 0.5 for side in inner.shape)
    changes = (across, down, across * x, down * y[:, None], detail[2:-2, 2:-2])
    terms = np.stack([np.ones_like(inner), inner - 128, *changes]).reshape(7, -1)
    difference = (own[2:-2, 2:-2] - inner).ravel()
    sample = terms[:, ::7].astype(np.float64)
    weights = np.linalg.solve(sample @ sample.T + np.eye(7), sample @ difference[::7])
    return np.reshape(difference - weights.astype(np.float32) @ terms, inner.shape)


def _agree_in_colour(own: Pixels, other: Pixels) -> bool:
    size = (own.shape[1] // 4, own.shape[0] // 4)
    first, second = (
        cv2.blur(cv2.cvtColor(_resized(it, *size), cv2.COLOR_RGB2YCrCb), (3, 3))
        for it in (own, other)
    )
    return int(cv2.absdiff(first, second)[..., 1:].max()) <= _CHROMA_NOISE
