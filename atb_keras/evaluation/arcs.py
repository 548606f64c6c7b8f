"""Which stretches of the rings are scored. Everything is in the standard view, where rings run clockwise."""

from collections.abc import Mapping

import numpy as np

from atb_keras.anatomy import GLTB, LL, TB, UL, VEL
from atb_keras.geometry.curve import Array, arc_length, clockwise, nearest, resample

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


def true_arcs(rings: Mapping[str, Array], landmarks: Array) -> dict[str, Array]:
    """Return the scored arcs of one labelled frame, with their drawn vertices. Only C2 needs no landmarks."""
    c1, c2, c3 = rings["C1"], rings["C2"], rings["C3"]
    if not np.isfinite(landmarks).all():
        return {"C2": c2}
    moving = _between(c1, landmarks[[VEL, UL]], BEHIND_VEL_PX, BEFORE_UL_PX)
    tip, reach = nearest(moving, landmarks[VEL]), max(1, round(VELUM_SHARE / 2 * len(moving)))
    base = nearest(c2, landmarks[TB])
    tongue_top = base + int(c2[base:, 1].argmin())
    arcs = {
        "C1": moving,
        "C2": c2,
        "C3": _between(c3, landmarks[[GLTB]], AROUND_GLTB_PX, AROUND_GLTB_PX),
        "VELr": moving[max(tip - reach, 0) : tip + reach + 1],
        "TBr": c2[nearest(c2, landmarks[LL]) : tongue_top + 1],
    }
    return {name: arc for name, arc in arcs.items() if len(arc) > 1}


def _between(ring: Array, landmarks: Array, before: float, after: float) -> Array:
    """Return the vertices from the first of the landmarks to the last, and for a length beyond each."""
    along = arc_length(ring)
    ends = along[[nearest(ring, landmark) for landmark in landmarks]]
    return ring[(ends.min() - before <= along) & (along <= ends.max() + after)]


class PredictedRing:
    """A ring from which the counterparts of true arcs are cut, whatever its start and direction."""

    def __init__(self, ring: Array) -> None:
        ring = clockwise(ring)
        top = np.lexsort((ring[:, 0], ring[:, 1]))[0]
        self.points = resample(np.concatenate([ring[top:], ring[: top + 1]]), RING_SPACING_PX)[:-1]
        index = np.arange(len(self.points))
        self.headings = self._at(index + HEADING_SAMPLES) - self._at(index - HEADING_SAMPLES)

    def counterpart(self, arc: Array) -> Array:
        """Return the stretch between the points that answer to the two ends of `arc`."""
        coarse = resample(arc, END_DIRECTION_PX)
        start = self._answer(coarse[0], coarse[1] - coarse[0])
        stop = self._answer(coarse[-1], coarse[-1] - coarse[-2])
        count, whole = (stop - start) % len(self.points) + 1, len(self.points)
        # The ends of C2 nearly meet. If their answers swap places, the whole ring is meant and not the gap.
        if arc_length(arc)[-1] / RING_SPACING_PX > (count + whole) / 2:
            count = whole
        return self._at(start + np.arange(max(count, 2)))

    def _answer(self, point: Array, direction: Array) -> int:
        """Return the nearest sample. Those that run against `direction`, as on a velum's far side, count as further."""
        x, y = (self.points - point).T
        return int((np.sqrt(x * x + y * y) + WRONG_WAY_PX * (self.headings @ direction < 0)).argmin())

    def _at(self, indices: Array) -> Array:
        return self.points.take(indices, axis=0, mode="wrap")
