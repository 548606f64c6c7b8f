"""Contact, read from the image. Contours stay a pixel or so apart at a closure, but the dark air between them goes."""

from collections.abc import Iterator, Mapping
from itertools import islice

import cv2
import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.measures.constrictions import PLACES, Gap
from atb_keras.measures.outlines import unit

# What one frame says of one place. A closure is a run of frames that may all be closed and of which one surely is,
# so that noise does not break it up.
MAYBE, SURELY = 1, 2
# Five lines cross each gap, side by side, and reach into the tissue at both ends. In shares of the head's size:
SIDEWAYS = np.linspace(-0.04, 0.04, 5)
INTO_TISSUE = 0.04
WIDEST_CONTACT = 0.11
# A line's samples lie at these shares of half the gap, plus these shares of `INTO_TISSUE`. The middle five span the
# gap and little more, because the bone of the palate is as dark as air.
ACROSS_GAP = np.array([-1, -1, -1, -1, -0.5, 0, 0.5, 1, 1, 1, 1])
BEYOND_GAP = np.array([-1, -0.7, -0.4, -0.15, -0.07, 0, 0.07, 0.15, 0.4, 0.7, 1])
SAMPLES, TISSUE_SAMPLES = len(ACROSS_GAP), 4
MAYBE_FILL, SURE_FILL = 0.74, 0.78
# The lips are read on an upright grid around their gap, whatever its width. Its rows, and the air that a closure may
# hold, in shares of the head's size: lips that touch keep a seam, because they are round and the slice is thick.
SEAM_STEP = 0.01
SEAM = (SIDEWAYS + 1j * SEAM_STEP * np.arange(-8, 9)[:, None]).ravel()
MAYBE_AIR, SURE_AIR = 0.022, 0.018
# A seam that is darker than this share of the lips shows air, however thin it is.
DARKEST_SEAM = 0.5
# The points of the tongue, from under its tip to its middle, that show how bright tissue is.
TONGUE_POINTS = np.arange(2, 22)
PROBES = len(PLACES) * len(SIDEWAYS) * SAMPLES + len(SEAM) + len(TONGUE_POINTS)
# Tissue that has just moved into the slice glows, and makes a seam look dark. So it counts as no brighter than the
# tongue, though never as less than a share of what it is. The lips lie nearer to the coil, and may be brighter.
LEAST_TISSUE, LEAST_LIPS, BRIGHTEST_LIPS = 0.7, 0.85, 1.3
# What is dimmer than this, beside the tongue, is no lip: the contours lie in air.
DIMMEST_LIPS = 0.5
# OpenCV samples images of at most 32,767 rows. The second limit bounds the memory that large frames take.
MAX_ROWS, MAX_PIXELS = 32_000, 4_000_000


def probe_points(gaps: Mapping[str, Gap], tongue: Array, size: float) -> Array:
    """Return where to sample each frame: places × lines × samples points, the lips' `SEAM`, and inside `tongue`."""
    probes = []
    for gap in gaps.values():
        across = unit(gap.inner - gap.outer)
        across = np.where(gap.width > 0.005 * size, across, -1j * unit(gap.along))
        line = gap.width[:, None, None] / 2 * ACROSS_GAP + INTO_TISSUE * size * BEYOND_GAP
        probes.append(gap.centre[:, None, None] + across[:, None, None] * (line + 1j * size * SIDEWAYS[:, None]))
    seam = gaps["bilabial"].centre[:, None] + size * SEAM
    inside = (tongue - 1j * INTO_TISSUE * size * unit(np.gradient(tongue, axis=1)))[:, TONGUE_POINTS]
    return np.hstack([*(probe.reshape(len(probe), -1) for probe in probes), seam, inside])


def sample_frames(frames: Iterator[Array], x: Array, y: Array, size: tuple[int, int]) -> Array:
    """Take one frame for each row of `x` and `y`, and return its brightness at those pixels; NaN outside the frame."""
    width, height = size
    inside = (np.abs(x - (width - 1) / 2) <= width / 2) & (np.abs(y - (height - 1) / 2) <= height / 2)
    x, y = np.fmin(np.fmax(x, 0), width - 1), np.fmin(np.fmax(y, 0), height - 1)
    values = np.full(x.shape, np.nan, np.float32)
    step = max(min(MAX_ROWS // height, MAX_PIXELS // (width * height)), 1)
    for start in range(0, len(x), step):
        if not (taken := list(islice(frames, min(step, len(x) - start)))):
            break
        rows, tops = slice(start, start + len(taken)), height * np.arange(len(taken), dtype=np.float32)[:, None]
        values[rows] = cv2.remap(np.concatenate(taken, dtype=np.float32), x[rows], y[rows] + tops, cv2.INTER_LINEAR)
    return np.where(inside, values, np.nan)


def read_contact(values: Array, widths: Array, size: float) -> tuple[Array, Array]:
    """Return each place's evidence (0, `MAYBE`, `SURELY` or NaN) and its mean intensity, both shaped as `widths`."""
    probes, seam, inside = np.hsplit(values, [-len(SEAM) - len(TONGUE_POINTS), -len(TONGUE_POINTS)])
    tongue = np.median(inside, axis=1)
    lines = np.moveaxis(probes.reshape(*widths.shape, len(SIDEWAYS), SAMPLES), (3, 2), (0, 1)).copy()
    air = _air(seam.T.reshape(-1, len(SIDEWAYS), len(seam)), tongue)
    evidence = np.column_stack(
        [_graded(-air, -MAYBE_AIR, -SURE_AIR), _graded(_fill(lines[..., 1:], tongue), MAYBE_FILL, SURE_FILL)]
    )
    return evidence * (widths <= WIDEST_CONTACT * size), lines[TISSUE_SAMPLES:-TISSUE_SAMPLES].mean(axis=(0, 1))


def closures(evidence: Array) -> Array:
    """Return which frames and places are closed, from the evidence of consecutive frames."""
    possible = evidence >= MAYBE
    runs = np.cumsum(~possible, axis=0) * len(PLACES) + np.arange(len(PLACES))
    return possible & np.isin(runs, runs[evidence == SURELY])


def _air(seam: Array, tongue: Array) -> Array:
    """Return how thick a layer of air would take away the signal that is missing between the lips.

    `seam` is (rows, lines, frames). Blur and the pixel grid spread a thin gap's darkness, but keep its sum. Where
    the air itself shows, the result is infinite.
    """
    ridge = seam.max(axis=1)
    # Only a dip counts: each row is held against the dimmer of the brightest rows above and below it.
    lips = np.minimum(np.maximum.accumulate(ridge), np.maximum.accumulate(ridge[::-1])[::-1])
    tissue = np.maximum(np.fmin(lips, BRIGHTEST_LIPS * tongue), LEAST_LIPS * lips)
    tissue = np.fmax(tissue, np.fmax(DIMMEST_LIPS * tongue, 1e-30))
    shares = np.minimum(ridge / tissue, 1)
    return np.where(shares.min(axis=0) < DARKEST_SEAM, np.inf, SEAM_STEP * (1 - shares).sum(axis=0))


def _fill(lines: Array, tongue: Array) -> Array:
    """Return the darkest point of each gap's brightest line, as a share of the tissue at that line's ends.

    `lines` is (samples, lines, frames, places). Unlike `_air`, this needs no bright tissue deep on both sides.
    """
    first, last = (np.maximum(end.max(axis=0), 0) for end in (lines[:TISSUE_SAMPLES], lines[-TISSUE_SAMPLES:]))
    ends = np.maximum(np.sqrt(first) * np.sqrt(last), 1e-30)
    tissue = np.maximum(np.fmin(ends, tongue[:, None]), LEAST_TISSUE * ends)
    return (lines[TISSUE_SAMPLES - 1 : 1 - TISSUE_SAMPLES].min(axis=0) / tissue).max(axis=0)


def _graded(closeness: Array, maybe: float, surely: float) -> Array:
    return np.select([closeness >= surely, closeness >= maybe, closeness < maybe], [SURELY, MAYBE, 0], np.nan)
