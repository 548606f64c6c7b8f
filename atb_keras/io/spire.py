"""SPIRE Lab's MAT labels: drawn contours with landmarks, or three masks a frame."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat

from atb_keras.anatomy import RINGS
from atb_keras.geometry.curve import Array, signed_area
from atb_keras.geometry.masks import outline
from atb_keras.geometry.view import PLAIN_SIZE, plain_view
from atb_keras.tracks import Origin, Tracks

CONTOUR_FIELDS = ("contour1", "contour2", "contour3")
MASK_FIELDS = ("mask1", "mask2", "mask3")
LANDMARK_FIELDS = ("UL", "LL", "AVR", "VEL", "GLTB")
# A landmark this far from its median over the clip, in pixels of the standard view, is a slip of the mouse.
SLIP_PX = 12


def load_spire(path: Path) -> Tracks:
    """Read either kind. Frames with incomplete labels come back empty, and slipped landmarks as NaN."""
    content = loadmat(path, squeeze_me=True, variable_names=["annotation", "masks"])
    if "annotation" in content:
        return _from_contours(np.atleast_1d(content["annotation"]))
    return _from_masks(np.atleast_1d(content["masks"]))


def _from_contours(rows: Array) -> Tracks:
    rings: dict[str, list[Array]] = {name: [np.empty((0, 2))] * len(rows) for name in RINGS}
    landmarks = np.full((len(rows), len(LANDMARK_FIELDS), 2), np.nan)
    for frame, row in enumerate(rows):
        if all(np.ndim(row[field]) == 2 and np.size(row[field]) for field in CONTOUR_FIELDS):
            for name, field in zip(RINGS, CONTOUR_FIELDS, strict=True):
                rings[name][frame] = row[field].astype(float) - 1
            if all(np.size(row[field]) == 2 for field in LANDMARK_FIELDS):
                landmarks[frame] = np.array([row[field] for field in LANDMARK_FIELDS], float) - 1
    marked = landmarks[np.isfinite(landmarks[:, 0, 0])]
    slips = np.linalg.norm(landmarks - (np.median(marked, axis=0) if len(marked) else 0), axis=-1) > SLIP_PX
    landmarks[slips] = np.nan
    turns = np.sign([signed_area(ring) for ring in rings["C2"] if len(ring)])
    faults = {"slipped landmarks dropped": slips.sum(), "reversed contours turned": (turns < 0).sum()}
    return _tracks(rings, landmarks, (PLAIN_SIZE, PLAIN_SIZE), faults)


def _from_masks(rows: Array) -> Tracks:
    whole = [all(np.ndim(row[field]) == 2 and row[field].any() for field in MASK_FIELDS) for row in rows]
    rings = {
        name: [outline(row[field]) if ok else np.empty((0, 2)) for row, ok in zip(rows, whole, strict=True)]
        for name, field in zip(RINGS, MASK_FIELDS, strict=True)
    }
    height, width = rows[whole.index(True)][MASK_FIELDS[0]].shape
    return _tracks(rings, np.full((len(rows), len(LANDMARK_FIELDS), 2), np.nan), (width, height), {})


def _tracks(rings: dict[str, list[Array]], landmarks: Array, size: tuple[int, int], faults: dict[str, int]) -> Tracks:
    faults = {"frames without labels": sum(len(ring) == 0 for ring in rings["C1"]), **faults}
    origin = Origin(size, settings={"faults": {name: int(count) for name, count in faults.items() if count}})
    return Tracks.from_rings(rings, landmarks, np.full(len(landmarks), np.nan), plain_view(size), origin)
