"""MAT files of every version: up to v7 through SciPy, and v7.3, which is HDF5, through h5py."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.exports import Note, usable
from atb_keras.io.kinds import reading_as
from atb_keras.io.seals import BLANK_SEAL, sealed_path
from atb_keras.tracks import Tracks

NOTE_VARIABLE = "atb"
HEADER_TEXT_BYTES = 116
# MATLAB loads no larger variable from a v7 file.
MAX_VARIABLE_BYTES = 2**31


def variable_shapes(path: Path) -> dict[str, tuple[tuple[int, ...], str]]:
    """Return each variable's shape and MATLAB class, without loading it."""
    with reading_as(path, "a MAT file"):
        if h5py.is_hdf5(path):
            with h5py.File(path, "r", locking=False) as file:
                return {name: (getattr(item, "shape", ())[::-1], matlab_class(item)) for name, item in file.items()}
        from scipy.io import whosmat

        return {name: (shape, kind) for name, shape, kind in whosmat(path)}


def matlab_class(item: h5py.HLObject) -> str:
    """Return the class that MATLAB gave an item of a v7.3 file; empty for other HDF5 files."""
    return np.bytes_(item.attrs.get("MATLAB_class", b"")).decode()


def load_variables(path: Path, names: Sequence[str]) -> dict[str, Any]:
    """Return those of the variables that exist: structs as dicts, cells as lists, and arrays squeezed."""
    if h5py.is_hdf5(path):
        with h5py.File(path, "r", locking=False) as file:
            return {name: _simplified(file[name]) for name in names if name in file}
    from scipy.io import loadmat

    return loadmat(path, variable_names=names, simplify_cells=True)


def as_list(value: Any) -> list[Any]:
    """Return the elements of a struct or cell array, which loses its brackets when it has only one."""
    return [value] if isinstance(value, dict) else list(value)


def _simplified(item: h5py.HLObject) -> Any:
    if isinstance(item, h5py.Group):
        fields = {name: _simplified(value) for name, value in item.items()}
        # In an array of structs each field is a list of references, with no class of its own.
        if any(not matlab_class(value) for value in item.values()):
            return [dict(zip(fields, values, strict=True)) for values in zip(*fields.values(), strict=True)]
        return fields
    if item.attrs.get("MATLAB_empty"):
        return np.empty(0)
    if h5py.check_ref_dtype(item.dtype):
        return [_simplified(item.file[reference]) for reference in item[()].ravel()]
    if matlab_class(item) == "char":
        return item[()].astype("<u2").tobytes().decode("utf-16-le")
    return np.squeeze(item[()].T)


def struct_row(rows: Sequence[Mapping[str, Array]]) -> Array:
    """Return what SciPy saves as a 1 × N struct array."""
    table = np.empty((1, len(rows)), [(field, object) for field in rows[0]])
    for index, row in enumerate(rows):
        table[0, index] = tuple(row.values())
    return table


def cell_row(items: Sequence[Any]) -> Array:
    """Return what SciPy saves as a 1 × N cell array."""
    return np.fromiter(items, object, len(items))[None]


@contextmanager
def frames_writer(
    path: Path, variable: str, entry: Callable[[Tracks, int, int], Any], gather: Callable[[list[Any]], Array]
) -> Iterator[Callable[[Tracks], None]]:
    """Yield `append(block)` for a variable with one `entry(block, frame, number in the file)` a frame.

    A MAT variable is written in one piece, so the entries are held in memory until the end.
    """
    from scipy.io import savemat

    entries: list[Any] = []
    note = Note(path)

    def append(block: Tracks) -> None:
        block = usable(block)
        for frame in range(len(block)):
            entries.append(entry(block, frame, len(entries)))
            if len(entries) % 256 == 0 and _weight(entries[-16:]) / 16 * len(entries) > MAX_VARIABLE_BYTES:
                raise AtbError(f"{path}: past the 2 GiB that a MAT variable holds; use --format csv or masks")
        note.add(block)

    yield append
    with sealed_path(path) as partial, partial.open("wb") as file:
        savemat(file, {variable: gather(entries), NOTE_VARIABLE: note.text()}, do_compression=True)
        file.seek(0)
        file.write(f"MATLAB 5.0 MAT-file, {BLANK_SEAL}".encode().ljust(HEADER_TEXT_BYTES))


def _weight(value: Any) -> int:
    """Return about how many bytes nested arrays take."""
    if isinstance(value, dict):
        return sum(map(_weight, value.values()))
    value = np.asarray(0 if value is None else value)
    return sum(map(_weight, value.flat)) if value.dtype.hasobject else value.nbytes
