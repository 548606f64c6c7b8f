"""How far each frame can be trusted."""

import numpy as np

from atb_keras.anatomy import RINGS, UL, VEL
from atb_keras.geometry.curve import Array
from atb_keras.geometry.curves import Curves

# Rings are judged from this far above the lips and velum down, in pixels of the view: higher up is no airway.
ABOVE_TRACT = 8
WIDEST = 3.0


def evidence(rings: dict[str, Curves], widths: dict[str, Array], peaks: Array, sharpness: Array) -> Array:
    """Return (frames, 8): the log of each ring's mean width, then each landmark's bluntness."""
    columns = []
    for name in RINGS:
        ring = rings[name]
        judged = ~ring.closing & (ring.points[:, 1] > ring.spread(peaks[:, [UL, VEL], 1].min(axis=1) - ABOVE_TRACT))
        total, count = (
            ring.reduce(np.add, values, 0.0) for values in (np.minimum(widths[name], WIDEST) * judged, judged * 1.0)
        )
        columns.append(np.log((total + WIDEST) / (count + 1)))
    return np.column_stack([*columns, 1 - sharpness])


def confidence(rings: dict[str, Curves], widths: dict[str, Array], peaks: Array, sharpness: Array) -> Array:
    """Return a number from 0 to 1 for each frame."""
    return np.exp(-np.exp(evidence(rings, widths, peaks, sharpness)[:, :3]).mean(axis=1))
