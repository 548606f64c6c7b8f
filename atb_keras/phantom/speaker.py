"""What differs from one synthetic speaker to the next.

Every head is first drawn on one plan, in millimetres from the top-left corner of a USC-TIMIT frame, facing left.
`Speaker.place` then bends the whole plan smoothly, so what touches there still touches and nothing comes to cross.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from atb_keras.geometry.curve import Array

FIELD_MM = 197.2
# Places that move on their own between speakers: nose, lips, chin, palate, velum, nasal roof, pharynx, the floor of
# the mouth, larynx, brainstem and spine.
ANCHORS = np.array([30, 48, 52, 90, 140, 100, 145, 95, 135, 175, 185]) + 1j * np.array(
    [40, 78, 122, 60, 65, 10, 105, 138, 150, 30, 120]
)
ANCHOR_REACH_MM = 27
NECK_Y = 135


@dataclass(frozen=True, eq=False)
class Speaker:
    """Lengths are millimetres more than the plan has, and factors multiply it. The defaults are the sample's."""

    nose: float = 0
    lip_fullness: float = 0
    lip_thickness: float = 1  # of the lower lip, on its inner side
    lip_length: float = 0  # of the upper lip
    overjet: float = 0  # the lower jaw set back
    tooth_notch: float = 1.5  # how far the outline rises between the upper lip and the gum
    dome: float = 0
    velum_length: float = 1
    velum_thickness: float = 1
    velum_droop: float = 0  # how much farther forward a lowered velum hangs
    velum_sag: float = 0  # how much lower a raised velum meets the wall
    pharynx_depth: float = 0
    adenoid: float = 0
    tongue_bulk: float = 0
    dip_depth: float = 0
    dip_width: float = -1
    double_chin: float = 0
    larynx_drop: float = 0
    arytenoid: float = 7  # how far it stands out from the rear wall
    epiglottis_height: float = 15
    epiglottis_gap: float = 3.5
    epiglottis_thickness: float = 4.8
    neck_thickness: float = 0
    neck_slope: float = 0
    jaw_range: float = 1
    resected: bool = False
    zoom: complex = 1  # with the head's tilt as its angle
    stretch: float = 1  # height over depth
    shift: complex = 0
    bends: Array = field(default_factory=lambda: np.zeros(len(ANCHORS), complex))

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        """Draw a speaker from a range somewhat wider than adults span."""
        between = rng.uniform
        return cls(
            nose=between(-5, 6),
            lip_fullness=between(-2, 3.5),
            lip_thickness=between(-1, 3.5),
            lip_length=between(-3, 2),
            overjet=between(-2, 4),
            tooth_notch=between(0, 5),
            dome=between(-4, 6),
            velum_length=between(0.78, 1.15),
            velum_thickness=between(0.75, 1.45),
            velum_droop=between(-2, 11),
            velum_sag=between(-2, 9),
            pharynx_depth=between(-3, 6),
            adenoid=between(-3, 7),
            tongue_bulk=between(-2, 6),
            dip_depth=between(-7, 6),
            dip_width=between(-3, 3),
            double_chin=between(-5, 10),
            larynx_drop=between(-6, 14),
            arytenoid=between(1, 10),
            epiglottis_height=between(12, 23) if rng.random() < 0.75 else between(3, 8),
            epiglottis_gap=between(1.5, 7),
            epiglottis_thickness=between(4, 7),
            neck_thickness=between(-2, 10),
            neck_slope=between(-0.3, 0.4),
            jaw_range=between(0.6, 1.4),
            zoom=between(0.88, 1.1) * np.exp(1j * np.radians(between(-11, 11))),
            stretch=between(0.92, 1.1),
            shift=between(-7, 7) + 1j * between(-8, 10),
            bends=between(-4.5, 4.5, (len(ANCHORS), 2)) @ [1, 1j],
        )

    def place(self, points: Array, size: int) -> Array:
        """Move complex points of the plan to (points, 2) pixels of a frame that is `size` wide."""
        points = points + np.exp(-0.5 * np.square(np.abs(points[:, None] - ANCHORS) / ANCHOR_REACH_MM)) @ self.bends
        points = points + self.neck_slope * 8 * np.logaddexp(0, (points.imag - NECK_Y) / 8)
        middle = FIELD_MM / 2 * (1 + 1j)
        x, y = (points - middle).real, (points - middle).imag
        points = (x + 1j * y * self.stretch) * self.zoom + middle + self.shift
        return np.column_stack([points.real, points.imag]) * size / FIELD_MM - 0.5
