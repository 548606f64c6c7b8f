"""A buzzing voice for the sample, good enough to tell its phones apart by ear and in a spectrogram."""

import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.phantom.speech import VOWELS, Interval

RATE = 16000
FORMANTS_HZ = {
    "aa": (730, 1090, 2440),
    "ah": (600, 1200, 2400),
    "iy": (270, 2290, 3010),
    "uw": (300, 870, 2240),
    "l": (380, 1000, 2700),
    "m": (250, 1100, 2200),
}
# The share of a voiceless phone that is silent closure, and the pitch of the hiss that follows.
HISSES = {"p": (0.75, 900), "t": (0.7, 4000), "k": (0.7, 2000), "s": (0.0, 6000)}


def voice(phones: list[Interval]) -> Array:
    """Return the sound of the sample's phones, at `RATE` samples a second."""
    times = np.arange(round(phones[-1][1] * RATE)) / RATE
    pitch = 115 + 15 * np.cos(times)
    pulses = np.diff(np.floor(np.cumsum(pitch) / RATE), prepend=0)
    noise = np.random.default_rng(0).standard_normal(len(times))
    sound = 2e-4 * noise
    for start, end, label in phones:
        if label in FORMANTS_HZ:
            source, peaks, width_hz, level = pulses, np.array(FORMANTS_HZ[label]), 60, 0.12 if label in VOWELS else 0.04
        elif label in HISSES:
            closure, peak = HISSES[label]
            source, peaks, width_hz, level = noise, np.array([peak]), 900, 0.03
            start += closure * (end - start)
        else:
            continue
        span = slice(round(start * RATE), round(end * RATE))
        count = len(source[span])
        if count > 1:
            distance = (np.fft.rfftfreq(count, 1 / RATE)[:, None] - peaks) / width_hz
            gain = (1 / (1 + 1j * distance) ** 2 * peaks[0] / peaks).sum(axis=1)
            wave = np.fft.irfft(np.fft.rfft(source[span]) * gain, count)
            sound[span] += level * wave / (wave.std() + 1e-9) * np.hanning(count) ** 0.25
    return np.clip(sound, -1, 1).astype(np.float32)
