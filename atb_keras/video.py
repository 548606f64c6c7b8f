"""`Video`: a recording's frames, read as they are needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from atb_keras.geometry.curve import Array


def frame_times(count: int, fps: float | None) -> Array:
    """Return the times of evenly spaced frames; NaN if the rate is unknown."""
    return np.arange(count) / (fps or np.nan)


def frame_rate(times: Array) -> float | None:
    """Return the mean frames a second, or None if the times do not tell."""
    span = times[-1] - times[0] if len(times) else np.nan
    return float((len(times) - 1) / span) if span > 0 else None


@dataclass(frozen=True, eq=False)
class Video:
    """Grey frames as a player shows them, with tissue bright. A still is a video of one frame.

    `read(start, stop)` yields those frames one by one, each (height, width) of any real type.
    Every call reads on its own, so several threads may call it at once.
    """

    read: Callable[[int, int], Iterator[Array]]
    times: Array  # (frames,) seconds from the first frame; NaN if unknown
    size: tuple[int, int]  # (width, height)
    mm_per_pixel: tuple[float, float] | None = None  # along (x, y)
    path: Path | None = None
    notes: tuple[str, ...] = ()  # what the user should know about how the file was read

    @classmethod
    def from_array(cls, frames: Array, fps: float | None = None, mm_per_pixel: float | None = None) -> Self:
        """Wrap real frames of shape (frames, height, width)."""
        count, height, width = frames.shape
        spacing = (mm_per_pixel, mm_per_pixel) if mm_per_pixel else None
        return cls(lambda start, stop: iter(frames[start:stop]), frame_times(count, fps), (width, height), spacing)

    def __len__(self) -> int:
        return len(self.times)

    def __iter__(self) -> Iterator[Array]:
        return self.read(0, len(self))

    @property
    def fps(self) -> float | None:
        """The mean frames a second, if known."""
        return frame_rate(self.times)

    @property
    def aspect(self) -> float:
        """A pixel's width over its height."""
        return self.mm_per_pixel[0] / self.mm_per_pixel[1] if self.mm_per_pixel else 1.0

    @property
    def name(self) -> str:
        """What messages call this video."""
        return str(self.path or "the array")

    def frames(self, start: int = 0, stop: int | None = None) -> Array:
        """Return a range of frames as one (frames, height, width) array."""
        return np.stack(list(self.read(start, len(self) if stop is None else min(stop, len(self)))))
