"""Which frames teach a model most: doubtful ones, unlike each other and unlike those already reviewed."""

from pathlib import Path

import numpy as np

from atb_keras.anatomy import BOUNDARIES
from atb_keras.geometry.curve import Array, arc_length
from atb_keras.geometry.view import transform
from atb_keras.io.hdf5 import read_column, read_result
from atb_keras.io.results import load_status
from atb_keras.tracks import Status, Tracks

SUGGESTED = 15
# However long the recording, this many frames are compared.
CANDIDATES = 200
SHAPE_POINTS = 24
# What a frame of full confidence still weighs, so that a confident model is taught with varied frames.
LEAST_DOUBT = 0.1


def suggest_frames(result: Path, count: int = SUGGESTED) -> list[int]:
    """Return up to `count` frames that nobody has reviewed, the most worth correcting first."""
    status = load_status(result)
    doubt = 1 + LEAST_DOUBT - np.nan_to_num(read_column(result, "confidence"), nan=1)
    waiting = np.flatnonzero(status == Status.PREDICTED)
    if not len(waiting):
        return []
    stretches = np.array_split(waiting, min(CANDIDATES, len(waiting)))
    candidates = np.array([frames[doubt[frames].argmax()] for frames in stretches])
    reviewed = np.flatnonzero(status != Status.PREDICTED)
    reviewed = reviewed[:: len(reviewed) // CANDIDATES + 1]
    frames = np.concatenate([candidates, reviewed])
    # Time counts for little beside shape, but spreads the choice among frames that look the same or are empty.
    shapes = np.column_stack([_shapes(result, frames), frames / len(status)])
    gaps = np.linalg.norm(shapes[: len(candidates), None] - shapes, axis=-1)

    # Farthest-point sampling, weighted by doubt. The cap keeps one wild shape from outweighing every doubt.
    novelty = gaps[:, len(candidates) :].min(axis=1, initial=np.quantile(gaps, 0.9))
    chosen = []
    for _ in range(min(count, len(candidates))):
        best = int((novelty * doubt[candidates]).argmax())
        chosen.append(int(candidates[best]))
        novelty = np.minimum(novelty, gaps[:, best])
        novelty[best] = -1
    return chosen


def _shapes(result: Path, frames: Array) -> Array:
    """Return a row for each frame that says how the model saw the airway. Empty frames are all alike."""
    return np.array([_shape(read_result(result, slice(frame, frame + 1))) for frame in frames])


def _shape(frame: Tracks) -> Array:
    shape = np.zeros((len(BOUNDARIES), 2, SHAPE_POINTS))
    for side, name in zip(shape, BOUNDARIES, strict=True):
        curve = transform(frame.views[0], frame.contour(name, 0))
        if len(curve):
            length = arc_length(curve)
            side[:] = [np.interp(np.linspace(0, length[-1], SHAPE_POINTS), length, values) for values in curve.T]
    return shape.ravel()
