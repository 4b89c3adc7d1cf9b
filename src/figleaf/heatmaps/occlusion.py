"""Occlusion sensitivity (Zeiler and Fergus 2014): what a score loses under a sliding patch."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from figleaf.media.blur import Exposure, exposed, part_of
from figleaf.media.picture import Area, Picture, Pixels
from figleaf.models.runtime.base import Floats
from figleaf.scanning.scorers.base import HeatmapTarget

_WIDE, _NARROW = 1 / 4, 1 / 8  # the patch's side, as a share of the longer side
_MOST_NARROW = 36  # they go only where the wide ones found the most
_COSTLY_FRAMES = 3
_MAP_SIDE = 128
_GREY = 128

_OPACITY = 0.7


class Occlusion(NamedTuple):
    heat: Floats
    """Over the target's area, from 0 to 1."""
    peak: tuple[float, float] | None
    """In the picture. None if no patch lowers the score."""
    deepest: float
    """The most log-odds that one patch took away."""
    patches: int


def occlude(target: HeatmapTarget, threads: int, progress: Callable[[float], None]) -> Occlusion:
    area, whole = target.area, target.odds(target.frames)
    shape = area.size_at(_MAP_SIDE / max(area.width, area.height))[::-1]
    wide, drops = _patches(area, _WIDE), list[float]()
    narrow_count = _MOST_NARROW * (len(target.frames) < _COSTLY_FRAMES)

    def drop(patch: Area) -> float:
        frames = [frame.copy() for frame in target.frames]
        for frame in frames:
            part_of(frame, patch)[:] = _GREY
        return whole - target.odds(frames)

    def mean_drop(patches: list[Area]) -> Floats:
        """At each place, of the patches that cover it."""
        sums = np.zeros((*shape, 2), np.float32)
        for patch, lost in zip(patches, pool.map(drop, patches), strict=True):
            part_of(sums, patch)[:] += (lost, 1)
            drops.append(lost)
            progress(len(drops) / (len(wide) + narrow_count))
        return np.asarray(sums[..., 0] / sums[..., 1].clip(min=1)).clip(min=0)

    with ThreadPoolExecutor(threads) as pool:
        heat = mean_drop(wide)
        narrow = sorted(_patches(area, _NARROW), key=lambda it: -part_of(heat, it).mean())
        heat += mean_drop(narrow[:narrow_count])
    heat = np.asarray(cv2.GaussianBlur(heat, (0, 0), _MAP_SIDE * _NARROW / 4), np.float32)
    if heat.max() < 1e-4:
        return Occlusion(0 * heat, None, 0.0, len(drops))
    down, across = (np.array(np.unravel_index(heat.argmax(), shape)) + 0.5) / shape
    peak = area.x0 + across * area.width, area.y0 + down * area.height
    return Occlusion(heat / heat.max(), peak, max(drops), len(drops))


def _patches(area: Area, side: float) -> list[Area]:
    """Squares that overlap by half, as shares of the area."""
    across, down = (
        min(0.5, side * max(area.width, area.height) / it) for it in (area.width, area.height)
    )
    lefts, tops = (np.linspace(0, 1 - it, round(2 / it) - 1).tolist() for it in (across, down))
    return [Area(x, y, x + across, y + down) for y, x in product(tops, lefts)]


def heatmap(
    picture: Picture, area: Area, found: Occlusion, side: int, exposure: Exposure
) -> Pixels:
    """Red mattered most, and a ring marks the peak."""
    scale = min(1.0, side / max(picture.width, picture.height))
    size, heat = picture.whole.size_at(scale), found.heat
    across, down = scale * area.width / heat.shape[1], scale * area.height / heat.shape[0]
    placing = np.array(
        [
            [across, 0, scale * area.x0 + across / 2 - 0.5],
            [0, down, scale * area.y0 + down / 2 - 0.5],
        ]
    )
    spread = cv2.warpAffine(heat, placing, size, borderMode=cv2.BORDER_REPLICATE)
    x0, y0, x1, y1 = map(round, area.scaled(scale, scale))
    spread[:y0], spread[y1:], spread[:, :x0], spread[:, x1:] = 0, 0, 0, 0
    colours = cv2.applyColorMap((40 + 190 * spread).astype(np.uint8), cv2.COLORMAP_TURBO)
    cover = (_OPACITY * np.sqrt(spread)).astype(np.float32)
    under = cv2.resize(exposed(picture, side, exposure), size)
    pixels = cv2.blendLinear(cv2.cvtColor(colours, cv2.COLOR_BGR2RGB), under, cover, 1 - cover)
    if found.peak is not None:
        centre, line = [round(scale * it) for it in found.peak], max(1, max(size) // 400)
        for shade, width in ((0, 3 * line), (255, line)):
            cv2.circle(pixels, centre, 6 * line, (shade,) * 3, width, cv2.LINE_AA)
    return np.asarray(pixels, np.uint8)
