"""Paint what does not move in speech: the neck, the skull and the nose."""

import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.phantom.outlines import STEPS, Outlines, knots, spline
from atb_keras.phantom.tissues import Canvas, Tissues


def paint_neck(canvas: Canvas, tissues: Tissues, rest: Outlines, rng: np.random.Generator) -> None:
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


def paint_skull(canvas: Canvas, tissues: Tissues, rng: np.random.Generator) -> None:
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
    canvas.oval(121 + 16j, rng.uniform(8, 16), rng.uniform(6, 12), tissues.sphenoid, 0.4)
    canvas.oval(70 - 10j, rng.uniform(1, 5), rng.uniform(5, 12), 0.03)
    canvas.oval(95 + 9j, rng.uniform(4, 14), rng.uniform(2, 5), 0.05, 0.3)


def paint_nose(canvas: Canvas, tissues: Tissues, rest: Outlines, rng: np.random.Generator) -> None:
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
    canvas.fill(knots(30, 52, 48, 48, 68, 48, 68, 85, 30, 85), tissues.lip)
    canvas.oval(50 + 45j, between(4, 11), between(1, 3.5), air, between(-0.5, 0.4))

    roof = rest.palate
    floor = np.minimum(roof.imag - tissues.palate_mm - 4, 53)
    maxilla = np.concatenate([[between(56, 63) + 52j], (roof.real + 1j * floor)[12:], roof[::-1] + 3j])
    canvas.stroke(roof.real[12:] + 1j * (floor[12:] - 1), 2.5, tissues.wall)
    canvas.fill(maxilla, (tissues.bone + tissues.cortex) / 2)
    canvas.oval(70 + 57.5j, between(4, 7), between(2, 4), tissues.marrow, -0.2)
    canvas.stroke(roof[28:] - 1j * (tissues.palate_mm + 2), 0.6, tissues.marrow * between(0.2, 1))
    canvas.stroke(roof[8:], 2 * tissues.palate_mm, tissues.gland * between(0.6, 1))
    canvas.fill(knots(between(62, 67), between(55, 62), between(62, 65), 76, 57, 76, 59, 66), 0.6 * tissues.cortex)
