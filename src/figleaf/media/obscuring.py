"""Makes pixels show nothing but a few patches of grey."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from figleaf.media.picture import Area

WHOLE = Area(0, 0, 1, 1)
"""Areas here are shares of a picture."""

_CELLS_OF_WHOLE, _CELLS_OF_PART = 6, 2


def smeared(values: NDArray[Any], cells: int) -> NDArray[Any]:
    """All that is left is `cells` means along the longer side, so it cannot be sharpened again."""
    height, width = values.shape[:2]
    few = [max(1, round(cells * side / max(height, width))) for side in (width, height)]
    step = max(1, min(height, width) // 64)
    means = cv2.resize(values[::step, ::step], few, interpolation=cv2.INTER_AREA)
    smooth = cv2.blur(cv2.resize(means, [8 * side for side in few]), (7, 7))
    return np.asarray(cv2.resize(smooth, (width, height)))


def part_of(values: NDArray[Any], area: Area) -> NDArray[Any]:
    x0, y0, x1, y1 = area.scaled(values.shape[1], values.shape[0])
    return values[max(0, int(y0)) : int(np.ceil(y1)), max(0, int(x0)) : int(np.ceil(x1))]


def obscure(values: NDArray[Any], area: Area) -> None:
    """In place, on brightness alone or on RGB, which loses its colour."""
    if (part := part_of(values, area)).size:
        grey = (
            part if part.ndim == 2 else cv2.cvtColor(np.ascontiguousarray(part), cv2.COLOR_RGB2GRAY)
        )
        patches = smeared(grey, _CELLS_OF_WHOLE if area == WHOLE else _CELLS_OF_PART)
        part[:] = patches if part.ndim == 2 else patches[..., None]
