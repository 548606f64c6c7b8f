"""Files of named arrays: NumPy, HDF5 and MAT."""

import math
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np
from numpy.lib import format as npy

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.kinds import label_kind
from atb_keras.io.matlab import load_variables, matlab_class, variable_shapes
from atb_keras.io.reading import Reading, check_whole, choose_name
from atb_keras.io.stacks import MIN_SIDE, Stack, array_stack, check_shape, holds_pictures, mapped, stack_video
from atb_keras.video import Video

# Names of variables or attributes that hold one number, in lower case.
FPS_NAMES = ("fps", "frame_rate", "framerate")
PIXEL_NAMES = ("mm_per_pixel",)
Layouts = dict[str, tuple[tuple[int, ...], np.dtype]]


def load_arrays(path: Path, reading: Reading) -> Video:
    """Open the array of frames in a file."""
    if label_kind(path):
        raise AtbError(f"{path}: holds contours, not frames; give the video")
    readers: dict[str, Callable[[Path, Reading], Stack]] = {".npy": _npy, ".npz": _npz, ".mat": _mat}
    return stack_video((_hdf5 if h5py.is_hdf5(path) else readers[path.suffix.lower()])(path, reading), reading, path)


def _choose(path: Path, layouts: Layouts, reading: Reading) -> str:
    """Return the array named, or else the only one of several frames, or else the only picture."""
    names = [name for name, layout in layouts.items() if holds_pictures(*layout)]
    if not names:
        raise AtbError(f"{path}: holds no array of numbers that could be frames; save the reconstructed images")
    wanted = reading.dataset and reading.dataset.strip("/")
    if wanted is None:
        names = [name for name in names if sum(length > 1 for length in layouts[name][0]) > 2] or names
    name = choose_name(path, names, wanted, "arrays", "--dataset")
    check_shape(path, layouts[name][0])
    return name


def _described(stack: Stack, values: Mapping[str, Any]) -> Stack:
    """Add the frame rate and pixel size, if `values` has them under a usual name."""
    numbers = {
        name.lower().replace(".", "/").rpartition("/")[2]: float(np.ravel(value)[0])
        for name, value in values.items()
        if np.size(value) == 1 and np.asarray(value).dtype.kind in "uif"
    }
    fps, mm = (next((numbers[name] for name in names if name in numbers), None) for names in (FPS_NAMES, PIXEL_NAMES))
    return replace(stack, fps=fps, mm_per_step=[mm] * len(stack.shape))


def _npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    return (npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0)(file)


def _npy(path: Path, reading: Reading) -> Stack:
    with path.open("rb") as file:
        shape, fortran, dtype = _npy_header(file)
        offset = file.tell()
    _choose(path, {"": (shape, dtype)}, Reading())
    if offset + math.prod(shape) * dtype.itemsize > path.stat().st_size:
        raise AtbError(f"{path}: truncated: the file ends before its array of {shape} does; copy or save it again")
    return Stack(shape, mapped(lambda: path.open("rb"), shape, dtype, offset, "F" if fortran else "C"))


def _npz(path: Path, reading: Reading) -> Stack:
    layouts: Layouts = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as file:
                shape, _, dtype = _npy_header(file)
            layouts[member.removesuffix(".npy")] = shape, dtype
    name = _choose(path, layouts, reading)
    check_whole(path, math.prod(layouts[name][0]) * layouts[name][1].itemsize)
    with np.load(path) as arrays:
        small = [key for key, (shape, dtype) in layouts.items() if math.prod(shape) == 1 and dtype.kind in "uif"]
        return _described(array_stack(arrays[name]), {key: arrays[key] for key in small})


def _mat(path: Path, reading: Reading) -> Stack:
    variables = variable_shapes(path)
    plain = {name: (shape, np.dtype(float)) for name, (shape, kind) in variables.items() if _is_numeric(kind)}
    small = [name for name, (shape, _) in plain.items() if math.prod(shape) == 1]
    videos = [name for name, (shape, _) in plain.items() if len(shape) > 2 and sorted(shape)[-2] >= MIN_SIDE]
    structs = [name for name, (shape, kind) in variables.items() if kind == "struct" and math.prod(shape) == 1]
    if structs and reading.dataset not in plain and (reading.dataset or not videos):
        values = dict(_fields(load_variables(path, structs + small)))
        plain |= {name: (value.shape, value.dtype) for name, value in values.items()}
    else:
        values = load_variables(path, small)
    name = _choose(path, plain, reading)
    if name not in values:
        shape, kind = variables[name]
        check_whole(path, math.prod(shape) * np.dtype("bool" if kind == "logical" else kind).itemsize)
        values[name] = load_variables(path, [name])[name].reshape(shape)
    return _described(array_stack(values[name]), values)


def _is_numeric(matlab_kind: str) -> bool:
    return "int" in matlab_kind or matlab_kind in ("double", "single", "logical")


def _fields(struct: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Array]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray | int | float):
            yield prefix + name, np.asarray(value)


def _hdf5(path: Path, reading: Reading) -> Stack:
    # MATLAB writes its axes in the reverse order, and names what is in a struct with a dot.
    is_mat = path.suffix.lower() == ".mat"
    order = slice(None, None, -1 if is_mat else 1)
    with h5py.File(path, "r", locking=False) as file:
        found: dict[str, h5py.Dataset] = {}

        def visit(name: str, item: h5py.HLObject) -> None:
            if isinstance(item, h5py.Dataset) and not name.startswith("#") and matlab_class(item) != "char":
                found[name.replace("/", ".") if is_mat else name] = item

        file.visititems(visit)
        dataset = found[
            _choose(path, {key: ((item.shape or ())[order], item.dtype) for key, item in found.items()}, reading)
        ]
        if not _is_written(dataset):
            raise AtbError(f"{path}: claims {dataset.shape} pixels but holds few or none of them; save it again")
        values = {key: item[()] for key, item in found.items() if item.size == 1 and item.dtype.kind in "uif"}
        values |= {
            key: owner.attrs[key]
            for owner in (file, dataset)
            for key in owner.attrs
            if key.lower() in FPS_NAMES + PIXEL_NAMES
        }
        name, shape = dataset.name, dataset.shape[order]

    def take(index: tuple[slice, ...]) -> Array:
        with h5py.File(path, "r", locking=False) as file:
            block = file[name][index[order]]
        return block.T if is_mat else block

    return _described(Stack(shape, take), values)


def _is_written(dataset: h5py.Dataset) -> bool:
    """Return whether most of a dataset is stored. HDF5 gives zeros for the rest, however much that is."""
    if dataset.chunks is None:
        return dataset.is_virtual or dataset.id.get_storage_size() > 0
    chunks = math.prod(-(-length // chunk) for length, chunk in zip(dataset.shape, dataset.chunks, strict=True))
    return 2 * dataset.id.get_num_chunks() >= chunks
