"""A recording's sound as a WAV file that exists only in the ranges asked for."""

import struct
from pathlib import Path

import numpy as np

from atb_keras.io.audio import read_sound

SAMPLE_BYTES = 2
HEADER = struct.Struct("<4sI8sIHHIIHH4sI")
MAX_SAMPLES = (2**32 - HEADER.size) // SAMPLE_BYTES


class Wave:
    """16-bit mono sound that starts with the first frame and ends with the last, so a player's clock is the video's."""

    def __init__(self, path: Path, duration_s: float, offset_s: float = 0.0) -> None:
        self._path, self._offset_s = path, offset_s
        self._rate = rate = read_sound(path, 0, 0).rate
        data = min(round(duration_s * rate), MAX_SAMPLES) * SAMPLE_BYTES
        self.size = HEADER.size + data
        pcm_mono = (16, 1, 1, rate, rate * SAMPLE_BYTES, SAMPLE_BYTES, 8 * SAMPLE_BYTES)
        self._header = HEADER.pack(b"RIFF", self.size - 8, b"WAVEfmt ", *pcm_mono, b"data", data)

    def read(self, start: int, stop: int) -> bytes:
        """Return a range of the file's bytes."""
        begin, end = max(start - HEADER.size, 0), max(min(stop, self.size) - HEADER.size, 0)
        first, last = begin // SAMPLE_BYTES, -(-end // SAMPLE_BYTES)
        samples = read_sound(self._path, first / self._rate, last / self._rate, self._offset_s).samples
        data = np.round(samples * 32768).clip(-32768, 32767).astype("<i2").tobytes()
        return self._header[start:stop] + data[begin % SAMPLE_BYTES :][: end - begin]
