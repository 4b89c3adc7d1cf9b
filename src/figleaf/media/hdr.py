"""Maps BT.2100 pictures, which look grey and flat if taken as they are, to sRGB."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from figleaf.media.picture import Pixels

PQ, HLG = 16, 18  # transfer characteristics in ITU-T H.273
HDR_TRANSFERS = (PQ, HLG)

_WHITE_NITS = 203.0  # reference white in ITU-R BT.2408
_KNEE = 0.75  # brighter light is compressed, not clipped
_BRIGHTEST = 4.0
_STEPS = 16384
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    np.float32,
)


def to_standard_range(signal: NDArray[np.uint16], transfer: int) -> Pixels:
    light = cv2.transform(_to_light(transfer)[signal >> 4], _BT2020_TO_BT709)
    steps = (light * ((_STEPS - 1) / _BRIGHTEST)).clip(0, _STEPS - 1).astype(np.uint16)
    return _to_srgb()[steps]


@cache
def _to_light(transfer: int) -> NDArray[np.float32]:
    """For each 12-bit signal, the light as a multiple of white."""
    signal = np.linspace(0, 1, 4096)
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        ratio = (root - 0.8359375).clip(min=0) / (18.8515625 - 18.6875 * root)
        nits = 10_000 * ratio ** (1 / 0.1593017578125)
    else:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
    return np.asarray(nits / _WHITE_NITS, np.float32)


@cache
def _to_srgb() -> Pixels:
    light = np.linspace(0, _BRIGHTEST, _STEPS)
    shoulder = _KNEE + (1 - _KNEE) * np.tanh((light - _KNEE) / (1 - _KNEE))
    light = np.where(light > _KNEE, shoulder, light)
    return np.asarray((255 * light ** (1 / 2.2)).round(), np.uint8)
