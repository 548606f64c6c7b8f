"""SPIRE Lab's MAT labels: drawn contours with landmarks, or three masks a frame."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from atb_keras.anatomy import LANDMARKS, RINGS
from atb_keras.geometry.curve import Array
from atb_keras.io.drawn import NO_RING, Drawn, outlined
from atb_keras.io.exports import filled, shapes_of
from atb_keras.io.matlab import NOTE_VARIABLE, as_list, frames_writer, load_variables, struct_row
from atb_keras.tracks import Tracks

CONTOUR_FIELDS = ("contour1", "contour2", "contour3")
MASK_FIELDS = ("mask1", "mask2", "mask3")
LANDMARK_FIELDS = ("UL", "LL", "AVR", "VEL", "GLTB")
NOTHING = np.empty((0, 0))


def read_spire(path: Path) -> Drawn:
    """Read either kind as it stands, but for MATLAB's counting from 1."""
    content = load_variables(path, ["annotation", "masks", NOTE_VARIABLE])
    note = content.get(NOTE_VARIABLE)
    if "annotation" in content:
        rows = as_list(content["annotation"])
        rings = [[_ring(row[field]) for field in CONTOUR_FIELDS] for row in rows]
        landmarks = np.array([[_point(row.get(field, NOTHING)) for field in LANDMARK_FIELDS] for row in rows])
        return Drawn(rings, landmarks, note=note)
    frames = [[row[field] for field in MASK_FIELDS] for row in as_list(content["masks"])]
    size = next((mask.shape[::-1] for masks in frames for mask in masks if np.ndim(mask) == 2 and mask.size), None)
    return Drawn([outlined(masks) for masks in frames], size=size, note=note, machine_made=True)


def _ring(points: Any) -> Array:
    return np.asarray(points, float) - 1 if np.shape(points)[1:] == (2,) else NO_RING


def _point(point: Any) -> Array:
    return np.ravel(point).astype(float) - 1 if np.size(point) == 2 else np.full(2, np.nan)


def contours_writer(path: Path) -> AbstractContextManager[Callable[[Tracks], None]]:
    """Yield a function that appends a block of frames to an `annotation` struct."""

    def entry(block: Tracks, frame: int, number: int) -> dict[str, Array]:
        shapes = shapes_of(block, frame)
        fields = zip(CONTOUR_FIELDS + LANDMARK_FIELDS, RINGS + LANDMARKS, strict=True)
        return {field: shapes.get(name, NOTHING).astype(float) + 1 for field, name in fields}

    return frames_writer(path, "annotation", entry, struct_row)


def masks_writer(path: Path) -> AbstractContextManager[Callable[[Tracks], None]]:
    """Yield a function that appends a block of frames to a `masks` struct."""

    def entry(block: Tracks, frame: int, number: int) -> dict[str, Array]:
        return {field: mask.view(np.uint8) for field, mask in zip(MASK_FIELDS, filled(block, frame), strict=True)}

    return frames_writer(path, "masks", entry, struct_row)
