"""How bright each tissue is in a T1-weighted slice, and the canvas that they are painted on."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.phantom.speaker import Speaker

CIRCLE = np.exp(2j * np.pi * np.arange(20) / 20)
FULL_SIGNAL = 200  # the grey level of a signal of 1, which leaves room for brighter fat


@dataclass(frozen=True)
class Tissues:
    """Each tissue's signal, with fat near 1, and what the slice happens to cut. The defaults are the sample's."""

    muscle: float = 0.6
    tongue: float = 0.62
    lip: float = 0.78
    fat: float = 0.92
    marrow: float = 0.75
    bone: float = 0.2
    cortex: float = 0.5  # of the mandible, which a thick slice blurs
    socket: float = 0.25  # how much shows of the gum and bone that fill the dip behind the lower lip
    gland: float = 0.7  # of the velum and the palate
    wall: float = 0.7
    septum: float = 0.5
    turbinates: float = 0.6
    disc: float = 0.6
    brain: float = 0.5
    fluid: float = 0.3
    sphenoid: float = 0.05
    forehead: float = 0.1  # how much shows of all that lies outside the three rings
    fat_mm: float = 4
    wall_mm: float = 4
    palate_mm: float = 2.5  # the soft lining under the bone
    mandible_mm: float = 5
    mottle: float = 0.07
    softness_mm: float = 1  # of the borders between tissues

    @classmethod
    def random(cls, rng: np.random.Generator, evenness: float) -> Self:
        """Draw a contrast. The more even the scanner, the more often it is strong and shows the whole head."""
        between = rng.uniform
        muscle = between(0.45, 0.7) - evenness * between(0, 0.22)
        return cls(
            muscle=muscle,
            tongue=muscle * between(0.95, 1.4),
            lip=muscle * between(0.95, 1.6),
            fat=between(0.7, 1.2),
            marrow=between(0.3, 1),
            bone=between(0.02, 0.25 - 0.13 * evenness),
            cortex=between(0.02, 0.15) + (1 - evenness) * between(0, 0.5),
            socket=between(0, 1),
            gland=muscle * between(0.85, 1.6),
            wall=muscle * between(0.8, 1.4),
            septum=muscle * (between(0.5, 1.2) if rng.random() < 0.65 else between(0, 0.3)),
            turbinates=muscle * between(0.1, 1.3),
            disc=between(0.15, 0.7),
            brain=between(0.35, 0.7),
            fluid=between(0.04, 0.25),
            sphenoid=between(0.3, 0.9) if rng.random() < 0.3 else 0.03,
            forehead=1 if rng.random() < 0.3 + evenness else between(0, 0.5),
            fat_mm=between(2, 8),
            wall_mm=between(2.5, 6.5),
            palate_mm=between(1, 4),
            mandible_mm=between(4, 7.5),
            mottle=between(0.03, 0.13),
            softness_mm=between(0.3, 1.4),
        )


@dataclass(frozen=True, eq=False)
class Canvas:
    """A square picture that is painted in the plan's millimetres."""

    speaker: Speaker
    pixels: Array

    def copy(self) -> Self:
        """Return a canvas with the same picture."""
        return replace(self, pixels=self.pixels.copy())

    def fill(self, ring: Array, signal: float) -> None:
        """Paint the inside of a ring."""
        cv2.fillPoly(self.pixels, [self._vertices(ring)], signal * FULL_SIGNAL, cv2.LINE_AA, shift=4)

    def stroke(self, curve: Array, width_mm: float, signal: float) -> None:
        """Paint a band along a curve."""
        across = 0.5j * width_mm * np.sign(np.gradient(curve))
        self.fill(np.concatenate([curve + across, (curve - across)[::-1]]), signal)

    def oval(self, centre: complex, across: float, down: float, signal: float, lean: float = 0) -> None:
        """Paint an ellipse with these half axes, turned clockwise by `lean` radians."""
        self.fill(centre + (across * CIRCLE.real + 1j * down * CIRCLE.imag) * np.exp(1j * lean), signal)

    def _vertices(self, points: Array) -> Array:
        return np.round(16 * self.speaker.place(points, len(self.pixels))).astype(np.int32)
