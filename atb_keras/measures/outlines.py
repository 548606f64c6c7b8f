"""Rings as functions of arc length, and the stretches of them that articulators are, for a block of frames at once."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np

from atb_keras.anatomy import LANDMARKS, RING_OF_LANDMARK, RINGS
from atb_keras.geometry.curve import Array
from atb_keras.geometry.curves import Curves
from atb_keras.tracks import Status, Tracks

TINY = 1e-9
# Which way each ring is walked, so that the airway's sides run from the lips to the larynx.
SENSES = {"C1": -1, "C2": 1, "C3": -1}


def dot(a: Array, b: Array | complex) -> Array:
    """Return the dot product of points."""
    return a.real * b.real + a.imag * b.imag


def unit(vectors: Array) -> Array:
    """Return the vectors scaled to length 1; zero stays zero."""
    return vectors * (1 / (np.abs(vectors) + TINY))


@cache
def shares(count: int) -> Array:
    """Return `count` even steps from 0 to 1."""
    return np.linspace(0, 1, count)


def spaced(start: Array, end: Array, count: int) -> Array:
    """Return (frames, count) even steps from each frame's `start` to its `end`."""
    return start[:, None] + (end - start)[:, None] * shares(count)


def pick(rows: Array, index: Array) -> Array:
    """Return `rows[f, index[f, ...]]` for every frame f."""
    return rows.take(index + (np.arange(len(rows)) * rows.shape[1]).reshape(-1, *[1] * (index.ndim - 1)))


def between(rows: Array, index: Array) -> Array:
    """As `pick`, interpolating at fractional indices."""
    whole = np.clip(index.astype(int), 0, rows.shape[1] - 2)
    before = pick(rows, whole)
    return before + (pick(rows, whole + 1) - before) * (index - whole)


def nearest_vertex(points: Array, lines: Array) -> Array:
    """Return, for (frames, n) points, the index of the closest vertex of that frame's line of (frames, m)."""
    ours, theirs = np.ones((*points.shape, 3), np.float32), np.empty((len(lines), 3, lines.shape[1]), np.float32)
    points, lines = points - lines[:, :1], lines - lines[:, :1]  # small numbers keep their precision
    ours[..., 0], ours[..., 1] = points.real, points.imag
    theirs[:, 0], theirs[:, 1], theirs[:, 2] = lines.real, lines.imag, dot(lines, lines) / -2
    return (ours @ theirs).argmax(axis=2)


def project(points: Array, lines: Array) -> tuple[Array, Array]:
    """Return where (frames, n) points fall on lines of (frames, m), as fractional indices, and how far away they are.

    The distance is positive to the left of the line.
    """
    vertex = np.clip(nearest_vertex(points, lines), 1, lines.shape[1] - 2)
    corner = pick(lines, vertex)
    offset, back, on = points - corner, pick(lines, vertex - 1) - corner, pick(lines, vertex + 1) - corner
    forward = dot(offset, on - back) > 0
    segment, way = np.where(forward, on, back), np.where(forward, 1, -1)
    share = np.clip(dot(offset, segment) / (dot(segment, segment) + TINY), 0, 1)
    offset -= share * segment
    return vertex + way * share, np.copysign(np.abs(offset), way * (offset * segment.conj()).imag)


@dataclass(frozen=True, eq=False)
class Rings:
    """One closed ring a frame. A place on a ring is its arc length from the first point, and may wrap around."""

    curves: Curves  # as stored, with the first point repeated
    points: Array  # flat
    along: Array  # flat: the running length through all rings
    sense: int

    @classmethod
    def from_curves(cls, curves: Curves, scales: Array, sense: int) -> Self:
        """Close the curves, none of them empty, and multiply their x and y by each frame's `scales`."""
        source = np.insert(np.arange(len(curves.points)), curves.offsets[1:], curves.offsets[:-1])
        offsets = curves.offsets + np.arange(len(curves) + 1)
        closed = Curves(curves.points.take(source, axis=0), offsets, curves.closing.take(source))
        points = (closed.points * closed.spread(scales)).view(complex)[:, 0]
        return cls(closed, points, np.cumsum(np.abs(np.diff(points, prepend=points[0])) + TINY), sense)

    @cached_property
    def lengths(self) -> Array:
        """The length of each ring."""
        return self.along[self.curves.offsets[1:] - 1] - self.along[self.curves.offsets[:-1]]

    def at(self, places: Array, values: Array | None = None) -> Array:
        """Return the points, or other flat `values`, at places of shape (frames,) or (frames, n)."""
        lengths, turns = self.lengths, places.T * (self.sense / self.lengths)
        stations = self.along[self.curves.offsets[:-1]] + (turns - np.floor(turns)) * lengths
        return np.interp(stations.T, self.along, self.points if values is None else values)

    def locate(self, targets: Array) -> Array:
        """Return the place on each ring that is closest to its target."""
        starts = self.curves.offsets[:-1]
        segments = np.diff(self.points, append=0)
        segments[self.curves.offsets[1:] - 1] = 0
        segments, offsets = segments.astype(np.complex64), (self.curves.spread(targets) - self.points).astype("c8")
        into = np.clip(dot(offsets, segments) / (dot(segments, segments) + TINY), 0, 1)
        offsets -= into * segments
        best = starts + self.curves.argmin(dot(offsets, offsets))
        return self.sense * (self.along[best] - self.along[starts] + into[best] * np.abs(segments[best]))

    def after(self, place: Array, earlier: Array) -> Array:
        """Return `place`, counted so that it comes less than one turn after `earlier`."""
        return earlier + (place - earlier) % self.lengths


@dataclass(frozen=True, eq=False)
class Arc:
    """A stretch of each frame's ring, between two places."""

    rings: Rings
    start: Array
    end: Array

    def place(self, share: float | Array) -> Array:
        """Return the place this share of the way along."""
        return self.start + share * (self.end - self.start)

    def part(self, first: float | Array, last: float | Array) -> "Arc":
        """Return the stretch between two shares of the way along."""
        return Arc(self.rings, self.place(first), self.place(last))

    def points(self, count: int) -> Array:
        """Return (frames, count) evenly spaced points, both ends included."""
        return self.rings.at(spaced(self.start, self.end, count))

    def nearest(self, target: Array | complex, count: int = 32) -> Array:
        """Return the place closest to `target`."""
        index, _ = project(np.broadcast_to(target, self.start.shape)[:, None], self.points(count))
        return self.place(index[:, 0] / (count - 1))

    def reaching(self, direction: complex, level: Array | float, count: int = 32) -> Array:
        """Return the first place that lies as far as `level` in `direction`, or else the one that comes closest."""
        excess = dot(self.points(count), direction) - np.reshape(level, (-1, 1))
        first = np.minimum(excess, 0).argmax(axis=1)
        here, before = pick(excess, first), pick(excess, np.maximum(first - 1, 0))
        back = np.where((here > 0) & (before < 0), here / (here - before + TINY), 0)
        return self.place((first - back) / (count - 1))

    def peak(self, scores: Array, softness: float) -> Array:
        """Return the place where `scores` of its evenly spaced points is highest.

        Points within about `softness` of the best share the vote, so that the place glides along a blunt shape.
        """
        votes = np.exp((scores - scores.max(axis=1, keepdims=True)) / softness)
        return self.place((votes * shares(scores.shape[1])).sum(axis=1) / votes.sum(axis=1))


@dataclass(frozen=True, eq=False)
class Shapes:
    """The rings and landmarks of frames that can be measured, with square units and the face to the left."""

    rings: dict[str, Rings]
    places: dict[str, Array]  # of each landmark on its ring
    scales: Array  # (frames, 2): what the input's x and y were multiplied by
    turn: Array  # (frames,) what they were then turned by,
    shift: Array  # and shifted by

    @classmethod
    def from_tracks(cls, tracks: Tracks, spacing: Array | tuple[float, float]) -> Self:
        """Take tracks of `measurable` frames. `spacing` is a pixel's size along (x, y), or one such pair a frame."""
        # The view says only whether the image is mirrored, so no measure depends on how well it was fitted.
        mirror = np.sign(np.linalg.det(tracks.views[:, :, :2])).astype(float)
        scales = np.column_stack([mirror, -np.ones(len(tracks))]) * spacing
        rings = {name: Rings.from_curves(tracks.contours[name], scales, SENSES[name]) for name in RINGS}
        marks = (tracks.landmarks * scales[:, None]).view(complex)[..., 0]
        places = {
            name: rings[ring].locate(mark)
            for name, ring, mark in zip(LANDMARKS, RING_OF_LANDMARK, marks.T, strict=True)
        }
        places["VEL"] = rings["C1"].after(places["VEL"], places["UL"])
        # Where the tongue touches the lip, TB can lie in a closed pocket that the ring reaches from elsewhere.
        base, around = rings["C2"].after(places["TB"], places["LL"]), rings["C2"].lengths
        places["TB"] = np.where(base - places["LL"] < around / 3, base, places["LL"] + around / 40)
        return cls(rings, places, scales, np.ones(len(tracks), complex), np.zeros(len(tracks), complex))

    def landmark(self, name: str) -> Array:
        """Return a landmark's point on its ring in every frame."""
        return self.rings[RING_OF_LANDMARK[LANDMARKS.index(name)]].at(self.places[name])

    def moved(self, turn: Array | complex, shift: Array | complex) -> Self:
        """Return the shapes turned about the origin and then shifted: all alike, or each frame by its own."""
        turns, shifts = np.broadcast_to(turn, self.turn.shape), np.broadcast_to(shift, self.turn.shape)
        rings = {
            name: replace(ring, points=ring.points * ring.curves.spread(turns) + ring.curves.spread(shifts))
            for name, ring in self.rings.items()
        }
        return replace(self, rings=rings, turn=self.turn * turns, shift=self.shift * turns + shifts)

    def to_pixels(self, points: Array) -> tuple[Array, Array]:
        """Return the x and the y in the input of (frames, n) points."""
        unmoved = (points - self.shift[:, None]) * self.turn.conj()[:, None]
        return unmoved.real / self.scales[:, :1], unmoved.imag / self.scales[:, 1:]


def measurable(tracks: Tracks) -> Array:
    """Return which frames have three rings and five landmarks, and were not marked as unusable."""
    whole = np.isfinite(tracks.landmarks).all(axis=(1, 2)) & np.isfinite(tracks.views).all(axis=(1, 2))
    for name in RINGS:
        curves = tracks.contours[name]
        whole &= curves.counts >= 3
        if not np.isfinite(curves.points).all():
            whole &= np.isfinite(curves.reduce(np.add, curves.points.sum(axis=1)))
    return whole & (tracks.status != Status.UNUSABLE)
