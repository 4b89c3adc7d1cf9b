"""The loop that people write today: OpenCV, and NudeDetector.detect on sampled frames.

Usage: python benchmarks/baseline.py FILE...
"""

import json
import os
import sys
from collections.abc import Iterator

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import cv2
import numpy as np
from nudenet import NudeDetector
from nudenet.nudenet import _read_image

RATE = 12


def sampled_frames(path: str) -> Iterator[tuple[float, np.ndarray]]:
    capture = cv2.VideoCapture(path)
    frame_rate = capture.get(cv2.CAP_PROP_FPS) or 25
    number, tick = 0, -1
    while capture.grab():
        if int(number / frame_rate * RATE) > tick:
            tick = int(number / frame_rate * RATE)
            yield number / frame_rate, capture.retrieve()[1]
        number += 1


def prepared(picture: np.ndarray) -> np.ndarray:
    """The package's padded square, with the channels in the order given."""
    return _read_image(np.ascontiguousarray(picture))[0]


def best_scores(detector: NudeDetector, picture: np.ndarray | str) -> dict[str, float]:
    found = sorted(detector.detect(picture), key=lambda item: item["score"])
    return {item["class"]: item["score"] for item in found}


def main() -> None:
    detector = NudeDetector()
    for path in sys.argv[1:]:
        looks = [(time, best_scores(detector, frame)) for time, frame in sampled_frames(path)]
        print(json.dumps({"path": path, "looks": looks}))


if __name__ == "__main__":
    main()
