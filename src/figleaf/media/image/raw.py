"""Camera RAW files. The picture is the sensor's data; the previews are members."""

import os
import re
from functools import partial
from io import BytesIO
from itertools import islice
from typing import Any, BinaryIO

from PIL import Image, ImageFile

from figleaf.media.errors import Unreadable, describe
from figleaf.media.image.decode import Still
from figleaf.media.image.tiff import MAGICS, Tag, subfiles

_SIGNATURES = re.compile(
    rb"FUJIFILMCCD-RAW|IIR[OS]\x08\0|MMOR\0\0|IIU\0.\0\0\0|\0MRM\0|FOVb.\0.\0|II\x1a\0\0\0HEAPCCDR"
    rb"|....ftypcrx |II\*\0....(?:CR\x02|IIII)",
    re.DOTALL,
)
_MOST_FILE_BYTES = 1 << 30
_FIRST_SUBFILES = 32
_THUMBNAIL_PIXELS = 1_000_000
_HALVED_PIXELS = 4_000_000  # from here on, half its size is plenty for the detector


def has_raw_signature(head: bytes) -> bool:
    return bool(_SIGNATURES.match(head))


def open_raw(file: BinaryIO, head: bytes) -> "RawImage | None":
    """None if it is no RAW file. Raises `Unreadable`."""
    if has_raw_signature(head):
        return RawImage(file)
    if not head.startswith(MAGICS):
        return None
    found = list(islice(subfiles(partial(_read, file, file.seek(0, os.SEEK_END))), _FIRST_SUBFILES))
    if not found:
        return None
    first, tags = found[0], found[0].directory.tags
    if any(it.is_sensor_data for it in found) or (Tag.MAKE in tags and not first.pixels):
        return RawImage(file)
    # Some cameras do not mark their sensor's data, and some programs keep a RAW file's tags.
    may_be_preview = first.is_reduced or first.pixels < _THUMBNAIL_PIXELS or Tag.SUB_IFDS in tags
    if Tag.DNG_VERSION in tags or (Tag.MAKE in tags and may_be_preview):
        try:
            image = RawImage(file)
        except Unreadable:
            if Tag.DNG_VERSION in tags and first.is_reduced:
                raise
        else:
            return image if image.width * image.height > first.pixels else None
    return None


def _read(file: BinaryIO, end: int, start: int, size: int) -> bytes:
    file.seek(min(start, end))
    return file.read(size)


class RawImage(ImageFile.ImageFile):
    format = "RAW"

    def _open(self) -> None:
        import rawpy

        assert self.fp is not None
        size = min(self.fp.seek(0, os.SEEK_END), _MOST_FILE_BYTES)
        self.fp.seek(0)
        self._raw = rawpy.RawPy()
        try:
            self._raw.open_buffer(BytesIO(self.fp.read(size)))
        except rawpy.LibRawError as error:
            raise _unreadable(error) from error
        sizes = self._raw.sizes
        self._size = (sizes.height, sizes.width) if sizes.flip & 4 else (sizes.width, sizes.height)
        self._mode = "RGB"

    def load(self) -> Any:
        if self._im is None:
            image = self._developed(is_halved=False)
            self._size, self.im = image.size, image.im
        return Image.Image.load(self)

    def still(self) -> Still:
        image = self._developed(self.width * self.height >= _HALVED_PIXELS)
        factor = round(max(self.size) / max(image.size)) or 1
        width, height = image.width * factor, image.height * factor
        is_as_declared = abs(width - self.width) + abs(height - self.height) <= 4
        return Still(image, self.size if is_as_declared else (width, height))

    def _developed(self, is_halved: bool) -> Image.Image:
        import rawpy

        try:
            with self._raw as raw:
                pixels = raw.postprocess(
                    half_size=is_halved,
                    use_camera_wb=True,
                    demosaic_algorithm=rawpy.DemosaicAlgorithm.PPG,
                )
        except rawpy.LibRawError as error:
            raise _unreadable(error) from error
        return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).convert("RGB")


def _unreadable(error: Exception) -> Unreadable:
    detail = error.args[0] if error.args else None
    why = detail.decode(errors="replace") if isinstance(detail, bytes) else describe(error)
    reason = "its sensor data is cut short, damaged, or of a kind that is not supported"
    return Unreadable(f"{reason} ({why})", "image")
