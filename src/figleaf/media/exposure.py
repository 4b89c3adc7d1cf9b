"""Pictures for a person, who sees no more than they have asked for."""

from io import BytesIO
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from figleaf.media.obscuring import smeared
from figleaf.media.picture import Picture, Pixels

FORMATS = {"png": "PNG", "jpg": "JPEG", "jpeg": "JPEG", "webp": "WEBP"}
_BLUR_CELLS, _BLURRED_SIDE = 14, 480


class Exposure(NamedTuple):
    """How much the viewer has asked to see and hear."""

    is_sharp: bool = False
    has_colour: bool = False
    has_sound: bool = False


def exposed(picture: Picture, side: int, exposure: Exposure) -> Pixels:
    side = side if exposure.is_sharp else min(side, _BLURRED_SIDE)
    pixels = picture.render(picture.whole, min(1.0, side / max(picture.width, picture.height)))
    if not exposure.has_colour:
        pixels = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)
    if not exposure.is_sharp:
        pixels = smeared(pixels, min(_BLUR_CELLS, max(pixels.shape[:2]) // 8))
    return (
        pixels
        if pixels.ndim == 3
        else np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB), np.uint8)
    )


def encoded(pixels: Pixels, suffix: str = "jpg") -> bytes:
    Image.fromarray(pixels).save(data := BytesIO(), FORMATS[suffix], quality=88, compress_level=2)
    return data.getvalue()
