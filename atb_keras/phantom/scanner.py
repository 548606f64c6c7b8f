"""What a scanner does to the picture of the tissues: coil shading, blur, streaks and noise."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.phantom.speaker import FIELD_MM


@dataclass(frozen=True)
class Scanner:
    """The defaults resemble USC-TIMIT: a surface coil before the face, and a spiral readout."""

    coil: complex = 45 + 88j  # where the signal is strongest, in millimetres
    coil_reach_mm: float = 72
    coil_floor: float = 0.14  # the share of the signal that is left far from the coil
    blur_mm: float = 1.15
    ringing: float = 0.35
    haze: float = 0.06  # the share of the signal that is smeared widely, into the air too
    streaks: float = 0.012
    noise: float = 0.022
    gamma: float = 1
    white: float = 1.0  # the signal that saturates

    @classmethod
    def random(cls, rng: np.random.Generator, evenness: float) -> Self:
        """Draw a scanner: at `evenness` 0 a noisy surface coil, at 1 a head coil with a sharp and clean image."""
        between = rng.uniform
        return cls(
            coil=between(25, 80) + 1j * between(55, 130),
            coil_reach_mm=between(50, 95),
            coil_floor=between(0.04, 0.15) + evenness * between(0.6, 0.85),
            blur_mm=between(0.2, 0.9) + (1 - evenness) * between(0.2, 1.1),
            ringing=between(0, 0.6),
            haze=between(0, 0.22 - 0.1 * evenness),
            streaks=between(0, 0.03) * (1.1 - evenness),
            noise=between(0.004, 0.025) + (1 - evenness) * between(0, 0.03),
            gamma=np.exp(between(-0.3, 0.25)),
            white=between(0.7, 1.15),
        )

    def shading(self, size: int) -> Array:
        """Return the coil's sensitivity at each pixel."""
        y, x = (np.mgrid[:size, :size] + 0.5) * FIELD_MM / size
        near = 1 / (1 + (np.abs(x + 1j * y - self.coil) / self.coil_reach_mm) ** 4)
        return (self.coil_floor + (1 - self.coil_floor) * near).astype(np.float32)

    def acquire(self, signal: Array, size: int, rng: np.random.Generator) -> Array:
        """Turn a finely painted, shaded picture into one 8-bit frame."""
        sigma = self.blur_mm * len(signal) / FIELD_MM
        sharp, soft = (cv2.GaussianBlur(signal, (0, 0), width) for width in (sigma, 2 * sigma))
        image = cv2.resize(sharp + self.ringing * (sharp - soft), (size, size), interpolation=cv2.INTER_AREA)
        image += self.haze * (cv2.GaussianBlur(image, (0, 0), size / 25) - image)
        # An undersampled spiral leaves arcs about the frame's centre.
        arcs = rng.standard_normal((14, 48), np.float32)
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
        image += self.streaks * cv2.warpPolar(arcs, (size, size), (size / 2, size / 2), 0.75 * size, flags)
        real, imaginary = self.noise * rng.standard_normal((2, size, size), np.float32)
        magnitude = np.hypot(image + real, imaginary)
        return np.round(255 * np.minimum(magnitude / self.white, 1) ** self.gamma).astype(np.uint8)
