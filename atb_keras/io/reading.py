"""What the user says about a recording, and the limits on what is read."""

import math
from dataclasses import dataclass
from pathlib import Path

from atb_keras.errors import AtbError
from atb_keras.io.corpora import CORPORA

MAX_SIDE = 4096
MAX_FRAMES = 2_000_000
# For formats that can only be read whole.
MAX_BYTES = 8 << 30


@dataclass(frozen=True)
class Reading:
    """What the user says about a recording, over what its file says. Results keep it, to open the video again."""

    fps: float | None = None
    mm_per_pixel: float | None = None
    corpus: str | None = None  # a name in `corpora.CORPORA`
    time_axis: int | None = None  # of an array
    slice: int | None = None  # from 0
    series: str | None = None  # among the DICOM series or runs of numbered images in a folder, or in a TIFF file
    dataset: str | None = None  # in an HDF5, MAT or NPZ file
    images: str | None = None  # whether numbered images are "frames" or "stills"

    def __post_init__(self) -> None:
        for name in ("fps", "mm_per_pixel"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise AtbError(f"{name} is {value}; give a number above 0")
        for name, choices in (("corpus", list(CORPORA)), ("images", ["frames", "stills"])):
            if (value := getattr(self, name)) not in (None, *choices):
                raise AtbError(f"{name} is {value!r}; give {' or '.join(choices)}")


def check_limits(name: str | Path, frames: int, width: int, height: int) -> None:
    """Refuse a recording by the size that its header claims, before any pixel is read."""
    if max(width, height) > MAX_SIDE:
        raise AtbError(
            f"{name}: frames of {width} × {height} pixels are past the limit of {MAX_SIDE} a side; scale them down"
        )
    if frames > MAX_FRAMES:
        raise AtbError(f"{name}: {frames:,} frames are past the limit of {MAX_FRAMES:,}; split the recording")


def check_whole(name: str | Path, byte_count: int) -> None:
    """Refuse data that must be read whole if it would not fit in memory."""
    if byte_count > MAX_BYTES:
        raise AtbError(
            f"{name}: unpacks to {byte_count / 2**30:,.0f} GiB, past the limit of {MAX_BYTES >> 30} for this format; "
            "split it, or save it as .npy or HDF5"
        )


def choose_slice(name: str | Path, count: int, reading: Reading, kind: str = "slices") -> int:
    """Return which of `count` slices to read."""
    if count == 1:
        return 0
    if reading.slice is None or not 0 <= reading.slice < count:
        raise AtbError(f"{name}: holds {count} {kind}; choose the midsagittal one with --slice (0 to {count - 1})")
    return reading.slice


def choose_name(name: str | Path, found: list[str], wanted: str | None, kind: str, option: str) -> str:
    """Return the series or array that the user named, or the only one."""
    if wanted in found:
        return str(wanted)
    if wanted is None and len(found) == 1:
        return found[0]
    listing = ", ".join(found[:12]) + (", ..." if len(found) > 12 else "")
    cause = f"holds several {kind}" if wanted is None else f"has no {wanted!r} among its {kind}"
    raise AtbError(f"{name}: {cause} ({listing}); choose one with {option}")
