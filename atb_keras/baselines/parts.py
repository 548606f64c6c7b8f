"""Cut labelled rings into the parts that the Fisher method chooses among, and join chosen parts up again.

Everything is in the standard view. Parts run clockwise, as their rings do.
"""

from collections.abc import Mapping

import numpy as np

from atb_keras.anatomy import GLTB, TB, UL, VEL
from atb_keras.evaluation.arcs import tongue_top
from atb_keras.evaluation.lengths import length_from
from atb_keras.geometry.curve import Array, arc_length
from atb_keras.geometry.curves import Curves

# Lengths along the rings, in pixels: before a landmark and after it.
VELUM_PX = (19, 14)
UPPER_LIP_PX = (8, 5)
WALL_PX = (5, 20)
# Two parts are joined within this length of their ends.
JOINT_PX = 6


def cut(rings: Mapping[str, Curves], landmarks: Array) -> dict[str, Curves]:
    """Return every frame's velum, palate, upper lip, jaw (with the lower lip), tongue, root and pharyngeal wall."""
    c1, c2, c3 = rings["C1"], rings["C2"], rings["C3"]
    from_tip, from_lip = (length_from(c1, landmarks[:, mark]) for mark in (VEL, UL))
    from_glottis = length_from(c3, landmarks[:, GLTB])
    dip = c2.nearest(landmarks[:, TB])
    base, top = c2.spread(dip), c2.spread(tongue_top(c2, dip))
    root = c2.spread(c2.first((c2.position > top) & (c2.points[:, 1] >= c2.spread(landmarks[:, GLTB, 1]))))
    return {
        "velum": c1.keep((from_tip >= -VELUM_PX[0]) & (from_tip <= VELUM_PX[1])),
        "palate": c1.keep((from_tip >= VELUM_PX[1]) & (from_lip <= -UPPER_LIP_PX[0])),
        "upper lip": c1.keep((from_lip >= -UPPER_LIP_PX[0]) & (from_lip <= UPPER_LIP_PX[1])),
        "jaw": c2.keep(c2.position <= base),
        "tongue": c2.keep((c2.position >= base) & (c2.position <= root)),
        "root": c2.keep(c2.position >= root),
        "wall": c3.keep((from_glottis >= -WALL_PX[0]) & (from_glottis <= WALL_PX[1])),
    }


def join(first: Array, second: Array) -> Array:
    """Return two parts as one: cut where they cross, or else with the lower end trimmed to the other's height."""
    tail = max(2, int((arc_length(first[::-1]) <= JOINT_PX).sum()))
    head = max(2, int((arc_length(second) <= JOINT_PX).sum()))
    ending, beginning = first[-tail:] @ [1, 1j], second[:head] @ [1, 1j]
    run, other, gap = np.diff(ending)[:, None], np.diff(beginning), beginning[:-1] - ending[:-1, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        here, there = ((gap.conj() * side).imag / (run.conj() * other).imag for side in (other, run))
    crossings = np.argwhere((here >= 0) & (here <= 1) & (there >= 0) & (there <= 1))
    if len(crossings):
        i, j = crossings[-1]
        point = ending[i] + here[i, j] * run[i, 0]
        return np.concatenate([first[: len(first) - len(ending) + i + 1], [[point.real, point.imag]], second[j + 1 :]])
    # Only the lower end is trimmed, and only if it regains the other's height near the joint.
    dropped = int((ending.imag[::-1] <= beginning[0].imag).argmax())
    skipped = int((beginning.imag <= ending[-1].imag).argmax())
    return np.concatenate([first[: len(first) - dropped], second[skipped:]])
