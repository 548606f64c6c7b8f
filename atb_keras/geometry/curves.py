"""Many curves in one flat array, so that a whole block of frames is worked on at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from atb_keras.geometry.curve import Array


def offsets_of(counts: Array) -> Array:
    """Return where each run starts when runs of these lengths are laid end to end, and then the total."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def ramps(counts: Array) -> Array:
    """Return 0, 1, ..., count - 1 for each count, end to end."""
    offsets = offsets_of(counts)
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], counts)


@dataclass(frozen=True, eq=False)
class Curves:
    """Curve `i` is `points[offsets[i]:offsets[i + 1]]`, and may be empty.

    `closing` marks the points that lie on the edge of the image or of the view. A segment between two of them
    only closes a ring: it is no boundary of tissue. Methods count a point's index from the start of its own curve.
    """

    points: Array  # (points, 2) float32
    offsets: Array  # (curves + 1,) int64
    closing: Array  # (points,) bool

    @classmethod
    def from_list(cls, curves: Sequence[Array]) -> Self:
        """Gather curves of any lengths. No point is marked as closing."""
        points = np.concatenate([np.empty((0, 2)), *curves]).astype(np.float32)
        return cls(points, offsets_of(np.array([len(c) for c in curves], np.int64)), np.zeros(len(points), bool))

    @classmethod
    def empty(cls, count: int) -> Self:
        """Return `count` curves without points."""
        return cls(np.empty((0, 2), np.float32), np.zeros(count + 1, np.int64), np.empty(0, bool))

    @classmethod
    def concatenate(cls, blocks: Sequence[Self]) -> Self:
        """Return the curves of all blocks, one block after another."""
        return cls(
            np.concatenate([block.points for block in blocks]),
            offsets_of(np.concatenate([block.counts for block in blocks])),
            np.concatenate([block.closing for block in blocks]),
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Return curves of which the i-th is every part's i-th curve, end to end."""
        order = np.arange(len(parts) * len(parts[0])).reshape(len(parts), -1).T.ravel()
        pieces = cls.concatenate(parts).take(order)
        return replace(pieces, offsets=pieces.offsets[:: len(parts)])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> Array:
        return self.points[self.span(index)]

    def span(self, index: int) -> slice:
        """Return where one curve lies in `points` and `closing`."""
        index = range(len(self))[index]
        return slice(self.offsets[index], self.offsets[index + 1])

    @cached_property
    def counts(self) -> Array:
        """The number of points in each curve."""
        return np.diff(self.offsets)

    @cached_property
    def position(self) -> Array:
        """Each point's index within its curve."""
        return ramps(self.counts)

    def spread(self, values: Array) -> Array:
        """Turn one value a curve into one value a point."""
        return np.repeat(values, self.counts, axis=0)

    def reduce(self, function: np.ufunc, values: Array, empty: float = np.nan) -> Array:
        """Turn one value a point into one value a curve, with `np.add`, `np.minimum` or the like."""
        filled = self.counts > 0
        reduced = np.full((len(self), *values.shape[1:]), empty, np.result_type(values, empty))
        reduced[filled] = function.reduceat(values, self.offsets[:-1][filled])
        return reduced

    def first(self, condition: Array) -> Array:
        """Return the index of each curve's first point that meets `condition`, or else of its last point."""
        hits = np.append(np.flatnonzero(condition), len(condition))
        starts = self.offsets[:-1]
        return np.minimum(hits[np.searchsorted(hits, starts)] - starts, self.counts - 1)

    def argmin(self, cost: Array) -> Array:
        """Return the index of each curve's first point of least cost; -1 for an empty curve."""
        return self.first(cost == self.spread(self.reduce(np.minimum, cost)))

    def squared_distances(self, targets: Array) -> Array:
        """Return each point's squared distance to its curve's target. `targets` is (curves, 2)."""
        x, y = (self.points - self.spread(targets)).T
        return x * x + y * y

    def nearest(self, targets: Array) -> Array:
        """Return the index of each curve's vertex closest to its target."""
        return self.argmin(self.squared_distances(targets))

    def at(self, indices: Array) -> Array:
        """Return one point of each curve, (curves, 2); NaN for an empty curve."""
        filled = self.counts > 0
        found = np.full((len(self), 2), np.nan, np.float32)
        found[filled] = self.points[self.offsets[:-1][filled] + indices[filled] % self.counts[filled]]
        return found

    def take(self, indices: Array) -> Self:
        """Return the curves with these numbers."""
        counts = self.counts[indices]
        return self._gather(np.repeat(self.offsets[:-1][indices], counts) + ramps(counts), counts)

    def keep(self, wanted: Array) -> Self:
        """Return the same curves with only the points that `wanted` marks."""
        return self._gather(np.flatnonzero(wanted), np.diff(offsets_of(wanted)[self.offsets]))

    def arcs(self, first: Array, counts: Array, step: int = 1) -> Self:
        """Return `counts` points of each ring from its index `first` on, every `step`-th; backwards if negative."""
        counts = np.where(self.counts > 0, np.maximum(counts, 0), 0)
        sizes = np.maximum(self.counts, 1)
        around = np.repeat(first % sizes, counts) + step * ramps(counts)
        sizes = np.repeat(sizes, counts)
        # Dividing is slow, so only the points past an end are wrapped.
        np.remainder(around, sizes, out=around, where=around < 0 if step < 0 else around >= sizes)
        return self._gather(np.repeat(self.offsets[:-1], counts) + around, counts)

    def transformed(self, affines: Array) -> Self:
        """Return the curves moved by one (2, 3) transform, or each by its own of (curves, 2, 3)."""
        affines = np.asarray(affines, np.float32)
        if affines.ndim == 3 and len(affines) and (affines == affines[0]).all():
            affines = affines[0]
        (a, b, c), (d, e, f) = affines if affines.ndim == 2 else np.moveaxis(self.spread(affines), 0, -1)
        x, y = self.points.T
        return replace(self, points=np.column_stack([a * x + b * y + c, d * x + e * y + f]))

    def _gather(self, indices: Array, counts: Array) -> Self:
        return type(self)(self.points.take(indices, axis=0), offsets_of(counts), self.closing.take(indices))
