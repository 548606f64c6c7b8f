"""The columns of the tables, and every measure that the contours of a block of frames give."""

from typing import NamedTuple

import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.measures.aperture import REGIONS, STATIONS, find_airway
from atb_keras.measures.articulators import POINTS, find_articulators
from atb_keras.measures.constrictions import PLACES, find_constrictions
from atb_keras.measures.contact import PROBES, probe_points
from atb_keras.measures.outlines import Arc, Shapes, pick
from atb_keras.measures.recording import Reference
from atb_keras.tracks import Status

LOCATED = (*PLACES, "narrowest")
MARKERS = ("tongue_tip", "tongue_body", "tongue_root", "jaw", "velum_tip", "glottis")
# The numbers that contours give, in the order of the table.
SCALARS = (
    *PLACES,
    "tract_length",
    "narrowest",
    "lip_protrusion",
    "upper_lip_protrusion",
    "lower_lip_protrusion",
    "tongue_height",
    "velum_height",
    "velum_length",
    "pharyngeal_depth",
    *(f"{name}_{axis}" for name in MARKERS for axis in "xy"),
    *(f"{name}_{what}" for name in LOCATED for what in ("x", "y", "position")),
)
HEAD_MOTION = ("head_x", "head_y", "head_pitch")
APERTURES = tuple(f"aperture_{station:03}" for station in range(STATIONS))
AREAS = tuple(f"rough_area_{station:03}" for station in range(STATIONS))
COORDINATES = tuple(
    f"{name}_{point:02}_{axis}" for name, counts in POINTS.items() for point in range(sum(counts) + 1) for axis in "xy"
)
CLOSED = tuple(f"{place}_closed" for place in PLACES)
INTENSITIES = tuple(f"{place}_intensity" for place in PLACES)
# The columns that hold quantities, which can be averaged, scaled and timed.
MEASURES = (*SCALARS, *INTENSITIES, *HEAD_MOTION, "sound_level")
RESERVED = {"file", "speaker", "frame", "time", "confidence", "status", "narrowest_place", *CLOSED, *MEASURES}
REGION_NAMES = tuple(REGIONS)
STATUS_NAMES = tuple(status.name.lower() for status in Status)
# The tongue's body and root are the points this far along it, from its tip to a level a little above the vallecula.
# They then stay put when the epiglottis comes and goes.
BODY, ROOT, ABOVE_VALLECULA = 0.5, 0.92, 0.08


class Geometry(NamedTuple):
    """Arrays with one row a frame."""

    scalars: Array  # `SCALARS`
    region: Array  # of the narrowest constriction, as an index into `REGION_NAMES`
    pose: Array  # the turn and the shift from the image to the head
    profiles: Array  # `APERTURES` and `AREAS`
    coordinates: Array
    probe_x: Array  # the pixels that tell contact
    probe_y: Array


NO_FRAMES = Geometry(
    *(np.empty((0, width)) for width in (len(SCALARS), 1, 2, 2 * STATIONS, len(COORDINATES), PROBES, PROBES))
)


def tier_column(name: str) -> str:
    """Return the name of a tier's column: its own, unless a measure has it."""
    return f"{name}_tier" if name in RESERVED else name


def measure_shapes(shapes: Shapes, reference: Reference) -> Geometry:
    """Align frames with a speaker's head, and measure them."""
    head = reference.head
    shapes = head.align(shapes)
    parts = find_articulators(shapes, head, reference.root_level)
    gaps, airway = find_constrictions(parts), find_airway(shapes, parts, head)
    points = {name: parts.points(name) for name in POINTS}
    station = airway.narrowest()

    wall, tongue = parts.arcs["pharyngeal_wall"], parts.arcs["tongue"]
    back = Arc(tongue.rings, tongue.place(0.6), parts.pharynx_end)
    surface_end = back.reaching(-1j, -reference.root_level - ABOVE_VALLECULA * head.size)
    surface = Arc(tongue.rings, parts.middles["tongue"], surface_end)
    upper_lip, lower_lip = (-parts.arcs[name].points(32).real.min(axis=1) for name in ("upper_lip", "lower_lip"))
    tip = POINTS["velum"][0]
    velum_middle = (points["velum"][:, : tip + 1] + points["velum"][:, : tip - 1 : -1]) / 2
    values = {name: gap.width for name, gap in gaps.items()} | {
        "tract_length": airway.length,
        "narrowest": pick(airway.widths, station),
        "lip_protrusion": (upper_lip + lower_lip) / 2,
        "upper_lip_protrusion": upper_lip,
        "lower_lip_protrusion": lower_lip,
        "tongue_height": points["tongue"].imag.max(axis=1),
        "velum_height": points["velum"].imag.mean(axis=1),
        "velum_length": np.abs(np.diff(velum_middle, axis=1)).sum(axis=1),
        "pharyngeal_depth": wall.rings.at(wall.reaching(-1j, -head.rear.imag)).real - head.rear.real,
    }
    located = np.column_stack([*(gap.centre for gap in gaps.values()), pick(airway.centres, station)])
    values |= {f"{name}_position": row for name, row in zip(LOCATED, airway.distance_to(located).T, strict=True)}
    body, root = (surface.rings.at(surface.place(share)) for share in (BODY, ROOT))
    markers = parts.middle("tongue"), body, root, parts.middle("jaw"), parts.middle("velum"), airway.centres[:, -1]
    for name, point in zip(MARKERS + LOCATED, (*markers, *located.T), strict=True):
        values[f"{name}_x"], values[f"{name}_y"] = point.real, point.imag

    return Geometry(
        np.column_stack([values[name] for name in SCALARS]),
        pick(airway.regions, station[:, None]),
        np.column_stack([shapes.turn, shapes.shift]),
        np.hstack([airway.widths, airway.rough_areas()]),
        np.hstack(list(points.values())).view(float),
        *shapes.to_pixels(probe_points(gaps, points["tongue"], head.size)),
    )


def head_motion(poses: Array, first: Array) -> Array:
    """Return `HEAD_MOTION`: where the origin is, and the degrees that the nose has risen, since the pose `first`."""
    turns = first[:, 0] / poses[:, 0]
    origins = first[:, 1] - poses[:, 1] * turns
    return np.column_stack([origins.real, origins.imag, -np.degrees(np.angle(turns))])
