"""Stills, through Pillow, and runs of numbered images."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageFile, ImageOps

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.pixels import grey
from atb_keras.io.reading import MAX_SIDE, Reading, check_limits
from atb_keras.io.series import counted_slots
from atb_keras.io.videos import open_file
from atb_keras.video import Video

FORMATS = ("PNG", "JPEG", "BMP", "PPM", "WEBP")
# Frames of one recording correlate more than this as thumbnails, and different heads less.
ALIKE = 0.9
THUMBNAIL = (24, 24)
# A few images whose numbers lie further apart than this are chosen frames, not a recording.
MAX_STEP = 10
NUMBER = re.compile(r"([0-9]+)")


def load_image(path: Path, reading: Reading) -> Video:
    """Open a still, turned as its EXIF data says."""
    with _opened(path) as image:
        check_limits(path, 1, *image.size)
        if image.format != "MPO" and getattr(image, "n_frames", 1) > 1:
            raise AtbError(f"{path}: an animated {image.format} is not read; export it as a video or a TIFF stack")
        deep_colour = image.format == "PNG" and image.mode != "I;16" and "16" in str(image.tile[0][3])
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        if deep_colour:  # Pillow would keep only the high bytes, where 12-bit data has next to nothing
            frame = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH)
        else:
            frame = grey(np.asarray(image if image.mode[0] in "IF" else image.convert("L")))
    return replace(Video.from_array(frame[None]), path=path)


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as image:
            yield image
    except Image.DecompressionBombError as error:
        raise AtbError(f"{path}: the image is past the limit of {MAX_SIDE} pixels a side; scale it down") from error


def image_runs(files: Sequence[Path], reading: Reading) -> dict[str, list[Path]]:
    """Return the runs of images that are one recording, each by its name with `#` for the number that counts."""
    families: dict[str, list[Path]] = {}
    for file in files:
        families.setdefault(NUMBER.sub("0", file.name).casefold(), []).append(file)
    runs: dict[str, list[Path]] = {}
    for family in (family for family in families.values() if len(family) > 1):
        place = _counter(family)
        for file in family:
            parts = NUMBER.split(file.stem)
            parts[place] = "#"
            runs.setdefault("".join(parts) + file.suffix.lower(), []).append(file)
    forced = reading.images == "frames"
    return {name: run for name, run in runs.items() if len(run) > 1 and (forced or _is_recording(run))}


def _counter(family: Sequence[Path]) -> int:
    """Return which part of the names counts frames: the last number that varies, unless it only picks a slice."""
    columns = zip(*(NUMBER.split(file.stem) for file in family), strict=True)
    variety = {place: len(set(column)) for place, column in enumerate(columns) if place % 2}
    varying = [place for place, count in variety.items() if count > 4] or [p for p, n in variety.items() if n > 1]
    return varying[-1] if varying else 0


def _numbers(run: Sequence[Path]) -> Array:
    place = _counter(run)
    return np.array([int(NUMBER.split(file.stem)[place]) if place else 0 for file in run], float)


def _is_recording(run: list[Path]) -> bool:
    """Return whether the numbers count evenly and neighbours are single pictures of the same scene."""
    steps = np.diff(_numbers(run))
    usual = np.median(steps)
    if np.mean(np.abs(steps - usual) <= 0.1 * usual) < 0.5 or not 0 < usual <= (MAX_STEP if len(run) < 8 else np.inf):
        return False
    likeness = []
    for start in np.unique(np.linspace(0, len(run) - 2, 5).astype(int)):
        with suppress(AtbError):  # a damaged frame is reported when the recording is read
            pair = [open_file(file, Reading()) for file in run[start : start + 2]]
            if max(map(len, pair)) > 1 or pair[0].size != pair[1].size:
                likeness.append(0.0)
            elif np.ptp(thumbnails := [_thumbnail(video) for video in pair], axis=1).all():
                likeness.append(np.corrcoef(thumbnails)[0, 1])
    return not likeness or bool(np.median(likeness) > ALIKE)


def _thumbnail(video: Video) -> Array:
    frame = video.frames()[0].astype(np.float32)
    frame = np.minimum(frame, np.percentile(frame, 99))
    return cv2.resize(frame, THUMBNAIL, interpolation=cv2.INTER_AREA).ravel()


def load_run(folder: Path, run: Sequence[Path], reading: Reading) -> Video:
    """Open numbered images as one video. Where numbers are missing, times given by `--fps` skip as well."""
    first = open_file(run[0], Reading(slice=reading.slice))
    check_limits(folder, len(run), *first.size)

    def read(start: int, stop: int) -> Iterator[Array]:
        for file in run[start:stop]:
            still = open_file(file, Reading(slice=reading.slice))
            if len(still) > 1 or still.size != first.size:
                raise AtbError(
                    f"{file}: not one frame of the same size as {run[0].name}; move it, or give --images stills"
                )
            yield from still

    slots, notes = counted_slots(_numbers(run))
    times = slots / (reading.fps or np.nan)
    notes += (f"{len(run)} numbered images were read as one recording; --images stills takes each alone",)
    return Video(read, times, first.size, first.mm_per_pixel, folder, notes)
