"""A video's frames as bytes for the screen, a block at a time."""

import threading
from collections.abc import Iterator
from itertools import islice

import numpy as np

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.video import Video

BLOCK_PIXELS = 1 << 20
MAX_BLOCK_FRAMES = 32
KEPT_READERS = 3
SAMPLED_FRAMES = 3
TISSUE_PERCENTILE = 99
# A scan's first frames can be several times as bright as the rest. They are dimmed to this much above the usual.
BRIGHTEST = 1.15


class Pictures:
    """Reads blocks in any order. A block that follows the last one goes on from there, without seeking."""

    def __init__(self, video: Video) -> None:
        self._video = video
        self._readers: dict[int, Iterator[Array]] = {}  # by the frame that each yields next
        self._lock = threading.Lock()
        self.block_frames = int(np.clip(BLOCK_PIXELS // np.prod(video.size), 1, MAX_BLOCK_FRAMES))
        sampled = np.unique(np.linspace(0, len(video) - 1, SAMPLED_FRAMES + 2)[1:-1].astype(int))
        frames = np.concatenate([video.frames(frame, frame + 1) for frame in sampled])
        values = frames[np.isfinite(frames)].astype(np.float32) if np.isfinite(frames).any() else np.zeros(1)
        low, tissue, high = np.percentile(values, [0.1, TISSUE_PERCENTILE, 99.9])
        # Bytes keep their scale. Other types leave room above the tissue, but none for a few hot pixels.
        black, top = (0.0, 255.0) if frames.dtype == np.uint8 else (low, high + (high - low) / 4)
        self._black = float(black)
        self._gain = 255 / ((top - self._black) or 1)
        #: The byte that the page shows as white until the user sets the contrast.
        self.white = float((tissue - self._black) * self._gain) or 255.0

    def block(self, start: int) -> Array:
        """Return the (frames, height, width) bytes of the block that begins at frame `start`."""
        stop = min(start + self.block_frames, len(self._video))
        with self._lock:
            reader = self._readers.pop(start, None)
        reader = reader or self._video.read(start, len(self._video))
        frames = np.array(list(islice(reader, stop - start)))
        if len(frames) < stop - start:
            raise AtbError(f"{self._video.name}: frame {start + len(frames)} cannot be read; copy the video again")
        with self._lock:
            self._readers = dict([*self._readers.items(), (stop, reader)][-KEPT_READERS:])
        levels = np.nan_to_num((frames.astype(np.float32) - self._black) * self._gain, posinf=255, neginf=0)
        tissue = np.percentile(levels[:, ::2, ::2], TISSUE_PERCENTILE, axis=(1, 2), keepdims=True)
        levels /= np.maximum(tissue / (BRIGHTEST * self.white), 1)
        return levels.clip(0, 255).round().astype(np.uint8)
