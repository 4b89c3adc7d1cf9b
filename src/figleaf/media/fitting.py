"""Brings a picture to a network's size as the libraries that trained it do."""

from typing import Protocol

import numpy as np
from PIL import Image

from figleaf.media.picture import Picture, Pixels


class Fit(Protocol):
    @property
    def size(self) -> tuple[int, int]: ...
    @property
    def resized(self) -> tuple[int, int] | None: ...
    @property
    def resize(self) -> str: ...
    @property
    def interpolation(self) -> str: ...


def fitted(picture: Picture, fit: Fit, detail: float, fill: tuple[int, ...] = (0, 0, 0)) -> Pixels:
    """The picture is first drawn at up to `detail` times the size that is needed."""
    height, width = fit.resized or fit.size
    scales = height / picture.height, width / picture.width
    if fit.resize != "stretch":
        scale = max(scales) if fit.resize == "shorter" else min(scales)
        height, width = (
            max(1, int(side * scale + 1e-6)) for side in (picture.height, picture.width)
        )
        scales = scale, scale
    image = Image.fromarray(picture.render(picture.whole, min(1.0, detail * max(scales))))
    shown_height, shown_width = min(height, fit.size[0]), min(width, fit.size[1])
    top, left = round((height - shown_height) / 2), round((width - shown_width) / 2)
    edges = np.array([left, top, left + shown_width, top + shown_height])
    box = edges * (image.size * 2) / ((width, height) * 2)
    resampling = Image.Resampling[fit.interpolation.upper()]
    image = image.resize((shown_width, shown_height), resampling, tuple(box.tolist()))
    if image.size != fit.size[::-1]:
        canvas = Image.new("RGB", fit.size[::-1], fill)
        canvas.paste(
            image, ((canvas.width - image.width) // 2, (canvas.height - image.height) // 2)
        )
        image = canvas
    return np.asarray(image)
