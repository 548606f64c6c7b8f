"""Recordings that are many files in one folder: DICOM series and runs of numbered images."""

from collections.abc import Sequence
from pathlib import Path

from atb_keras.errors import AtbError
from atb_keras.io.kinds import label_kind, recording_kind, visible_files
from atb_keras.io.reading import Reading, choose_name


def group_series(files: Sequence[Path], reading: Reading) -> dict[str, list[Path]]:
    """Return the series among one folder's files, by the names that `--series` takes. Other files stand alone."""
    kinds = {file: recording_kind(file) for file in files}
    series: dict[str, list[Path]] = {}
    if slices := [file for file, kind in kinds.items() if kind == "dicom"]:
        from atb_keras.io.dicom import dicom_series

        series |= dicom_series(slices)
    pictures = [file for file, kind in kinds.items() if kind in ("images", "tiff")]
    if len(pictures) > 1 and reading.images != "stills":
        from atb_keras.io.images import image_runs

        series |= image_runs(pictures, reading)
    return series


def series_files(folder: Path, reading: Reading) -> tuple[list[Path], int]:
    """Return the files of the series in `folder` that `reading` names, or of its only one, and how many it has."""
    series = group_series([file for file in next(visible_files(folder)) if not label_kind(file)], reading)
    if not series:
        raise AtbError(
            f"{folder}: holds no DICOM series and no run of numbered frames; "
            "name a file in it, or give --images frames if its images are one recording"
        )
    return series[choose_name(folder, list(series), reading.series, "series", "--series")], len(series)
