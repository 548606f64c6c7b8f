"""One curve: an array of shape (points, 2). A ring is a curve whose last point joins its first."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def as_complex(curve: Array) -> Array:
    """Return the points as x + iy, on which NumPy measures and interpolates both axes in one go."""
    return np.ascontiguousarray(curve, float).view(complex)[:, 0]


def arc_length(curve: Array) -> Array:
    """Return the distance along `curve` to each of its points."""
    points = as_complex(curve)
    return np.concatenate([[0.0], np.abs(points[1:] - points[:-1]).cumsum()])


def resample(curve: Array, spacing: float) -> Array:
    """Return points evenly spaced along `curve`, about `spacing` apart, both ends included."""
    length = arc_length(curve)
    steps = max(round(length[-1] / spacing), 1)
    return np.interp(np.arange(steps + 1) / steps * length[-1], length, as_complex(curve)).view(float).reshape(-1, 2)


def nearest(curve: Array, point: Array) -> int:
    """Return the index of the vertex closest to `point`."""
    return int(np.square(curve - point).sum(axis=1).argmin())


def close(ring: Array) -> Array:
    """Return `ring` with its first point repeated at the end."""
    return np.concatenate([ring, ring[:1]])


def signed_area(ring: Array) -> float:
    """Return the area inside `ring`: positive if it runs clockwise on the screen."""
    points = close(as_complex(ring))
    return float(np.vdot(points[:-1], points[1:]).imag) / 2


def clockwise(ring: Array) -> Array:
    """Return `ring`, reversed if it runs anticlockwise on the screen."""
    return ring if signed_area(ring) > 0 else ring[::-1]
