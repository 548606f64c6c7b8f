"""The result file, `<stem>.atb.h5`, as `docs/formats.md` describes it."""

import io
import json
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from atb_keras.anatomy import CONTOURS, LANDMARKS
from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.geometry.curves import Curves
from atb_keras.io.atomic import atomic_path
from atb_keras.tracks import FRAME_ARRAYS, Origin, Tracks

SUFFIX = ".atb.h5"
FORMAT = "atb-tracks"
FORMAT_VERSION = 1
# Frames are gathered up to this many before they are written, so that a short clip is written in one go.
HELD_FRAMES = 1024
CHUNK_BYTES = 1 << 15


class _PatientFile(io.FileIO):
    """A file that keeps its first error for later. HDF5 can crash once a write has failed, as on a full disk."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        count = len(rest)
        try:
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return count

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return 0

    def check(self) -> None:
        if self.error:
            raise self.error


@contextmanager
def result_writer(path: Path) -> Iterator[Callable[[Tracks], None]]:
    """Yield a function that appends a block of frames. The file appears only when the `with` block ends well."""
    held: list[Tracks] = []
    datasets: dict[str, h5py.Dataset] = {}

    def flush(growing: bool) -> None:
        block = Tracks.concatenate(held) if len(held) > 1 else held[0]
        held.clear()
        if not datasets:
            origin = origin_text(block.origin, path)
            file.attrs.update(format=FORMAT, version=FORMAT_VERSION, landmarks=" ".join(LANDMARKS), origin=origin)
        for name, rows in _columns(block).items():
            if name in datasets:
                _extend(datasets[name], rows[1:] + datasets[name][-1] if name.endswith("offsets") else rows)
            elif growing:
                chunks = (CHUNK_BYTES // (rows.itemsize * math.prod(rows.shape[1:])), *rows.shape[1:])
                datasets[name] = file.create_dataset(name, data=rows, chunks=chunks, maxshape=(None, *rows.shape[1:]))
            else:
                _store(file, name, rows)
        stream.check()

    def append(block: Tracks) -> None:
        held.append(block)
        if sum(map(len, held)) >= HELD_FRAMES:
            flush(growing=True)

    with atomic_path(path) as partial, _PatientFile(partial, "w+") as stream:
        with h5py.File(stream, "w") as file:
            yield append
            if held:
                flush(growing=False)
        stream.check()


def _columns(block: Tracks) -> dict[str, Array]:
    columns = {name: getattr(block, name) for name in FRAME_ARRAYS}
    for name in CONTOURS:
        curves, group = block.contours[name], f"contours/{name}"
        columns[f"{group}/offsets"], columns[f"{group}/points"] = curves.offsets, curves.points
        columns[f"{group}/closing"] = curves.closing.view(np.uint8)
    return columns


def _extend(dataset: h5py.Dataset, rows: Array) -> None:
    if len(rows):
        dataset.resize(len(dataset) + len(rows), axis=0)
        dataset[-len(rows) :] = rows


def _store(file: h5py.File, name: str, rows: Array) -> None:
    """Write a whole dataset. For a short clip `create_dataset` takes several times as long."""
    links = h5py.h5p.create(h5py.h5p.LINK_CREATE)
    links.set_create_intermediate_group(True)
    kind, space = h5py.h5t.py_create(rows.dtype), h5py.h5s.create_simple(rows.shape)
    dataset = h5py.h5d.create(file.id, name.encode(), kind, space, lcpl=links)
    dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.ascontiguousarray(rows), kind)


def save_result(tracks: Tracks, path: Path) -> None:
    """Write `tracks` as a result file."""
    with result_writer(path) as append:
        append(tracks)


def read_result(path: Path, frames: slice = slice(None)) -> Tracks:
    """Read a range of frames as they were written, without corrections."""
    with _opened(path) as file:
        start, stop, step = frames.indices(len(file["times"]))
        if step != 1:
            raise AtbError(f"{path}: frames are read as one unbroken range; use Tracks.take for a step")
        stop = max(start, stop)
        contours = {}
        for name in CONTOURS:
            group = file["contours"][name]
            offsets = group["offsets"][start : stop + 1]
            rows = slice(offsets[0], offsets[-1])
            contours[name] = Curves(group["points"][rows], offsets - offsets[0], group["closing"][rows].view(bool))
        arrays = {name: file[name][start:stop] for name in FRAME_ARRAYS}
        return Tracks(contours=contours, origin=read_origin(file.attrs["origin"], path), **arrays)


def read_column(path: Path, name: str) -> Array:
    """Read one of `tracks.FRAME_ARRAYS` for every frame, without the contours."""
    with _opened(path) as file:
        return file[name][:]


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    if not path.is_file():
        raise AtbError(f"{path}: no such file; give a {SUFFIX} file that `atb segment` wrote")
    try:
        # Results are never edited, so they need no lock, which network drives often lack.
        with h5py.File(path, "r", locking=False) as file:
            if file.attrs["version"] > FORMAT_VERSION:
                raise AtbError(
                    f"{path}: written in result format {file.attrs['version']}; upgrade atb-keras to read it"
                )
            yield file
    except (OSError, KeyError) as error:
        mend = "segment the video again" if path.name.endswith(SUFFIX) else f"give the {SUFFIX} file that it wrote"
        raise AtbError(f"{path}: not a result of `atb segment`, or damaged; {mend}") from error


def origin_text(origin: Origin, path: Path) -> str:
    """Return the origin as JSON, with the video's path relative to the result so that both can move together."""
    source = origin.source and origin.source.resolve()
    folder = path.resolve().parent
    if source and source.drive == folder.drive:
        source = Path(os.path.relpath(source, folder))
    return json.dumps(vars(origin) | {"source": source and source.as_posix()})


def read_origin(text: str, path: Path) -> Origin:
    """Undo `origin_text`."""
    fields: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in json.loads(text).items()
    }
    fields["source"] = fields["source"] and (path.resolve().parent / fields["source"]).resolve()
    return Origin(**fields)
