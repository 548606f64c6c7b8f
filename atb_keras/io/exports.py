"""What the writers of other tools' formats share, and the note that keeps what a format has no place for."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from atb_keras.anatomy import LANDMARKS, RINGS
from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.geometry.masks import fill
from atb_keras.io.hdf5 import origin_text, read_origin
from atb_keras.tracks import Origin, Status, Tracks

NOTE_VERSION = 1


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


def read_note(path: Path, text: str, count: int) -> tuple[Origin, Array, Array]:
    """Undo `Note.text` for a file of `count` frames."""
    note: Mapping[str, Any] = json.loads(text)
    if note["version"] > NOTE_VERSION:
        raise AtbError(f"{path}: written by a newer atb-keras; upgrade to read it")
    starts, views = zip(*note["views"], strict=True)
    times = np.array(note["times"], float) if len(note["times"]) == count else np.full(count, np.nan)
    of_frame = np.searchsorted(starts, np.arange(count), side="right") - 1
    return read_origin(json.dumps(note["origin"]), path), times, np.array(views)[of_frame]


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
