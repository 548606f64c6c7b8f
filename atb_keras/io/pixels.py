"""From pixels as they are stored to grey frames with tissue bright."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.io.reading import check_limits
from atb_keras.video import Video

LUMA_OF_RGB = np.array([0.299, 0.587, 0.114], np.float32)


def grey(pixels: Array, colour: bool = False) -> Array:
    """Return contiguous uint8, uint16, int16 or finite float32. With `colour`, the last axis is RGB or RGBA."""
    if pixels.dtype.names:  # how MATLAB stores complex numbers, and NIfTI colours
        parts = [pixels[name].astype(np.float32) for name in pixels.dtype.names]
        pixels, colour = (np.hypot(*parts), colour) if len(parts) == 2 else (np.stack(parts, axis=-1), True)
    if pixels.dtype.kind == "c":
        pixels = np.abs(pixels)
    if colour and pixels.dtype == np.uint8:
        rows = np.ascontiguousarray(pixels).reshape(-1, *pixels.shape[-2:])
        return cv2.cvtColor(rows, cv2.COLOR_RGB2GRAY).reshape(pixels.shape[:-1])
    if colour:
        pixels = pixels[..., :3] @ LUMA_OF_RGB
    if (kind := pixels.dtype.str[1:]) in ("u1", "u2", "i2"):
        return np.ascontiguousarray(pixels, kind)
    return np.nan_to_num(pixels.astype(np.float32, order="C"), copy=False, posinf=0, neginf=0)


def each_frame(video: Video, change: Callable[[Array], Array]) -> Video:
    """Return the video with `change` made to every frame as it is read."""
    return replace(video, read=lambda start, stop: map(change, video.read(start, stop)))


def inverted(video: Video) -> Video:
    """Return a negative with tissue bright and air at zero, however little of its type's range it uses."""
    samples = np.stack([video.frames(frame, frame + 1) for frame in (0, len(video) // 2, len(video) - 1)])
    low, high = np.percentile(samples, [1, 99])
    air = np.float32(samples[samples <= high + 0.2 * (high - low)].max())  # stray bright pixels are not air
    return each_frame(video, lambda frame: np.maximum(air - frame, 0))


def stretched(video: Video, aspect: float) -> Video:
    """Return the video with square pixels, given a stored pixel's width over its height. The height is kept."""
    size = (max(round(video.size[0] * aspect), 1), video.size[1])
    if size == video.size:
        return video
    check_limits(video.name, len(video), *size)
    method = cv2.INTER_CUBIC if aspect > 1 else cv2.INTER_AREA
    return replace(each_frame(video, lambda frame: cv2.resize(frame, size, interpolation=method)), size=size)


def turned(video: Video, matrix: Array) -> Video:
    """Return the video under the quarter turns and mirrors nearest to a (2, 2) transform of (x, y)."""
    swap = abs(matrix[0, 1]) > abs(matrix[0, 0])
    across, down = (-1 if value < 0 else 1 for value in (matrix[:, ::-1] if swap else matrix).diagonal())
    if (swap, across, down) == (False, 1, 1):
        return video
    shown = each_frame(video, lambda frame: np.ascontiguousarray((frame.T if swap else frame)[::down, ::across]))
    if not swap:
        return shown
    return replace(shown, size=video.size[::-1], mm_per_pixel=video.mm_per_pixel and video.mm_per_pixel[::-1])
