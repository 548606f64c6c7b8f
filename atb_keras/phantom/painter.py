"""Paint the tissues in and around the three rings, as a T1-weighted slice shows them."""

import cv2
import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.geometry.masks import coverage
from atb_keras.phantom.outlines import STEPS, TONGUE_CENTRE, Outlines, knots, with_jaw
from atb_keras.phantom.scenery import paint_neck, paint_nose, paint_skull
from atb_keras.phantom.speaker import FIELD_MM, Speaker
from atb_keras.phantom.tissues import CIRCLE, FULL_SIGNAL, Canvas, Tissues


class Painter:
    """Paints one head: what never moves once, and the rest for each pose."""

    def __init__(self, speaker: Speaker, tissues: Tissues, rest: Outlines, size: int, rng: np.random.Generator):
        self.speaker, self.tissues, self.size = speaker, tissues, size
        self.back, self.nose, beyond = self._canvas(tissues.muscle), self._canvas(tissues.septum), self._canvas(0)
        paint_neck(self.back, tissues, rest, rng)
        paint_skull(self.back, tissues, rng)
        paint_nose(self.nose, tissues, rest, rng)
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
        upper, lower, socket = (self._softened(layer(shape)) for layer in (self._upper, self._lower, self._socket))
        return self.gain * (c1 * upper + c2 * lower + (1 - c2) * socket + behind * self._softened(self.back.pixels))

    def _softened(self, pixels: Array) -> Array:
        return cv2.GaussianBlur(pixels, (0, 0), self.tissues.softness_mm * self.size / FIELD_MM)

    def _socket(self, shape: Outlines) -> Array:
        """Paint the top of the mandible, which the labels leave outside C2."""
        canvas, tissues = self._canvas(0), self.tissues
        middle = (shape.chin[-3 * STEPS :: STEPS // 2] + shape.tongue[14:2:-2]) / 2
        canvas.stroke(middle[1:], 9, tissues.socket * tissues.cortex * 0.6)
        canvas.stroke(middle[1:], 1.5, tissues.socket * tissues.marrow * 0.8)
        return canvas.pixels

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
        canvas.stroke(np.array([spine + 3j, hyoid - 3j]), 1.2, marbled)
        canvas.stroke(np.array([spine + 9j, hyoid + 2j]), 3, 0.8 * tissues.muscle)

        canvas.fill(np.append(chin[6 * STEPS :], base + 14j), tissues.lip)
        canvas.stroke(chin[: 4 * STEPS + 1], 1.4 * tissues.fat_mm, 0.85 * tissues.fat)
        canvas.stroke(chin[4 * STEPS : 9 * STEPS + 1], 2 * tissues.fat_mm + 2, tissues.fat)
        canvas.stroke(chin[9 * STEPS : 13 * STEPS], tissues.fat_mm + 2, (tissues.fat + tissues.lip) / 2)
        for inset, signal in ((0, tissues.cortex), (2.6, tissues.marrow)):
            drop = (tissues.mandible_mm + 1 - inset) * CIRCLE.real * (1 + 0.35 * CIRCLE.imag)
            mandible = 66 + self.speaker.overjet + 112j + (drop + 1j * (14 - inset) * CIRCLE.imag) * np.exp(-0.15j)
            canvas.fill(with_jaw(mandible, shape.jaw_turn), signal)

        canvas.oval(hyoid + 6 + 6j, 4, 8, 0.8 * tissues.fat, 0.2)
        canvas.oval(hyoid, 3.5, 5, tissues.bone + 0.1, -0.5)
        canvas.oval(hyoid, 1.8, 3.2, tissues.marrow, -0.5)
        canvas.stroke(shape.throat[:24], 4, tissues.wall)
        canvas.stroke(shape.throat[26:38] - 5, 2, 0.5 * tissues.muscle)
        if self.speaker.resected:
            flap = np.append(tongue[8:64], TONGUE_CENTRE + np.array([2j, -18 + 5j]))
            canvas.stroke(flap[:-2], 3, 0.16 * tissues.tongue)
            canvas.fill(flap, 0.16 * tissues.tongue)
            canvas.oval(TONGUE_CENTRE + 9j, 16, 6, 1.2 * tissues.fat, -0.3)
        return canvas.pixels
