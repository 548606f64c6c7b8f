"""Landmarks for contours that come without any. Everything is in the standard view, where rings run clockwise."""

import numpy as np

from atb_keras.anatomy import LL, RING_OF_LANDMARK, TB, UL, VEL
from atb_keras.geometry.curve import Array
from atb_keras.geometry.curves import Curves

# The velum lies at least this far behind UL, and the top of the tongue this far behind LL.
VELUM_BEHIND_UL_PX = 15
TONGUE_BEHIND_LL_PX = 10


def landmarks_by_rule(rings: dict[str, Curves], guesses: Array) -> Array:
    """Return (frames, 5, 2) landmarks on C1, C2 and C3; NaN where a ring is empty or the guess needed is NaN.

    UL, LL and GLTB are the vertices nearest to their `guesses`. VEL is the lowest point of C1 well behind UL, and
    TB the lowest point of C2 between LL and the top of the tongue: their own guesses play no part.
    """
    marks = np.stack(
        [rings[name].at(rings[name].nearest(guesses[:, index])) for index, name in enumerate(RING_OF_LANDMARK)], axis=1
    )
    marks[np.isnan(guesses).any(axis=-1)] = np.nan
    marks[:, VEL], marks[:, TB] = velum_tip(rings["C1"], marks[:, UL]), tongue_base(rings["C2"], marks[:, LL])
    return marks


def velum_tip(c1: Curves, upper_lip: Array) -> Array:
    """Return the lowest point of each C1 that is well behind the upper lip."""
    return _lowest(c1.keep(c1.points[:, 0] > c1.spread(upper_lip[:, 0]) + VELUM_BEHIND_UL_PX))


def tongue_base(c2: Curves, lower_lip: Array) -> Array:
    """Return the lowest point of each C2 between the lower lip and the top of the tongue."""
    from_lip = c2.arcs(c2.nearest(lower_lip), np.where(np.isnan(lower_lip[:, 0]), 0, c2.counts))
    x, y = from_lip.points.T
    top = from_lip.argmin(np.where(x > from_lip.spread(lower_lip[:, 0]) + TONGUE_BEHIND_LL_PX, y, np.inf))
    return _lowest(from_lip.keep(from_lip.position <= from_lip.spread(top)))


def _lowest(curves: Curves) -> Array:
    """Return each curve's lowest vertex. Whole pixels often tie, and then it is the middle one."""
    y = curves.points[:, 1]
    tied = curves.keep(y == curves.spread(curves.reduce(np.maximum, y)))
    return tied.at(tied.counts // 2)
