"""Write `<stem>.contours.csv` and `<stem>.landmarks.csv`.

A long recording has tens of millions of rows, so they are put together from tables of ready texts, a block at a time.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np

from atb_keras.anatomy import CONTOURS, LANDMARKS
from atb_keras.geometry.curve import Array
from atb_keras.geometry.curves import Curves, ramps
from atb_keras.io.atomic import atomic_path
from atb_keras.io.exports import usable
from atb_keras.tracks import Tracks

CONTOUR_COLUMNS = ("frame", "time", "contour", "point", "x", "y")
LANDMARK_COLUMNS = ("frame", "time", "landmark", "x", "y")
# Few enough frames that their rows stay in the processor's cache.
BLOCK_FRAMES = 64


@contextmanager
def tables_writer(contours_path: Path, landmarks_path: Path) -> Iterator[Callable[[Tracks], None]]:
    """Yield a function that appends a block of frames to the table of contours and the table of landmarks."""
    with (
        atomic_path(contours_path) as first,
        atomic_path(landmarks_path) as second,
        first.open("wb") as contours,
        second.open("wb") as landmarks,
    ):
        contours.write(",".join(CONTOUR_COLUMNS).encode() + b"\n")
        landmarks.write(",".join(LANDMARK_COLUMNS).encode() + b"\n")
        written = 0

        def append(tracks: Tracks) -> None:
            nonlocal written
            tracks = usable(tracks)
            curves = Curves.concatenate([tracks.contours[name] for name in CONTOURS])
            by_frame = np.arange(len(curves)).reshape(len(CONTOURS), -1).T
            for start in range(0, len(tracks), BLOCK_FRAMES):
                block = slice(start, start + BLOCK_FRAMES)
                stamps = _stamps(written + start, tracks.times[block])
                contours.write(_contour_rows(stamps, curves.take(by_frame[block].ravel())))
                landmarks.write(_rows([_leads(stamps, LANDMARKS)], tracks.landmarks[block].reshape(-1, 2)))
            written += len(tracks)

        yield append


def _stamps(first: int, times: Array) -> list[bytes]:
    """Return `frame,time,` for each frame."""
    return [(b"%d,%.6f," % pair).replace(b"nan", b"") for pair in enumerate(times.tolist(), first)]


def _leads(stamps: list[bytes], names: Sequence[str]) -> Array:
    """Return `frame,time,name,` for each name in each frame."""
    return np.strings.add(np.array(stamps)[:, None], [f"{name},".encode() for name in names]).ravel()


def _contour_rows(stamps: list[bytes], curves: Curves) -> bytes:
    """Return a row for each point, and one with no point for each empty contour."""
    counts = np.maximum(curves.counts, 1)
    points, positions = curves.points, ramps(counts)
    if not curves.counts.all():
        known = np.repeat(curves.counts > 0, counts)
        points = np.full((len(known), 2), np.nan, np.float32)
        points[known] = curves.points
        positions[~known] = -1
    numbers = _counting(b"%d,", int(counts.max()), b",")
    return _rows([np.repeat(_leads(stamps, CONTOURS), counts), numbers.take(positions)], points)


def _rows(columns: list[Array], points: Array) -> bytes:
    """Return lines of these texts followed by x and y. NumPy pads texts with zero bytes, which are dropped."""
    known = np.isfinite(points)
    scaled = np.rint(np.where(known, points, 0) * np.float32(1000)).astype(np.int32)
    whole = np.abs(scaled) // 1000
    fraction = np.where(known, np.abs(scaled) - whole * 1000, -1)
    reach = int(whole.max()) + 1
    wholes = _counting(b"%d", reach)
    if scaled.min() < 0:
        wholes = np.concatenate([wholes[:-1], _counting(b"-%d", reach)])
    x, y = wholes.take(np.where(known, whole + reach * (scaled < 0), -1)).T
    x_part, y_part = _counting(b".%03d", 1000).take(fraction).T
    texts = [*columns, x, x_part, np.array(b","), y, y_part, np.array(b"\n")]
    table = np.empty(len(points), [("", text.dtype) for text in texts])
    for field, text in zip(table.dtype.names or (), texts, strict=True):
        table[field] = text
    return table.tobytes().translate(None, b"\0")


@lru_cache
def _counting(pattern: bytes, count: int, blank: bytes = b"") -> Array:
    """Return the texts of the numbers below `count`, and then the text for no number."""
    return np.array([*(pattern % number for number in range(count)), blank])
