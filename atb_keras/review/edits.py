"""Edits between the page and the corrections file. Nothing that the page sends is trusted."""

from dataclasses import replace
from typing import Any

import numpy as np

from atb_keras.anatomy import CONTOURS, LANDMARKS, RINGS
from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array, signed_area
from atb_keras.geometry.view import fitted_view, plain_view
from atb_keras.io.corrections import Edit, views_agree
from atb_keras.tracks import Status, Tracks

MAX_RING_POINTS = 20_000
MAX_EDIT_BYTES = 4_000_000


class MalformedEditError(AtbError):
    """An edit that no page of ours would send."""


def describe(edit: Edit) -> dict[str, Any]:
    """Return an edit as the page reads it."""
    contours = None if edit.status == Status.PREDICTED else {name: edit.contour(name) for name in CONTOURS}
    shape = contours and describe_shape(contours, edit.landmarks)
    return {"frame": edit.frame, "revision": edit.revision, "status": int(edit.status), "shape": shape}


def describe_shape(contours: dict[str, Array], landmarks: Array) -> dict[str, Any]:
    """Return (points, 3) contours and (5, 2) landmarks as the page reads and sends them."""
    marks = [point.tolist() if np.isfinite(point).all() else None for point in landmarks]
    return {name: points.tolist() for name, points in contours.items()} | {"landmarks": marks}


def parse(status: object, shape: object, model: Tracks, aspect: float) -> Tracks:
    """Return the one frame that the page's `status` and `shape` stand for. `model` is the result's version of it."""
    if type(status) is not int or status not in list(Status):
        raise MalformedEditError("status must be 0, 1, 2 or 3")
    decided = np.array([status], np.uint8)
    if status == Status.PREDICTED:
        return replace(model, status=decided)
    if not isinstance(shape, dict):
        raise MalformedEditError("shape must hold C1, C2, C3 and landmarks")
    size = model.origin.size
    rings = {name: _ring(name, shape.get(name), size, needed=status != Status.UNUSABLE) for name in RINGS}
    landmarks = _landmarks(shape.get("landmarks"), size)
    unchanged = all(np.array_equal(rings[name][:, :2], model.contour(name, 0)) for name in RINGS)
    if unchanged and np.array_equal(landmarks, model.landmarks[0], equal_nan=True):
        return replace(model, status=decided)
    drawn = {name: [ring[:, :2]] for name, ring in rings.items()}
    view = _view(model, landmarks, aspect)
    tracks = Tracks.from_rings(drawn, landmarks[None], model.times, view, model.origin, Status(status))
    contours = dict(tracks.contours)
    for name, ring in rings.items():  # points that close a ring along the edge of the model's view still do
        marked = np.isin(contours[name].points @ [1, 1j], ring[ring[:, 2] > 0, :2] @ [1, 1j])
        contours[name] = replace(contours[name], closing=contours[name].closing | marked)
    return replace(tracks, contours=contours)


def _view(model: Tracks, landmarks: Array, aspect: float) -> Array:
    """Return the model's view, unless the person's landmarks show that it had the head the wrong way round."""
    view = model.views[0] if np.isfinite(model.views).all() else plain_view(model.origin.size, aspect)
    if not np.ptp(landmarks, axis=0).min() > 1:  # some are missing, or all lie in one place
        return view
    fitted = fitted_view(landmarks, aspect)
    return view if views_agree(view, fitted) else fitted


def _ring(name: str, rows: object, size: tuple[int, int], needed: bool) -> Array:
    ring = _points(name, rows, 3, size)
    if not np.isin(ring[:, 2], [0, 1]).all():
        raise MalformedEditError(f"the third value of each point of {name} must be 0 or 1")
    if (needed or len(ring)) and (len(ring) < 3 or signed_area(ring[:, :2]) == 0):
        raise MalformedEditError(f"{name} must enclose some tissue")
    return ring


def _landmarks(rows: object, size: tuple[int, int]) -> Array:
    if not isinstance(rows, list) or len(rows) != len(LANDMARKS):
        raise MalformedEditError(f"landmarks must be a list of {len(LANDMARKS)}")
    landmarks = np.full((len(LANDMARKS), 2), np.nan, np.float32)
    known = [row is not None for row in rows]
    landmarks[known] = _points("landmarks", [row for row in rows if row is not None], 2, size)
    return landmarks


def _points(name: str, rows: object, columns: int, size: tuple[int, int]) -> Array:
    if not isinstance(rows, list) or len(rows) > MAX_RING_POINTS:
        raise MalformedEditError(f"{name} must be a list of at most {MAX_RING_POINTS} points")
    reach = max(size)
    for row in rows:
        if not isinstance(row, list) or len(row) != columns or any(type(value) not in (int, float) for value in row):
            raise MalformedEditError(f"each point of {name} must be {columns} numbers")
        if not all(-2 * reach <= value <= 3 * reach for value in row):
            raise MalformedEditError(f"a point of {name} lies far outside the picture")
    return np.array(rows, np.float32).reshape(-1, columns)
