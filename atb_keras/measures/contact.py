"""Contact, read from the image. Contours stay a pixel or so apart at a closure, but the dark air between them goes."""

from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.measures.constrictions import PLACES, Gap
from atb_keras.measures.outlines import unit

# Five lines cross each gap, side by side, and reach into the tissue at both ends. In shares of the head's size:
SIDEWAYS = np.linspace(-0.04, 0.04, 5)
INTO_TISSUE = 0.04
WIDEST_CONTACT = 0.11
# A line's samples lie at these shares of half the gap, plus these shares of `INTO_TISSUE`. The middle five span the
# gap and little more, because the bone of the palate is as dark as air.
ACROSS_GAP = np.array([-1, -1, -1, -1, -0.5, 0, 0.5, 1, 1, 1, 1])
BEYOND_GAP = np.array([-1, -0.7, -0.4, -0.15, -0.07, 0, 0.07, 0.15, 0.4, 0.7, 1])
SAMPLES, TISSUE_SAMPLES = len(ACROSS_GAP), 4
# The points of the tongue, from under its tip to its middle, that show how bright tissue is.
TONGUE_POINTS = np.arange(2, 22)
PROBES = len(PLACES) * len(SIDEWAYS) * SAMPLES + len(TONGUE_POINTS)
# A gap's fill is the darkest point of its brightest line, as a share of the tissue at that line's ends. A closure is
# a run of frames that all pass the lower level and of which one passes the higher, so that noise does not break it up.
# Lips that only rest on each other keep a seam, so their lower level is lower.
SURE_FILL = 0.78
LEAST_FILL = np.array([0.67 if place == "bilabial" else 0.74 for place in PLACES])
# Lips that have just moved into the slice glow, and make their seam look dark. So tissue counts as no brighter than
# the tongue, though never as less than this share of what it is.
LEAST_TISSUE = 0.7
# OpenCV samples images of at most 32,767 rows. The second limit bounds the memory that large frames take.
MAX_ROWS, MAX_PIXELS = 32_000, 4_000_000


def probe_points(gaps: list[Gap], tongue: Array, size: float) -> Array:
    """Return where to sample the image: places × lines × samples points a frame, then some inside `tongue`."""
    probes = []
    for gap in gaps:
        across = unit(gap.inner - gap.outer)
        across = np.where(gap.width > 0.005 * size, across, -1j * unit(gap.along))
        line = gap.width[:, None, None] / 2 * ACROSS_GAP + INTO_TISSUE * size * BEYOND_GAP
        probes.append(gap.centre[:, None, None] + across[:, None, None] * (line + 1j * size * SIDEWAYS[:, None]))
    inside = (tongue - 1j * INTO_TISSUE * size * unit(np.gradient(tongue, axis=1)))[:, TONGUE_POINTS]
    return np.hstack([*(probe.reshape(len(probe), -1) for probe in probes), inside])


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
    """Return each place's fill and its mean intensity, both (frames, places) as `widths`."""
    probes, tongue = np.hsplit(values, [PROBES - len(TONGUE_POINTS)])
    lines = np.moveaxis(probes.reshape(*widths.shape, len(SIDEWAYS), SAMPLES), (3, 2), (0, 1)).copy()
    ends = np.sqrt(np.maximum(lines[:TISSUE_SAMPLES].max(axis=0) * lines[-TISSUE_SAMPLES:].max(axis=0), 1e-30))
    tissue = np.maximum(np.fmin(ends, np.median(tongue, axis=1)[:, None]), LEAST_TISSUE * ends)
    fill = (lines[TISSUE_SAMPLES - 1 : 1 - TISSUE_SAMPLES].min(axis=0) / tissue).max(axis=0)
    middle = lines[TISSUE_SAMPLES:-TISSUE_SAMPLES].mean(axis=(0, 1))
    return fill * (widths <= WIDEST_CONTACT * size), middle


def closures(fill: Array) -> Array:
    """Return which frames and places are closed, from the fill of consecutive frames."""
    possible = fill >= LEAST_FILL
    runs = np.cumsum(~possible, axis=0) * len(PLACES) + np.arange(len(PLACES))
    return possible & np.isin(runs, runs[fill >= SURE_FILL])
