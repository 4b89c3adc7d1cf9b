"""Finds cuts between shots, from small copies of the frames that were looked at."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

_THUMBNAIL = (48, 32)
_THRESHOLD = 40.0
_SHORTEST_SHOT = 0.5
_CLOCK_RATE = 1000.0  # PySceneDetect counts frames; ours are uneven, so count milliseconds

Pixels = NDArray[np.uint8]


class ShotFinder:
    def __init__(self) -> None:
        self.cuts: list[float] = []
        self._first: tuple[float, Pixels] | None = None
        self._detector: Any = None

    def add(self, time: float, rgb: Pixels) -> None:
        from scenedetect import ContentDetector, FrameTimecode  # only a video with hits needs it

        thumbnail = np.asarray(cv2.resize(rgb, _THUMBNAIL, interpolation=cv2.INTER_AREA), np.uint8)
        if self._first is None:
            self._first = time, thumbnail
            self._detector = ContentDetector(threshold=_THRESHOLD, min_scene_len=0)
        timecode = FrameTimecode(round(time * _CLOCK_RATE), _CLOCK_RATE)
        if self._detector.process_frame(timecode, cv2.cvtColor(thumbnail, cv2.COLOR_RGB2BGR)):
            self._cut(time)

    def extend(self, later: "ShotFinder") -> None:
        """Goes on with the frames that another has seen, looking for a cut at the join too."""
        if later._first is not None:
            self.add(*later._first)
            self._detector = later._detector
            for time in later.cuts:
                self._cut(time)

    def _cut(self, time: float) -> None:
        if not self.cuts or time - self.cuts[-1] >= _SHORTEST_SHOT:
            self.cuts.append(time)
