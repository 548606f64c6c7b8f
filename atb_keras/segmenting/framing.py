"""From a window's frames to a network's input. Training and segmenting share every step."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.geometry.view import VIEW_SIZE, compose, invert, scaling
from atb_keras.segmenting.contract import Contract
from atb_keras.segmenting.windows import Window, resized

# These percentiles of the mean frame become 0 and 1. Rows of noise and stray bright pixels do not move them.
BLACK_PERCENTILE, WHITE_PERCENTILE = 2, 98
BRIGHTEST = 2.0
MEAN_FRAMES = 96
# A frame that correlates less than this with its window's mean shows something else, or nothing.
LEAST_LIKENESS = 0.3
# A scan's first frames glow until the tissue's signal settles. None stays brighter than this, against the usual frame.
MOST_GLOW = 1.1


def warp(frames: Sequence[Array] | Array, view: Array) -> Array:
    """Return (frames, 72, 72) float32 in the standard view, zero outside the image."""
    height, width = frames[0].shape
    zooms = np.hypot(*view[:, :2])
    size = (width, height)
    if zooms.min() < 0.75:  # interpolation alone would skip pixels and keep all their noise
        size = tuple(np.maximum(np.round(np.minimum(zooms, 1) * size), 1).astype(int).tolist())
        view = compose(view, invert(scaling(size[0] / width, size[1] / height)))
    warped = np.empty((len(frames), VIEW_SIZE, VIEW_SIZE), np.float32)
    for start in range(0, len(frames), 4):  # four channels take little longer than one
        stacked = cv2.merge([resized(frame, size) for frame in frames[start : start + 4]]).astype(np.float32)
        cv2.split(cv2.warpAffine(stacked, view, (VIEW_SIZE, VIEW_SIZE)), list(warped[start : start + 4]))
    return warped


def normalise(frames: Array, reference: Array, inside: Array) -> None:
    """Scale warped `frames` in place by the brightness of the image `reference` where `inside` marks it."""
    values = np.sort(reference[inside]) if inside.any() else np.zeros(1, np.float32)
    black, white = (values[len(values) * share // 100] for share in (BLACK_PERCENTILE, WHITE_PERCENTILE))
    if black != 0:
        frames -= black
    frames *= inside * np.float32(1 / (white - black) if white > black else 0)
    np.clip(frames, 0, BRIGHTEST, out=frames)


def inside_image(shape: tuple[int, ...], view: Array) -> Array:
    """Return which pixels of the standard view show an image of (height, width)."""
    return warp([np.ones(shape, np.float32)], view)[0] > 0.5


@dataclass(frozen=True, eq=False)
class Framed:
    """A window in the standard view."""

    frames: Array  # (frames, 72, 72), tissue about 1
    mean: Array  # (72, 72)
    blank: Array  # (frames,) which frames do not show the head

    def inputs(self, indices: Array, contract: Contract, fps: float | None) -> Array:
        """Return (indices, 72, 72, channels) for a network. A frame stands in for neighbours that it lacks."""
        planes = []
        for hop in contract.hops(fps):
            neighbours = np.clip(indices + hop, 0, len(self.frames) - 1)
            planes.append(np.where(self.blank[neighbours], indices, neighbours).tolist())
        stacked = np.empty((len(indices), VIEW_SIZE, VIEW_SIZE, contract.channels), np.float32)
        mean = [self.mean] * contract.clip_mean
        for target, chosen in zip(stacked, zip(*planes, strict=True), strict=True):
            cv2.merge([self.frames[index] for index in chosen] + mean, target)
        return stacked


def frame_window(window: Window, view: Array) -> Framed:
    """Bring a window into the standard view. `view` starts from the video's own pixels."""
    view = compose(view, invert(window.shrinking))
    frames = warp(window.frames, view)
    inside = inside_image(window.frames.shape[1:], view)
    pixels = frames[:, 4:-4:3, 4:-4:3][:, inside[4:-4:3, 4:-4:3]]
    blank = unlike_the_rest(pixels)
    shown = np.flatnonzero(~blank[window.own]) + window.own.start
    sample = shown[:: len(shown) // MEAN_FRAMES + 1] if len(shown) else window.sample(1)
    _dim_glow(frames, pixels, sample)
    normalise(frames, frames[sample].mean(axis=0), inside)
    return Framed(frames, frames[sample].mean(axis=0), blank)


def _dim_glow(frames: Array, pixels: Array, usual: Array) -> None:
    """Dim in place the frames whose (frames, pixels) are much brighter than those of the frames numbered `usual`."""
    if pixels.size:
        typical = pixels[usual].mean(axis=0)
        black = typical.min()
        light = np.minimum(pixels - black, 3 * np.ptp(typical)).mean(axis=1)  # a few very bright pixels are no glow
        most = MOST_GLOW * np.median(light[usual])
        for frame in np.flatnonzero((light > most) & (most > 0)):
            frames[frame] = black + (frames[frame] - black) * (most / light[frame])


def unlike_the_rest(pixels: Array) -> Array:
    """Return which of (frames, pixels) are flat, or do not resemble the others."""
    if not pixels.size:
        return np.ones(len(pixels), bool)
    # Capping each frame keeps a few very bright pixels from deciding its correlation.
    rank = pixels.shape[1] * 9 // 10
    shapes = np.minimum(pixels, np.partition(pixels, rank, axis=1)[:, rank, None], dtype=float)
    flat = np.ptp(shapes, axis=1) <= 1e-4 * np.abs(shapes).max(axis=1)
    shapes = shapes - shapes.mean(axis=1, keepdims=True)
    shapes /= np.where(flat, np.inf, np.linalg.norm(shapes, axis=1))[:, None]
    typical = shapes.sum(axis=0)
    return (shapes * typical).sum(axis=1) <= LEAST_LIKENESS * np.linalg.norm(typical)
