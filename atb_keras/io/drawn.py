"""What the readers of labels share: making `Tracks` of bare rings."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from atb_keras.anatomy import LANDMARKS, RINGS
from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array, signed_area
from atb_keras.geometry.masks import outline
from atb_keras.geometry.view import PLAIN_SIZE, VIEW_SIZE, centred_view, fitted_view, plain_view, transform
from atb_keras.io.exports import read_note
from atb_keras.io.reading import MAX_SIDE, check_limits
from atb_keras.tracks import Origin, Tracks

NO_RING = np.empty((0, 2))
# A landmark this far from its median over the clip, in pixels of the standard view, is a slip of the mouse.
SLIP_PX = 12
# The middles of C1, C2 and C3 in a head that stands upright and faces left, about their own mean.
RING_MIDDLES = np.array([[-9.0, -16.0], [-10.0, 13.0], [19.0, 3.0]])
TURNS_AND_MIRRORS = [np.diag([x, y])[::order] for order in (1, -1) for y in (1, -1) for x in (1, -1)]


@dataclass
class Drawn:
    """A label file's content as it stands. Whatever the file does not hold is None."""

    rings: Sequence[Sequence[Array]]  # C1, C2 and C3 of each frame; one that is missing is empty
    landmarks: Array | None = None
    size: tuple[int, int] | None = None
    times: Array | None = None
    note: str | None = None  # what `Note.text` gave when we wrote the file
    machine_made: bool = False  # if so, nothing in it is a slip of the hand
    faults: dict[str, int] = field(default_factory=dict)


def outlined(masks: Iterable[Array]) -> list[Array]:
    """Return the rings of one frame's masks."""
    return [outline(mask) if np.ndim(mask) == 2 and mask.any() else NO_RING for mask in masks]


def frame_count(path: Path, numbers: Sequence[int] | Array, note: str | None) -> int:
    """Return how many frames a file covers that lists only some, by their numbers from 0."""
    count = max(int(np.max(numbers, initial=-1)) + 1, len(json.loads(note)["times"]) if note else 0)
    if not count or np.min(numbers, initial=0) < 0:
        raise AtbError(f"{path}: holds no contours in any frame; check that it is the right file")
    check_limits(path, count, 0, 0)
    return count


def to_tracks(path: Path, drawn: Drawn, video_size: Callable[[], tuple[int, int] | None] = lambda: None) -> Tracks:
    """Complete and mend labels. Frames that lack a ring come back empty, and slipped landmarks as NaN."""
    whole = np.array([all(len(ring) >= 3 and np.isfinite(ring).all() for ring in row) for row in drawn.rings], bool)
    rows = [drawn.rings[frame] for frame in np.flatnonzero(whole).tolist()]
    rings = {name: [row[index] for row in rows] for index, name in enumerate(RINGS)}
    points = np.concatenate([NO_RING, *(ring for row in rows for ring in row)])
    if np.abs(points).max(initial=0) > 2 * MAX_SIDE:
        raise AtbError(f"{path}: has points far outside any frame; coordinates must be in pixels")
    landmarks = np.full((len(rows), len(LANDMARKS), 2), np.nan)
    if drawn.landmarks is not None:
        landmarks[:] = drawn.landmarks[whole]
    faults = {"frames without labels": int((~whole).sum()), **drawn.faults}

    if drawn.note:
        origin, times, views = read_note(path, drawn.note, len(whole))
    else:
        origin = Origin(drawn.size or video_size() or _likely_size(points))
        times = np.full(len(whole), np.nan) if drawn.times is None else drawn.times
        view = _likely_view(rings, landmarks, origin.size)
        views = np.broadcast_to(view, (len(whole), 2, 3))
    if not (drawn.note or drawn.machine_made):
        standard = transform(view, landmarks)
        slips = np.linalg.norm(standard - usual_landmarks(standard), axis=-1) > SLIP_PX
        landmarks[slips] = np.nan
        turns = [signed_area(transform(view, ring)) for ring in rings["C2"]]
        faults |= {"slipped landmarks dropped": int(slips.sum()), "reversed contours turned": sum(t < 0 for t in turns)}
    check_limits(path, len(whole), *origin.size)

    settings = {**origin.settings, "faults": {name: count for name, count in faults.items() if count}}
    # Only the labelled frames are worked on, with one empty frame after them that stands for all the rest.
    frames = [*np.flatnonzero(whole), 0]
    rings = {name: [*curves, NO_RING] for name, curves in rings.items()}
    landmarks = np.concatenate([landmarks, np.full((1, len(LANDMARKS), 2), np.nan)])
    tracks = Tracks.from_rings(rings, landmarks, times[frames], views[frames], replace(origin, settings=settings))
    tracks = replace(tracks.take(np.where(whole, whole.cumsum() - 1, len(rows))), times=times, views=views.astype("f4"))
    return _closed_at_view_edge(tracks) if drawn.note else tracks


def _closed_at_view_edge(tracks: Tracks) -> Tracks:
    """Mark the points where a predicted ring was cut off by the standard view, in a frame that shows more."""
    contours = dict(tracks.contours)
    for name in RINGS:
        standard = contours[name].transformed(tracks.views).points
        at_edge = np.minimum(standard, VIEW_SIZE - 1 - standard).min(axis=1) < 1
        contours[name] = replace(contours[name], closing=contours[name].closing | at_edge)
    return replace(tracks, contours=contours)


def _likely_size(points: Array) -> tuple[int, int]:
    """Return USC-TIMIT's size if the points fit it, or else the least square that holds them."""
    reach = points.max(initial=0)
    side = PLAIN_SIZE if reach < PLAIN_SIZE + 2 else int(np.ceil(reach)) + 1
    return side, side


def usual_landmarks(landmarks: Array) -> Array:
    """Return each landmark's median over the frames that have it, as (5, 2)."""
    known = [points[np.isfinite(points).all(axis=1)] for points in landmarks.swapaxes(0, 1)]
    return np.array([np.median(points, axis=0) if len(points) else (np.nan, np.nan) for points in known])


def _likely_view(rings: Mapping[str, list[Array]], landmarks: Array, size: tuple[int, int]) -> Array:
    """Return the plain view if the labels fit it, or else one that brings them upright and to the usual size."""
    plain, usual = plain_view(size), usual_landmarks(landmarks)
    if np.isfinite(usual).all():
        fitted = fitted_view(usual)
        departure = np.linalg.norm(fitted[:, :2] / plain[0, 0] - np.eye(2), 2)
        return plain if departure < 0.45 else fitted
    if not rings["C1"]:
        return plain
    points = [np.concatenate(rings[name]) for name in RINGS]
    middles = np.array([(ring.min(axis=0) + ring.max(axis=0)) / 2 for ring in points])
    turn = max(TURNS_AND_MIRRORS, key=lambda turn: (middles @ turn.T * RING_MIDDLES).sum())
    low, high = np.concatenate(points).min(axis=0), np.concatenate(points).max(axis=0)
    if (high - low).max() > 0.8 * max(size):
        return centred_view(turn * plain[0, 0], (np.array(size) - 1) / 2)
    return centred_view(turn * PLAIN_SIZE / max((high - low).max(), 1), (low + high) / 2)
