"""The loop that people write today: OpenCV, and NudeDetector.detect on sampled frames.

Usage: python benchmarks/baseline.py [--rate N] FILE...
"""

import argparse
import json
import os
from collections.abc import Iterator

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import cv2
import numpy as np
from nudenet import NudeDetector
from nudenet.nudenet import _read_image

RATE = 12


def sampled_frames(path: str, rate: float = RATE) -> Iterator[tuple[float, np.ndarray]]:
    capture = cv2.VideoCapture(path)
    frame_rate = capture.get(cv2.CAP_PROP_FPS) or 25
    number, last_sample = 0, -1
    while capture.grab():
        if int(number / frame_rate * rate) > last_sample:
            last_sample = int(number / frame_rate * rate)
            yield number / frame_rate, capture.retrieve()[1]
        number += 1


def prepared(picture: np.ndarray) -> np.ndarray:
    """The package's padded square, with the channels in the order given."""
    return _read_image(np.ascontiguousarray(picture))[0]


def best_scores(detector: NudeDetector, picture: np.ndarray | str) -> dict[str, float]:
    found = sorted(detector.detect(picture), key=lambda item: item["score"])
    return {item["class"]: item["score"] for item in found}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--rate", type=float, default=RATE)
    arguments, detector = parser.parse_args(), NudeDetector()
    for path in arguments.files:
        pictures = [(0, path)] if path.endswith(".jpg") else sampled_frames(path, arguments.rate)
        looks = [(time, best_scores(detector, picture)) for time, picture in pictures]
        print(json.dumps({"path": path, "looks": looks}))


if __name__ == "__main__":
    main()
