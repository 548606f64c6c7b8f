"""`Tracks`: contours and landmarks for every frame. Labels, predictions and corrections are all of this type."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path
from typing import Any, Self

import numpy as np

from atb_keras import __version__
from atb_keras.anatomy import CONTOURS, LANDMARKS, RINGS
from atb_keras.geometry.curve import Array, signed_area
from atb_keras.geometry.curves import Curves
from atb_keras.geometry.pruning import prune
from atb_keras.geometry.view import invert, transform

# Frames with less confidence than this are named as doubtful.
DOUBTFUL_BELOW = 0.5
# A point this close to the frame's edge, as a share of the frame's side, only closes its ring.
EDGE_MARGIN = 0.035


class Status(IntEnum):
    """Who vouches for a frame. Labels from a file count as accepted."""

    PREDICTED = 0
    ACCEPTED = 1
    CORRECTED = 2
    UNUSABLE = 3


VOUCHED = (Status.ACCEPTED, Status.CORRECTED)


@dataclass(frozen=True)
class Origin:
    """What tracks were made from, and how."""

    size: tuple[int, int]  # (width, height) of a frame
    mm_per_pixel: tuple[float, float] | None = None  # along (x, y)
    speaker: str | None = None
    source: Path | None = None  # the video
    source_hash: str | None = None
    model: Mapping[str, Any] = field(default_factory=dict)  # name, digest, and the clips and speakers it learnt from
    settings: Mapping[str, Any] = field(default_factory=dict)  # "reading" holds the options that open the video again
    version: str = __version__
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Tracks:
    """One row a frame. Points are (x, y) in the input's pixels; what is unknown is NaN or an empty curve.

    In the standard view rings run clockwise, C1 and C3 from their top and C2 from the front of the neck.
    """

    contours: Mapping[str, Curves]  # by the names in `anatomy.CONTOURS`
    landmarks: Array  # (frames, 5, 2), in the order of `anatomy.LANDMARKS`
    times: Array  # (frames,) seconds
    confidence: Array  # (frames,) from 0 to 1
    status: Array  # (frames,) of `Status`
    views: Array  # (frames, 2, 3) from the input's pixels to the standard view
    origin: Origin

    @classmethod
    def from_rings(
        cls,
        rings: Mapping[str, Sequence[Array]],
        landmarks: Array,
        times: Array,
        views: Array,
        origin: Origin,
        status: Status = Status.ACCEPTED,
    ) -> Self:
        """Make tracks from drawn rings of either direction: one list for each of C1, C2 and C3, one ring a frame.

        `views` is one (2, 3) view or one a frame. The upper and lower boundaries are pruned from the rings.
        """
        landmarks = np.asarray(landmarks, np.float32)
        views = np.broadcast_to(views, (len(times), 2, 3)).astype(np.float32)
        drawn = {name: _ordered(name, rings[name], views, origin.size) for name in RINGS}
        standard = {name: curves.transformed(views) for name, curves in drawn.items()}
        pruned = prune(standard, transform(views, landmarks))
        contours = drawn | {name: curves.transformed(invert(views)) for name, curves in pruned.items()}
        unknown = np.full(len(times), np.nan, np.float32)
        return cls(contours, landmarks, times, unknown, np.full(len(times), status, np.uint8), views, origin)

    @classmethod
    def concatenate(cls, blocks: Sequence[Self]) -> Self:
        """Return the frames of all blocks in order, with the first block's origin."""
        contours = {name: Curves.concatenate([block.contours[name] for block in blocks]) for name in CONTOURS}
        arrays = {name: np.concatenate([getattr(block, name) for block in blocks]) for name in FRAME_ARRAYS}
        return cls(contours=contours, origin=blocks[0].origin, **arrays)

    def __len__(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        return f"<Tracks: {len(self)} frames of {self.origin.source or 'an array'}>"

    def take(self, frames: slice | Array) -> Self:
        """Return some of the frames: a slice, frame numbers or a mask."""
        chosen = np.arange(len(self))[frames]
        contours = {name: curves.take(chosen) for name, curves in self.contours.items()}
        return replace(self, contours=contours, **{name: getattr(self, name)[chosen] for name in FRAME_ARRAYS})

    def contour(self, name: str, frame: int) -> Array:
        """Return one frame's C1, C2, C3, upper or lower as (points, 2)."""
        return self.contours[name][frame]

    def landmark(self, name: str) -> Array:
        """Return UL, LL, TB, VEL or GLTB in every frame, as (frames, 2)."""
        return self.landmarks[:, LANDMARKS.index(name)]

    @property
    def traced(self) -> Array:
        """Which frames have all three rings."""
        return np.all([self.contours[name].counts > 0 for name in RINGS], axis=0)

    @property
    def vouched(self) -> Array:
        """Which frames count as truth: those with all rings that are labels, accepted or corrected."""
        return self.traced & np.isin(self.status, VOUCHED)

    @property
    def doubtful(self) -> Array:
        """Which predicted frames a person should look at."""
        return (self.status == Status.PREDICTED) & (self.confidence < DOUBTFUL_BELOW)


FRAME_ARRAYS = ("landmarks", "times", "confidence", "status", "views")


def near_edge(points: Array, size: tuple[int, int]) -> Array:
    """Return which of (points, 2) lie so near the edge of an image of (width, height) that they only close a ring."""
    x, y = (
        np.abs(points[:, axis] - (side - 1) / 2) > (side - 1) / 2 - EDGE_MARGIN * side for axis, side in enumerate(size)
    )
    return x | y


def _ordered(name: str, rings: Sequence[Array], views: Array, size: tuple[int, int]) -> Curves:
    """Return the rings in the direction and from the start that `Tracks` promises, with closing points marked."""
    ordered = []
    for ring, view in zip(rings, views, strict=True):
        ring = np.asarray(ring, float).reshape(-1, 2)
        if len(ring):
            ring = ring if signed_area(transform(view, ring)) > 0 else ring[::-1]
            ring = np.roll(ring, -_start(name, transform(view, ring)), axis=0)
        ordered.append(ring)
    curves = Curves.from_list(ordered)
    return replace(curves, closing=near_edge(curves.points, size))


def _start(name: str, ring: Array) -> int:
    """Return where a clockwise ring in the standard view starts. A drawn start is kept if it is at the right end."""
    height = ring[:, 1] if name != "C2" else -ring[:, 1]
    return 0 if height[0] < height.min() + 0.3 * np.ptp(height) else int(height.argmin())
