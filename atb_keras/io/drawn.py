"""What all formats of labels share: making `Tracks` of bare rings, and keeping what a format has no place for."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from atb_keras.anatomy import LANDMARKS, RINGS
from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array, signed_area
from atb_keras.geometry.masks import fill, outline
from atb_keras.geometry.view import PLAIN_SIZE, VIEW_SIZE, centred_view, fitted_view, plain_view, transform
from atb_keras.io.hdf5 import origin_text, read_origin
from atb_keras.io.reading import MAX_SIDE, check_limits
from atb_keras.tracks import Origin, Status, Tracks

NOTE_VERSION = 1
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


class Note:
    """Gathers the origin, times and views of the blocks written, as JSON to store beside their contours."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._origin: Origin | None = None
        self._times: list[float | None] = []
        self._views: list[tuple[int, list[list[float]]]] = []

    def __len__(self) -> int:
        return len(self._times)

    def add(self, block: Tracks) -> None:
        """Take in the next frames."""
        self.extend(block.origin, block.times, block.views)

    def extend(self, origin: Origin, times: Array, views: Array) -> None:
        """Take in the next frames' times and views. A view is kept only where it changes."""
        self._origin = origin
        for frame, view in enumerate(views.tolist(), len(self)):
            if not self._views or self._views[-1][1] != view:
                self._views.append((frame, view))
        self._times += [time if np.isfinite(time) else None for time in times.tolist()]

    def text(self) -> str:
        """Return all that was gathered."""
        origin = self._origin and json.loads(origin_text(self._origin, self._path))
        return json.dumps({"version": NOTE_VERSION, "origin": origin, "times": self._times, "views": self._views})


def usable(tracks: Tracks) -> Tracks:
    """Return `tracks` with nothing in the frames marked unusable, for formats that cannot say so."""
    good = tracks.status != Status.UNUSABLE
    if good.all():
        return tracks
    contours = {name: curves.keep(curves.spread(good)) for name, curves in tracks.contours.items()}
    return replace(tracks, contours=contours, landmarks=np.where(good[:, None, None], tracks.landmarks, np.nan))


def shapes_of(tracks: Tracks, frame: int) -> dict[str, Array]:
    """Return the rings and landmarks that one frame has, by name, each as (points, 2)."""
    shapes = [*(tracks.contour(name, frame) for name in RINGS), *tracks.landmarks[frame, :, None]]
    return {name: xy for name, xy in zip(RINGS + LANDMARKS, shapes, strict=True) if len(xy) and np.isfinite(xy).all()}


def filled(tracks: Tracks, frame: int) -> list[Array]:
    """Return the masks of one frame's C1, C2 and C3."""
    return [fill(tracks.contour(name, frame), tracks.origin.size) for name in RINGS]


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
        origin, times, views = _read_note(path, drawn.note, len(whole))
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


def _read_note(path: Path, text: str, count: int) -> tuple[Origin, Array, Array]:
    note: Mapping[str, Any] = json.loads(text)
    if note["version"] > NOTE_VERSION:
        raise AtbError(f"{path}: written by a newer atb-keras; upgrade to read it")
    starts, views = zip(*note["views"], strict=True)
    times = np.array(note["times"], float) if len(note["times"]) == count else np.full(count, np.nan)
    of_frame = np.searchsorted(starts, np.arange(count), side="right") - 1
    return read_origin(json.dumps(note["origin"]), path), times, np.array(views)[of_frame]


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
