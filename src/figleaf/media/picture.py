"""A picture as displayed, which can show any part of itself at any scale."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]


class Area(NamedTuple):
    x0: float
    y0: float
    x1: float
    y1: float

    @property
    def width(self) -> float:
        return self.x1 - self.x0

    @property
    def height(self) -> float:
        return self.y1 - self.y0

    def size_at(self, scale: float) -> tuple[int, int]:
        return max(1, round(self.width * scale)), max(1, round(self.height * scale))

    def scaled(self, across: float, down: float) -> "Area":
        return Area(self.x0 * across, self.y0 * down, self.x1 * across, self.y1 * down)


class Picture(ABC):
    width: int
    height: int

    @property
    def whole(self) -> Area:
        return Area(0, 0, self.width, self.height)

    @abstractmethod
    def render(self, area: Area, scale: float) -> Pixels:
        """Upright RGB of `area.size_at(scale)`. One thread at a time may render a picture."""
