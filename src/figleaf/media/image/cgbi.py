"""Apple's variant of PNG, which iOS apps hold: bare deflate, and premultiplied BGRA."""

from PIL import Image
from PIL.PngImagePlugin import PngImageFile

_ZLIB_HEADER = b"\x78\x9c"
_ORDERS = {"RGBA": "BGRA", "RGB": "BGR"}


def is_cgbi(head: bytes) -> bool:
    return head.startswith(b"\x89PNG") and head[12:16] == b"CgBI"


class CgbiImage(PngImageFile):
    def _open(self) -> None:
        super()._open()
        self.tile = [it._replace(args=_ORDERS.get(str(it.args), it.args)) for it in self.tile]
        self._prefix = _ZLIB_HEADER  # the checksum at the other end is never asked for

    def load_read(self, read_bytes: int) -> bytes:
        prefix, self._prefix = self._prefix, b""
        return prefix + super().load_read(read_bytes)

    def load_end(self) -> None:
        super().load_end()
        if self.mode == "RGBA":
            bands = [self._new(band) for band in self.im.split()]
            self.im = Image.merge("RGBa", bands).convert("RGBA").im
