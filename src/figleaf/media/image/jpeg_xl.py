"""JPEG XL. Its decoder tells nothing before it has decoded, so the header is read here."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile

from figleaf.media.errors import Unreadable

MAX_ANIMATION_BYTES = 1_000_000_000  # its frames are decoded all at once
_MOST_FILE_BYTES = 1 << 30
_CODESTREAM, _CONTAINER = b"\xff\n", b"\0\0\0\x0cJXL \r\n\x87\n"
_MOST_BOXES = 4096
_MOST_MARKERS = 16_384
_HEADER_BYTES = 1 << 16
_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_LINEAR = 8
_ALPHA, _SPOT, _FILTER = 0, 2, 5


def is_jpeg_xl(head: bytes) -> bool:
    return head.startswith((_CODESTREAM, _CONTAINER))


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._data, self.position = data, 0

    def take(self, count: int = 1) -> int:
        start, shift = divmod(self.position, 8)
        self.position += count
        if self.position > 8 * len(self._data):
            raise EOFError("its header is cut short")
        return int.from_bytes(self._data[start : start + 9], "little") >> shift & (1 << count) - 1

    def number(self, *choices: int | tuple[int, int]) -> int:
        """Each of the four is a value, or a number of bits and what to add to them."""
        choice = choices[self.take(2)]
        return choice if isinstance(choice, int) else self.take(choice[0]) + choice[1]

    def enum(self) -> int:
        return self.number(0, 1, (4, 2), (6, 18))


class Header(NamedTuple):
    size: tuple[int, int]
    """Once it is upright."""
    is_animated: bool = False
    depth: int = 8
    extra_channels: tuple[int, ...] = ()
    transfer: int | None = None


def read_header(codestream: bytes) -> Header:
    """Raises `EOFError`."""
    bits = _Bits(codestream[2:])
    size, is_animated = _size(bits), False
    if bits.take():  # all as usual
        return Header(size)
    if bits.take():
        size = size[::-1] if bits.take(3) >= 4 else size
        if bits.take():
            _size(bits)  # at which to show it
        if bits.take():
            _skip_preview_size(bits)
        if is_animated := bool(bits.take()):
            bits.number(100, 1000, (10, 1), (30, 1))
            bits.number(1, 1001, (8, 1), (10, 1))
            bits.number(0, (3, 0), (16, 0), (32, 0))
            bits.take()
    depth = _depth(bits)
    bits.take()
    channels = tuple(_extra_channel(bits) for _ in range(bits.number(0, 1, (4, 2), (12, 1))))
    return Header(size, is_animated, depth, channels, _transfer(bits))


def _size(bits: _Bits) -> tuple[int, int]:
    is_small = bits.take()

    def side() -> int:
        return 8 * bits.take(5) + 8 if is_small else bits.number((9, 1), (13, 1), (18, 1), (30, 1))

    height = side()
    if ratio := bits.take(3):
        return height * _RATIOS[ratio - 1][0] // _RATIOS[ratio - 1][1], height
    return side(), height


def _skip_preview_size(bits: _Bits) -> None:
    sides = (16, 32, (5, 1), (9, 33)) if bits.take() else ((6, 1), (8, 65), (10, 321), (12, 1345))
    bits.number(*sides)
    if not bits.take(3):
        bits.number(*sides)


def _depth(bits: _Bits) -> int:
    if not bits.take():
        return bits.number(8, 10, 12, (6, 1))
    depth = bits.number(32, 16, 24, (6, 1))
    bits.take(4)
    return depth


def _extra_channel(bits: _Bits) -> int:
    if bits.take():
        return _ALPHA
    kind = bits.enum()
    _depth(bits)
    bits.number(0, 3, 4, (3, 1))
    name_bytes = bits.number(0, (4, 0), (5, 16), (10, 48))
    bits.position += 8 * name_bytes + {_ALPHA: 1, _SPOT: 64}.get(kind, 0)
    if kind == _FILTER:
        bits.number(1, (2, 0), (4, 3), (8, 19))
    return kind


def _transfer(bits: _Bits) -> int | None:
    """Of the decoded pixels, as H.273 numbers them. None for sRGB, a profile or a plain gamma."""
    is_lossy = bits.take()
    if bits.take():
        return None
    if bits.take():  # the decoder does not convert to a profile
        return _LINEAR if is_lossy else None
    if (space := bits.enum()) == 2:  # XYB
        return None
    coordinates = ((19, 0), (19, 1 << 19), (20, 1 << 20), (21, 1 << 21))
    for count in (2,) if space == 1 else (2, 6):  # the white point, and then the primaries
        for _ in range(count if bits.enum() == 2 else 0):
            bits.number(*coordinates)
    return None if bits.take() else bits.enum()


def reconstruction_layout(box: bytes) -> tuple[int, list[int], int]:
    """Of a `jbrd` box: where its Brotli stream starts, the sizes of the JPEG segments that it
    begins with, and how many bytes follow them. Raises `EOFError`."""
    bits = _Bits(box)
    bits.take()
    markers = [0xC0 + bits.take(6)]
    while markers[-1] != 0xD9:
        markers.append(0xC0 + bits.take(6))
        if len(markers) > _MOST_MARKERS:
            raise EOFError("its list of markers does not end")
    applications = [
        (bits.number(0, 1, (1, 2), (2, 4)), bits.take(16) + 1) for it in markers if it >> 4 == 0xE
    ]
    segments = [size for is_elsewhere, size in applications if not is_elsewhere]
    segments += [bits.take(16) + 1 for _ in range(markers.count(0xFE))]
    _skip_jpeg_tables(bits)
    _skip_jpeg_scans(bits, markers.count(0xDA), has_restarts=0xDD in markers)
    rest = sum(bits.take(16) for _ in range(markers.count(0xFF)))
    rest += bits.number(0, (8, 1), (16, 257), (22, 65793))
    padding = bits.take(24) if bits.take() else 0
    return (bits.position + padding + 7) // 8, segments, rest


def _skip_jpeg_tables(bits: _Bits) -> None:
    bits.take(4 * bits.number(1, 2, 3, 4))  # quantization
    components = (1, 3, 3, 0)[bits.take(2)]
    if not components:
        bits.take(8 * (components := bits.number(1, 2, 3, 4)))
    bits.take(2 * components)
    for _ in range(bits.number(4, (3, 2), (4, 10), (6, 26))):  # Huffman
        bits.take(4)
        for _ in range(sum(bits.number(0, 1, (3, 2), (8, 0)) for _ in range(17))):
            bits.number((2, 0), (2, 4), (4, 8), (8, 1))


def _skip_jpeg_scans(bits: _Bits, count: int, has_restarts: bool) -> None:
    for _ in range(count):
        bits.take(20 + 6 * bits.number(1, 2, 3, 4))
        bits.number(0, 1, 2, (3, 3))
    bits.take(16 * has_restarts)
    for has_runs in (False, True) * count:  # blocks at which its encoder did something unusual
        for _ in range(bits.number(0, (2, 1), (4, 4), (16, 20))):
            if has_runs:
                bits.number(1, (2, 2), (4, 5), (8, 20))
            bits.number(0, (3, 1), (5, 9), (28, 41))


def _codestream_start(data: bytes) -> bytes:
    if data.startswith(_CODESTREAM):
        return data[:_HEADER_BYTES]
    position, found = 0, b""
    for _ in range(_MOST_BOXES):
        size, kind = (
            int.from_bytes(data[position : position + 4]),
            data[position + 4 : position + 8],
        )
        body = position + (16 if size == 1 else 8)
        size = int.from_bytes(data[position + 8 : body]) if size == 1 else size or len(data)
        position += size
        if kind in (b"jxlc", b"jxlp"):
            body += 4 * (kind == b"jxlp")
            found += data[body : min(position, body + _HEADER_BYTES)]
        if position >= len(data) or len(found) >= _HEADER_BYTES:
            break
    return found


class JpegXlImage(ImageFile.ImageFile):
    """An animation's frames are its pages, since the decoder does not give their times."""

    format = "JXL"

    def _open(self) -> None:
        assert self.fp is not None
        self._data = self.fp.read(_MOST_FILE_BYTES)
        self._header = header = read_header(_codestream_start(self._data))
        self._size, self._frame, self._loaded = header.size, 0, -1
        self._frames: NDArray[Any] | None = None
        self._mode = "RGBA" if _ALPHA in header.extra_channels else "RGB"
        self.info["nclx_profile"] = {"transfer_characteristics": header.transfer}

    @property
    def n_frames(self) -> int:
        return len(self._all_frames()) if self._header.is_animated else 1

    def seek(self, frame: int) -> None:
        self._frame = frame

    def tell(self) -> int:
        return self._frame

    def load(self) -> Any:
        if self._loaded != self._frame:
            is_first = self._frames is None and not self._frame
            pixels = self._decoded(index=0) if is_first else self._all_frames()[self._frame]
            self.im, self._loaded = self._as_image(pixels).convert(self.mode).im, self._frame
        return Image.Image.load(self)

    def _all_frames(self) -> NDArray[Any]:
        if self._frames is None:
            try:  # memory that is not written to costs nothing
                frames = self._decoded(out=np.empty(MAX_ANIMATION_BYTES, np.uint8).data)
            except ValueError as error:
                if "buffer is smaller" not in str(error):
                    raise
                reason = f"its frames take more than the limit of {MAX_ANIMATION_BYTES:,} bytes"
                raise Unreadable(f"too large: {reason}", "image") from None
            height, width = self.height, self.width
            is_one = frames.shape in [(height, width), *((height, width, n) for n in (2, 3, 4))]
            self._frames = frames[None] if is_one else frames
        return self._frames

    def _decoded(self, **options: Any) -> NDArray[Any]:
        import imagecodecs

        return imagecodecs.jpegxl_decode(self._data, numthreads=1, **options)

    def _as_image(self, pixels: NDArray[Any]) -> Image.Image:
        if pixels.shape[:2] != self.size[::-1]:
            raise ValueError("its channels are arranged in a way that is not supported")
        if pixels.dtype.kind == "f":
            pixels, white = (
                (np.nan_to_num(pixels).clip(0, 1) * np.float32(0xFFFF)).astype("u2"),
                0xFFFF,
            )
        else:
            white = (1 << min(self._header.depth, 16)) - 1
        is_linear = self._header.transfer == _LINEAR
        if white != 255 or is_linear:
            levels = (np.arange(1 << 16) / white).clip(0, 1) ** (1 / 2.2 if is_linear else 1)
            pixels = (levels * 255).round().astype(np.uint8)[pixels]
        return Image.fromarray(pixels)
