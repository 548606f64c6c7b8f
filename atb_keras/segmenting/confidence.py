"""How far each frame can be trusted: a logistic regression that tells gross errors from good frames."""

import numpy as np

from atb_keras.anatomy import RINGS, UL, VEL
from atb_keras.geometry.curve import Array
from atb_keras.geometry.curves import Curves

# Rings are judged from this far above the lips and velum down, in pixels of the view: higher up is no airway.
ABOVE_TRACT = 8
WIDEST = 3.0
# One for each column of `evidence`, from `fitted` in benchmarks/robustness.py, on clean and degraded copies of the
# validation clips under a `compact` model, and of F2's and M3's clips too under one trained without them.
WEIGHTS = np.array([2.38, 1.42, 2.04, 0, 3.83, 0, 0, 0.05, 0.48, 0, 0.38, 0.51, 0.31, 1.04, 0.26, 0.42, 1.36])


def evidence(
    rings: dict[str, Curves], widths: dict[str, Array], peaks: Array, sharpness: Array, landmarks: Array
) -> Array:
    """Return (frames, columns): a constant, then signs of trouble, each of which rises with the error.

    For each ring: how soft its edge is, and how much longer or shorter it is than in the other frames. For each
    landmark: how blunt its heat map is, and how far that map's peak lies from the ring.
    """
    columns = [np.ones(len(peaks))]
    for name in RINGS:
        ring = rings[name]
        judged = ~ring.closing & (ring.points[:, 1] > ring.spread(peaks[:, [UL, VEL], 1].min(axis=1) - ABOVE_TRACT))
        count = ring.reduce(np.add, judged * 1.0, 0.0) + 1
        softness = (ring.reduce(np.add, np.minimum(widths[name], WIDEST) * judged, 0.0) + 0.1) / count
        columns += [np.log(softness), np.abs(np.log(count / np.median(count)))]
    return np.column_stack([*columns, np.log(1.02 - sharpness), np.log1p(np.linalg.norm(landmarks - peaks, axis=-1))])


def confidence(signs: Array) -> Array:
    """Return a number from 0 to 1 for each row of `evidence`; 0 for a frame without landmarks."""
    return np.nan_to_num(1 / (1 + np.exp(signs @ WEIGHTS)))
