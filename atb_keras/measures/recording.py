"""A result, opened for measuring, and the frame of reference that one or several of them give."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from math import inf
from os import PathLike
from pathlib import Path

import numpy as np

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.hdf5 import read_column
from atb_keras.io.results import correction_notes, load_tracks, result_stem
from atb_keras.measures.articulators import find_articulators
from atb_keras.measures.head import Head, fit_head
from atb_keras.measures.outlines import Shapes, measurable
from atb_keras.tracks import Origin, Tracks
from atb_keras.video import frame_rate, frame_times

Result = str | PathLike[str] | Tracks
BLOCK_FRAMES = 512
# A frame of reference is fitted to this many frames, from at most this many stretches or recordings.
REFERENCE_FRAMES, REFERENCE_STRETCHES = 48, 8


@dataclass(frozen=True, eq=False)
class Recording:
    """Tracks that are read as they are needed, with their times and the size of their pixels."""

    name: str  # for messages
    stem: Path  # for tables, and to find its TextGrid
    read: Callable[[slice], Tracks]
    origin: Origin
    times: Array
    spacing: tuple[float, float]
    units: str
    notes: tuple[str, ...]  # on corrections that are not in force

    @property
    def period(self) -> float:
        """The mean time from one frame to the next; 0 if unknown."""
        return 1 / (frame_rate(self.times) or inf)

    def need_times(self, purpose: str) -> None:
        """Stop unless the frames' times are known."""
        if not np.isfinite(self.times).all():
            raise AtbError(f"{self.name}: its frame rate is unknown, and {purpose} needs it; give --fps")

    def block(self, start: int) -> Tracks:
        """Return `BLOCK_FRAMES` frames."""
        return _whole(self) if len(self.times) <= BLOCK_FRAMES else self.read(slice(start, start + BLOCK_FRAMES))

    def sample(self, count: int, stretches: int = REFERENCE_STRETCHES) -> Tracks:
        """Return up to `count` measurable frames from all over the recording."""
        total, length = len(self.times), BLOCK_FRAMES // 4
        if total <= BLOCK_FRAMES:
            found = [_usable(self.block(0), count)]
        elif total <= length * stretches:
            found = [_usable(self.read(slice(None)), count)]
        else:
            starts = np.linspace(0, total - length, stretches).astype(int)
            found = [_usable(self.read(slice(start, start + length)), count // stretches) for start in starts]
            # Where only a few frames have contours, look through them all.
            for start in range(0, total, BLOCK_FRAMES) if sum(map(len, found)) < count // 4 else ():
                found = [_usable(Tracks.concatenate([*found, self.block(start)]), count)]
        return Tracks.concatenate(found)


@dataclass(frozen=True, eq=False)
class Reference:
    """What makes a speaker's frames comparable."""

    head: Head
    root_level: float  # the usual height of the vallecula


def open_recording(
    result: Result,
    mm_per_pixel: float | None = None,
    units: str = "mm",
    fps: float | None = None,
    stem: Path | None = None,
) -> Recording:
    """Open a result file, with its corrections, or wrap tracks. `mm_per_pixel` and `fps` override what it says."""
    if units not in ("mm", "px"):
        raise AtbError(f"units are mm or px, not {units!r}")
    if not all(value is None or 0 < value < inf for value in (mm_per_pixel, fps)):
        raise AtbError("the pixel size and the frame rate must be numbers above 0")
    read: Callable[[slice], Tracks]
    if isinstance(result, Tracks):
        read, origin, times = result.take, result.origin, result.times
        name, own_stem = str(origin.source or "the tracks"), origin.source.stem if origin.source else "tracks"
    else:
        path = Path(result)
        read, times = partial(load_tracks, path), read_column(path, "times")
        name, own_stem = str(path), result_stem(path)
        origin = read(slice(0)).origin
    spacing = (mm_per_pixel, mm_per_pixel) if mm_per_pixel else origin.mm_per_pixel
    if units == "px":
        spacing = (spacing[0] / spacing[1] if spacing else 1.0, 1.0)
    if spacing is None:
        raise AtbError(f"{name}: the size of its pixels is unknown; give --mm-per-pixel, or --units px")
    times = frame_times(len(times), fps) if fps else np.asarray(times, float)
    notes = () if isinstance(result, Tracks) else correction_notes(Path(result))
    return Recording(name, stem or Path(own_stem), read, origin, times, spacing, units, notes)


def fit_reference(recordings: Sequence[Recording]) -> Reference | None:
    """Return the frame of reference of one speaker's recordings; None if no frame of them can be measured."""
    chosen = [recordings[index] for index in _spread(len(recordings), REFERENCE_STRETCHES)]
    samples = [each.sample(REFERENCE_FRAMES // len(chosen), REFERENCE_STRETCHES // len(chosen)) for each in chosen]
    tracks = Tracks.concatenate(samples)
    if not len(tracks):
        return None
    spacing = np.repeat([each.spacing for each in chosen], [len(sample) for sample in samples], axis=0)
    head, shapes = fit_head(Shapes.from_tracks(tracks, spacing))
    parts = find_articulators(shapes, head)
    shows = parts.epiglottis_shows
    vallecula = shapes.rings["C2"].at(parts.arcs["epiglottis"].start)[shows]
    ends = vallecula if shows.mean() >= 0.25 else shapes.landmark("GLTB")
    return Reference(head, float(np.median(ends.imag)))


@lru_cache(maxsize=1)
def _whole(recording: Recording) -> Tracks:
    """Read a short recording once, for both its frame of reference and its measures."""
    return recording.read(slice(None))


def _usable(tracks: Tracks, count: int) -> Tracks:
    frames = np.flatnonzero(measurable(tracks))
    return tracks.take(frames[_spread(len(frames), count)])


def _spread(total: int, count: int) -> Array:
    return np.linspace(0, total - 1, min(total, count)).round().astype(int)
