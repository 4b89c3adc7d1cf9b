"""Decodes one still picture as it would be displayed; JPEG by a decoder that admits damage.

Pillow fills a lost sector with grey or noise and says nothing.
"""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import cv2
import numpy as np
import simplejpeg
from PIL import Image, ImageFile
from PIL.JpegImagePlugin import JpegImageFile

from figleaf.media.contents import ReadErrors
from figleaf.media.hdr import HDR_TRANSFERS, to_standard_range
from figleaf.media.picture import Area, Picture, Pixels

# Grey keeps both dark and light drawings visible where a picture is transparent.
BACKDROP = (128, 128, 128)
Backdrop = tuple[int, int, int] | str | None
WORKING_PIXELS = 4096 * 4096
_BAND_PIXELS = 1 << 22
_ORIENTATION = 0x0112
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

_INSPECTED_SIDE = 1024
FAINT_ALPHA = 64  # below a quarter, too little shows through for the detector
_LEAST_CONTRAST, _LEAST_HIDDEN_PIXELS = 2, 100
_LEAST_DRAWN_SIDE, _DRAWN_SIDE, _SHADED_SIDE = 64, 512, 31
_LOST_CONTRAST, _WEAK_CONTRAST = 24, 80  # with the backdrop

PNG_SLACK_BYTES = 64  # for the checksum, and the empty blocks with which some encoders end

_FIRST_SIDE = 320  # most pictures are never looked at more closely
_HARMLESS_PADDING = 128  # bytes that some cameras leave before the end marker
_DAMAGE = re.compile(r"premature end of data|bad (Huffman|arithmetic) code|instead of RST")
_LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0xd[0-79]")


class Still(Picture):
    is_whole_file = False
    """Whether its file is known to have no other page, no unused pixel data, and nothing that
    its transparency hides."""

    def __init__(
        self,
        image: Image.Image,
        full_size: tuple[int, int] | None = None,
        decode_again: Callable[[float], Image.Image] | None = None,
        is_opaque: bool = False,
        backdrop: Backdrop = BACKDROP,
    ) -> None:
        """A reduced `image` comes with its full size and a way to decode it at a larger scale.
        `is_opaque` disregards its transparency."""
        orientation = orientation_of(image)
        width, height = full_size or image.size
        self.width, self.height = (height, width) if orientation >= 5 else (width, height)
        self._turn = _TURNS.get(orientation)
        self._decode_again, self._backdrop = decode_again, None if is_opaque else backdrop
        self.transfer = (image.info.get("nclx_profile") or {}).get("transfer_characteristics")
        self._take(image)

    def _take(self, image: Image.Image) -> None:
        self._decoded_scale = max(image.size) / max(self.width, self.height)
        rgb = _working_copy(image, self._backdrop)
        self.decoded = rgb if self._turn is None else rgb.transpose(self._turn)
        """Upright RGB, as large as it has been needed so far."""

    def render(self, area: Area, scale: float) -> Pixels:
        if self._decode_again is not None and self._decoded_scale < min(scale, 1) * 0.99:
            self._take(self._decode_again(scale))
        rgb = self.decoded
        x0, y0, x1, y1 = area.scaled(rgb.width / self.width, rgb.height / self.height)
        box = (x0, y0, min(x1, rgb.width), min(y1, rgb.height))
        small = rgb.resize(area.size_at(scale), Image.Resampling.BILINEAR, box, reducing_gap=2)
        pixels = np.asarray(small)
        if self.transfer in HDR_TRANSFERS:
            return to_standard_range(pixels.astype(np.uint16) * 257, self.transfer)
        return pixels


def still_from_array(array: Pixels) -> Still:
    return Still(Image.fromarray(array))


def orientation_of(image: Image.Image) -> int:
    try:
        orientation = image.getexif().get(_ORIENTATION)
    except Exception:  # broken metadata is common, and viewers show the picture all the same
        return 1
    return orientation if orientation in _TURNS else 1


def _working_copy(image: Image.Image, backdrop: Backdrop) -> Image.Image:
    """8-bit RGB. A huge picture is shrunk band by band, so that it is never held twice."""
    levels = _levels(image)
    factor = math.ceil(math.sqrt(image.width * image.height / WORKING_PIXELS))
    if factor <= 1:
        return _to_rgb(image, levels, backdrop)
    copy = Image.new("RGB", (math.ceil(image.width / factor), math.ceil(image.height / factor)))
    rows = factor * max(1, _BAND_PIXELS // image.width // factor)
    for top in range(0, image.height, rows):
        band = image.crop((0, top, image.width, min(top + rows, image.height)))
        copy.paste(_to_rgb(band, levels, backdrop).reduce(factor), (0, top // factor))
    return copy


def _levels(image: Image.Image) -> tuple[float, float] | None:
    """Black and white of deep grey pictures, which Pillow would clip at 255."""
    if not image.mode.startswith(("I", "F")):
        return None
    values = np.asarray(image)
    if image.mode == "F":
        values = np.nan_to_num(values, posinf=0, neginf=0)
    black, peak = min(0.0, float(values.min())), float(values.max())
    # The peak's bit depth, since 10-bit and 12-bit data often sit in 16-bit files.
    return black, 2.0 ** math.ceil(math.log2(peak)) if peak > 1 else 1.0


def _to_rgb(
    image: Image.Image, levels: tuple[float, float] | None, backdrop: Backdrop
) -> Image.Image:
    if levels is not None:
        black, white = levels
        values = np.nan_to_num(np.asarray(image, np.float32)).clip(black, white)
        image = Image.fromarray(((values - black) * (255 / (white - black))).round().astype("u1"))
    if not image.has_transparency_data:
        return image.convert("RGB")
    layer = image.convert("RGBA")
    if backdrop is None:
        return layer.convert("RGB")
    flat = Image.new("RGB", image.size, backdrop)
    flat.paste(layer, mask=layer)
    return flat


def _inspected(image: Image.Image, side: int) -> Pixels:
    if (step := max(image.size) / side) > 1:
        size = (math.ceil(image.width / step), math.ceil(image.height / step))
        image = image.resize(size, Image.Resampling.NEAREST)
    return np.asarray(image if image.mode == "RGBA" else image.convert("RGBA"))


def is_drawn_in_alpha(image: Image.Image) -> bool:
    """Whether its transparency draws, in a colour near the backdrop's, what white would show."""
    if not image.has_transparency_data or min(image.size) < _LEAST_DRAWN_SIDE:
        return False
    pixels = _inspected(image, _DRAWN_SIDE)
    alpha = cv2.extractChannel(pixels, 3)
    if alpha.min() == alpha.max():
        return False
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGBA2GRAY)
    contrast = cv2.absdiff(grey, np.full_like(grey, BACKDROP[0]))
    steps = cv2.morphologyEx(alpha, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    # Lines or dots: most of its outline is lost.
    is_outline = (steps >= FAINT_ALPHA) & (alpha >= FAINT_ALPHA)
    lost = np.count_nonzero(is_outline & (contrast <= _LOST_CONTRAST))
    if lost >= max(_LEAST_HIDDEN_PIXELS, 0.75 * np.count_nonzero(is_outline)):
        return True
    # Shades: they fill an area, as the soft edge of a cut-out does not.
    is_shaded = (steps >= _LEAST_CONTRAST) & (contrast <= _WEAK_CONTRAST)
    share = cv2.blur(is_shaded.astype(np.uint8) * 255, (_SHADED_SIDE, _SHADED_SIDE))
    return bool(share.max() >= 0.7 * 255)


def hides_colours(image: Image.Image) -> bool:
    """Whether there is detail where it is transparent, and not just a fill or smeared edges."""
    if not image.has_transparency_data:
        return False
    pixels = _inspected(image, _INSPECTED_SIDE)
    is_faint = pixels[..., 3] < FAINT_ALPHA
    if np.count_nonzero(is_faint) < _LEAST_HIDDEN_PIXELS:
        return False
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGBA2GRAY).astype(np.int16)
    here, others = np.s_[:-2, :-2], (np.s_[2:, :-2], np.s_[:-2, 2:])
    has_detail = is_faint[here].copy()
    for other in others:
        has_detail &= is_faint[other] & (np.abs(grey[here] - grey[other]) >= _LEAST_CONTRAST)
    return bool(np.count_nonzero(has_detail) >= _LEAST_HIDDEN_PIXELS)


@contextmanager
def watching_for_surplus(image: Image.Image) -> Iterator[Callable[[], bool]]:
    """Tells whether the decoder was done before it had asked for the last bytes of a PNG's pixel
    data, so that an ordinary picture need not be inflated a second time."""
    png: Any = image
    if image.format != "PNG":
        yield lambda: False
        return
    read, held, is_at_end = png.load_read, b"", False

    def all_but_the_last(size: int) -> bytes:
        nonlocal held, is_at_end
        while not is_at_end and len(held) <= PNG_SLACK_BYTES:
            held += (block := read(size))
            is_at_end = not block
        given, held = (
            (held, b"") if is_at_end else (held[:-PNG_SLACK_BYTES], held[-PNG_SLACK_BYTES:])
        )
        return given

    png.load_read = all_but_the_last
    try:
        yield lambda: not is_at_end
    finally:
        del png.load_read


def decode_jpeg(
    data: bytes, errors: ReadErrors, load: Callable[[ImageFile.ImageFile, ReadErrors], Image.Image]
) -> Still:
    """`load` is the lenient decoder, for whatever the strict one refuses."""
    header = JpegImageFile(BytesIO(data))

    def at_scale(scale: float) -> Image.Image:
        width, height = (math.ceil(side * min(scale, 1)) for side in header.size)
        try:
            pixels = simplejpeg.decode_jpeg(data, min_width=width, min_height=height, min_factor=2)
        except ValueError as complaint:
            if _means_damage(str(complaint)):
                errors.add(f"part of the picture is damaged: {complaint}")
            lenient = JpegImageFile(BytesIO(data))
            lenient.draft(None, (width, height))
            return load(lenient, errors)
        image = Image.fromarray(pixels)
        image.info = header.info  # for the orientation
        return image

    return Still(at_scale(_FIRST_SIDE / max(header.size)), header.size, at_scale)


def _means_damage(complaint: str) -> bool:
    if left_over := _LEFT_OVER.search(complaint):
        return int(left_over[1]) > _HARMLESS_PADDING
    return bool(_DAMAGE.search(complaint))
