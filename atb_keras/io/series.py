"""Recordings that are many files in one folder: DICOM series and runs of numbered images."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.kinds import is_our_picture, label_kind, recording_kind, visible_files
from atb_keras.io.reading import Reading, choose_name


def group_files(files: Sequence[Path], reading: Reading) -> tuple[dict[str, list[Path]], list[Path]]:
    """Sort one folder's files into series, by the names that `--series` takes, and recordings of one file each.

    Whatever is no recording is left out: labels, results, our own pictures and files of other kinds.
    """
    kinds = {
        file: kind
        for file in files
        if (kind := recording_kind(file)) and not (label_kind(file) or is_our_picture(file))
    }
    series: dict[str, list[Path]] = {}
    alone = {file for file, kind in kinds.items() if kind != "dicom"}
    if len(alone) < len(kinds):
        from atb_keras.io.dicom import dicom_series

        series, single = dicom_series([file for file in kinds if file not in alone], reading)
        alone.update(single)
    pictures = [file for file, kind in kinds.items() if kind in ("images", "tiff")]
    if len(pictures) > 1 and reading.images != "stills":
        from atb_keras.io.images import image_runs

        series |= image_runs(pictures, reading)
    alone.difference_update(*series.values())
    return series, [file for file in kinds if file in alone]


def series_files(folder: Path, reading: Reading) -> tuple[list[Path], int]:
    """Return the files of the series in `folder` that `reading` names, or of its only one, and how many it has."""
    series, alone = group_files(next(visible_files(folder)), reading)
    if series:
        return series[choose_name(folder, list(series), reading.series, "series", "--series")], len(series)
    if len(alone) == 1:
        return alone, 1
    if alone:
        raise AtbError(f"{folder}: holds {len(alone)} recordings, not one series; name one, or try --images frames")
    raise AtbError(f"{folder}: holds no videos, DICOM files, images or arrays; check the path")


def counted_slots(numbers: Array) -> tuple[Array, tuple[str, ...]]:
    """Return each file's place in time, in frames, given its number; and a note if the numbers show gaps."""
    steps = np.diff(numbers)
    usual = np.median(steps) if len(steps) else 0
    if usual > 0 and (steps > 0).all() and not (steps % usual).any() and (missing := int((steps / usual - 1).sum())):
        return (numbers - numbers[0]) / usual, (f"by the files' numbers, {missing} of the frames are missing",)
    return np.arange(len(numbers), dtype=float), ()
