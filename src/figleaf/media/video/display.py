"""How a track's stored frames are turned and stretched for display."""

import struct

import av
from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream

from figleaf.media.picture import Area
from figleaf.media.video.picture import Geometry, VideoPicture

_UPRIGHT = (1, 0, 0, 0, 1)


class Display:
    def __init__(self, stream: VideoStream) -> None:
        self._declared_aspect = stream.sample_aspect_ratio
        self._first_size: tuple[int, int] | None = None
        self.matrix: tuple[int, ...] | None = None

    @property
    def is_known(self) -> bool:
        return self._first_size is not None

    def learn_from(self, frame: av.VideoFrame) -> None:
        """Takes a frame from the container's own decoder: no other is told the orientation."""
        if matrix := frame.side_data.get("DISPLAYMATRIX"):
            self.matrix = struct.unpack_from("9i", bytes(matrix))
        self._first_size = frame.width, frame.height

    def picture(self, frame: av.VideoFrame, codec: VideoCodecContext) -> VideoPicture:
        if not self.is_known:
            self.learn_from(frame)
        # After a change of size, the container's ratio is that of the old one.
        declared = self._declared_aspect if (frame.width, frame.height) == self._first_size else 0
        aspect = float(declared or codec.sample_aspect_ratio or 1)
        width = max(1, round(frame.width * (aspect if 0.1 < aspect < 10 else 1)))
        # FFmpeg's layout: a stored (x, y) is displayed at (a x + c y, b x + d y).
        a, b, _, c, d, *_ = self.matrix or _UPRIGHT
        if abs(b) > abs(a):
            return VideoPicture(frame, Geometry(frame.height, width, True, c < 0, b < 0))
        return VideoPicture(frame, Geometry(width, frame.height, False, a < 0, d < 0))

    def stored_area(self, area: Area) -> Area:
        """Shares of the displayed picture, as shares of the stored one."""
        a, b, _, c, d, *_ = self.matrix or _UPRIGHT
        is_swapped = abs(b) > abs(a)
        x0, y0, x1, y1 = area
        if (c if is_swapped else a) < 0:
            x0, x1 = 1 - x1, 1 - x0
        if (b if is_swapped else d) < 0:
            y0, y1 = 1 - y1, 1 - y0
        return Area(y0, x0, y1, x1) if is_swapped else Area(x0, y0, x1, y1)
