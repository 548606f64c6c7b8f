"""Find the vocal tract: try views of the mean frame, keep the one whose landmarks the network is surest of.

The bundled network was trained to give flat heat maps for anything but an upright head that faces left.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.geometry.landmarks import read_peaks
from atb_keras.geometry.view import (
    PLAIN_SIZE,
    STANDARD_LANDMARKS,
    TURNS,
    centred_view,
    compose,
    fit_similarity,
    invert,
    transform,
)
from atb_keras.segmenting.contract import cells_to_view
from atb_keras.segmenting.framing import inside_image, normalise, warp
from atb_keras.segmenting.model import Model
from atb_keras.segmenting.windows import Window

REFERENCE_FRAMES = 32
# Each pass of the search: how far to zoom in on the image, and how many places to try along each side.
PASSES = (((1.0, 1),), ((0.7, 1), (1.45, 2)), ((1.0, 2), (2.1, 4)), ((3.0, 6),))
# Clean heads score over 0.85 and badly degraded ones about 0.7. Anything else scores about 0.1, half a head 0.4.
SURE, PLAUSIBLE = 0.75, 0.5
# A view is kept while the head in it is this close to standard: log of zoom, turn in radians, shift in pixels.
NEAR_STANDARD = np.array([0.17, np.radians(13), 9.0])
# A change of view makes a small step in the contours, so one that is in use may be this much further off.
SLACK = 1.25
# Landmarks further than this from any similar copy of the standard layout (root mean square, pixels) are no head's.
LAYOUT_PX = 6.0


@dataclass(frozen=True, eq=False)
class Candidate:
    """A view, how sure the network is of a head in it, and the transform that would put that head in standard place."""

    view: Array
    score: float
    correction: Array

    def well_placed(self, slack: float) -> bool:
        factor = complex(*self.correction[:, 0])
        middle = STANDARD_LANDMARKS.mean(axis=0, keepdims=True)
        shift = np.linalg.norm(transform(self.correction, middle) - middle)
        return bool((np.abs([np.log(abs(factor) + 1e-9), np.angle(factor), shift]) <= slack * NEAR_STANDARD).all())


def locate(window: Window, aspect: float, model: Model, previous: Array | None = None) -> Array | None:
    """Return the view of the head in a window, or None if there is no head.

    The view that needs the least interpolation is preferred: `previous`, or else the whole image as it stands.
    """
    image = window.frames[window.sample(REFERENCE_FRAMES)].mean(axis=0, dtype=np.float32)
    black, white = np.percentile(image, [1, 99])
    if not white > black:
        return None
    search = _Search(
        np.clip(image - black, 0, 1.5 * (white - black)),
        aspect * window.shrinking[1, 1] / window.shrinking[0, 0],
        model,
    )
    best = search.run(None if previous is None else compose(previous, invert(window.shrinking)))
    return compose(best.view, window.shrinking) if best.score >= PLAUSIBLE else None


@dataclass(frozen=True, eq=False)
class _Search:
    image: Array
    aspect: float
    model: Model

    def run(self, previous: Array | None) -> Candidate:
        first, slack = (self.crops(1.0, 1)[0], 1.0) if previous is None else (previous, SLACK)
        best = self.settle(self.probe([first])[0], slack)
        for crops in PASSES:
            if best.score >= SURE:
                break
            views = [view for crop in crops for view in self.crops(*crop)]
            hopeful = sorted(self.probe(views), key=lambda candidate: -candidate.score)[:3]
            best = max([best, *map(self.settle, hopeful)], key=lambda candidate: candidate.score)
        return best

    def settle(self, candidate: Candidate, slack: float = 1.0) -> Candidate:
        """Move a view until the head is in its standard place, unless it already nearly is."""
        if candidate.score < PLAUSIBLE / 4 or (candidate.well_placed(slack) and candidate.score >= PLAUSIBLE):
            return candidate
        for _ in range(3):
            candidate = self.probe([compose(candidate.correction, candidate.view)])[0]
            if candidate.score < PLAUSIBLE / 4:
                break
        return candidate

    def crops(self, zoom: float, places: int) -> list[Array]:
        """Return views in every turn on a grid over the image without its black borders. Zoom 1 shows all of it."""
        lit = self.image > 0.005 * self.image.max()
        ends = np.array([np.flatnonzero(lit.any(axis=axis))[[0, -1]] for axis in (0, 1)], float)
        size = np.array(self.image.shape[::-1])
        pixel = np.array([self.aspect, 1])
        if ((np.ptp(ends, axis=1) + 1) * pixel).max() > 0.95 * (size * pixel).max():
            ends = np.column_stack([[0, 0], size - 1])
        sides = np.ptp(ends, axis=1) + 1
        linear = np.diag(pixel * zoom * PLAIN_SIZE / (sides * pixel).max())
        reach = np.maximum(sides - 0.85 * PLAIN_SIZE / np.diag(linear), 0) / 2
        steps = np.linspace(-1, 1, places) if places > 1 else [0]
        centres = {tuple(ends.mean(axis=1) + reach * step) for step in product(steps, steps)}
        placings = list(product(np.array(sorted(centres)), TURNS))
        # Near the image's own scale, whole pixels spare it the blur of interpolation.
        if np.allclose(linear, np.eye(2), atol=0.06):
            return [np.round(centred_view(turn, centre)) for centre, turn in placings]
        return [centred_view(turn @ linear, centre) for centre, turn in placings]

    def probe(self, views: Sequence[Array]) -> list[Candidate]:
        candidates = []
        for view in views:
            still = warp([self.image], view)
            normalise(still, still[0], inside_image(self.image.shape, view))
            heat = self.model.run(np.repeat(still[..., None], self.model.contract.channels, axis=-1))["heat"]
            (peaks,), (sharpness,) = read_peaks(heat)
            landmarks = cells_to_view(peaks)
            correction = fit_similarity(landmarks, STANDARD_LANDMARKS)
            misfit = np.sqrt(np.square(transform(correction, landmarks) - STANDARD_LANDMARKS).sum(axis=1).mean())
            # A head that would fill less than a third of the view, or overflow it threefold, was not really seen.
            seen = misfit < LAYOUT_PX and 1 / 3 < np.hypot(*correction[:, 0]) < 3
            candidates.append(Candidate(view, float(sharpness.mean()) if seen else 0.0, correction))
        return candidates
