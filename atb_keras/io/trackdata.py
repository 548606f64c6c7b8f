"""The `trackdata` MAT files of USC's region-based tracker.

Each frame has three segments of points `v`, numbered by part in `i`, and a fourth for the frame's corners.
The origin is the middle of the frame, and y points up.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from atb_keras.anatomy import GLTB, LANDMARKS, LL, TB, UL, VEL
from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array, arc_length, nearest
from atb_keras.geometry.view import transform
from atb_keras.io.drawn import NO_RING, Drawn, frame_count, usual_landmarks
from atb_keras.io.matlab import NOTE_VARIABLE, as_list, cell_row, frames_writer, load_variables
from atb_keras.tracks import Tracks

# The rings in the order of the segments. C2 and C1 run against our direction.
SEGMENTS = ("C2", "C3", "C1")
# Where parts end, in pixels of the standard view along the contour from a landmark.
LIP_INSIDE_PX = 4
LIP_OUTSIDE_PX = 9
UNDER_TONGUE_PX = 4
VELUM_BACK_PX = 14
CHIN_PX = 45
# Heights, in the same pixels.
WALL_ABOVE_VELUM_PX = 12
LEAST_EPIGLOTTIS_PX = 1
# The share of the way from UL back to VEL at which the hard palate ends.
HARD_PALATE_SHARE = 0.65


def read_trackdata(path: Path) -> Drawn:
    """Read the frames that were tracked; those before them are empty."""
    content = load_variables(path, ["trackdata", NOTE_VARIABLE])
    entries = [entry for entry in as_list(content["trackdata"]) if isinstance(entry, dict)]
    numbers = [int(entry["frameNo"]) - 1 for entry in entries]
    count = frame_count(path, numbers, content.get(NOTE_VARIABLE))
    rings, landmarks, size = [[NO_RING] * 3] * count, np.full((count, len(LANDMARKS), 2), np.nan), None
    for number, entry in zip(numbers, entries, strict=True):
        *segments, corners = entry["contours"]["segment"]
        width, height = np.ptp(corners["v"], axis=0).round().astype(int).tolist()
        size, middle = (width, height), np.array([width - 1, height - 1]) / 2
        c2, c3, c1 = (np.asarray(segment["v"], float) * (1, -1) + middle for segment in segments)
        rings[number] = [c1, c2, c3]
        if "landmarks" in entry:
            landmarks[number] = entry["landmarks"] * (1, -1) + middle
        else:
            landmarks[number] = _landmarks(c1, c2, c3, *(np.ravel(segment["i"]) for segment in segments))
    return Drawn(rings, landmarks, size, note=content.get(NOTE_VARIABLE), machine_made=True)


def _landmarks(c1: Array, c2: Array, c3: Array, c2_parts: Array, c3_parts: Array, c1_parts: Array) -> list[Array]:
    """Return the five landmarks from the parts that they lie on, in a head that stands upright."""

    def extreme(points: Array, direction: int) -> Array:
        return points[(direction * points[:, 1]).argmax()] if len(points) else np.full(2, np.nan)

    wall = c3[c3_parts == 1]
    upper_lip, lower_lip = extreme(c1[c1_parts == 5], 1), extreme(c2[c2_parts == 4], -1)
    return [
        upper_lip,
        lower_lip,
        extreme(c2[c2_parts == 3], 1),
        extreme(c1[c1_parts == 2], 1),
        wall[nearest(wall, c2[0])],
    ]


def trackdata_writer(path: Path) -> AbstractContextManager[Callable[[Tracks], None]]:
    """Yield a function that appends a block of frames. Frames without contours are left out, as the tracker does."""
    usual: dict[Tracks, Array] = {}

    def entry(block: Tracks, frame: int, number: int) -> dict[str, Any] | None:
        rings = [block.contour(name, frame).astype(float) for name in SEGMENTS]
        if not all(map(len, rings)):
            return None
        view, marks = block.views[frame], block.landmarks[frame]
        if np.isnan(marks).any():
            if block not in usual:
                usual.clear()
                usual[block] = usual_landmarks(block.landmarks)
            marks = np.where(np.isnan(marks), usual[block], marks)
        if np.isnan(marks).any():
            raise AtbError(f"{path}: its parts are cut at landmarks, which these contours lack; use another --format")
        half = np.array(block.origin.size) / 2

        def centred(points: Array) -> Array:
            return (points - half + 0.5) * (1, -1)

        segments = []
        for ring, cut in zip(rings, (_cut_c2, _cut_c3, _cut_c1), strict=True):
            order, parts = cut(transform(view, ring), transform(view, marks))
            segments.append({"v": centred(ring[order]), "i": parts[:, None].astype(float)})
        segments.append({"v": half * [[1, 1], [1, -1], [-1, -1], [-1, 1]], "i": np.ones((4, 1))})
        contours = {"segment": cell_row(segments)}
        return {"contours": contours, "frameNo": number + 1.0, "landmarks": centred(block.landmarks[frame])}

    return frames_writer(path, "trackdata", entry, lambda entries: cell_row([one for one in entries if one]))


def _from(ring: Array, start: int, step: int) -> tuple[Array, Array, Array]:
    """Return the order of the points from `start` on, those points, and the distance along the ring to each."""
    order = (start + step * np.arange(len(ring))) % len(ring)
    return order, ring[order], arc_length(ring[order])


def _parts(count: int, starts: list[Any]) -> Array:
    """Number `count` points by part, given where the second and later parts start. Each gets two points or more."""
    room = 2 * np.arange(1, len(starts) + 1)
    spaced = np.maximum.accumulate(np.maximum(np.array(starts) - room, 0))
    return 1 + np.searchsorted(np.minimum(spaced, count - 2 - room[-1]) + room, np.arange(count), side="right")


def _cut_c2(ring: Array, marks: Array) -> tuple[Array, Array]:
    """Epiglottis, tongue, lower teeth, lower lip, chin, neck."""
    _, onward, _ = _from(ring, base := nearest(ring, marks[TB]), 1)
    depth = onward[: onward[:, 1].argmax() + 1, 1]
    top = int(depth.argmin())
    depth = depth[top:]
    # Down the back of the tongue, the contour rises again from the vallecula to the tip of the epiglottis.
    rise = np.where(np.minimum.accumulate(depth[::-1])[::-1] < marks[GLTB, 1], np.maximum.accumulate(depth) - depth, 0)
    tip = int(rise.argmax()) if rise.max() > LEAST_EPIGLOTTIS_PX else 0
    vallecula = int(depth[: tip + 1].argmax())
    end = tip + int(np.append(depth[tip:-1] >= max(marks[GLTB, 1], depth[vallecula]), True).argmax())
    order, points, along = _from(ring, base + top + end, -1)
    base, lip = nearest(points, marks[TB]), nearest(points, marks[LL])
    chin_end = lip + np.argmin(np.abs(points[lip:, 0] - points[0, 0]) + (along[lip:] > along[lip] + CHIN_PX) * 1e3)
    stations = [along[base] - UNDER_TONGUE_PX, along[lip] - LIP_INSIDE_PX, along[lip] + LIP_OUTSIDE_PX]
    return order, _parts(len(ring), [end - vallecula if tip else 0, *np.searchsorted(along, stations), chin_end])


def _cut_c3(ring: Array, marks: Array) -> tuple[Array, Array]:
    """The pharyngeal wall from the bottom up, then the top, the back and the bottom of the region."""
    x, y = ring.T
    order, points, _ = _from(ring, int((x - 3 * y).argmin()), 1)
    x, y = points.T
    wall_end = min(np.append(y < marks[VEL, 1] - WALL_ABOVE_VELUM_PX, True).argmax(), y.argmin())
    return order, _parts(len(ring), [wall_end, (x - y).argmax() + 1, (x + y).argmax() + 1])


def _cut_c1(ring: Array, marks: Array) -> tuple[Array, Array]:
    """Hard palate, velum, nasal cavity, nose, upper lip."""
    _, _, along = _from(ring, lip := nearest(ring, marks[UL]), -1)
    order, points, along = _from(ring, lip - max(int(np.searchsorted(along, LIP_INSIDE_PX)), 1), -1)
    tip, lip = nearest(points, marks[VEL]), nearest(points, marks[UL])
    hard_end = np.argmax(points[:, 0] > marks[UL, 0] + HARD_PALATE_SHARE * (marks[VEL, 0] - marks[UL, 0]))
    velum_end, nose_end = np.searchsorted(along, [along[tip] + VELUM_BACK_PX, along[lip] - LIP_OUTSIDE_PX])
    nose_top = velum_end + np.argmin(np.append(points[velum_end:nose_end] @ (1, 3), np.inf))
    return order, _parts(len(ring), [hard_end, velum_end, nose_top, nose_end])
