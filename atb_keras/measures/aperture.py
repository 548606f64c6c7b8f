"""The airway's centre line, its width along the normals of that line, and a rough area function."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.measures.articulators import Articulators
from atb_keras.measures.head import Head
from atb_keras.measures.outlines import Arc, Shapes, between, dot, pick, project, spaced, unit

STATIONS = 100
# The centre line's smoothing: a Gaussian's standard deviation, in stations.
SMOOTHING = 4.0
# A normal is followed to the boundary within this many stations of its own.
REACH = 16
# Area = α · width^β in cm and cm², from the lips to the larynx: the means of one man and one woman, after Soquet and
# others (2002).
REGIONS = {
    "lips": (3.57, 2.08),
    "alveolar": (2.30, 1.34),
    "hard palate": (1.58, 1.47),
    "velum": (1.62, 1.01),
    "oropharynx": (1.36, 1.31),
    "mid pharynx": (1.54, 1.43),
    "low pharynx": (1.83, 1.30),
    "larynx": (0.95, 1.53),
}


@dataclass(frozen=True, eq=False)
class Airway:
    """Evenly spaced stations from the lips to the glottis. Arrays are (frames, stations)."""

    centres: Array
    widths: Array
    regions: Array  # indices into `REGIONS`
    length: Array  # (frames,)

    def distance_to(self, points: Array) -> Array:
        """Return how far from the lips, along the centre line, (frames, n) points lie."""
        return project(points, self.centres)[0] * (self.length / (STATIONS - 1))[:, None]

    def narrowest(self) -> Array:
        """Return the narrowest station above the larynx; the middle one where the airway is shut for a stretch."""
        widths = np.where(self.regions < len(REGIONS) - 1, self.widths, np.inf)
        first = widths.argmin(axis=1)
        past = (widths > pick(widths, first)[:, None]) & (np.arange(STATIONS) > first[:, None])
        return (first + np.maximum(past.argmax(axis=1) - 1, first)) // 2

    def rough_areas(self) -> Array:
        """Return the cross-sections in mm², given widths in mm."""
        alpha, beta = np.array(list(REGIONS.values()), np.float32).T
        return 100 * alpha.take(self.regions) * (self.widths.astype(np.float32) / 10) ** beta.take(self.regions)


def find_airway(shapes: Shapes, parts: Articulators, head: Head) -> Airway:
    """Pair the two sides on a grid that bends with the tract, and measure across the line midway between them."""
    upper, lower = _sides(shapes, parts, head.size)
    bend = complex(head.rear.real - 0.1 * head.size, head.rear.imag - 0.45 * head.size)
    upper_grid, lower_grid = (_grid_position(side - bend, 0.4 * head.size) for side in (upper, lower))
    ends = (upper_grid[:, [0, -1]] + lower_grid[:, [0, -1]]) / 2
    lines = spaced(ends[:, 0], ends[:, 1], STATIONS)
    first, last = ((upper[:, end] + lower[:, end]) / 2 for end in (0, -1))
    # Where a side folds back, the part that faces the airway hides the other: the velum the port, and the
    # epiglottis the vallecula.
    upper = _resample(upper, upper_grid, lines, upper_grid >= np.maximum.accumulate(upper_grid, axis=1))
    lower = _resample(lower, lower_grid, lines, lower_grid <= np.minimum.accumulate(lower_grid[:, ::-1], 1)[:, ::-1])

    middle = (upper + lower) / 2
    middle[:, 0], middle[:, -1] = first, last
    # One small product a frame: a large one wakes the BLAS threads, which then spin.
    x, y = np.moveaxis(np.stack([middle.real, middle.imag], axis=1) @ _smoother(), 1, 0)
    middle = x + 1j * y
    along = np.cumsum(np.abs(np.diff(middle, axis=1, prepend=middle[:, :1])), axis=1)
    length = along[:, -1]
    index = _resample(np.broadcast_to(np.arange(STATIONS), along.shape), along, spaced(0 * length, length, STATIONS))
    centres = between(middle, index)
    tangents = unit(np.gradient(centres, axis=1))
    across = _meet(upper, centres, tangents, index) - _meet(lower, centres, tangents, index)
    return Airway(centres, np.maximum(across, 0), _regions(shapes, parts, centres), length)


def _sides(shapes: Shapes, parts: Articulators, size: float) -> tuple[Array, Array]:
    """Return both sides from the lips to the glottis, straight across the port and the hollow behind the lower lip."""
    c1, c2, c3 = shapes.rings.values()
    places, wall = shapes.places, parts.arcs["pharyngeal_wall"]
    roof = Arc(c1, places["UL"], places["VEL"]).points(72)
    rear = Arc(c3, wall.nearest(roof[:, -1]), parts.glottis[1]).points(48)
    lip = Arc(c2, places["LL"], parts.arcs["lower_lip"].end)
    crest = lip.peak(dot(lip.points(16), np.exp(1j * np.radians(70))), 0.005 * size)
    floor = Arc(c2, parts.middles["tongue"], parts.glottis[0]).points(104)
    return np.hstack([roof, rear]), np.hstack([Arc(c2, lip.start, crest).points(8), floor])


def _grid_position(points: Array, radius: float) -> Array:
    """Return the line of a semi-polar grid through each point: upright in front of the origin, level below it."""
    x, y = points.real.astype(np.float32), points.imag.astype(np.float32)
    angle = np.arctan2(np.maximum(x, 0), np.maximum(y, 0))
    return np.where(x < 0, x, radius * angle - np.minimum(y, 0)).astype(float)


def _resample(values: Array, keys: Array, wanted: Array, kept: Array | slice = slice(None)) -> Array:
    """Interpolate each frame's `values`, at whose `kept` points `keys` rises, at that frame's `wanted` keys."""
    usable = np.full(keys.shape, np.nan)
    usable[kept] = keys[kept]
    wanted = np.clip(wanted, np.fmin.reduce(usable, axis=1)[:, None], np.fmax.reduce(usable, axis=1)[:, None])
    apart = (np.ptp(keys) + 1) * np.arange(len(keys))[:, None]
    return np.interp(wanted + apart, (keys + apart)[kept].ravel(), values[kept].ravel())


@cache
def _smoother() -> Array:
    """Return the matrix that smooths a line, keeps its ends, and hardly shrinks its bends."""
    offsets = np.arange(-4 * SMOOTHING, 4 * SMOOTHING + 1)
    kernel = np.exp(-0.5 * (offsets / SMOOTHING) ** 2)
    padded = np.pad(np.eye(STATIONS), ((0, 0), (len(offsets) // 2,) * 2), "reflect", reflect_type="odd")
    once = np.array([np.convolve(row, kernel / kernel.sum(), "valid") for row in padded])
    return 2 * once - once @ once


def _meet(side: Array, centres: Array, tangents: Array, index: Array) -> Array:
    """Return how far along each station's normal the side lies, by bisection around the station's own point of it."""
    side = np.pad(side.astype(np.complex64), ((0, 0), (REACH, REACH)), "edge")
    centres, undo = centres.astype(np.complex64), tangents.conj().astype(np.complex64)
    low = index.astype(np.int32) + side.shape[1] * np.arange(len(side), dtype=np.int32)[:, None]
    step = REACH
    while step:
        low += np.int32(step) * (((side.take(low + step) - centres) * undo).real < 0)
        step //= 2
    before, after = ((side.take(low + step, mode="clip") - centres) * undo for step in (0, 1))
    share = np.clip(-before.real / np.maximum(after.real - before.real, 1e-6), 0, 1)
    return before.imag + share * (after.imag - before.imag)


def _regions(shapes: Shapes, parts: Articulators, centres: Array) -> Array:
    palate, tongue = parts.arcs["hard_palate"], parts.arcs["tongue"]
    epiglottis = tongue.rings.at(np.where(parts.epiglottis_shows, parts.middles["epiglottis"], tongue.end))
    anchors = np.column_stack([palate.points(3), parts.middle("velum"), epiglottis, shapes.landmark("GLTB")])
    ends = np.maximum.accumulate(project(anchors, centres)[0], axis=1)
    ends = np.insert(ends, 4, ends[:, 3:5].mean(axis=1), axis=1).astype(np.float32)
    return (np.arange(STATIONS, dtype=np.float32) > ends.T[:, :, None]).sum(axis=0, dtype=np.uint8)
