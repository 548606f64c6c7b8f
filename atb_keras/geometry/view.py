"""The standard view: the head upright and facing left in a square of 72 pixels, each about 2.9 mm.

A view is a (2, 3) affine transform from an image's pixels to that square.
"""

import numpy as np

from atb_keras.geometry.curve import Array

VIEW_SIZE = 72
# The side of a USC-TIMIT frame. The plain view shows such a frame pixel for pixel, with a margin.
PLAIN_SIZE = 68
# Where a fitted view puts UL, LL, TB, VEL and GLTB: as in an average USC-TIMIT speaker, high enough to show the neck.
STANDARD_LANDMARKS = np.array([[16.6, 22.2], [17.1, 24.8], [25.0, 35.2], [48.6, 27.3], [51.7, 40.5]])
# Every mirror and quarter turn, the image as it stands first.
TURNS = np.array(
    [[[x, 0], [0, y]] for y in (1, -1) for x in (1, -1)] + [[[0, x], [y, 0]] for x in (1, -1) for y in (1, -1)], float
)


def transform(affine: Array, points: Array) -> Array:
    """Move (..., points, 2) by (..., 2, 3)."""
    return points @ np.swapaxes(affine[..., :2], -1, -2) + affine[..., None, :, 2]


def invert(affine: Array) -> Array:
    """Return the transforms that undo (..., 2, 3)."""
    linear = np.linalg.inv(affine[..., :2])
    return np.concatenate([linear, -linear @ affine[..., 2:]], axis=-1)


def compose(second: Array, first: Array) -> Array:
    """Return the transform that applies `first`, then `second`."""
    both = second[..., :2] @ first
    both[..., 2] += second[..., 2]
    return both


def scaling(x: float, y: float) -> Array:
    """Return the transform of pixel centres that goes with enlarging an image by these factors."""
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2]], float)


def centred_view(linear: Array, centre: Array) -> Array:
    """Return the view with this (2, 2) linear part that has the image point `centre` in its middle."""
    return np.column_stack([linear, (VIEW_SIZE - 1) / 2 - linear @ centre])


def plain_view(size: tuple[int, int], aspect: float = 1.0) -> Array:
    """Return the view of a whole frame of (width, height) as it stands. `aspect` is a pixel's width over its height."""
    zoom = PLAIN_SIZE / max(size[0] * aspect, size[1])
    return centred_view(np.diag([zoom * aspect, zoom]), (np.array(size) - 1) / 2)


def fit_similarity(points: Array, targets: Array) -> Array:
    """Return the turn, zoom and shift that bring `points` closest to `targets`, by least squares."""
    source, goal = points @ [1, 1j], targets @ [1, 1j]
    centred = source - source.mean()
    factor = np.vdot(centred, goal - goal.mean()) / max(np.vdot(centred, centred).real, 1e-9)
    shift = goal.mean() - factor * source.mean()
    return np.array([[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]])


def fitted_view(landmarks: Array, aspect: float = 1.0) -> Array:
    """Return the view that puts five (5, 2) landmarks closest to their standard places, mirrored if need be."""
    squares = [np.array([[side * aspect, 0, 0], [0, 1, 0]], float) for side in (1, -1)]
    views = [compose(fit_similarity(transform(square, landmarks), STANDARD_LANDMARKS), square) for square in squares]
    return min(views, key=lambda view: np.square(transform(view, landmarks) - STANDARD_LANDMARKS).sum())
