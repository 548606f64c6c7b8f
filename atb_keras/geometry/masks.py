"""Between rings and pixel masks, exactly. `tracing` is the fast way from a network's output."""

import cv2
import numpy as np

from atb_keras.geometry.curve import Array, close, signed_area
from atb_keras.geometry.curves import Curves, ramps

SUPERSAMPLING = 4


def fill(ring: Array, size: tuple[int, int]) -> Array:
    """Return the (height, width) mask of the pixels whose centres lie inside `ring`, by the even-odd rule."""
    width, height = size
    bounds = np.concatenate([[0], np.sort(_crossings(ring, np.array([0, len(ring)]), size)), [width * height]])
    return np.repeat(np.arange(len(bounds) - 1) % 2 == 1, bounds[1:] - bounds[:-1]).reshape(height, width)


def pixels_apart(first: Curves, second: Curves, size: tuple[int, int]) -> Array:
    """Return for each pair of rings the number of pixels that `fill` puts inside one but not the other."""
    crossings = np.sort(np.concatenate([_crossings(rings.points, rings.offsets, size) for rings in (first, second)]))
    starts, stops = crossings.reshape(-1, 2).T
    return np.bincount(starts // (size[0] * size[1]), stops - starts, len(first))[: len(first)]


def _crossings(points: Array, offsets: Array, size: tuple[int, int]) -> Array:
    """Return the pixel just past each place where a ring crosses a row, counted through (rings, height, width)."""
    width, height = size
    following = np.arange(1, len(points) + 1)
    drawn = offsets[1:] > offsets[:-1]
    following[offsets[1:][drawn] - 1] = offsets[:-1][drawn]
    x, y = points.astype(float).T
    below = np.ceil(y).clip(0, height).astype(int)
    counts = np.abs(below[following] - below)
    start = np.repeat(np.arange(len(points)), counts)
    end = following[start]
    row = np.minimum(below[start], below[end]) + ramps(counts)
    column = np.ceil(x[start] + (row - y[start]) / (y[end] - y[start]) * (x[end] - x[start])).clip(0, width)
    return ((offsets.searchsorted(start, side="right") - 1) * height + row) * width + column.astype(int)


def coverage(ring: Array, size: tuple[int, int]) -> Array:
    """Return the share of each pixel that lies inside `ring`, as (height, width) from 0 to 255."""
    canvas = np.zeros((size[1] * SUPERSAMPLING, size[0] * SUPERSAMPLING), np.uint8)
    if len(ring):
        polygon = [np.round(((ring + 0.5) * SUPERSAMPLING - 0.5) * 256).astype(np.int32)]
        cv2.fillPoly(canvas, polygon, 255, shift=8)
        # OpenCV fills every pixel that the outline passes through, though half of each lies outside.
        cv2.polylines(canvas, polygon, True, 128, shift=8)
    return cv2.resize(canvas, size, interpolation=cv2.INTER_AREA)


def outline(mask: Array) -> Array:
    """Return one ring that `fill` turns back into `mask`. Islands and holes hang on it by threads of no width."""
    from skimage.measure import find_contours  # slow to import, and segmenting never needs it

    found = find_contours(np.pad(mask != 0, 1).astype(float), 0.5, fully_connected="high")
    pieces = sorted((piece[:-1, ::-1] - 1 for piece in found), key=lambda piece: -abs(signed_area(piece)))
    if not pieces:
        return np.empty((0, 2))
    ring = pieces[0]
    for piece in pieces[1:]:
        across, down = np.moveaxis(np.square(ring[:, None] - piece), -1, 0)
        gaps = across + down
        if signed_area(piece) * signed_area(pieces[0]) < 0:
            # A hole is mostly the sealed dip behind the lip. Its thread goes up to the airway, not out to the chin.
            gaps = np.where(ring[:, 1, None] <= piece[:, 1].min(), 4 * across + down, np.inf)
        here, there = np.unravel_index(gaps.argmin(), gaps.shape)
        ring = np.concatenate([ring[: here + 1], close(np.roll(piece, -there, axis=0)), ring[here:]])
    return ring
