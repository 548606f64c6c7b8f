"""Lengths along many curves at once."""

import numpy as np

from atb_keras.geometry.curve import Array, arc_length, as_complex
from atb_keras.geometry.curves import Curves, offsets_of, ramps


def lengths(curves: Curves) -> Array:
    """Return each open curve's length; NaN for an empty one."""
    along = arc_length(curves.points)
    return curves.reduce(np.maximum, along) - curves.reduce(np.minimum, along)


def length_from(curves: Curves, marks: Array) -> Array:
    """Return how far along its curve each point lies past the vertex nearest to that curve's mark."""
    along = arc_length(curves.points)
    return along - along[curves.spread(curves.offsets[:-1] + curves.nearest(marks))]


def resampled(curves: Curves, spacing: float) -> Curves:
    """Return what `curve.resample` makes of each curve. Empty ones stay empty."""
    if not len(curves.points):
        return curves
    # The curves are measured as one line, on which each has its own stations.
    along = arc_length(curves.points)
    starts, ends = (curves.reduce(function, along, empty=0) for function in (np.minimum, np.maximum))
    steps = np.maximum(np.rint((ends - starts) / spacing), 1)
    counts = np.where(curves.counts > 0, steps + 1, 0).astype(int)
    stations = np.repeat(starts, counts) + ramps(counts) * np.repeat((ends - starts) / steps, counts)
    points = np.interp(stations, along, as_complex(curves.points)).astype(np.complex64)
    return Curves(points.view(np.float32).reshape(-1, 2), offsets_of(counts), np.zeros(len(points), bool))
