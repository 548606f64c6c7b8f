"""What overlays and figures share: colours, grey levels, and which stretches of a contour are drawn."""

from collections.abc import Iterable

import numpy as np

from atb_keras.anatomy import RINGS
from atb_keras.geometry.curve import Array
from atb_keras.tracks import Status, Tracks

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, VERMILION, GREEN, PURPLE = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
ORANGE, SKY = "#e69f00", "#56b4e9"
CONTOUR_COLOURS = {"C1": SKY, "C2": ORANGE, "C3": GREEN}
CONTOUR_NAMES = {"C1": "upper lip, palate, velum", "C2": "lower lip, jaw, tongue", "C3": "pharyngeal wall"}
# The Maeda grid gives no rings, only the two sides of the airway.
STAND_INS = {"C1": "upper", "C2": "lower"}
SERIES_COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, "#000000")
# Below 1, so that the pharynx shows though a surface coil leaves it dim.
GAMMA = 0.75


def boundary_lines(tracks: Tracks, name: str, frame: int) -> list[Array]:
    """Return one frame's contour as open lines, without the stretches that only close it along an edge."""
    if not tracks.contours[name].counts[frame]:
        name = STAND_INS.get(name, name)
    curves = tracks.contours[name]
    points, closing = curves[frame], curves.closing[curves.span(frame)]
    if name in RINGS:
        points, closing = np.concatenate([points, points[:1]]), np.concatenate([closing, closing[:1]])
    breaks = np.flatnonzero(closing[:-1] & closing[1:]) + 1
    starts, stops = np.append(0, breaks), np.append(breaks, len(points))
    lines = stops - starts > 1
    return [points[start:stop] for start, stop in zip(starts[lines], stops[lines], strict=True)]


def caption(tracks: Tracks, index: int, number: int) -> str:
    """Name the frame `number`, which is `index` in `tracks`, with its time and what is known of its quality."""
    status, time = Status(tracks.status[index]), tracks.times[index]
    remark = "doubtful" if tracks.doubtful[index] else "" if status == Status.PREDICTED else status.name.lower()
    return ", ".join(filter(None, [f"frame {number}", f"{time:.2f} s" if np.isfinite(time) else "", remark]))


def series_style(number: int) -> tuple[str, str]:
    """Return the colour and the dashes of one of several lines."""
    turn, place = divmod(number, len(SERIES_COLOURS))
    return SERIES_COLOURS[place], ("-", "--", ":")[turn % 3]


def grey_range(frames: Iterable[Array]) -> tuple[float, float]:
    """Return the values to show as black and as white. Blank frames and a few wild pixels do not move them."""
    ranges = np.array([np.percentile(np.nan_to_num(frame.astype(np.float32)), [1, 99.5]) for frame in frames])
    ranges = ranges[ranges[:, 1] > ranges[:, 0]]
    black, white = np.median(ranges, axis=0) if len(ranges) else (0, 1)
    return float(black), float(white)


def to_grey(frame: Array, black: float, white: float) -> Array:
    """Return a frame as 8-bit grey levels."""
    shares = (np.nan_to_num(frame.astype(np.float32)) - black) / (white - black)
    return np.round(255 * np.clip(shares, 0, 1) ** GAMMA).astype(np.uint8)
