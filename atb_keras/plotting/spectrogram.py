"""A wide-band spectrogram, as phoneticians read it."""

from pathlib import Path

import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.io.audio import read_sound

TOP_HZ, ROWS, COLUMNS = 8000, 200, 2400
WINDOW_S = 0.008
RANGE_DB = 50
PRE_EMPHASIS = 0.95
PIECE_S = 30


def spectrogram(path: Path, start: float, stop: float, offset: float = 0.0) -> Array:
    """Return (`ROWS`, `COLUMNS`) levels in dB below the loudest, from 0 Hz to `TOP_HZ`. Memory is bounded."""
    centres = start + (np.arange(COLUMNS) + 0.5) / COLUMNS * (stop - start)
    frequencies = (np.arange(ROWS) + 0.5) / ROWS * TOP_HZ
    pieces = []
    for times in np.array_split(centres, min(int((stop - start) / PIECE_S) + 1, COLUMNS)):
        sound = read_sound(path, times[0] - WINDOW_S, times[-1] + WINDOW_S, offset)
        lags = np.arange(round(WINDOW_S * sound.rate))
        index = np.round((times[:, None] - WINDOW_S / 2 - sound.start) * sound.rate).astype(int) + lags
        windows = (sound.samples[index] - PRE_EMPHASIS * sound.samples[index - 1]) * np.hanning(len(lags))
        waves = np.exp(-2j * np.pi * np.outer(lags / sound.rate, frequencies)) * (frequencies < sound.rate / 2)
        pieces.append(np.abs(windows @ waves))
    levels = 20 * np.log10(np.concatenate(pieces).T + 1e-9)
    return np.maximum(levels - levels.max(), -RANGE_DB)
