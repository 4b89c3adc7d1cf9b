"""The seam between a detector and the library that runs it."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray


class Output(NamedTuple):
    peaks: NDArray[np.float32]
    """Each label's highest score."""
    anchors: Callable[[], NDArray[np.float32]]
    """A column an anchor: centre x, y, width, height, then each label's score.

    It may cost more inference, and holds only until this thread's next run.
    """


class Network(Protocol):
    runtime: str
    precision: str

    def run(self, pixels: NDArray[np.uint8]) -> Output:
        """Takes height x width x RGB, both multiples of the stride. Safe from any thread."""
