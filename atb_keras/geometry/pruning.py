"""Cut the two sides of the airway out of the three rings (section 3.2 of the 3D-CNN paper).

Everything here is in the standard view, where rings run clockwise and C2 starts at the front of the neck.
"""

import numpy as np

from atb_keras.anatomy import GLTB, LL, RINGS, TB, UL, VEL
from atb_keras.geometry.curve import Array
from atb_keras.geometry.curves import Curves, offsets_of, ramps


def upper_boundary(c1: Curves, c3: Curves, landmarks: Array) -> Curves:
    """Return C1 from UL along the palate to VEL, then C3 from just below VEL down to GLTB."""
    lip, tip = c1.nearest(landmarks[:, UL]), c1.nearest(landmarks[:, VEL])
    palate = c1.arcs(lip, (lip - tip) % np.maximum(c1.counts, 1) + 1, step=-1)
    glottis = c3.nearest(landmarks[:, GLTB])
    rising = c3.arcs(glottis, c3.counts // 2)
    below_velum = np.maximum(rising.first(rising.points[:, 1] <= rising.spread(landmarks[:, VEL, 1])), 1)
    return Curves.join([palate, rising.arcs(below_velum - 1, below_velum, step=-1)])


def lower_boundary(c2: Curves, landmarks: Array) -> Curves:
    """Return C2 from LL to the level of GLTB, with the dip between lip and tongue bridged."""
    x, y = c2.points.T
    lip = c2.nearest(landmarks[:, LL])
    base = np.maximum(c2.nearest(landmarks[:, TB]), lip)
    past_base = c2.position >= c2.spread(base)
    top = c2.argmin(np.where(past_base, y, np.inf))
    end = c2.first((c2.position > c2.spread(top)) & (y >= c2.spread(landmarks[:, GLTB, 1])))

    # The dip opens at the lip's crest, and ends where the tongue regains that height or comes nearest to doing so.
    on_lip = (c2.position >= c2.spread(lip)) & (c2.position <= c2.spread(base))
    crest = c2.argmin(np.where(on_lip, y, np.inf))
    crest_x, crest_y = c2.spread(c2.at(crest)).T
    descent = np.maximum(y - crest_y, 0) / np.maximum(x - crest_x, 1e-3)
    shore = c2.argmin(np.where(past_base & (c2.position <= c2.spread(top)), descent, np.inf))
    # Seen from a lower tongue, the lip's skyline lies behind its highest point.
    shore_x, shore_y = c2.spread(c2.at(shore)).T
    crest = c2.argmin(np.where(on_lip, (y - shore_y) / np.maximum(shore_x - x, 1e-3), np.inf))

    bridge = _bridge(c2.arcs(crest, shore - crest + 1))
    return Curves.join([c2.arcs(lip, crest - lip + 1), bridge, c2.arcs(shore, end - shore + 1)])


def _bridge(dips: Curves) -> Curves:
    """Return the inner points of the deepest parabola through each dip's ends that lies nowhere below the dip."""
    start = dips.at(np.zeros(len(dips), int))
    span = np.nan_to_num(dips.at(dips.counts - 1) - start)
    across, down = (dips.points - dips.spread(start)).T
    width, drop = dips.spread(span).T
    along = across / np.maximum(width, 1e-3)
    arch = along * (1 - along)
    room = np.where(arch > 1e-3, (down - along * drop) / np.maximum(arch, 1e-3), np.inf)
    sag = np.maximum(np.nan_to_num(dips.reduce(np.minimum, room), posinf=0), 0)

    counts = np.hypot(*span.T).astype(int)
    along = (ramps(counts) + 1) / np.repeat(counts + 1, counts)
    points = np.repeat(start, counts, axis=0) + along[:, None] * np.repeat(span, counts, axis=0)
    points[:, 1] += np.repeat(sag, counts) * along * (1 - along)
    return Curves(points.astype(np.float32), offsets_of(counts), np.zeros(len(points), bool))


def prune(rings: dict[str, Curves], landmarks: Array) -> dict[str, Curves]:
    """Return `upper` and `lower`. Both are empty in a frame that lacks a ring or one of its (5, 2) landmarks."""
    whole = np.isfinite(landmarks).all(axis=(1, 2)) & np.all([ring.counts > 0 for ring in rings.values()], axis=0)
    c1, c2, c3 = (rings[name] if whole.all() else rings[name].keep(rings[name].spread(whole)) for name in RINGS)
    return {"upper": upper_boundary(c1, c3, landmarks), "lower": lower_boundary(c2, landmarks)}
