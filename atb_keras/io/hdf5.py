"""The result file, `<stem>.atb.h5`, as `docs/formats.md` describes it."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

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
CHUNK_ROWS = 16384


@contextmanager
def result_writer(path: Path) -> Iterator[Callable[[Tracks], None]]:
    """Yield a function that appends a block of frames. The file appears only when the `with` block ends well."""
    # Through a Python file, a full disk is an ordinary OSError; HDF5's own driver can crash on closing after one.
    with atomic_path(path) as partial, partial.open("w+b") as stream, h5py.File(stream, "w") as file:
        datasets: dict[str, h5py.Dataset] = {}

        def extend(name: str, rows: Array) -> None:
            if name not in datasets:
                chunks = (min(max(len(rows), 64), CHUNK_ROWS), *rows.shape[1:])
                datasets[name] = file.create_dataset(name, data=rows, chunks=chunks, maxshape=(None, *rows.shape[1:]))
            elif len(rows):
                datasets[name].resize(len(datasets[name]) + len(rows), axis=0)
                datasets[name][-len(rows) :] = rows

        def append(block: Tracks) -> None:
            first = not datasets
            if first:
                origin = origin_text(block.origin, path)
                file.attrs.update(format=FORMAT, version=FORMAT_VERSION, landmarks=" ".join(LANDMARKS), origin=origin)
            for name in FRAME_ARRAYS:
                extend(name, getattr(block, name))
            for name in CONTOURS:
                curves, group = block.contours[name], f"contours/{name}"
                offsets = curves.offsets if first else curves.offsets[1:] + len(datasets[f"{group}/points"])
                extend(f"{group}/offsets", offsets)
                extend(f"{group}/points", curves.points)
                extend(f"{group}/closing", curves.closing.view(np.uint8))

        yield append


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
        raise AtbError(f"{path}: not a result of `atb segment`, or damaged; segment the video again") from error


def origin_text(origin: Origin, path: Path) -> str:
    """Return the origin as JSON, with the video's path relative to the result so that both can move together."""
    source = origin.source and origin.source.resolve()
    folder = path.resolve().parent
    if source and source.drive == folder.drive:
        source = Path(os.path.relpath(source, folder))
    return json.dumps(asdict(origin) | {"source": source and source.as_posix()})


def read_origin(text: str, path: Path) -> Origin:
    """Undo `origin_text`."""
    fields = {name: tuple(value) if isinstance(value, list) else value for name, value in json.loads(text).items()}
    fields["source"] = fields["source"] and (path.resolve().parent / fields["source"]).resolve()
    return Origin(**fields)
