"""How far one open curve lies from another. Curves are (points, 2), in pixels of the standard view."""

import numpy as np
from dtaidistance import dtw_cc
from scipy.spatial.distance import cdist

from atb_keras.geometry.curve import Array, resample

# `mean_distance` samples both curves this finely, and measures from every fifth sample.
FINE_PX = 0.1
STRIDE = 5


def dtw(first: Array, second: Array) -> float:
    """Return the mean Euclidean distance between the pairs of points on the cheapest warping path."""
    # dtaidistance's `warping_path_fast` wraps this call but drops `inner_dist`, and so squares the costs.
    path, total = dtw_cc.warping_path_ndim(
        np.ascontiguousarray(first, float),
        np.ascontiguousarray(second, float),
        ndim=2,
        include_distance=True,
        inner_dist="euclidean",
    )
    return total / len(path)


def mean_distance(first: Array, second: Array) -> float:
    """Return the mean distance from each curve to the other, averaged over the two directions."""
    first, second = (resample(curve, FINE_PX) for curve in (first, second))
    gaps = cdist(first[::STRIDE], second[::STRIDE], "sqeuclidean")
    return (_mean_gap(first, second, gaps.argmin(axis=1)) + _mean_gap(second, first, gaps.argmin(axis=0))) / 2


def _mean_gap(source: Array, target: Array, roughly: Array) -> float:
    """Search the fine samples of `target` only around the coarse one that is nearest, which `roughly` names."""
    around = roughly * STRIDE + np.arange(1 - STRIDE, STRIDE)[:, None]
    x, y = (target[:, axis].take(around, mode="clip") - source[::STRIDE, axis] for axis in (0, 1))
    return float(np.sqrt((x * x + y * y).min(axis=0)).mean())
