"""Results as users see them: what the model wrote, with corrections laid over it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.corrections import Corrections, corrections_path, lay_over
from atb_keras.io.hdf5 import SUFFIX, read_column, read_result
from atb_keras.tracks import DOUBTFUL_BELOW, Status, Tracks

BLOCK_FRAMES = 1024


def load_tracks(path: str | PathLike[str], frames: slice = slice(None)) -> Tracks:
    """Read a result, or a range of its frames, with a person's corrections in place of the model's contours."""
    path = Path(path)
    tracks = read_result(path, frames)
    if not corrections_path(path).exists():
        return tracks
    start = frames.start or 0
    if start < 0:
        start = frames.indices(len(read_column(path, "times")))[0]
    return _corrected(tracks, start, Corrections.of(path, tracks.origin))


def iter_tracks(path: Path, block_frames: int = BLOCK_FRAMES) -> Iterator[tuple[int, Tracks]]:
    """Yield what `load_tracks` gives in bounded memory, as (number of the first frame, block)."""
    corrections = Corrections.of(path, read_result(path, slice(0)).origin) if corrections_path(path).exists() else None
    for start in range(0, len(read_column(path, "times")), block_frames):
        block = read_result(path, slice(start, start + block_frames))
        yield start, _corrected(block, start, corrections) if corrections else block


def load_status(path: Path) -> Array:
    """Return every frame's `Status` as `load_tracks` gives it, without reading the contours."""
    status = read_column(path, "status")
    if corrections_path(path).exists():
        for frame, _, decided in Corrections.of(path, read_result(path, slice(0)).origin).changes():
            if decided != Status.PREDICTED and frame < len(status):
                status[frame] = decided
    return status


def still_doubtful(path: Path, confidence: Array) -> Array:
    """Return `Tracks.doubtful` of a result with this `confidence`, without reading the contours."""
    unsure = confidence < DOUBTFUL_BELOW
    return unsure & (load_status(path) == Status.PREDICTED) if unsure.any() else unsure


def correction_notes(path: Path) -> tuple[str, ...]:
    """Return a line for the user if corrections lie beside a result and are not in force in it."""
    if not corrections_path(path).exists():
        return ()
    try:
        return Corrections.of(path, read_result(path, slice(0)).origin).notes()
    except AtbError as error:
        return (str(error),)


def _corrected(tracks: Tracks, start: int, corrections: Corrections) -> Tracks:
    tracks = replace(tracks, origin=replace(tracks.origin, notes=tracks.origin.notes + corrections.notes()))
    return lay_over(tracks, corrections.edits(start, start + len(tracks)), start)


def result_stem(path: Path) -> str:
    """Return the recording's name: `clip` for `clip.atb.h5`."""
    return path.name.removesuffix(SUFFIX)


def find_results(paths: Iterable[Path]) -> dict[Path, Path]:
    """Map each result named, or lying under a folder named, to its stem with the subfolders that lead to it."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.is_dir():
            found[path] = Path(result_stem(path))
            continue
        inside = sorted(file for file in path.rglob(f"*{SUFFIX}") if not file.name.startswith("."))
        if not inside:
            raise AtbError(f"{path}: holds no {SUFFIX} results; make some with `atb segment`")
        found |= {file: file.relative_to(path).with_name(result_stem(file)) for file in inside}
    return found
