"""Finds logos by motion energy: small, sharp things that stay while the picture changes."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from figleaf.media.obscuring import part_of
from figleaf.media.picture import Area, Pixels
from figleaf.models.network import Floats

SIDE = 256
"""Of the square to which every picture is stretched."""
LEAST_PICTURES = 4

_EDGE_LEVELS, _EDGE_AGREEMENT = 12, 0.75
_MOVING_LEVELS, _STILL_SHARE = 3.0, 0.3
_STILLER_INSIDE = 0.7  # a logo that is seen through still damps the movement behind it
_JOIN, _RING = 9, 8
_LEAST_SIDE, _MOST_SIDE, _MOST_AREA = 6, 0.6 * SIDE, 0.12 * SIDE**2
_BOLD_LEVELS, _PLAIN_LEVELS, _MARGIN = 70, 8, 0.25 * SIDE
_SAME_LEVELS = 14

Mask = NDArray[np.bool_]


class Logo(NamedTuple):
    area: Area
    """In shares of the picture."""
    rgba: Pixels

    def is_in(self, picture: Pixels) -> bool:
        apart = abs(part_of(picture, self.area).astype(int) - self.rgba[..., :3]).max(axis=2)
        return bool(np.percentile(apart[self.rgba[..., 3] > 0], 70) < _SAME_LEVELS)

    def meets(self, other: "Logo") -> bool:
        ours, theirs = np.array([self.area, other.area])
        return bool((ours[:2] < theirs[2:]).all() and (theirs[:2] < ours[2:]).all())


def find_logos(pictures: list[Pixels]) -> tuple[Pixels, list[Logo]]:
    """Their median, and its logos. They are one video's frames, or the medians of many videos."""
    median = np.asarray(np.sort(pictures, axis=0)[len(pictures) // 2])
    if len(pictures) < LEAST_PICTURES:
        return median, []
    energy = np.asarray(
        np.mean([cv2.absdiff(it, median).max(axis=2) for it in pictures], 0), np.float32
    )
    around = cv2.blur(energy, (SIDE // 3, SIDE // 3))
    edges, is_moving = _steady_edges(pictures), around > _MOVING_LEVELS
    still = is_moving & (energy < _STILL_SHARE * around)
    logos: list[Logo] = []
    # The scenery's own edges may run into a logo, and so may a clear sky: each has its turn.
    for seeds in (still, edges & (energy < _STILLER_INSIDE * around), edges):
        for box, shape in _regions(seeds):
            logo = _logo_at(box, shape, median, energy, edges)
            if logo is not None and not any(map(logo.meets, logos)):
                logos.append(logo)
    return median, logos


def _steady_edges(pictures: list[Pixels]) -> Mask:
    """Those that are there in nearly every picture, and face the same way."""
    signed, unsigned = np.zeros((2, 2, SIDE, SIDE, 3), np.float32)
    for picture in pictures:
        for axis in (0, 1):
            slope = cv2.Sobel(picture, cv2.CV_32F, axis, 1 - axis, ksize=1)
            signed[axis] += slope
            unsigned[axis] += abs(slope)
    least = np.maximum(_EDGE_LEVELS * len(pictures), _EDGE_AGREEMENT * unsigned)
    return np.asarray((abs(signed) > least).any(axis=(0, 3)))


def _regions(seeds: Mask) -> list[tuple[Area, Mask]]:
    """Of a logo's size, with letters joined into words."""
    joined = cv2.morphologyEx(
        seeds.astype(np.uint8),
        cv2.MORPH_CLOSE,
        np.ones((_JOIN, _JOIN), np.uint8),
        borderType=cv2.BORDER_CONSTANT,
        borderValue=[0],
    )
    regions = []
    for outline in cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(outline)
        sides = sorted((width, height))
        if sides[0] >= _LEAST_SIDE and sides[1] <= _MOST_SIDE and width * height <= _MOST_AREA:
            shape = cv2.drawContours(np.zeros_like(joined), [outline], 0, [1], cv2.FILLED) > 0
            regions.append((Area(x, y, x + width, y + height), shape))
    return regions


def _logo_at(box: Area, shape: Mask, median: Pixels, energy: Floats, edges: Mask) -> Logo | None:
    near, far = (
        cv2.dilate(shape.astype(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8)) > 0
        for reach in (2, _RING)
    )
    ring, area = far & ~near, box.scaled(1 / SIDE, 1 / SIDE)
    if (
        edges[near].mean() < 0.2
        or edges[ring].mean() > 0.15
        or shape.sum() < 0.4 * box.width * box.height
    ):
        return None
    moving, inside = np.percentile(energy[ring], 25), np.percentile(energy[shape], 25)
    if moving > _MOVING_LEVELS and inside < _STILLER_INSIDE * moving:
        own = shape & (energy < (inside + moving) / 2)
    else:
        # Nothing moves behind it, as in a black bar: it must stand out by itself, near an edge.
        apart = abs(median - np.median(median[ring], axis=0)).max(axis=2)
        is_bold = np.percentile(apart[shape], 85) > _BOLD_LEVELS
        is_outer = min(box.x1, box.y1, SIDE - box.x0, SIDE - box.y0) < _MARGIN
        if not (is_bold and is_outer and np.percentile(apart[ring], 75) < 2 * _PLAIN_LEVELS):
            return None
        own = shape & (apart > 2 * _PLAIN_LEVELS)
    return Logo(area, np.dstack([part_of(median, area), 255 * part_of(own, area).astype(np.uint8)]))
