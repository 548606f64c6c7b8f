"""The Fisher-discriminant method of Koparkar and Ghosh (2018): each frame is put together from training contours."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import cv2
import numpy as np
from dtaidistance import dtw_ndim
from scipy import sparse

from atb_keras.anatomy import BOUNDARIES, LANDMARKS, RINGS
from atb_keras.baselines.method import Traced
from atb_keras.baselines.parts import cut, join
from atb_keras.baselines.viterbi import viterbi
from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array, arc_length, resample
from atb_keras.geometry.curves import Curves
from atb_keras.geometry.masks import fill
from atb_keras.geometry.pruning import prune
from atb_keras.geometry.view import VIEW_SIZE, invert, transform
from atb_keras.tracks import Tracks, near_edge

# The pair that validation chose in most folds of the leave-one-speaker-out study.
OFFSET_PX = 1.0
SMOOTHNESS = 0.3
UPPER_PARTS, LOWER_PARTS = ("velum", "palate", "upper lip"), ("jaw", "tongue", "root")
# These keep one shape through a window. The wall only completes the upper boundary.
FIXED_PARTS = ("palate", "wall")
PART_OF_LANDMARK = ("upper lip", "jaw", "jaw", "velum", "wall")

SAMPLES_A_SEGMENT = 4
ZOOM = 2  # samples are read from frames enlarged this much
SIDE = VIEW_SIZE * ZOOM
# Every candidate is scored. Viterbi's cost grows with the square of their number, so it sees only the best.
SHORTLIST = 150
DTW_POINTS = 16


@dataclass(frozen=True, eq=False)
class Fisher:
    """Candidates for every part, one from each training frame, in the standard view."""

    parts: Mapping[str, Curves]
    samplers: Mapping[str, tuple[sparse.csr_array, sparse.csr_array]]  # each averages pixels: inside, and outside
    walls: Curves  # the whole of C3
    landmarks: Array
    clips: tuple[str, ...]
    speakers: tuple[str, ...]
    size: tuple[int, int]
    view: Array
    offset_px: float
    smoothness: float  # λ, the price of a pixel of DTW distance between one frame's part and the next's

    @classmethod
    def fit(cls, labels: Mapping[str, Tracks], offset_px: float = OFFSET_PX, smoothness: float = SMOOTHNESS) -> Self:
        """Gather candidates from the frames that have vouched contours and landmarks. `labels` is by clip name."""
        usable = {clip: own.take(own.vouched & np.isfinite(own.landmarks).all((1, 2))) for clip, own in labels.items()}
        usable = {clip: own for clip, own in usable.items() if len(own)}
        if not usable:
            raise AtbError("no labelled frame has three contours and five landmarks; give labels that do")
        if len({own.origin.size for own in usable.values()}) > 1:
            raise AtbError("the labels are for frames of several sizes; give labels from one scanner")
        training = Tracks.concatenate(list(usable.values()))
        view = training.views[0].astype(float)
        rings = {name: training.contours[name].transformed(view) for name in RINGS}
        landmarks = transform(view, training.landmarks)
        parts = cut(rings, landmarks)
        whole = np.flatnonzero(np.all([part.counts > 1 for part in parts.values()], axis=0))
        if not len(whole):
            raise AtbError("the labels' landmarks do not divide their contours into parts; check them in `atb review`")
        parts = {name: part.take(whole) for name, part in parts.items()}
        samplers = {name: (_sampler(part, offset_px), _sampler(part, -offset_px)) for name, part in parts.items()}
        walls, size = rings["C3"].take(whole), training.origin.size
        speakers = tuple(sorted({own.origin.speaker for own in usable.values() if own.origin.speaker}))
        return cls(parts, samplers, walls, landmarks[whole], tuple(usable), speakers, size, view, offset_px, smoothness)

    def describe(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return a result's `origin.model` and `origin.settings`."""
        gives = ["C1", "C2", *BOUNDARIES, *LANDMARKS]
        settings = {"gives": gives, "offset_px": self.offset_px, "smoothness": self.smoothness}
        return {"name": "fisher-discriminant", "clips": list(self.clips), "speakers": list(self.speakers)}, settings

    def trace(self, frames: Array) -> Traced:
        """Return C1's moving part, C2, the boundaries and the landmarks of consecutive frames."""
        moments = _moments(frames)
        chosen = {name: self._follow(name, moments) for name in (*UPPER_PARTS, "wall")}
        c1 = [_closed_above(arc) for arc in self._joined(UPPER_PARTS, chosen)]
        # With the upper parts blanked, the tongue cannot be drawn to the palate's tissue.
        moments = _moments(frames * ~np.stack([fill(ring, (VIEW_SIZE, VIEW_SIZE)) for ring in c1]))
        chosen |= {name: self._follow(name, moments) for name in LOWER_PARTS}

        roof = Curves.from_list(c1)
        closing = (roof.position < 2) | (roof.position >= roof.spread(roof.counts) - 2)
        floor = Curves.from_list(self._joined(LOWER_PARTS, chosen))
        at_edge = near_edge(transform(invert(self.view), floor.points), self.size)
        rings = {"C1": replace(roof, closing=closing), "C2": replace(floor, closing=at_edge)}
        landmarks = np.stack([self.landmarks[chosen[part], mark] for mark, part in enumerate(PART_OF_LANDMARK)], axis=1)
        return Traced(rings | prune(rings | {"C3": self.walls.take(chosen["wall"])}, landmarks), landmarks)

    def contrast(self, part: str, frames: Array) -> Array:
        """Return the Fisher measure of every candidate for `part` in every frame, as (frames, candidates)."""
        return self._contrast(part, _moments(frames))

    def _contrast(self, part: str, moments: Array) -> Array:
        (inside, inside_square), (outside, outside_square) = (
            np.split(sampler @ moments, 2, axis=1) for sampler in self.samplers[part]
        )
        variance = np.maximum(inside_square - inside**2 + outside_square - outside**2, 1e-4)
        # Without the sign, a palate laid on the tongue's surface would score as well as one on the palate.
        return ((inside - outside) * np.abs(inside - outside) / variance).T

    def _follow(self, part: str, moments: Array) -> Array:
        """Return the candidate chosen in each frame."""
        contrast = self._contrast(part, moments)
        if part in FIXED_PARTS:
            return np.full(len(contrast), contrast.sum(axis=0).argmax())
        shortlist = best_candidates(contrast)
        move = self.smoothness * _distances(self.parts[part].take(shortlist))
        return shortlist[viterbi(-contrast[:, shortlist], [move] * (len(contrast) - 1))]

    def _joined(self, names: tuple[str, ...], chosen: Mapping[str, Array]) -> list[Array]:
        by_part = ([self.parts[name][index] for index in chosen[name]] for name in names)
        return [reduce(join, parts) for parts in zip(*by_part, strict=True)]


def best_candidates(contrast: Array) -> Array:
    """Return each frame's best candidate, and those that come closest to being best in any frame."""
    # Masks repeat a still part pixel for pixel, and its copies must not fill the list.
    distinct = np.unique(contrast.sum(axis=0), return_index=True)[1]
    regret = (contrast.max(axis=1, keepdims=True) - contrast).min(axis=0)[distinct]
    return np.union1d(contrast.argmax(axis=1), distinct[np.argsort(regret, kind="stable")[:SHORTLIST]])


def _sampler(parts: Curves, offset_px: float) -> sparse.csr_array:
    """Return the matrix that averages an enlarged frame along each part, `offset_px` to its inside."""
    starts = np.flatnonzero(parts.position < parts.spread(parts.counts) - 1)
    starts = starts[~(parts.closing[starts] & parts.closing[starts + 1])]
    runs = parts.points[starts + 1] - parts.points[starts]
    inward = runs[:, ::-1] * np.array([-1, 1], np.float32) / np.maximum(np.hypot(*runs.T), 1e-6)[:, None]
    shares = (np.arange(SAMPLES_A_SEGMENT, dtype=np.float32)[:, None, None] + 0.5) / SAMPLES_A_SEGMENT
    samples = parts.points[starts] + offset_px * inward + shares * runs
    x, y = np.clip((samples.reshape(-1, 2) + 0.5) * ZOOM, 0, SIDE - 1).astype(np.int32).T
    rows = np.tile(parts.spread(np.arange(len(parts), dtype=np.int32))[starts], SAMPLES_A_SEGMENT)
    weights = (1 / np.bincount(rows)[rows]).astype(np.float32)
    return sparse.csr_array((weights, (rows, y * SIDE + x)), shape=(len(parts), SIDE * SIDE))


def _moments(frames: Array) -> Array:
    """Return (pixels, 2 × frames): the enlarged frames, and then their squares."""
    large = np.stack([cv2.resize(frame, (SIDE, SIDE)).ravel() for frame in frames], axis=1)
    return np.concatenate([large, large**2], axis=1)


def _distances(parts: Curves) -> Array:
    """Return the DTW cost a point between every two parts."""
    curves = (parts[index] for index in range(len(parts)))
    even = [resample(curve, max(arc_length(curve)[-1], 1e-6) / (DTW_POINTS - 1)) for curve in curves]
    return dtw_ndim.distance_matrix(even, ndim=2, use_c=True, inner_dist="euclidean").astype(np.float32) / DTW_POINTS


def _closed_above(arc: Array) -> Array:
    """Make a ring of C1's moving part by way of the top of the view."""
    return np.concatenate([[[arc[0, 0], 0]], arc, [[arc[-1, 0], 0]]])
