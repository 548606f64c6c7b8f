"""One curve: an array of shape (points, 2). A ring is a curve whose last point joins its first."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def arc_length(curve: Array) -> Array:
    """Return the distance along `curve` to each of its points."""
    return np.concatenate([[0.0], np.cumsum(np.hypot(*np.diff(curve, axis=0).T), dtype=float)])


def resample(curve: Array, spacing: float) -> Array:
    """Return points evenly spaced along `curve`, about `spacing` apart, both ends included."""
    length = arc_length(curve)
    stations = np.linspace(0, length[-1], max(2, round(length[-1] / spacing) + 1))
    return np.column_stack([np.interp(stations, length, values) for values in curve.T])


def nearest(curve: Array, point: Array) -> int:
    """Return the index of the vertex closest to `point`."""
    return int(np.square(curve - point).sum(axis=1).argmin())


def close(ring: Array) -> Array:
    """Return `ring` with its first point repeated at the end."""
    return np.concatenate([ring, ring[:1]])


def signed_area(ring: Array) -> float:
    """Return the area inside `ring`: positive if it runs clockwise on the screen."""
    x, y = close(ring).astype(float).T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def clockwise(ring: Array) -> Array:
    """Return `ring`, reversed if it runs anticlockwise on the screen."""
    return ring if signed_area(ring) > 0 else ring[::-1]
