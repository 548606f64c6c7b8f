"""Which stretches of the rings are scored. Everything is in the standard view, where rings run clockwise."""

from collections.abc import Mapping

import numpy as np

from atb_keras.anatomy import GLTB, LL, TB, UL, VEL
from atb_keras.evaluation.lengths import length_from, lengths, resampled
from atb_keras.geometry.curve import Array, clockwise
from atb_keras.geometry.curves import Curves

RING_OF_ARC = {"C1": "C1", "C2": "C2", "C3": "C3", "VELr": "C1", "TBr": "C2"}
# The annotators drew C1 and C3 afresh only within these lengths of a landmark; the rest is a template.
BEHIND_VEL_PX = 19
BEFORE_UL_PX = 5
AROUND_GLTB_PX = 15
VELUM_SHARE = 0.3

RING_SPACING_PX = 0.25
HEADING_SAMPLES = 4
END_DIRECTION_PX = 2.0
WRONG_WAY_PX = 2.0


def true_arcs(rings: Mapping[str, Curves], landmarks: Array) -> dict[str, Curves]:
    """Return the scored arcs of labelled frames, with their drawn vertices.

    An arc is empty if it would be a single point, or if its frame lacks a landmark. Only C2 needs none.
    """
    c1, c2, c3 = rings["C1"], rings["C2"], rings["C3"]
    from_tip, from_lip = (length_from(c1, landmarks[:, mark]) for mark in (VEL, UL))
    moving = c1.keep(
        (np.maximum(from_tip, from_lip) >= -BEHIND_VEL_PX) & (np.minimum(from_tip, from_lip) <= BEFORE_UL_PX)
    )
    tip, reach = moving.nearest(landmarks[:, VEL]), np.maximum(np.rint(VELUM_SHARE / 2 * moving.counts), 1)
    lip = c2.nearest(landmarks[:, LL])
    arcs = {
        "C1": moving,
        "C2": c2,
        "C3": c3.keep(np.abs(length_from(c3, landmarks[:, GLTB])) <= AROUND_GLTB_PX),
        "VELr": moving.keep(np.abs(moving.position - moving.spread(tip)) <= moving.spread(reach)),
        "TBr": c2.arcs(lip, tongue_top(c2, c2.nearest(landmarks[:, TB])) - lip + 1),
    }
    marked = np.isfinite(landmarks).all(axis=(1, 2))
    return {name: arc.keep(arc.spread((arc.counts > 1) & (marked | (name == "C2")))) for name, arc in arcs.items()}


def tongue_top(c2: Curves, base: Array) -> Array:
    """Return the index of each C2's highest vertex from the index `base` on."""
    return c2.argmin(np.where(c2.position >= c2.spread(base), c2.points[:, 1], np.inf))


class PredictedRings:
    """Rings from which the counterparts of true arcs are cut, whatever their starts and directions."""

    def __init__(self, rings: Curves) -> None:
        rings = Curves.from_list([clockwise(rings[index]) for index in range(len(rings))])
        x, y = rings.points.T
        top = rings.argmin(np.where(y == rings.spread(rings.reduce(np.minimum, y)), x, np.inf))
        closed = resampled(rings.arcs(top, rings.counts + 1), RING_SPACING_PX)
        self._rings = closed.keep(closed.position < closed.spread(closed.counts - 1))
        ahead, behind = (
            self._rings.arcs(np.full(len(rings), side * HEADING_SAMPLES), self._rings.counts) for side in (1, -1)
        )
        self._points, self._headings = self._rings.points.T.copy(), (ahead.points - behind.points).T.copy()

    def counterparts(self, arcs: Curves) -> Curves:
        """Return the stretch of each ring between the points that answer to the two ends of its arc."""
        coarse = resampled(arcs, END_DIRECTION_PX)
        first, second, last_but_one, last = (coarse.at(np.full(len(arcs), index)) for index in (0, 1, -2, -1))
        start, stop = self._answers(first, second - first), self._answers(last, last - last_but_one)
        whole = np.maximum(self._rings.counts, 1)
        count = (stop - start) % whole + 1
        # The ends of C2 nearly meet. If their answers swap places, the whole ring is meant and not the gap.
        count = np.where(lengths(arcs) / RING_SPACING_PX > (count + whole) / 2, whole, count)
        return self._rings.arcs(start, np.where(arcs.counts > 0, np.maximum(count, 2), 0))

    def _answers(self, points: Array, directions: Array) -> Array:
        """Return each ring's nearest sample. Those that run the other way, as behind a velum, count as further."""
        x, y = self._points - np.repeat(points.T, self._rings.counts, axis=1)
        against = np.add(*self._headings * np.repeat(directions.T, self._rings.counts, axis=1)) < 0
        return self._rings.argmin(np.sqrt(x * x + y * y) + np.float32(WRONG_WAY_PX) * against)
