"""The Maeda-grid method of Kim, Kumar, Lee and Narayanan (2014): the two sides of the airway, with no training."""

from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist
from scipy.special import expit

from atb_keras.anatomy import BOUNDARIES, LANDMARKS
from atb_keras.baselines.method import Traced
from atb_keras.baselines.viterbi import viterbi
from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array, arc_length, resample
from atb_keras.geometry.curves import Curves
from atb_keras.geometry.view import VIEW_SIZE, plain_view, transform
from atb_keras.tracks import Tracks

# Lengths are in pixels of the standard view, which are about 2.9 mm.
LINE_SPACING_PX = 2 / 2.9
EXTRA_LINES = 10  # beyond the lips and beyond the larynx: 20 mm
LINE_PX, BINS = 23, 46
BEND_SMOOTHING_PX = 4.0
SHORTEST_TRACT_PX = 10

KEPT_VARIANCE = 0.9
COIL_DISK = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (21, 21))
CONTRAST_SLOPE = 40

END_SEARCH_LINES = 3
END_MOVE_COST = 0.05  # for each line that an end moves between two frames
ANCHOR_PX = 2.5
STEP_SLOPE, STEP_MIDDLE = 20, 0.25
LEAST_TISSUE = 0.25
BOUNDARY_MEDIAN_LINES = 5


@dataclass(frozen=True, eq=False)
class MaedaGrid:
    """Lines across one speaker's vocal tract. `bins` is (lines, 46, 2), from the lips on and from the upper side."""

    bins: Array
    size: tuple[int, int]
    view: Array

    @classmethod
    def along(cls, line: Array, size: tuple[int, int], view: Array | None = None) -> Self:
        """Lay the grid along (points, 2) that follow the airway from lips to larynx, in frames of (width, height)."""
        line = np.asarray(line, float)
        if not ((line >= -0.5) & (line <= np.array(size) - 0.5)).all():
            raise AtbError(f"the line leaves the frame of {size[0]} × {size[1]}; give its points as x,y in pixels")
        if view is None:
            view = plain_view(size)
            if line[0, 0] > line[-1, 0]:  # the face is to the right
                view[0] = (0, 0, VIEW_SIZE - 1) - view[0]
        line = transform(view, line)
        if arc_length(line)[-1] < SHORTEST_TRACT_PX:
            raise AtbError("the line is too short for a vocal tract; give points from the lips to the larynx")
        centres = _extended(resample(_smoothed(resample(line, 1)), LINE_SPACING_PX))
        heading = np.gradient(centres, axis=0)
        across = heading[:, ::-1] * (-1, 1) / np.hypot(*heading.T)[:, None]
        return cls(centres[:, None] + np.linspace(-0.5, 0.5, BINS)[:, None] * LINE_PX * across[:, None], size, view)

    @classmethod
    def from_labels(cls, labels: Tracks) -> Self:
        """Lay the grid midway between the two sides of the airway in the first frame that has them."""
        usable = np.flatnonzero(np.all([labels.contours[name].counts > 1 for name in BOUNDARIES], axis=0))
        if not len(usable):
            raise AtbError("no frame has contours with landmarks, so there is no airway to follow; give --line")
        upper, lower = (resample(labels.contour(name, usable[0]), 0.5) for name in BOUNDARIES)
        facing = cdist(lower, upper).argmin(axis=1)
        facing[[0, -1]] = 0, len(upper) - 1
        middle = (lower + upper[np.maximum.accumulate(facing)]) / 2
        return cls.along(middle, labels.origin.size, labels.views[usable[0]].astype(float))

    def describe(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return a result's `origin.model` and `origin.settings`."""
        return {"name": "maeda-grid"}, {"gives": list(BOUNDARIES)}

    def trace(self, frames: Array) -> Traced:
        """Return the upper and lower boundary in consecutive frames."""
        x, y = self.bins.astype(np.float32).transpose(2, 0, 1)
        profiles = np.stack([cv2.remap(frame, x, y, cv2.INTER_LINEAR) for frame in enhance(frames)])
        lips = _end(profiles.max(axis=2), EXTRA_LINES)
        larynx = _end(profiles[..., BINS // 3 : -BINS // 3].mean(axis=2), len(self.bins) - 1 - EXTRA_LINES)
        airway = self._airway(profiles)
        threshold = np.maximum((profiles.min(axis=(0, 2)) + profiles.max(axis=(0, 2))) / 2, LEAST_TISSUE)
        tissue = profiles > threshold[:, None]
        contours = {}
        for name, side in zip(BOUNDARIES, (-1, 1), strict=True):
            share = _wall(tissue, airway, side)[..., None] / (BINS - 1)
            points = self.bins[:, 0] + share * (self.bins[:, -1] - self.bins[:, 0])
            contours[name] = Curves.from_list([p[a : b + 1] for p, a, b in zip(points, lips, larynx, strict=True)])
        return Traced(contours, np.full((len(frames), len(LANDMARKS), 2), np.nan))

    def _airway(self, profiles: Array) -> Array:
        """Return the (frames, lines) bins of the darkest smooth path along the tract."""
        steps = np.linalg.norm(self.bins[1:, :, None] - self.bins[:-1, None], axis=-1)
        moves = expit(STEP_SLOPE * ((steps - steps.min()) / np.ptp(steps) - STEP_MIDDLE)).astype(np.float32)
        costs = ndimage.uniform_filter(profiles, 3, mode="nearest").swapaxes(0, 1)
        # The path is held near the given line at the lips and the larynx, or it would find the air round the head.
        astray = np.abs(np.linspace(-0.5, 0.5, BINS)) * LINE_PX > ANCHOR_PX
        costs[: EXTRA_LINES + 1, :, astray] = costs[-EXTRA_LINES - 1 :, :, astray] = np.inf
        return viterbi(costs, moves).T


def enhance(frames: Array) -> Array:
    """Return the frames with less noise, without the coils' shading, and with air near 0 and tissue near 1."""
    mean = frames.mean(axis=0)
    changes = (frames - mean).reshape(len(frames), -1)
    variances, components = np.linalg.eigh(changes @ changes.T)
    kept = components[:, np.cumsum(variances) > (1 - KEPT_VARIANCE) * variances.sum()]
    clean = np.maximum(mean + (kept @ (kept.T @ changes)).reshape(frames.shape), 0)
    coil = np.stack([cv2.medianBlur(cv2.morphologyEx(frame, cv2.MORPH_CLOSE, COIL_DISK), 5) for frame in clean])
    even = clean / np.maximum(coil, 1e-3)
    dark, bright = np.percentile(even, (10, 90), axis=(1, 2), keepdims=True)
    return expit(CONTRAST_SLOPE * ((even - dark) / np.maximum(bright - dark, 1e-3) - 0.5)).astype(np.float32)


def _smoothed(line: Array) -> Array:
    """Smooth a line of points 1 px apart. Mirroring it through its ends keeps them in place."""
    longer = np.pad(line, ((len(line), len(line)), (0, 0)), "reflect", reflect_type="odd")
    return ndimage.gaussian_filter1d(longer, BEND_SMOOTHING_PX, axis=0)[len(line) : -len(line)]


def _extended(centres: Array) -> Array:
    steps = np.arange(1, EXTRA_LINES + 1)[:, None]
    before, after = (end + steps * (end - inner) for end, inner in (centres[[0, 1]], centres[[-1, -2]]))
    return np.concatenate([before[::-1], centres, after])


def _end(brightness: Array, line: int) -> Array:
    """Follow over time the line near `line` after which the (frames, lines) `brightness` rises most."""
    near = np.arange(line - END_SEARCH_LINES, line + END_SEARCH_LINES + 1)
    move = END_MOVE_COST * np.abs(near[:, None] - near)
    return near[viterbi(brightness[:, near] - brightness[:, near + 1], [move] * (len(brightness) - 1))]


def _wall(tissue: Array, airway: Array, side: int) -> Array:
    """Return the (frames, lines) bins where a walk from the airway towards `side` first meets tissue."""
    steps = side * (np.arange(BINS) - airway[..., None])
    walked = np.where(tissue & (steps >= 0), steps, BINS).min(axis=-1)
    walls, lines = (airway + side * walked).astype(float), np.arange(airway.shape[1])
    for wall, met in zip(walls, walked < BINS, strict=True):
        wall[:] = np.interp(lines, lines[met], wall[met]) if met.any() else BINS / 2
    walls = ndimage.median_filter(walls, (1, BOUNDARY_MEDIAN_LINES), mode="nearest")
    return ndimage.gaussian_filter1d(walls, 1, axis=1, mode="nearest")
