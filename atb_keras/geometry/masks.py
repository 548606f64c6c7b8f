"""Between rings and pixel masks, exactly. `tracing` is the fast way from a network's output."""

import cv2
import numpy as np

from atb_keras.geometry.curve import Array, close, signed_area

SUPERSAMPLING = 4


def fill(ring: Array, size: tuple[int, int]) -> Array:
    """Return the (height, width) mask of the pixels whose centres lie inside `ring`, by the even-odd rule."""
    width, height = size
    (x0, y0), (x1, y1) = close(ring)[:-1].astype(float).T, close(ring)[1:].astype(float).T
    rows = np.arange(height)[:, None]
    row, edge = np.nonzero((y0 <= rows) != (y1 <= rows))
    crossing = x0[edge] + (row - y0[edge]) / (y1 - y0)[edge] * (x1 - x0)[edge]
    flips = np.zeros((height, width + 1), np.uint8)
    np.add.at(flips, (row, np.clip(np.ceil(crossing), 0, width).astype(int)), 1)
    return np.cumsum(flips, axis=1, dtype=np.uint8)[:, :-1] % 2 == 1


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
        gaps = np.square(ring[:, None] - piece).sum(axis=-1)
        here, there = np.unravel_index(gaps.argmin(), gaps.shape)
        ring = np.concatenate([ring[: here + 1], close(np.roll(piece, -there, axis=0)), ring[here:]])
    return ring
