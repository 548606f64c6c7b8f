"""The outline of each articulator in one pose, on the plan that `speaker` describes. A point is x + iy."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.phantom.speaker import Speaker
from atb_keras.phantom.speech import Pose, smoothstep

STEPS = 6  # points of a spline from one knot to the next
CONTACT_MM = 0.15  # what is left between tissues that touch, so that their outlines never cross
JAW_HINGE = 142 + 45j
JAW_RADIANS = 0.115
TONGUE_CENTRE = 102 + 102j
VELUM_ROOT_RISE = 0.5  # as a share of the dome's


def knots(*xy: float) -> Array:
    """Return x, y, x, y, ... as complex points."""
    return np.array(xy, float).view(complex)


# From under the tip, over the blade and the dorsum, to the root.
TONGUE = {
    "rest": knots(71, 93, 66, 84, 73, 77, 87, 71, 103, 70, 118, 77, 128, 90, 132, 104),
    "front": knots(70, 92, 66, 81, 73, 71, 85, 63, 100, 62.5, 113, 70, 120, 86, 122, 103),
    "low": knots(73, 94, 70, 86, 78, 81, 92, 78, 108, 76, 124, 80, 135, 92, 139, 106),
    "back": knots(77, 95, 75, 86, 81, 78, 93, 68, 108, 63, 123, 68, 131, 84, 129, 103),
    "tip": knots(70, 86, 63, 72, 70, 65, 86, 68, 103, 71, 118, 78, 127, 90, 130, 104),
    "dorsum": knots(74, 94, 71, 85, 79, 76, 92, 62, 109, 54, 124, 61, 130, 82, 128, 103),
    "curl": knots(78, 88, 77, 72, 84, 66, 93, 75, 106, 77, 120, 79, 130, 90, 134, 104),
}
# How much of each knot a consonant's gesture takes over from the vowel.
GRIP = {
    "dorsum": np.array([0.5, 0.5, 0.6, 0.9, 1, 1, 0.7, 0.4]),
    "curl": np.array([1, 1, 1, 1, 0.7, 0.4, 0.2, 0.2]),
    "tip": np.array([1, 1, 1, 0.6, 0.25, 0.1, 0, 0]),
}


@dataclass(frozen=True, eq=False)
class Outlines:
    """Open curves that join into the three rings, in this order."""

    face: Array  # from between the eyes to the upper lip's back
    palate: Array
    velum: Array  # along its underside, round the tip and back
    nasal_roof: Array
    chin: Array  # from the foot of the neck, over the lower lip, to TB
    tongue: Array
    throat: Array  # the epiglottis, and the airway's front wall below it
    wall: Array  # from above the frame to below it
    landmarks: Array
    jaw_turn: complex

    @property
    def rings(self) -> dict[str, Array]:
        """C1, C2 and C3, which reach past the frame's edges."""
        return {
            "C1": np.concatenate([self.face, self.palate, self.velum, self.nasal_roof]),
            "C2": np.concatenate([self.chin, self.tongue, self.throat]),
            "C3": np.concatenate([self.wall, knots(330, 280, 330, -90)]),
        }


def spline(points: Array, steps: int = STEPS) -> Array:
    """Return a smooth curve through `points`; the i-th of them is its point `i * steps`."""
    return _catmull_rom(len(points), steps) @ points


@cache
def _catmull_rom(count: int, steps: int) -> Array:
    values = np.eye(count)
    slopes = np.asarray(np.gradient(values, axis=0))
    t = (np.arange(steps) / steps)[:, None]
    pieces = values[:-1, None] + smoothstep(t) * np.diff(values, axis=0)[:, None]
    pieces += t * (1 - t) * ((1 - t) * slopes[:-1, None] - t * slopes[1:, None])
    return np.concatenate([pieces.reshape(-1, count), values[-1:]])


def with_jaw(points: Array, turn: complex, share: Array | float = 1) -> Array:
    """Return points carried by the opening jaw, wholly or by a share."""
    return points + share * (points - JAW_HINGE) * (turn - 1)


def outlines(speaker: Speaker, pose: Pose) -> Outlines:
    """Return the articulators in a pose. Where two would overlap, the softer is pressed flat against the other."""
    turn = np.exp(-1j * JAW_RADIANS * speaker.jaw_range * (pose.jaw - 0.2))
    drop = speaker.larynx_drop + 4 * pose.larynx
    face, palate, wall = _face(speaker, pose), _palate(speaker), _wall(speaker, drop)
    velum = _velum(speaker, pose, wall)
    chin = _chin(speaker, pose, turn, drop, np.concatenate([face[-4 * STEPS :], palate[: 2 * STEPS]]))

    vallecula_y = 126 + drop
    epiglottis_y = max(vallecula_y - speaker.epiglottis_height, velum.imag.max() + 4)
    epiglottis_room = 6 * smoothstep((wall.imag - epiglottis_y + 14) / 12)
    behind_teeth = chin[-4 * STEPS : -STEPS] + 4 + speaker.dip_width / 2
    obstacles = [face[-2 * STEPS :], palate, velum, wall - epiglottis_room, behind_teeth]
    tongue = _tongue(speaker, pose, turn, chin[-1], vallecula_y, np.concatenate(obstacles))
    throat = _throat(speaker, tongue, epiglottis_y, drop, wall)

    marks = [face[8 * STEPS], chin[11 * STEPS], chin[-1], velum[velum.imag.argmax()], wall[10 * STEPS]]
    nasal_roof = spline(np.append(velum[-1], knots(117, 47, 123, 39, 120, 28, 106, 18, 88, 10, 73, 4)))[1:]
    return Outlines(face, palate[1:-1], velum, nasal_roof, chin, tongue, throat, wall, np.array(marks), turn)


def _face(speaker: Speaker, pose: Pose) -> Array:
    nose = knots(62, 4, 51, 18, 38, 32, 30, 43, 34, 51) - speaker.nose * np.array([0, 0.3, 0.8, 1, 0.8])
    lip = knots(45, 54, 45, 61, 43, 68, 45.5, 73, 51, 75, 56, 73.5)
    lip -= (speaker.lip_fullness + 4.5 * pose.rounding) * np.array([0, 0.4, 1, 1, 0.6, 0.1])
    lip += 1j * (2.5 * (pose.lips - 0.3) + speaker.lip_length) * np.array([0, 0.2, 0.7, 1, 1, 0.7])
    return spline(np.concatenate([nose, lip, [59.5 + 1j * (72 - speaker.tooth_notch)]]))


def _palate(speaker: Speaker) -> Array:
    points = knots(59.5, 72 - speaker.tooth_notch, 64, 71, 71, 68, 80, 62, 92, 59, 104, 58.5, 114, 60)
    return spline(points - 1j * speaker.dome * np.array([0, 0, 0.15, 0.7, 1, 0.8, VELUM_ROOT_RISE]), 10)


def _wall(speaker: Speaker, drop: float) -> Array:
    skull = knots(97, -90, 99, -3, 106, 8, 122, 15, 136, 25, 143, 39, 146, 53, 147, 70, 147, 88, 147, 105)
    skull += speaker.adenoid * (-1 + 0.4j) * np.array([0, 0, 0, 0, 0.6, 1, 0.3, 0, 0, 0])
    larynx = knots(147, 122, 147, 132, 146, 137, 145, 146, 146, 154, 148, 166, 153, 186) + 1j * drop
    larynx -= speaker.arytenoid * np.array([0, 0.1, 0.85, 1, 0.4, 0, 0])
    points = np.concatenate([skull, larynx, knots(161, 225, 172, 280)])
    return spline(points + speaker.pharynx_depth * smoothstep((points.imag - 10) / 50))


def _velum(speaker: Speaker, pose: Pose, wall: Array) -> Array:
    """Thicken a centre line that swings about the hard palate's end, and flatten it against the wall."""
    hanging = knots(114, 57, 123, 60.5, 130, 68, 135, 78.5, 136.5, 89)
    hanging -= speaker.velum_droop * np.array([0, 0.1, 0.4, 0.8, 1])
    raised = knots(114, 57, 127, 56.5, 139.5, 61, 143, 72, 141.5, 83)
    raised += speaker.pharynx_depth * np.array([0, 0.5, 1, 1, 1]) + speaker.velum_sag * np.array(
        [0, 0.5j, 1j, 0.85j, 0.6j]
    )
    line = hanging + np.clip(pose.velum, 0, 1) * (raised - hanging)
    line[3:] = line[2] + (line[3:] - line[2]) * speaker.velum_length**2
    along = np.gradient(line) / np.abs(np.gradient(line))
    half = np.array([3.5, 4.6, 5, 3.8, 2.4])
    half[1:] *= speaker.velum_thickness
    under, over = line + 0.7j * along * half, line - 1.3j * along * half
    under[0], over[0] = 114 + 60j, 114 + 52j
    curve = spline(np.concatenate([under, [line[-1] + along[-1] * half[-1]], over[::-1]]), 10)
    curve -= 1j * speaker.dome * VELUM_ROOT_RISE * smoothstep((140 - curve.real) / 26)
    return _before(curve, wall, np.interp(np.arange(len(curve)), [45, 55], [2, CONTACT_MM]))


def _chin(speaker: Speaker, pose: Pose, turn: complex, drop: float, upper_lip: Array) -> Array:
    neck = knots(141, 280, 130, 222, 123, 184, 116, 158, 104, 142, 83, 134)
    neck += 1j * drop * np.array([0, 0, 0.7, 0.8, 0.5, 0.1]) - speaker.neck_thickness * np.array([1, 1, 1, 1, 0.6, 0])
    neck += speaker.double_chin * (1j - 0.3) * np.array([0, 0, 0, 0.4, 1, 0.8])
    jaw = knots(62, 129, 50, 122, 47.5, 111, 50.5, 99, 45.5, 89, 46, 81, 52, 78.5, 57, 82, 59, 91, 62, 101, 66, 108)
    jaw = np.append(jaw, 71 + 110j + speaker.dip_width / 2) + speaker.overjet
    jaw[7:11] += speaker.lip_thickness * np.array([0.7, 1, 0.8, 0.3])
    jaw[-3:] += 1j * speaker.dip_depth * np.array([0.5, 1, 1])
    jaw[3:8] -= (speaker.lip_fullness + 5 * pose.rounding) * np.array([0.2, 0.9, 1, 0.7, 0.2])
    points = with_jaw(np.concatenate([neck, jaw]), turn, np.append([0, 0, 0, 0.1, 0.35, 0.75], np.ones(len(jaw))))
    reach = upper_lip[2 * STEPS] - 2j - points[12]
    points[9:15] += pose.lips * (0.6 * reach.real + 1j * reach.imag) * np.array([0.3, 0.7, 1, 1, 0.9, 0.4])
    curve = spline(points)
    lip = slice(10 * STEPS, 14 * STEPS)
    curve[lip] = _pressed(curve[lip], points[12] + 40j, upper_lip)
    return curve


def _tongue(speaker: Speaker, pose: Pose, turn: complex, base: complex, vallecula_y: float, obstacles: Array) -> Array:
    rest = TONGUE["rest"]
    body = rest + sum(getattr(pose, name) * (TONGUE[name] - rest) for name in ("front", "low", "back"))
    body += speaker.tongue_bulk * np.sign(body - TONGUE_CENTRE) * np.array([0.3, 0.5, 0.8, 1, 1, 1, 0.8, 0.5])
    body = with_jaw(body, turn, np.array([0.9, 0.8, 0.7, 0.5, 0.4, 0.2, 0.1, 0]))
    body[:2] += speaker.dip_width * np.array([1, 0.7])
    for name, grip in GRIP.items():
        goal = TONGUE[name] - 1j * speaker.dome * np.array([0, 0, 0.3, 0.8, 0.5, 0, 0, 0])
        body += np.clip(getattr(pose, name), 0, 1) * grip * (goal - body)
    floor = (base + body[0]) / 2 + 3 + speaker.dip_width / 2 + 2j
    vallecula = 0.45 * body[-1].real + 68 + 1j * vallecula_y
    root = 0.4 * body[-1] + 0.6 * vallecula + 1
    curve = spline(np.concatenate([[base, floor], body, [root, vallecula]]), 10)[1:]
    curve[10:] = _pressed(curve[10:], TONGUE_CENTRE, obstacles)
    if speaker.resected:
        cavity = np.exp(-np.square((np.angle(curve - TONGUE_CENTRE) + 1.15) / 0.38))
        curve += 0.6 * cavity * (TONGUE_CENTRE - curve)
    return curve


def _throat(speaker: Speaker, tongue: Array, tip_y: float, drop: float, wall: Array) -> Array:
    """Stand the epiglottis behind the tongue's root, and go on down the larynx and trachea."""
    root = tongue[-35:]
    heights = np.linspace(tongue[-1].imag, tip_y, 9)[1:]
    rise = np.linspace(0, 1, 9)[1:]
    gap = speaker.epiglottis_gap * min(1, speaker.epiglottis_height / 15) * np.sqrt(rise)
    front = np.interp(heights, np.maximum.accumulate(root.imag), root.real) + gap + 1j * heights
    front = _before(front, wall, 4)
    back = (front + speaker.epiglottis_thickness + (2.8 - speaker.epiglottis_thickness) * rise**2)[::-1]
    larynx = knots(131, 136, 129, 146, 130, 157, 133, 171, 137, 188) + 1j * drop
    larynx[0] += 0.4 * (back[-1].real - 133)
    below = np.concatenate([[back[-1]], larynx, knots(144, 225, 155, 280)])
    below[1:] += speaker.pharynx_depth / 2
    return np.append(front, _before(np.concatenate([[front[-1] + 1.4 - 1.2j], back, spline(below)[1:]]), wall, 1))


def _before(points: Array, wall: Array, gap: Array | float) -> Array:
    """Return `points`, moved forward where they would come within `gap` of the rear wall."""
    return np.minimum(points.real, np.interp(points.imag, wall.imag, wall.real) - gap) + 1j * points.imag


def _pressed(points: Array, centre: complex, obstacles: Array) -> Array:
    """Draw `points` towards `centre` until they are clear of the obstacles, leaving round dents."""
    rays, blocks = points - centre, obstacles - centre
    aside = np.abs(np.sign(rays)[:, None] - np.sign(blocks)) * np.abs(blocks)
    limit = (np.abs(blocks) + 0.2 * aside**2).min(axis=1) - CONTACT_MM
    return centre + np.sign(rays) * np.minimum(np.abs(rays), limit)
