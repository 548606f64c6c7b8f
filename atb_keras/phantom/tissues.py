"""Paint the tissues in and around the three rings, as a T1-weighted slice shows them."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.geometry.masks import coverage
from atb_keras.phantom.outlines import STEPS, TONGUE_CENTRE, Outlines, knots, spline, with_jaw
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


class Painter:
    """Paints one head: what never moves once, and the rest for each pose."""

    def __init__(self, speaker: Speaker, tissues: Tissues, rest: Outlines, size: int, rng: np.random.Generator):
        self.speaker, self.tissues, self.size = speaker, tissues, size
        self.back, self.nose, beyond = self._canvas(tissues.muscle), self._canvas(tissues.septum), self._canvas(0)
        _paint_neck(self.back, tissues, rest, rng)
        _paint_skull(self.back, tissues, rng)
        _paint_nose(self.nose, tissues, rest, rng)
        brow = knots(66, 12, 61, 4, 59, -10, 61, -35, 75, -90, 130, -90, 150, 20, 138, 33, 124, 35, 90, 25)
        beyond.fill(brow, tissues.forehead)
        self.beyond = beyond.pixels / np.float32(FULL_SIGNAL)
        grains = [rng.standard_normal((cells, cells), np.float32) for cells in (12, 28, 56)]
        mottle = sum(cv2.resize(grain, (size, size), interpolation=cv2.INTER_CUBIC) for grain in grains)
        self.gain = (1 + 0.6 * tissues.mottle * mottle) / FULL_SIGNAL
        self.fibres = 1 + tissues.mottle * rng.normal(0, 1.3, 9)
        self.tongue_fat = rng.uniform(0.05, 0.5)

    def paint(self, shape: Outlines) -> Array:
        """Return the signal of the head in one pose."""
        c1, c2, c3 = (
            coverage(self.speaker.place(ring, self.size), (self.size, self.size)) / np.float32(255)
            for ring in shape.rings.values()
        )
        behind = c3 + self.beyond * np.maximum(1 - c1 - c3, 0)
        return self.gain * (c1 * self._upper(shape) + c2 * self._lower(shape) + behind * self.back.pixels)

    def _canvas(self, signal: float) -> Canvas:
        return Canvas(self.speaker, np.full((self.size, self.size), round(signal * FULL_SIGNAL), np.uint8))

    def _upper(self, shape: Outlines) -> Array:
        canvas, tissues = self.nose.copy(), self.tissues
        canvas.stroke(shape.velum, 3, tissues.gland)
        canvas.fill(shape.velum, tissues.gland)
        midline = (shape.velum[5:45] + shape.velum[-6:-46:-1]) / 2
        canvas.stroke(midline, 2, (tissues.gland + 0.8 * tissues.muscle) / 2)
        canvas.stroke(shape.face[5 * STEPS : -STEPS], tissues.fat_mm + 2, (tissues.fat + tissues.lip) / 2)
        canvas.oval(shape.landmarks[0] + 5 - 6j, 2, 4, (tissues.muscle + tissues.lip) / 2)
        return canvas.pixels

    def _lower(self, shape: Outlines) -> Array:
        tissues, chin, tongue = self.tissues, shape.chin, shape.tongue
        canvas = self._canvas(tissues.muscle)
        base, hyoid = chin[-1], tongue[-1] - 9 + 7j
        spine = base + 5 + 5j  # of the mandible, from which the genioglossus fans out
        canvas.fill(np.append(tongue, [hyoid, spine]), tissues.tongue)
        marbled = tissues.tongue + self.tongue_fat * (tissues.fat - tissues.tongue)
        for end, fibre in zip(tongue[35:-2:8], self.fibres, strict=False):
            canvas.stroke(spine + (end - spine) * np.array([0.1, 0.85]), 4, tissues.tongue * fibre)
        canvas.stroke(spine + 0.84 * (tongue[30:-8] - spine), 7, marbled)
        canvas.stroke(tongue[15:], 4, (tissues.tongue + tissues.gland) / 2)
        canvas.oval(spine + 5 - 3j, 8, 4, 0.85 * tissues.muscle, -0.4)
        canvas.stroke(np.array([spine + 3j, hyoid - 3j]), 2, (marbled + tissues.fat) / 2)
        canvas.stroke(np.array([spine + 9j, hyoid + 2j]), 3, 0.8 * tissues.muscle)

        canvas.fill(np.append(chin[6 * STEPS :], base + 14j), tissues.lip)
        canvas.stroke(chin[: 4 * STEPS + 1], 1.4 * tissues.fat_mm, 0.85 * tissues.fat)
        canvas.stroke(chin[4 * STEPS : 9 * STEPS + 1], 2 * tissues.fat_mm + 2, tissues.fat)
        canvas.stroke(chin[9 * STEPS : 13 * STEPS], tissues.fat_mm + 2, (tissues.fat + tissues.lip) / 2)
        mandible = with_jaw(knots(66 + self.speaker.overjet, 116), shape.jaw_turn)[0]
        canvas.oval(mandible, tissues.mandible_mm + 1, 11, tissues.cortex, -0.35)
        canvas.oval(mandible - 0.5, tissues.mandible_mm - 1.5, 8.5, tissues.marrow, -0.35)

        canvas.oval(hyoid + 6 + 6j, 4, 8, 0.8 * tissues.fat, 0.2)
        canvas.oval(hyoid, 3.5, 5, tissues.bone + 0.1, -0.5)
        canvas.oval(hyoid, 1.8, 3.2, tissues.marrow, -0.5)
        canvas.stroke(shape.throat[:24], 4, tissues.wall)
        canvas.stroke(shape.throat[26:38] - 5, 2, 0.5 * tissues.muscle)
        if self.speaker.resected:
            flap = np.append(tongue[14:62], TONGUE_CENTRE - 10 - 4j)
            canvas.stroke(flap[:-1], 3, 0.3 * tissues.tongue)
            canvas.fill(flap, 0.3 * tissues.tongue)
            canvas.oval(TONGUE_CENTRE + 4j, 14, 6, 1.2 * tissues.fat, -0.3)
        return canvas.pixels


def _paint_neck(canvas: Canvas, tissues: Tissues, rest: Outlines, rng: np.random.Generator) -> None:
    """Paint the pharyngeal wall, the spine with its cord, and the nape."""
    between = rng.uniform
    heights = np.arange(45, 270, 5.0)
    straight = np.delete(rest.wall, np.s_[10 * STEPS : 15 * STEPS])
    front = np.interp(heights, straight.imag, straight.real) + tissues.wall_mm + 1j * heights
    front += 7 * np.clip((heights - rest.landmarks[-1].imag) / 25, 0, 1)  # the gullet lies in between
    depth, canal, nape = between(14, 19), between(13, 18), between(62, 85)
    canvas.stroke(front + nape, 3 * tissues.fat_mm + 4, tissues.fat)
    canvas.stroke(front + nape + 45, 80, 0)
    canvas.stroke(front + depth + 1 + canal / 2, canal, tissues.fluid)
    canvas.stroke(front + depth + 1 + canal / 2, 0.5 * canal, tissues.brain)
    canvas.stroke(rest.wall[4 * STEPS :], 2 * tissues.wall_mm, tissues.wall)
    canvas.stroke(front[3:] + depth / 2 + 0.5, depth + 2, tissues.bone + 0.05)

    axis, pitch = between(92, 104), between(15, 19.5)
    marrow = tissues.marrow * between(0.55, 1)
    for level in axis + pitch * np.arange(9):
        top = level - (pitch - 3 if level > axis else 33)
        ys = np.array([top, (top + level) / 2, level - 3])
        body = np.interp(ys, heights, front.real) + 1j * ys + depth / 2 + 1
        canvas.stroke(body + (0 if level > axis else np.array([3, 1.5, 0])), depth - 3.5, marrow)
        canvas.oval(body[-1] + 3j, depth / 2 - 1, 1.4, tissues.disc, between(-0.1, 0.2))
        process = body[-1] + depth / 2 + canal + 11 - 3j
        canvas.oval(process + 2 + 8j, 11, 2.5, 0.8 * tissues.fat, 0.4)
        canvas.oval(process, 10, 4.5, tissues.bone, 0.4)
        canvas.oval(process, 7.5, 2.3, marrow, 0.4)
    atlas = np.interp(axis - 29, heights, front.real) + 2.5 + 1j * (axis - 29)
    canvas.oval(atlas, 4, 6.5, tissues.bone)
    canvas.oval(atlas, 2, 4, marrow)


def _paint_skull(canvas: Canvas, tissues: Tissues, rng: np.random.Generator) -> None:
    """Paint the forehead, the brain and its stem, the clivus and the sinuses."""

    def near(*xy: float) -> Array:
        return spline(knots(*xy) + rng.normal(0, 1.3, (len(xy) // 2, 2)) @ [1, 1j], 4)

    canvas.fill(knots(60, 30, 60, 0, 135, 0, 135, 20, 122, 33), tissues.septum)
    canvas.stroke(near(61, 10, 62, -8, 63, -35, 76, -90), 9, tissues.fat)
    cranium = near(85, -90, 72, -35, 76, -8, 98, 1, 128, 0, 149, 12, 168, 52, 192, 60, 228, 45, 248, 0, 235, -90)
    canvas.stroke(cranium, 8, tissues.bone)
    canvas.fill(cranium, tissues.fluid)
    cortex = near(87, -90, 75, -35, 79, -11, 99, -2, 128, -4, 160, -12, 200, -4, 240, 8, 243, -30, 232, -90)
    canvas.fill(cortex, 0.85 * tissues.brain)
    for x, y, bend in rng.uniform([80, -45, -6], [225, -8, 6], (14, 3)):
        canvas.stroke(spline(knots(x, y, x + bend, y - 7, x - bend / 2, y - 16), 3), 1.2, tissues.fluid)
    shift = canvas.speaker.pharynx_depth + rng.uniform(-3, 3)
    canvas.stroke(near(161, -20, 168, 10, 174, 40, 176, 66) + shift, 13, tissues.brain)
    canvas.oval(164 + 14j + shift, 11, 14, 1.1 * tissues.brain, -0.3)
    canvas.oval(207 + 27j + shift, 22, 22, 0.85 * tissues.brain)
    for angle in rng.uniform(-1.8, 1.8, 5):
        canvas.stroke(192 + 25j + shift + np.array([0, 28]) * np.exp(1j * angle), 2, 1.15 * tissues.brain)
    clivus = near(131, 8, 142, 10, 152, 30, 161, 51, 149, 38, 135, 24, 131, 8)
    canvas.stroke(clivus, 3, tissues.bone)
    canvas.fill(clivus, tissues.marrow)
    canvas.oval(135 + 1j, 5, 3.5, tissues.gland)
    canvas.oval(121 + 16j, *rng.uniform([8, 6], [16, 12]), tissues.sphenoid, 0.4)
    canvas.oval(70 - 10j, *rng.uniform([1, 5], [5, 12]), 0.03)
    canvas.oval(95 + 9j, *rng.uniform([4, 2], [14, 5]), 0.05, 0.3)


def _paint_nose(canvas: Canvas, tissues: Tissues, rest: Outlines, rng: np.random.Generator) -> None:
    """Paint the nasal cavity, the nose, the upper lip and the hard palate."""
    between = rng.uniform
    air = min(tissues.septum, between(0.02, 0.35))
    for centre, length in ((92 + 42j, 24), (98 + 28j, 17)):
        centre += between(-4, 4) + 1j * between(-2, 2)
        canvas.oval(centre + 2j, length + 2, between(4, 7), air, 0.12)
        canvas.oval(centre, length, between(3, 5.5), tissues.turbinates, between(0, 0.25))
    canvas.oval(66 + 27j, between(3, 12), between(2, 6), (air + tissues.septum) / 2, -0.7)
    canvas.stroke(rest.face[: 5 * STEPS], between(8, 18), tissues.lip)
    canvas.stroke(rest.face[: 5 * STEPS], tissues.fat_mm + 2, (tissues.lip + tissues.fat) / 2)
    canvas.fill(knots(30, 52, 48, 48, 63, 48, 60, 60, 60, 85, 30, 85), tissues.lip)
    canvas.oval(50 + 45j, between(4, 11), between(1, 3.5), air, between(-0.5, 0.4))

    roof = rest.palate
    floor = np.minimum(roof.imag - tissues.palate_mm - 4, 53)
    maxilla = np.concatenate([[60 + 52j], (roof.real + 1j * floor)[12:], roof[::-1] + 3j])
    canvas.stroke(roof.real[12:] + 1j * (floor[12:] - 1), 2.5, tissues.wall)
    canvas.fill(maxilla, tissues.bone + 0.08)
    canvas.oval(70 + 57.5j, between(4, 7), between(2, 4), tissues.marrow, -0.2)
    canvas.stroke(roof[28:] - 1j * (tissues.palate_mm + 2), 0.6, tissues.marrow * between(0.2, 1))
    canvas.stroke(roof[8:], 2 * tissues.palate_mm, tissues.gland * between(0.6, 1))
    canvas.stroke(knots(62.5, 59, 59.5, 75), between(2.5, 5), tissues.bone)
