"""Constriction degrees, after Sorensen, Toutios, Goldstein and Narayanan: least distances between articulators."""

from dataclasses import dataclass

import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.measures.articulators import Articulators
from atb_keras.measures.outlines import Arc, between, pick, project, shares

PLACES = ("bilabial", "alveolar", "palatal", "velar", "pharyngeal", "velopharyngeal")
FINE_POINTS = 13


@dataclass(frozen=True, eq=False)
class Gap:
    """The closest points of two articulators in every frame, and their distance: zero where the two cross."""

    width: Array
    outer: Array  # on the upper lip, the palate or the rear wall
    inner: Array
    along: Array  # the direction of the outer side there, with the inner side to its right

    @property
    def centre(self) -> Array:
        """Where the constriction lies."""
        return (self.outer + self.inner) / 2


def find_constrictions(parts: Articulators) -> dict[str, Gap]:
    """Return the gap at each of `PLACES`."""
    arcs = parts.arcs
    tongue, palate, velum, wall = (arcs[name] for name in ("tongue", "hard_palate", "velum", "pharyngeal_wall"))
    tongue_points = tongue.points(56)
    port = _gap(wall, 16, velum, velum.points(32))
    pharynx = Arc(wall.rings, wall.nearest(parts.middle("velum")), wall.end)
    root = Arc(tongue.rings, tongue.place(0.4), np.maximum(parts.pharynx_end, tongue.end))
    return {
        "bilabial": _gap(arcs["upper_lip"], 16, arcs["lower_lip"], arcs["lower_lip"].points(20)),
        "alveolar": _gap(palate.part(0, 1 / 4), 7, tongue, tongue_points),
        "palatal": _gap(palate.part(1 / 2, 1), 12, tongue, tongue_points),
        "velar": _gap(velum.part(0, 1 / 8), 5, tongue, tongue_points),
        "pharyngeal": _gap(pharynx, 20, root, root.points(48)),
        "velopharyngeal": port,
    }


def _gap(outer: Arc, count: int, inner: Arc, inner_points: Array) -> Gap:
    """Search `count` points of `outer` against `inner_points`, then again closely around the best pair."""
    best, index, _, crossed = _closest(outer.points(count), inner_points)
    ours = _around(outer, best, count, 1).points(FINE_POINTS)
    theirs = _around(inner, index, inner_points.shape[1], 1.5).points(FINE_POINTS)
    best, index, width, crossed_here = _closest(ours, theirs)
    width = np.where(crossed | crossed_here, 0, width)
    return Gap(width, pick(ours, best), between(theirs, index), ours[:, -1] - ours[:, 0])


def _around(arc: Arc, index: Array, count: int, reach: float) -> Arc:
    return arc.part(np.maximum((index - reach) / (count - 1), 0), np.minimum((index + reach) / (count - 1), 1))


def _closest(points: Array, lines: Array) -> tuple[Array, Array, Array, Array]:
    """Return the best of `points`, its fractional index on the line, its distance, and whether the two cross."""
    index, side = project(points, lines)
    distance = np.abs(side)
    steps = np.abs(np.diff(points, axis=1))
    # Along a flat contact all points are equally close. A slight pull to the middle keeps rounding from choosing.
    best = (distance + 0.08 * steps[:, :1] * (shares(points.shape[1]) - 0.47) ** 2).argmin(axis=1)
    beside = (index > 0) & (index < lines.shape[1] - 1)
    near = distance[:, 1:] + distance[:, :-1] <= 1.05 * steps
    crossed = (side[:, 1:] * side[:, :-1] < 0) & beside[:, 1:] & beside[:, :-1] & near
    return best, pick(index, best), pick(distance, best), crossed.any(axis=1)
