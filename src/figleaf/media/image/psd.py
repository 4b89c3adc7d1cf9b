"""The Photoshop documents that Pillow does not open: deep colour, and the large format (PSB)."""

import os
import struct
from typing import Any, BinaryIO, cast

from PIL import Image, ImageFile

from figleaf.media import limits


def is_deep_or_large_psd(head: bytes) -> bool:
    return head.startswith(b"8BPS\0\2") or (head.startswith(b"8BPS\0\1") and head[23:24] > b"\x08")


def open_document(file: BinaryIO) -> Any:
    """All of it is held in memory."""
    from psd_tools import PSDImage

    limits.refuse_over(limits.MAX_COMPOUND_BYTES, file.seek(0, os.SEEK_END), "bytes", "image")
    file.seek(0)
    return PSDImage.open(file)


class PsdImage(ImageFile.ImageFile):
    format = "PSD"

    def _open(self) -> None:
        assert self.fp is not None
        height, width = struct.unpack(">14xII", self.fp.read(22))
        self._size, self._mode = (width, height), "RGBA"

    def load(self) -> Any:
        if self._im is None:
            if (merged := open_document(cast(BinaryIO, self.fp)).topil()) is None:
                raise ValueError("it was saved without a merged picture")
            self.im = merged.convert("RGBA").im
        return Image.Image.load(self)
