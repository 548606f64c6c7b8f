"""Contours to start from, for a frame that the model left empty."""

from pathlib import Path
from typing import Any

import numpy as np

from atb_keras.anatomy import RINGS
from atb_keras.geometry.curve import close, resample
from atb_keras.geometry.view import STANDARD_LANDMARKS, invert, plain_view, transform
from atb_keras.io.hdf5 import read_column
from atb_keras.io.results import load_status, load_tracks
from atb_keras.review.edits import describe_shape
from atb_keras.tracks import DOUBTFUL_BELOW, Status

NEIGHBOURS_TRIED = 8
# A plain vocal tract in the standard view, through `STANDARD_LANDMARKS`: x, y, x, y, ... clockwise.
# fmt: off
SKETCH = {
    "C1": (17, 10, 30, 12, 40, 15, 45, 19, 48.5, 24, 48.6, 27.3, 45.5, 25, 42, 21, 36, 18.5, 29, 18, 24, 19.5,
           21, 21.5, 16.6, 22.2, 14, 20.5, 14.5, 16),
    "C2": (42, 64, 38, 53, 30, 48, 20, 46, 15, 41, 15, 32, 14.5, 27, 17.1, 24.8, 20, 26, 22, 31, 25, 35.2, 25.5, 30,
           25, 26, 29, 23, 35, 22.5, 41, 25, 45, 30, 46, 36, 47.5, 41, 48.5, 52, 50, 64),
    "C3": (50, 12, 66, 12, 66, 64, 55, 64, 53, 50, 51.7, 40.5, 51.8, 30, 51.5, 22),
}
# fmt: on
# Beyond these corners the sketch only closes its rings.
SKETCH_INSIDE = ((0, 12.5), (65.5, 63.5))


def template(result: Path, frame: int, aspect: float) -> dict[str, Any]:
    """Return the shape of the nearest frame that can be trusted, or else a sketch, and which frame it was."""
    status = load_status(result)
    trusted = np.where(status == Status.PREDICTED, read_column(result, "confidence") >= DOUBTFUL_BELOW, True)
    others = np.flatnonzero(trusted & (status != Status.UNUSABLE) & (np.arange(len(status)) != frame))
    for other in others[np.argsort(np.abs(others - frame), kind="stable")[:NEIGHBOURS_TRIED]].tolist():
        near = load_tracks(result, slice(other, other + 1))
        if near.traced[0] and np.isfinite(near.landmarks).all():
            marked = {name: np.c_[near.contours[name].points, near.contours[name].closing] for name in RINGS}
            return {"frame": other, "shape": describe_shape(marked, near.landmarks[0])}

    this = load_tracks(result, slice(frame, frame + 1))
    back = invert(this.views[0] if np.isfinite(this.views).all() else plain_view(this.origin.size, aspect))
    sketch = {name: resample(close(np.reshape(SKETCH[name], (-1, 2))), 1)[:-1] for name in RINGS}
    low, high = SKETCH_INSIDE
    rings = {
        name: np.column_stack([transform(back, ring), ((ring < low) | (ring > high)).any(axis=1)])
        for name, ring in sketch.items()
    }
    return {"frame": None, "shape": describe_shape(rings, transform(back, STANDARD_LANDMARKS))}
