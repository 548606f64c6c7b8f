"""Cut the three rings into named articulators, between anatomical anchors."""

from dataclasses import dataclass

import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.measures.head import Head, rising_wall
from atb_keras.measures.outlines import Arc, Rings, Shapes, dot, pick, shares, spaced, unit

# The points of each articulator before and after its middle anchor, which is one more point.
POINTS = {
    "upper_lip": (6, 6),
    "hard_palate": (7, 7),
    "velum": (10, 10),
    "pharyngeal_wall": (7, 7),
    "lower_lip": (6, 6),
    "jaw": (5, 5),
    "tongue": (6, 33),
    "epiglottis": (4, 4),
}
# Anchors are the points that stand out most in these directions.
TOWARDS_TONGUE_TIP = np.exp(1j * np.radians(135))
TOWARDS_CHIN = np.exp(1j * np.radians(225))
TOWARDS_EPIGLOTTIS = np.exp(1j * np.radians(52))
# The epiglottis shows if it stands out from the vallecula by this share of the head's size.
EPIGLOTTIS_RISE = 0.015
ROOT_POINTS = 64


@dataclass(frozen=True, eq=False)
class Articulators:
    """Where each articulator lies on its ring. All run from the front of the tract to its back."""

    arcs: dict[str, Arc]
    middles: dict[str, Array]  # the place of each one's middle anchor: the tip of tongue, velum and epiglottis
    epiglottis_shows: Array
    pharynx_end: Array  # the place on C2 at the level of GLTB
    glottis: tuple[Array, Array]  # its places on C2 and C3

    def middle(self, name: str) -> Array:
        """Return an articulator's middle anchor in every frame."""
        return self.arcs[name].rings.at(self.middles[name])

    def points(self, name: str) -> Array:
        """Return an articulator's corresponding points, (frames, points). An epiglottis that does not show is NaN."""
        arc, middle, (before, after) = self.arcs[name], self.middles[name], POINTS[name]
        first = spaced(arc.start, middle, before + 1)[:, :-1]
        points = arc.rings.at(np.hstack([first, spaced(middle, arc.end, after + 1)]))
        if name == "epiglottis":
            points[~self.epiglottis_shows] = complex(np.nan, np.nan)
        return points


def find_articulators(shapes: Shapes, head: Head, root_level: float | None = None) -> Articulators:
    """Cut up shapes that are aligned with `head`.

    The tongue ends at the vallecula, or at the height `root_level` if it gets there first, so that its points still
    correspond when the epiglottis comes and goes. Without a level, that of GLTB serves.
    """
    c1, c2, c3 = shapes.rings.values()
    size, places = head.size, shapes.places

    nose = Arc(c1, places["UL"] - 0.4 * size, places["UL"]).nearest(head.nose)
    roof = Arc(c1, places["UL"], places["VEL"])
    front, rear = roof.nearest(head.front), roof.nearest(head.rear)
    nasal_side = Arc(c1, places["VEL"], places["VEL"] + 1.4 * (places["VEL"] - rear)).part(0.4, 1)
    velum_end = nasal_side.peak(-np.abs(nasal_side.points(24) - head.rear), 0.003 * size)
    wall_top = rising_wall(shapes, size).reaching(1j, head.rear.imag + 0.05 * size)

    wall_end = shapes.landmark("GLTB")
    glottis = _glottis(c3, places["GLTB"], -1j * unit(wall_end - c3.at(wall_top)), size)

    face = Arc(c2, places["LL"] - 0.9 * size, places["LL"] - 0.15 * size)
    face_points = face.points(32)
    drop = np.maximum(shapes.landmark("LL").imag[:, None] - face_points.imag - 0.55 * size, 0)  # the neck is no chin
    chin = face.peak(dot(face_points, TOWARDS_CHIN) - drop, 0.01 * size)
    lip_start = places["LL"] + (chin - places["LL"]) / 3

    # Walked upwards from the neck, C2 reaches a level behind the epiglottis and not in the vallecula.
    back = Arc(c2, places["TB"], places["TB"] + 2.8 * size)
    back = Arc(c2, back.start, np.minimum(back.end, c2.after(chin, places["TB"])))
    top = back.place(back.points(48).imag.argmax(axis=1) / 47)
    lowest = Arc(c2, top, back.end).reaching(-1j, 0.15 * size - c3.at(glottis).imag, 48)
    rising = Arc(c2, lowest, top)
    pharynx_end = rising.reaching(1j, wall_end.imag, 48)
    glottis_front = Arc(c2, pharynx_end, lowest).nearest(c3.at(glottis), 48)

    blade = Arc(c2, places["TB"], top + 0.1 * size)
    tip = blade.peak(dot(blade.points(48), TOWARDS_TONGUE_TIP), 0.005 * size)
    vallecula, epiglottis, shows = _epiglottis(Arc(c2, top, glottis_front), wall_end.imag + 0.2 * size, size)
    level = wall_end.imag if root_level is None else root_level
    root = Arc(c2, top, np.where(shows, vallecula, glottis_front)).reaching(-1j, -level, 48)
    epiglottis_end = np.minimum(epiglottis + np.maximum(epiglottis - vallecula, 0.1 * size), glottis_front)

    anchors = {
        "upper_lip": (c1, nose, (nose + front) / 2, front),
        "hard_palate": (c1, front, (front + rear) / 2, rear),
        "velum": (c1, rear, places["VEL"], velum_end),
        "pharyngeal_wall": (c3, wall_top, (wall_top + places["GLTB"]) / 2, places["GLTB"]),
        "lower_lip": (c2, lip_start, places["LL"], (places["LL"] + places["TB"]) / 2),
        "jaw": (c2, 2 * chin - lip_start, chin, lip_start),
        "tongue": (c2, places["TB"], tip, root),
        "epiglottis": (c2, vallecula, epiglottis, epiglottis_end),
    }
    arcs = {name: Arc(rings, start, end) for name, (rings, start, _, end) in anchors.items()}
    middles = {name: anchor[2] for name, anchor in anchors.items()}
    return Articulators(arcs, middles, shows, pharynx_end, (glottis_front, glottis))


def _glottis(c3: Rings, wall_end: Array, forward: Array, size: float) -> Array:
    """Return the place of the arytenoids: the first clear bulge `forward` from the line of the wall, below its end."""
    larynx = Arc(c3, wall_end, wall_end + 0.55 * size)
    rough = larynx.peak(dot(larynx.points(32), forward[:, None]) - 0.06 * size * shares(32), 0.005 * size)
    near = Arc(c3, rough - 0.04 * size, rough + 0.04 * size)
    return near.peak(dot(near.points(17), forward[:, None]), 0.003 * size)


def _epiglottis(root: Arc, highest: Array, size: float) -> tuple[Array, Array, Array]:
    """Return the places of the vallecula and the epiglottis's tip, and whether it shows.

    The vallecula is sought below the height `highest`.
    Past the tongue's back, the outline only moves down and forward unless the epiglottis leads it up and back again.
    """
    points, order = root.points(ROOT_POINTS), np.arange(ROOT_POINTS)
    height = dot(points, TOWARDS_EPIGLOTTIS)
    low = np.logical_or.accumulate(points.imag < highest[:, None], axis=1)
    floor = np.minimum.accumulate(np.where(low, height, np.inf), axis=1)
    rise = np.where(low, height - floor, 0)
    tip = rise.argmax(axis=1)
    vallecula = np.where(low & (order <= tip[:, None]), height, np.inf).argmin(axis=1)
    shows = pick(rise, tip) > EPIGLOTTIS_RISE * size
    return root.place(vallecula / order[-1]), root.place(tip / order[-1]), shows
