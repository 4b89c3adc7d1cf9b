"""Finds cuts between shots, from small copies of the frames that were looked at."""

import cv2
import numpy as np
from numpy.typing import NDArray

_THUMBNAIL = (48, 32)
_THRESHOLD = 40.0
_SHORTEST_SHOT = 0.5
_CLOCK_RATE = 1000.0  # PySceneDetect counts frames; ours are uneven, so count milliseconds


class ShotFinder:
    def __init__(self) -> None:
        from scenedetect import ContentDetector, FrameTimecode  # only a video with hits needs it

        self._timecode = FrameTimecode
        self._detector = ContentDetector(threshold=_THRESHOLD, min_scene_len=0)
        self.cuts: list[float] = []

    def add(self, time: float, rgb: NDArray[np.uint8]) -> None:
        thumbnail = cv2.cvtColor(
            cv2.resize(rgb, _THUMBNAIL, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2BGR
        )
        timecode = self._timecode(round(time * _CLOCK_RATE), _CLOCK_RATE)
        is_cut = bool(self._detector.process_frame(timecode, thumbnail))
        if is_cut and (not self.cuts or time - self.cuts[-1] >= _SHORTEST_SHOT):
            self.cuts.append(time)
