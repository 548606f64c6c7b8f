"""Tell what a file is, from its name or its first bytes, without importing any format's library."""

import os
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from atb_keras.errors import AtbError
from atb_keras.io.seals import inspect_seal

# The suffixes of recordings, by the module in this package that reads them.
RECORDINGS = {
    "containers": ".avi .mp4 .m4v .mov .mkv .webm .mpg .mpeg .ts .mts .m2ts .wmv .flv .ogv .3gp .gif",
    "images": ".png .jpg .jpeg .bmp .pgm .ppm .webp",
    "tiff": ".tif .tiff",
    "dicom": ".dcm .dicom .ima",
    "nifti": ".nii .nii.gz",
    "arrays": ".npy .npz .h5 .hdf5 .mat",
}
KIND_OF_SUFFIX = {suffix: kind for kind, suffixes in RECORDINGS.items() for suffix in suffixes.split()}
# How the name of each file of contours that we write ends. Longer endings come before those that they end with.
ENDINGS = {
    "h5": ".atb.h5",
    "csv": ".contours.csv",
    "trackdata": "_track.mat",
    "spire-masks": ".masks.mat",
    "spire": ".mat",
    "imagej": ".rois.zip",
    "masks": ".masks.tif",
}
MAT_VARIABLES = {"annotation": "spire", "masks": "spire-masks", "trackdata": "trackdata"}


def suffix_of(path: Path) -> str:
    """Return the lower-case suffix, with `.nii.gz` as one."""
    return ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix.lower()


def stem_of(path: Path) -> str:
    """Return the name without its suffix, if that is a recording's."""
    suffix = suffix_of(path)
    return path.name[: -len(suffix)] if suffix in KIND_OF_SUFFIX else path.name


def with_ending(stem: Path, ending: str) -> Path:
    """Add to a name, keeping any dots that it has."""
    return stem.with_name(stem.name + ending)


def folded(name: object) -> str:
    """Return a name as the file systems of macOS and Windows compare it."""
    return unicodedata.normalize("NFC", str(name)).casefold()


def natural_order(path: Path) -> list[str | int]:
    """Return a sort key under which `image_2` comes before `Image_10`."""
    parts = re.split(r"([0-9]+)", path.name)
    return [*(int(part) if index % 2 else part.casefold() for index, part in enumerate(parts)), -1, path.name]


def visible_files(folder: Path, unreadable: Callable[[OSError], None] | None = None) -> Iterator[list[Path]]:
    """Yield the files of `folder`, then of each folder under it, in natural order and without hidden ones."""
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=unreadable or _unreadable, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(filter(_visible, folders), key=lambda name: natural_order(Path(name)))
        yield sorted((Path(parent, name) for name in filter(_visible, names)), key=natural_order)


def _visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in ("__MACOSX", "$RECYCLE.BIN", "lost+found", "@eaDir")


def _unreadable(error: OSError) -> None:
    raise AtbError(f"{error.filename}: the folder cannot be read ({error.strerror}); check its permissions")


def _head(path: Path, count: int) -> bytes:
    """Return a file's first bytes; none if it cannot be read, which its reader then reports."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(count)
    except OSError:
        return b""


def recording_kind(path: Path) -> str | None:
    """Return the module that reads this file as a recording, if any does."""
    suffix = suffix_of(path)
    if suffix in KIND_OF_SUFFIX:
        return KIND_OF_SUFFIX[suffix]
    return "dicom" if _head(path, 132)[128:] == b"DICM" and path.name.upper() != "DICOMDIR" else None


def label_kind(path: Path) -> str | None:
    """Return the name in `ENDINGS` of the format of contours that a file holds, if it holds any."""
    name = path.name.lower()
    if name.endswith(".mat"):
        return _mat_kind(path)
    if name.endswith(".zip"):
        return "imagej" if b".roi" in _head(path, 512) else None
    return next((kind for kind, ending in ENDINGS.items() if name.endswith(ending)), None)


def _mat_kind(path: Path) -> str | None:
    # SciPy takes longer to import than a clip takes to segment, so the usual case is told from the first variable.
    head = _head(path, 1024)
    first = head[136:200]
    try:
        if head[128:129] == b"\x0f":
            first = zlib.decompressobj().decompress(head[136:], 72)[8:]
        name = first[40 : 40 + int.from_bytes(first[36:40], "little")].decode("latin-1")
        if name in MAT_VARIABLES:
            return MAT_VARIABLES[name]
        from atb_keras.io.matlab import variable_shapes

        return next((MAT_VARIABLES[name] for name in variable_shapes(path) if name in MAT_VARIABLES), None)
    except (zlib.error, AtbError):
        return None


def is_our_picture(path: Path) -> bool:
    """Return whether a file is named like the output of `atb overlay`."""
    return bool(re.search(r"(^|[._-])overlay\.(mp4|gif|png)$", path.name, re.IGNORECASE))


def is_our_export(path: Path) -> bool:
    """Return whether we wrote this file and nothing has changed it since."""
    try:
        _, checksum, stored = inspect_seal(path)
    except ValueError:
        return False
    return checksum == stored


def require_file(path: Path) -> None:
    """Refuse a path that is missing or empty."""
    if not path.exists():
        raise AtbError(f"{path}: no such file or folder; check the path")
    if not path.is_file():
        raise AtbError(f"{path}: not an ordinary file; give the path of one")
    if not path.stat().st_size:
        raise AtbError(f"{path}: the file is empty; copy or export it again")


@contextmanager
def reading_as(path: Path, what: str) -> Iterator[None]:
    """Turn whatever a format's library raises on a bad file into one line, which never quotes the file's content."""
    try:
        yield
    except (AtbError, MemoryError, ImportError):
        raise
    except PermissionError as error:
        raise AtbError(f"{path}: no permission to read it; check its permissions") from error
    except Exception as error:
        raise AtbError(f"{path}: not {what}, or truncated or damaged; copy or export it again") from error
