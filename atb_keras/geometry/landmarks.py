"""Landmarks from a network's heat maps, put onto their rings."""

import numpy as np

from atb_keras.anatomy import RING_OF_LANDMARK
from atb_keras.geometry.curve import Array
from atb_keras.geometry.curves import Curves

PEAK_CELLS = 5
# Where to aim from each map's peak, in pixels of the view. TB and VEL are ends of narrow shapes, whose sides lie
# closer to the peak than the end does.
AIM = np.array([[0, 0], [0, 0], [0.0, 0.0], [0, 0.0], [0, 0]], np.float32)


def read_peaks(heat: Array) -> tuple[Array, Array]:
    """Return the peaks of (frames, cells, cells, 5) logits as (frames, 5, 2) cells, and the probability near each."""
    frames, cells, _, count = heat.shape
    maps = np.ascontiguousarray(np.moveaxis(heat, -1, 1)).reshape(frames * count, -1)
    rows, peaks = np.arange(len(maps)), maps.argmax(axis=1)
    maps = np.exp(np.maximum(maps - maps[rows, peaks][:, None], -30))
    y, x = (
        np.clip(at - PEAK_CELLS // 2, 0, cells - PEAK_CELLS)[:, None] + np.arange(PEAK_CELLS)
        for at in divmod(peaks, cells)
    )
    near = maps[rows[:, None, None], y[:, :, None] * cells + x[:, None, :]]
    mass = near.sum(axis=(1, 2))
    centres = np.column_stack([(near.sum(axis=1) * x).sum(axis=1), (near.sum(axis=2) * y).sum(axis=1)]) / mass[:, None]
    return centres.reshape(frames, count, 2).astype(np.float32), (mass / maps.sum(axis=1)).reshape(frames, count)


def project(rings: Curves, targets: Array) -> Array:
    """Return the point of each ring, between its vertices too, that is closest to its target."""
    index = rings.nearest(targets)
    vertex = rings.at(index)
    sides = np.stack([rings.at(index - 1), rings.at(index + 1)]) - vertex
    along = ((targets - vertex) * sides).sum(axis=-1) / np.maximum(np.square(sides).sum(axis=-1), 1e-9)
    before, after = vertex + np.clip(along, 0, 1)[..., None] * sides
    return np.where((np.square(before - targets) - np.square(after - targets)).sum(axis=1)[:, None] < 0, before, after)


def landmarks_on_rings(rings: dict[str, Curves], peaks: Array) -> Array:
    """Return (frames, 5, 2) landmarks: each on its own ring, where its heat map points. All is in the view."""
    return np.stack([project(rings[name], peaks[:, mark] + AIM[mark]) for mark, name in enumerate(RING_OF_LANDMARK)], 1)
