"""How far open curves lie from their partners, in pixels of the standard view; NaN where either is empty."""

from functools import reduce
from itertools import pairwise

import numpy as np
from dtaidistance import dtw_cc

from atb_keras.evaluation.lengths import resampled
from atb_keras.geometry.curve import Array
from atb_keras.geometry.curves import Curves

# `mean_distance` samples both curves this finely, and measures from every fifth sample.
FINE_PX = 0.1
STRIDE = 5


def dtw(first: Curves, second: Curves) -> Array:
    """Return the mean Euclidean distance between the pairs of points on the cheapest warping path."""
    means, ones, others = np.full(len(first), np.nan), first.points.astype(float), second.points.astype(float)
    for index, (one, other) in _spans(first, second).items():
        # dtaidistance's `warping_path_fast` wraps this call but drops `inner_dist`, and so squares the costs.
        path, total = dtw_cc.warping_path_ndim(
            ones[one], others[other], ndim=2, include_distance=True, inner_dist="euclidean"
        )
        means[index] = total / len(path)
    return means


def mean_distance(first: Curves, second: Curves) -> Array:
    """Return the mean distance from each curve to the other, averaged over the two directions."""
    both = (first.counts > 0) & (second.counts > 0)
    fine = [resampled(curves.keep(curves.spread(both)), FINE_PX) for curves in (first, second)]
    one, other = (curves.arcs(np.zeros_like(curves.counts), -(-curves.counts // STRIDE), STRIDE) for curves in fine)
    return (_mean_gaps(one, fine[1], _nearest(one, other)) + _mean_gaps(other, fine[0], _nearest(other, one))) / 2


def _spans(first: Curves, second: Curves) -> dict[int, tuple[slice, slice]]:
    """Return where the points of each pair of curves lie, for the pairs of which neither is empty."""
    bounds = zip(pairwise(first.offsets.tolist()), pairwise(second.offsets.tolist()), strict=True)
    return {index: (slice(a, b), slice(c, d)) for index, ((a, b), (c, d)) in enumerate(bounds) if a < b and c < d}


def _nearest(source: Curves, target: Curves) -> Array:
    """Return for each point of `source` the index of the nearest point on its partner in `target`."""
    # |t|² - 2 s·t is least where |s - t| is, and is one product of matrices.
    x, y = target.points.T
    left = np.column_stack([source.points, np.ones(len(source.points), np.float32)])
    right = np.stack([-2 * x, -2 * y, x * x + y * y])
    found = np.empty(len(left), np.intp)
    for rows, columns in _spans(source, target).values():
        found[rows] = (left[rows] @ right[:, columns]).argmin(axis=1)
    return found


def _mean_gaps(source: Curves, target: Curves, roughly: Array) -> Array:
    """Search the fine samples of `target` only around the coarse one that is nearest, which `roughly` names."""
    points, samples = (curves.points.view(np.complex64).ravel() for curves in (source, target))
    first, last = source.spread(target.offsets[:-1]), source.spread(target.offsets[1:] - 1)
    middle = first + roughly * STRIDE
    around = [np.maximum(middle - step, first) for step in range(STRIDE)]
    around += [np.minimum(middle + step, last) for step in range(1, STRIDE)]
    gaps = reduce(np.minimum, (np.abs(samples.take(indices) - points) for indices in around))
    return source.reduce(np.add, gaps.astype(float)) / source.counts
