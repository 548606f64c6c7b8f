"""Results as users see them."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path

from atb_keras.errors import AtbError
from atb_keras.io.hdf5 import SUFFIX, read_column, read_result
from atb_keras.tracks import Tracks

BLOCK_FRAMES = 1024


def load_tracks(path: str | PathLike[str], frames: slice = slice(None)) -> Tracks:
    """Read a result, or a range of its frames."""
    return read_result(Path(path), frames)


def iter_tracks(path: Path, block_frames: int = BLOCK_FRAMES) -> Iterator[tuple[int, Tracks]]:
    """Yield a result in bounded memory, as (number of the first frame, block)."""
    for start in range(0, len(read_column(path, "times")), block_frames):
        yield start, load_tracks(path, slice(start, start + block_frames))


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
