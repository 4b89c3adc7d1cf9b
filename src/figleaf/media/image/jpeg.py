"""JPEG, decoded no larger than it is needed, and by a decoder that admits damage.

Pillow fills a lost sector with grey or noise and says nothing.
"""

import math
import re
from collections.abc import Callable
from io import BytesIO

import simplejpeg
from PIL import Image, ImageFile
from PIL.JpegImagePlugin import JpegImageFile

from figleaf.media.contents import Losses
from figleaf.media.image.still import Still

_FIRST_SIDE = 320  # most pictures are never looked at more closely
_HARMLESS_PADDING = 128  # bytes that some cameras leave before the end marker
_DAMAGE = re.compile(r"premature end of data|bad (Huffman|arithmetic) code|instead of RST")
_LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0xd[0-79]")


def decode_jpeg(
    data: bytes, losses: Losses, load: Callable[[ImageFile.ImageFile, Losses], Image.Image]
) -> Still:
    """`load` is the lenient decoder, for whatever the strict one refuses."""
    header = JpegImageFile(BytesIO(data))

    def at_scale(scale: float) -> Image.Image:
        width, height = (math.ceil(side * min(scale, 1)) for side in header.size)
        try:
            pixels = simplejpeg.decode_jpeg(data, min_width=width, min_height=height, min_factor=2)
        except ValueError as complaint:
            if _means_damage(str(complaint)):
                losses.add(f"part of the picture is damaged: {complaint}")
            lenient = JpegImageFile(BytesIO(data))
            lenient.draft(None, (width, height))
            return load(lenient, losses)
        image = Image.fromarray(pixels)
        image.info = header.info  # for the orientation
        return image

    return Still(at_scale(_FIRST_SIDE / max(header.size)), header.size, at_scale)


def _means_damage(complaint: str) -> bool:
    if left_over := _LEFT_OVER.search(complaint):
        return int(left_over[1]) > _HARMLESS_PADDING
    return bool(_DAMAGE.search(complaint))
