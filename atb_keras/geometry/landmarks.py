"""Landmarks from a network's heat maps, put onto their rings."""

import numpy as np

from atb_keras.anatomy import GLTB, LL, RING_OF_LANDMARK, TB, UL, VEL
from atb_keras.geometry.curve import Array
from atb_keras.geometry.curves import Curves
from atb_keras.geometry.rules import tongue_base, velum_tip

PEAK_CELLS = 5
# TB and VEL are ends of narrow shapes. They start at the end that the ring shows, and go this share of the way to the
# heat map's peak, which counts as no further off than REACH_PX: nearest to a stray peak may be the chin.
PULL, REACH_PX = 0.6, 2.0


def read_peaks(heat: Array) -> tuple[Array, Array]:
    """Return the peaks of (frames, 5, cells, cells) logits as (frames, 5, 2) cells, and the probability near each."""
    frames, count, cells, _ = heat.shape
    maps = heat.reshape(frames * count, -1)
    rows, peaks = np.arange(len(maps)), maps.argmax(axis=1)
    maps = maps - maps[rows, peaks][:, None]
    np.exp(maps, out=maps)
    corners = np.minimum(np.maximum(np.divmod(peaks, cells), PEAK_CELLS // 2) - PEAK_CELLS // 2, cells - PEAK_CELLS)
    y, x = corners[..., None] + np.arange(PEAK_CELLS)
    near = maps[rows[:, None, None], y[:, :, None] * cells + x[:, None, :]]
    mass = near.sum(axis=(1, 2))
    centres = np.column_stack([(near.sum(axis=1) * x).sum(axis=1), (near.sum(axis=2) * y).sum(axis=1)]) / mass[:, None]
    return centres.reshape(frames, count, 2).astype(np.float32), (mass / np.einsum("ij->i", maps)).reshape(
        frames, count
    )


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
    marks = np.empty_like(peaks)
    for mark in (UL, LL, GLTB):
        marks[:, mark] = project(rings[RING_OF_LANDMARK[mark]], peaks[:, mark])
    for mark, rule, lip in ((VEL, velum_tip, UL), (TB, tongue_base, LL)):
        ring = rings[RING_OF_LANDMARK[mark]]
        end = rule(ring, marks[:, lip])
        end = np.where(np.isnan(end), peaks[:, mark], end)
        towards = peaks[:, mark] - end
        towards /= np.maximum(np.linalg.norm(towards, axis=1, keepdims=True) / REACH_PX, 1)
        marks[:, mark] = project(ring, end + PULL * towards)
    return marks
