"""TIFF stacks and stills, through tifffile."""

import logging
import math
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.pixels import each_frame, grey, inverted, turned
from atb_keras.io.reading import Reading, check_limits, choose_name
from atb_keras.io.stacks import Stack, Take, mapped, stack_video
from atb_keras.video import Video

# It logs damage and reads on; the checks here report it instead.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

MM_PER_UNIT = {"m": 1000, "cm": 10, "mm": 1, "um": 0.001, "µm": 0.001, "micron": 0.001, "\\u00B5m": 0.001}
SECONDS_PER_UNIT = {"s": 1, "sec": 1, "ms": 0.001, "msec": 0.001}
# Resolutions that describe a screen or a printer, and not the subject.
PRINT_DPI = (3, 72, 96, 100, 120, 144, 150, 200, 300, 600)
# The transform of (x, y) that each value of the Orientation tag asks for, from 1.
ORIENTATIONS = [np.diag(signs)[::order] for order in (1, -1) for signs in ((1, 1), (-1, 1), (-1, -1), (1, -1))]
ORIENTATIONS[5], ORIENTATIONS[7] = ORIENTATIONS[7], ORIENTATIONS[5]


def load_tiff(path: Path, reading: Reading) -> Video:
    """Open a stack or a still."""
    with tifffile.TiffFile(path) as file:
        first: Any = file.pages.first
        check_limits(path, (file.imagej_metadata or {}).get("images", 1), first.imagewidth, first.imagelength)
        stack = _stack(path, file, reading)
        orientation = first.tags.valueof("Orientation", 1)
        palette = first.colormap if first.photometric == tifffile.PHOTOMETRIC.PALETTE else None
    video = stack_video(stack, reading, path)
    # ImageJ stores its display's look-up table as a palette, but the values themselves are the measurement.
    if palette is not None and not file.is_imagej:
        video = each_frame(video, grey(palette.T, colour=True).take)
    if first.photometric == tifffile.PHOTOMETRIC.MINISWHITE and not file.is_imagej:
        video = inverted(video)
    return turned(video, ORIENTATIONS[orientation - 1]) if 1 < orientation <= len(ORIENTATIONS) else video


def _stack(path: Path, file: Any, reading: Reading) -> Stack:
    check_complete(path, file)
    series = file.series
    # Pages that were appended one at a time each count as a series.
    if len(series) > 1 and all((one.shape, len(one)) == (series[0].keyframe.shape, 1) for one in series):
        chosen, pages = series[0], [one.keyframe for one in series]
        shape, axes = (len(series), *chosen.shape), "I" + chosen.axes
        take = _page_reader(file, pages, shape)
    else:
        names = [str(number) for number in range(len(series))]
        chosen = series[int(choose_name(path, names, reading.series, "series", "--series")) if series[1:] else 0]
        shape, axes = chosen.shape, chosen.axes
        if chosen.dataoffset is None:
            take = _page_reader(file, list(chosen), shape)
        elif chosen.dataoffset + chosen.nbytes > path.stat().st_size:
            raise _truncated(path)
        else:
            take = mapped(lambda: path.open("rb"), shape, chosen.dtype.newbyteorder(file.byteorder), chosen.dataoffset)
    stack = Stack(shape, take, axes.index("T") if "T" in axes else None, likely_time_axis=0)
    if "S" in axes and shape[axes.index("S")] == 2:  # grey, and how opaque it is
        stack = replace(
            stack, shape=tuple(1 if axis == "S" else length for axis, length in zip(axes, shape, strict=True))
        )
    elif "S" in axes and shape[axes.index("S")] <= 4:
        stack = replace(stack, colour_axis=axes.index("S"))
    fps, mm_per_pixel = _ome_scales(file) if file.is_ome else _scales(file)
    return replace(stack, fps=fps, mm_per_step=[mm_per_pixel.get(axis) for axis in axes])


def _truncated(path: Path) -> AtbError:
    return AtbError(f"{path}: truncated: the file ends before its last page does; copy or export it again")


def check_complete(path: Path, file: Any) -> None:
    """Refuse a file whose chain of pages, or whose last page's data, leads past its end."""
    last = file.pages[len(file.pages) - 1]
    file.filehandle.seek(file.pages.next_page_offset)
    ends = [start + count for start, count in zip(last.dataoffsets, last.databytecounts, strict=True)]
    if file.filehandle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize) or max(ends) > path.stat().st_size:
        raise _truncated(path)
    promised = (file.imagej_metadata or {}).get("images", 1)
    if len(file.pages) == 1 and not last.compression - 1 and promised * last.nbytes > path.stat().st_size:
        raise _truncated(path)


def _page_reader(file: Any, pages: list[Any], shape: tuple[int, ...]) -> Take:
    """Return the `take` of pages that are compressed or lie apart. The file is open only while it reads."""
    outer = next(axis for axis in range(len(shape) + 1) if math.prod(shape[:axis]) == len(pages))
    numbers, lock = np.arange(len(pages)).reshape(shape[:outer]), threading.Lock()

    def take(index: tuple[slice, ...]) -> Array:
        wanted = numbers[index[:outer]]
        with lock:
            file.filehandle.open()
            try:
                parts = [
                    pages[page].asarray(maxworkers=1).reshape(shape[outer:])[index[outer:]].copy()
                    for page in wanted.flat
                ]
            finally:
                file.filehandle.close()
        return np.reshape(parts, (*wanted.shape, *parts[0].shape))

    return take


def _scales(file: Any) -> tuple[float | None, dict[str, float]]:
    """Return the frame rate and the millimetres a pixel by axis, from ImageJ's description or the plain tags."""
    described, page = file.imagej_metadata or {}, file.pages.first
    step = described.get("finterval", 0) * SECONDS_PER_UNIT.get(described.get("tunit", "sec"), 0)
    fps = 1 / step if step > 0 else described.get("fps")
    mm = MM_PER_UNIT.get(described.get("unit", ""))
    if page.resolutionunit == tifffile.RESUNIT.CENTIMETER and round(page.resolution[0] * 2.54) not in PRINT_DPI:
        mm = mm or 10
    known = mm and "XResolution" in page.tags and all(page.resolution)
    return fps, {axis: mm / density for axis, density in zip("XY", page.resolution, strict=True)} if known else {}


def _ome_scales(file: Any) -> tuple[float | None, dict[str, float]]:
    image = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]
    pixels = (image[0] if isinstance(image, list) else image)["Pixels"]
    step = pixels.get("TimeIncrement", 0) * SECONDS_PER_UNIT.get(pixels.get("TimeIncrementUnit", "s"), 0)
    return 1 / step if step > 0 else None, {
        axis: pixels.get(f"PhysicalSize{axis}", 0) * MM_PER_UNIT.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"), 0)
        for axis in "XY"
    }
