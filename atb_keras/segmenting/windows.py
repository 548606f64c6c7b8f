"""Cut a recording into windows of a few seconds, so that memory does not grow with its length."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from math import ceil

import cv2
import numpy as np

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.geometry.view import scaling
from atb_keras.video import Video

WINDOW_S = 8.0
WINDOW_FRAMES = (64, 384)
WINDOW_PIXELS = 8_000_000
# Large frames are shrunk by a whole factor to about this side as they are read. A small head still fills the view.
SHRUNK_SIDE = 300
# Windows start at multiples of this, which keeps a network that pools over time in step from one to the next.
ALIGNMENT = 8


@dataclass(frozen=True, eq=False)
class Window:
    """The frames numbered `span`, which are `frames[own]`, with some of their neighbours on either side."""

    frames: Array  # (frames, height, width), shrunk
    own: slice
    span: slice
    shrinking: Array  # (2, 3) from the video's pixels to those of `frames`

    def sample(self, count: int) -> Array:
        """Return the indices in `frames` of up to `count` of the window's own frames, evenly spread."""
        length = self.own.stop - self.own.start
        count = min(count, length)
        return self.own.start + (2 * np.arange(count) + 1) * length // (2 * count)


def windows(video: Video, margin: int) -> Iterator[Window]:
    """Read `video` once, and yield windows of about equal length with up to `margin` more frames at each end."""
    factor = max(round(max(video.size) / SHRUNK_SIDE), 1)
    size = (max(video.size[0] // factor, 1), max(video.size[1] // factor, 1))
    shrinking = scaling(size[0] / video.size[0], size[1] / video.size[1])
    longest = np.clip(min(WINDOW_S * (video.fps or 25), WINDOW_PIXELS / (size[0] * size[1])), *WINDOW_FRAMES)
    starts = np.linspace(0, len(video), ceil(len(video) / longest), endpoint=False) // ALIGNMENT * ALIGNMENT

    stream = (resized(frame, size) for frame in video)
    held: list[Array] = []
    read = 0
    for start, stop in pairwise([*map(int, starts), len(video)]):
        first, last = max(start - margin, 0), min(stop + margin, len(video))
        held = held[len(held) - (read - first) :] + list(islice(stream, last - read))
        if len(held) < last - first:
            raise AtbError(f"{video.name}: ends after frame {first + len(held)} of {len(video)}; copy it again")
        read = last
        yield Window(np.stack(held), slice(start - first, stop - first), slice(start, stop), shrinking)


def resized(frame: Array, size: tuple[int, int]) -> Array:
    """Return `frame` averaged down to (width, height), in a type that OpenCV works on."""
    if frame.dtype != np.uint8:
        frame = frame.astype(np.float32)
    return frame if frame.shape[::-1] == size else cv2.resize(frame, size, interpolation=cv2.INTER_AREA)
