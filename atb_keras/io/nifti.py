"""NIfTI, through nibabel. The first axis runs across the frame and the second down it."""

import gzip
import math
import tempfile
import weakref
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

import nibabel

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.pixels import grey
from atb_keras.io.reading import Reading, check_whole
from atb_keras.io.stacks import Stack, check_shape, mapped, stack_video
from atb_keras.video import Video

MM_PER_UNIT = {"meter": 1000, "mm": 1, "micron": 0.001, "unknown": 1}
SECONDS_PER_UNIT = {"sec": 1, "msec": 1e-3, "usec": 1e-6}
# A step between frames without a unit is believed only in the unit that puts it in this range, in seconds.
USUAL_STEP = (0.002, 0.5)


def load_nifti(path: Path, reading: Reading) -> Video:
    """Open a `.nii` or `.nii.gz` file."""
    image: Any = nibabel.load(path)
    data, header = image.dataobj, image.header
    shape = tuple(map(int, data.shape))
    check_shape(path, shape)
    end = data.offset + math.prod(shape) * data.dtype.itemsize
    unpacked = _unpacked(path, end) if path.suffix.lower() == ".gz" else None
    if (unpacked.tell() if unpacked else path.stat().st_size) < end:
        raise AtbError(f"{path}: truncated: the file ends before its {shape} voxels do; copy or export it again")
    stored = mapped(lambda: nullcontext(unpacked) if unpacked else path.open("rb"), shape, data.dtype, data.offset, "F")

    def take(index: tuple[slice, ...]) -> Array:
        block = stored(index)
        return block if (data.slope, data.inter) == (1, 0) else grey(block) * float(data.slope) + float(data.inter)

    if unpacked:
        weakref.finalize(take, unpacked.close)
    # Steps are stored in single precision: 2.9, not 2.9000000953674316.
    steps, (space_unit, time_unit) = [float(str(step)) for step in header.get_zooms()], header.get_xyzt_units()
    unset = space_unit == "unknown" and set(steps[:2]) == {1}
    timed = len(shape) > 3 and shape[3] > 1
    fps, notes = _rate(steps[3], time_unit) if timed and reading.time_axis in (None, 3, 3 - len(shape)) else (None, ())
    spacing = [] if unset else [step * MM_PER_UNIT[space_unit] for step in steps[:3]]
    stack = Stack(
        shape, take, 3 if timed else None, x_first=True, mm_per_step=spacing, fps=fps, is_volume=True, notes=notes
    )
    return stack_video(stack, reading, path)


def _unpacked(path: Path, end: int) -> IO[bytes]:
    """Return the content in a temporary file, since a gzip stream cannot seek."""
    check_whole(path, end)
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        with gzip.open(path) as packed:
            while copy.tell() <= end and (chunk := packed.read(1 << 22)):
                copy.write(chunk)
        copy.flush()
    except BaseException:
        copy.close()
        raise
    return copy


def _rate(step: float, unit: str) -> tuple[float | None, tuple[str, ...]]:
    if unit in SECONDS_PER_UNIT:
        seconds = step * SECONDS_PER_UNIT[unit]
        return (1 / seconds if step != 1 and seconds > 0 else None), ()  # writers put 1 for "not set"
    for guess in ("sec", "msec"):
        if USUAL_STEP[0] < (seconds := step * SECONDS_PER_UNIT[guess]) < USUAL_STEP[1]:
            return 1 / seconds, (
                f"the header's time step has no unit and was read as {step:g} {guess}; --fps overrides it",
            )
    return None, ()
