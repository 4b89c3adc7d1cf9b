"""How far a watch is behind its stream, and how much less it must do to catch up."""

import time

_STRIDES = ((0.75, 12), (0.3, 4))  # from this many seconds behind, look at one tick in so many
DROPPING_LAG, CAUGHT_UP_LAG = 1.5, 0.3
_CALM_SECONDS = 2.0


class Pace:
    """Lag counts from when there last was nothing to do, so a burst of video is no lag."""

    def __init__(self) -> None:
        self.lag, self.stride = 0.0, 1
        self._offset: float | None = None
        self._pressed_at = 0.0

    def rest(self) -> None:
        self._offset = None

    def note(self, stream_time: float) -> None:
        now = time.monotonic()
        offset = now - stream_time
        self._offset = offset if self._offset is None else min(self._offset, offset)
        self.lag = offset - self._offset
        stride = next((stride for lag, stride in _STRIDES if self.lag >= lag), 1)
        if stride >= self.stride or now - self._pressed_at >= _CALM_SECONDS:
            self.stride, self._pressed_at = stride, now
