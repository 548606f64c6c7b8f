"""A speaker's own frame of reference, and the head's motion within it, both from the rigid upper jaw.

The x axis is parallel to the palatal plane, from the base of the nose to the rear of the hard palate, and the origin
is the front of the hard palate. Distances in this package that are not measures are shares of `Head.size`, so they
hold for a child as for an adult, and in pixels as in millimetres.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from atb_keras.anatomy import LANDMARKS
from atb_keras.geometry.curve import Array
from atb_keras.geometry.view import STANDARD_LANDMARKS
from atb_keras.measures.outlines import TINY, Arc, Shapes, between, dot, nearest_vertex, project, spaced, unit

# Bone and teeth do not show, so the hard palate's ends are put at these shares of the way from lip to rear wall.
PALATE_FRONT, PALATE_REAR = 0.14, 0.68
PALATE_THICKNESS = 0.06
PROFILE_POINTS = 128
CELL = 0.02
# How far from the profile a point may lie and still pull on it, in each round of the fit.
TOLERANCES = (0.2, 0.1, 0.05, 0.03, 0.02, 0.01, 0.01, 0.01)
# The landmarks that give the first guess of a frame's pose: those that move least.
STEADY = ("UL", "VEL", "GLTB")


@dataclass(frozen=True, eq=False)
class Head:
    """One speaker's typical shape."""

    size: float  # from the upper lip to the rear wall: about 95 mm in an adult
    nose: complex  # where the nose meets the upper lip
    front: complex  # of the hard palate
    rear: complex
    landmarks: Array  # `STEADY`
    profile: Array  # C1 from the bridge of the nose to the tip of the velum
    rigid: Array  # which of its points belong to the nose or the hard palate

    @property
    def levelling(self) -> complex:
        """The turn that makes the palatal plane level."""
        return np.exp(-1j * np.angle(self.rear + 1j * PALATE_THICKNESS * self.size - self.nose))

    def align(self, shapes: Shapes) -> Shapes:
        """Return the shapes moved so that each frame's nose and hard palate lie on this head's."""
        turn, shift = _rigid_fit(_landmarks(shapes, STEADY), self.landmarks)
        points = _profile(shapes, self.size).points(64) * turn[:, None] + shift[:, None]
        tangents = unit(np.gradient(self.profile))
        pivot = self.profile[self.rigid].mean() if self.rigid.any() else 0
        # How a shift along x or y, or a turn about the pivot, moves each point of the profile along its normal.
        normals = tangents * 1j
        effects = np.column_stack([normals.real, normals.imag, dot(normals, 1j * (self.profile - pivot)) / self.size])
        products = (effects[:, :, None] * effects[:, None]).reshape(-1, 9).astype(np.float32)
        for tolerance in TOLERANCES:
            index = self._nearest(points)
            offsets = points - self.profile.take(index)
            across = dot(offsets, normals.take(index))
            weights = self.rigid.take(index) / (1 + (across / (tolerance * self.size)) ** 2)
            normal = (weights[:, None].astype(np.float32) @ products.take(index, axis=0)).reshape(-1, 3, 3)
            pull = (weights * across)[:, None] @ effects.take(index, axis=0)
            x, y, angle = -np.linalg.solve(normal + 0.02 * np.eye(3), pull.swapaxes(1, 2))[..., 0].T
            more = np.exp(1j * angle / self.size)
            further = pivot * (1 - more) + x + 1j * y
            points, turn, shift = points * more[:, None] + further[:, None], turn * more, shift * more + further
        return shapes.moved(turn, shift)

    def _nearest(self, points: Array) -> Array:
        """Return the index of the profile's point that is closest to each of `points`, to within a cell."""
        corner, table = self._lookup
        cells = (points - corner) * (1 / (CELL * self.size))
        rows, columns = table.shape
        return table.take(
            np.clip(cells.imag, 0, rows - 1).astype(int) * columns + np.clip(cells.real, 0, columns - 1).astype(int)
        )

    @cached_property
    def _lookup(self) -> tuple[complex, Array]:
        corner, step = self.front - (0.6 + 0.4j) * self.size, CELL * self.size
        centres = corner + step * (np.arange(1.6 / CELL) + 0.5 + 1j * (np.arange(1.2 / CELL)[:, None] + 0.5))
        return corner, nearest_vertex(centres, self.profile[None])


def fit_head(shapes: Shapes) -> tuple[Head, Shapes]:
    """Return the head that a few dozen frames of one speaker show, and those frames in its frame of reference."""
    marks = _landmarks(shapes, LANDMARKS)
    shapes = shapes.moved(*_rigid_fit(marks, STANDARD_LANDMARKS @ [1, -1j]))
    marks = _landmarks(shapes, LANDMARKS)
    typical = int(np.abs(marks - _median(marks)).sum(axis=1).argmin())
    size = max(float(np.median(np.abs(marks[:, 0] - shapes.landmark("VEL")))), 1e-3)
    head = _describe(shapes, size, typical, averaged=False)
    shapes = head.align(shapes)
    shapes = shapes.moved(_describe(shapes, head.size, typical, averaged=False).levelling, 0)
    head = _describe(shapes, head.size, typical, averaged=True)
    turn, located = head.levelling, ("nose", "front", "rear", "landmarks", "profile")
    moved = {name: (getattr(head, name) - head.front) * turn for name in located}
    return replace(head, **moved), shapes.moved(turn, -head.front * turn)


def rising_wall(shapes: Shapes, size: float) -> Arc:
    """Return the rear wall from GLTB upwards, well past the hard palate."""
    return Arc(shapes.rings["C3"], shapes.places["GLTB"], shapes.places["GLTB"] - 1.3 * size)


def _describe(shapes: Shapes, size: float, typical: int, averaged: bool) -> Head:
    """Find the anchors in roughly upright frames. The profile is that of frame `typical`, or the median around it."""
    c1, lip, lip_point = shapes.rings["C1"], shapes.places["UL"], _median(shapes.landmark("UL"))
    wall = rising_wall(shapes, size)
    size = max(float(np.median(wall.rings.at(wall.reaching(1j, lip_point.imag)).real) - lip_point.real), size / 2)
    roof = Arc(c1, lip, shapes.places["VEL"])
    front, rear = (roof.reaching(1, lip_point.real + share * size) for share in (PALATE_FRONT, PALATE_REAR))

    face = Arc(c1, lip - 0.6 * size, lip - 0.15 * size)
    hollow = Arc(c1, face.peak(-face.points(32).real, 0.01 * size), lip)
    points = hollow.points(32)
    depth = dot(points - points[:, :1], 1j * unit(points[:, -1:] - points[:, :1]))
    nose = hollow.peak(depth - 0.2 * size * np.linspace(-0.5, 0.5, 32) ** 2, 0.01 * size)

    whole = _profile(shapes, size)
    places = spaced(whole.start, whole.end, PROFILE_POINTS)
    lines, own = c1.at(places), places[typical]
    rigid = (own < nose[typical] - 0.02 * size) | ((own > front[typical] + 0.03 * size) & (own < rear[typical]))
    rigid &= c1.at(places, c1.curves.closing)[typical] == 0  # the image's edge does not move with the head
    rigid[:4] = False
    profile = lines[typical]
    if averaged:
        profile = _median(between(lines, project(np.broadcast_to(profile, lines.shape), lines)[0]))
    nose_at, front_at, rear_at = (complex(_median(c1.at(place))) for place in (nose, front, rear))
    return Head(size, nose_at, front_at, rear_at, _median(_landmarks(shapes, STEADY)), profile, rigid)


def _profile(shapes: Shapes, size: float) -> Arc:
    return Arc(shapes.rings["C1"], shapes.places["UL"] - 0.75 * size, shapes.places["VEL"])


def _landmarks(shapes: Shapes, names: tuple[str, ...]) -> Array:
    return np.column_stack([shapes.landmark(name) for name in names])


def _median(points: Array) -> Array:
    x, y = np.median([points.real, points.imag], axis=1)
    return x + 1j * y


def _rigid_fit(points: Array, targets: Array) -> tuple[Array, Array]:
    """Return the turn and the shift that bring each frame's points closest to `targets`."""
    centres = points.mean(axis=1)
    turn = np.exp(1j * np.angle(((points - centres[:, None]).conj() * (targets - targets.mean())).sum(axis=1) + TINY))
    return turn, targets.mean() - turn * centres
