"""Gesture timing: where a movement's speed passes a share of its peak, on the way in and on the way out."""

from dataclasses import dataclass
from typing import Self
from unicodedata import normalize

import numpy as np

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.textgrid import Tier
from atb_keras.measures.columns import MEASURES
from atb_keras.measures.csv_tables import Table, named, taken

TIMES = ("onset", "peak_closing", "target", "extreme", "release", "peak_opening", "offset")
NUMBERS = (*TIMES, "extreme_value", "amplitude", "peak_closing_velocity", "peak_opening_velocity")
PHASES = {"closing": ("onset", "target"), "plateau": ("target", "release"), "opening": ("release", "offset")}
CONTEXT, REPEATED_SETTINGS = ("token", "phone", "word"), ("smoothing", "window", "threshold")
# A token's gesture may have its extreme this many seconds outside the token, since movement leads sound.
TOKEN_SLACK_S = 0.05


@dataclass(frozen=True)
class Gesture:
    """What to time: the dips of a measure, or its peaks, everywhere or in the tokens with certain labels."""

    measure: str
    peaks: bool = False
    labels: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `MEASURE[:min|:max][=LABEL,...]`."""
        head, _, labels = text.partition("=")
        measure, _, direction = head.strip().partition(":")
        if measure not in MEASURES or direction not in ("", "min", "max"):
            raise AtbError(
                f"{text!r} is no gesture; write a column of the measures, as in bilabial, tongue_tip_y:max or velar=k,g"
            )
        return cls(measure, direction == "max", tuple(label.strip() for label in labels.split(",") if label.strip()))

    def __str__(self) -> str:
        return self.measure + ":max" * self.peaks + "=" * bool(self.labels) + ",".join(self.labels)


@dataclass(frozen=True)
class Timing:
    """How gestures are found."""

    smoothing: float = 0.015  # seconds: the standard deviation of a Gaussian
    window: float = 0.4  # seconds searched on each side of the extreme
    threshold: float = 0.2  # of the peak velocity
    least_size: float = 0.2  # how deep a dip must be, as a share of the measure's range in the recording

    def __post_init__(self) -> None:
        if not (self.smoothing >= 0 and self.window > 0 and 0 < self.threshold < 1 and self.least_size >= 0):
            raise AtbError(f"{self}: give a window above 0, a threshold between 0 and 1, and nothing negative")


def find_gestures(frames: Table, gesture: Gesture, timing: Timing | None = None, tokens: Table | None = None) -> Table:
    """Return one row a gesture, from a table of frames. A time that the window does not hold is empty.

    If `gesture` names labels, there is one row for each of the `tokens` that has one, found or not.
    """
    from scipy.signal import find_peaks  # slow to import

    timing = timing or Timing()
    if gesture.measure not in frames:
        raise AtbError(f"{gesture.measure} was not measured; for sound_level, give --audio")
    sign, times = -1 if gesture.peaks else 1, frames["time"]
    signal = _smoothed(times, sign * frames[gesture.measure].astype(float), timing.smoothing)
    known = np.isfinite(signal)
    dips = np.empty(0, int)
    if known.sum() > 2:
        bridged = np.interp(times, times[known], signal[known])
        span = np.ptp(np.percentile(signal[known], [1, 99]))
        dips = find_peaks(-bridged, prominence=max(timing.least_size * span, 1e-3))[0]
        # Noise on a flat bottom can leave several dips of exactly one depth: they are one gesture.
        ridges = np.maximum.reduceat(bridged, dips)[:-1] if len(dips) else np.empty(0)
        dips = np.delete(dips, 1 + np.flatnonzero(ridges - bridged[dips[1:]] < timing.least_size * span / 2))
    bounds = np.concatenate([[0], dips, [len(times) - 1]])
    timed = [_time(times, signal, bounds[n], dip, bounds[n + 2], timing) for n, dip in enumerate(dips)]
    numbers = np.reshape(timed, (-1, len(NUMBERS)))
    table = named(NUMBERS, numbers[~np.isnan(numbers).all(axis=1)])
    for name in NUMBERS[len(TIMES) :]:
        table[name] = (table[name] * (1 if name == "amplitude" else sign)).astype(np.float32)

    if gesture.labels:
        if tokens is None:
            raise AtbError(f"the gesture {gesture} names labels, so it needs a TextGrid; give --textgrid")
        wanted = {normalize("NFC", label) for label in gesture.labels}  # ã is one character or two, by the keyboard
        owners = np.flatnonzero([normalize("NFC", label) in wanted for label in tokens["phone"]])
        best = _best_of_tokens(table, taken(tokens, owners), sign)
        table = {name: np.append(column, column.dtype.type(np.nan))[best] for name, column in table.items()}
    elif tokens is not None:
        owners = Tier("", tokens["start"], tokens["end"], ()).index_at(table["extreme"])
    else:
        owners = np.full(len(table["extreme"]), -1)
    context = {name: np.array([*(tokens[name] if tokens else ()), ""], object)[owners] for name in CONTEXT}
    settings = {name: np.full(len(owners), float(getattr(timing, name))) for name in REPEATED_SETTINGS}
    return {"gesture": np.full(len(owners), str(gesture), object)} | context | table | settings


def gesture_tiers(table: Table, name: str) -> list[Tier]:
    """Return an interval tier of the gestures' phases, and a point tier of their extremes and peaks of velocity."""
    once = np.unique(table["extreme"], return_index=True)[1]  # two tokens may share a gesture
    times = {label: table[label][once].round(6).tolist() for label in TIMES}
    phases = [
        (start, end, phase)
        for phase, (first, last) in PHASES.items()
        for start, end in zip(times[first], times[last], strict=True)
        if start < end
    ]
    peaks = ("peak_closing", "peak_opening", "extreme")
    points = {time: label for label in peaks for time in times[label] if np.isfinite(time)}
    return [
        Tier.from_entries(name, phases),
        Tier.from_entries(f"{name} peaks", [(time, time, label) for time, label in points.items()], points=True),
    ]


def _smoothed(times: Array, values: Array, smoothing: float) -> Array:
    """Return the values through a Gaussian that leaves empty frames out, and empty."""
    from scipy.ndimage import gaussian_filter1d

    if len(times) < 3 or smoothing <= 0:
        return values
    known, sigma = np.isfinite(values), min(smoothing / np.median(np.diff(times)), len(times))
    total, weight = gaussian_filter1d([np.where(known, values, 0), known * 1.0], sigma, mode="nearest")
    return total / np.where(known, weight, np.nan)


def _time(times: Array, signal: Array, previous: int, dip: int, following: int, timing: Timing) -> list[float]:
    """Return `NUMBERS` for one dip. Each movement lies between the dip and the crest that parts it from the next."""
    if np.isnan(signal[dip]):
        return [np.nan] * len(NUMBERS)
    first, stop = np.searchsorted(times, [times[dip] - timing.window, times[dip] + timing.window + 1e-9])
    sides = []
    for way, neighbour, limit in ((-1, previous, first), (1, following, stop - 1)):
        walk = np.arange(dip, neighbour + way, way)
        crest, reach = int(np.nanargmax(signal[walk])), abs(limit - dip)
        turns = crest <= reach and 0 < walk[crest] < len(times) - 1 and np.isfinite(signal[walk[crest] + way])
        walk = walk[: min(crest, reach) + 1]
        sides.append(_movement(times[walk], signal[walk], timing.threshold, turns))
    (target, closing, onset, closing_speed), (release, opening, offset, opening_speed) = sides
    amplitude = np.interp(onset, times[first:stop], signal[first:stop]) - signal[dip]
    landmarks = [onset, closing, target, times[dip], release, opening, offset]
    return [*landmarks, signal[dip], amplitude, -closing_speed, opening_speed]


def _movement(times: Array, signal: Array, threshold: float, ends_at_rest: bool) -> tuple[float, float, float, float]:
    """Follow a signal away from its dip. Return when it speeds up, is fastest and slows down, and its top speed."""
    # Speeds lie between frames. At the dip itself, and at a crest, the speed is zero.
    moments = np.concatenate([times[:1], (times[:-1] + times[1:]) / 2, times[-1:]])
    speeds = np.concatenate([[0], np.diff(signal) / np.abs(np.diff(times)), [0 if ends_at_rest else np.nan]])
    peak = int(np.nanargmax(speeds))
    if np.isnan(signal).any() or not speeds[peak] > 0 or np.isnan(speeds[peak + 1]):
        return np.nan, np.nan, np.nan, np.nan
    level = threshold * speeds[peak]

    def slows(way: int) -> float:
        slow = peak + way * int((~(speeds[peak::way] >= level)).argmax())
        share = (level - speeds[slow]) / (speeds[slow - way] - speeds[slow])
        return moments[slow] + share * (moments[slow - way] - moments[slow])

    # The top of the parabola through the three fastest points.
    around = slice(peak - 1, peak + 2)
    slopes = np.diff(speeds[around]) / np.diff(moments[around])
    halves = (moments[around][:-1] + moments[around][1:]) / 2
    return slows(-1), halves[0] + (halves[1] - halves[0]) * slopes[0] / (slopes[0] - slopes[1]), slows(1), speeds[peak]


def _best_of_tokens(gestures: Table, tokens: Table, sign: int) -> list[int]:
    """Return for each token the deepest gesture that has its extreme in it, or its plateau over it; or else -1."""
    extremes, depths = gestures["extreme"], sign * gestures["extreme_value"]
    begins, ends = np.fmin(extremes, gestures["target"]), np.fmax(extremes, gestures["release"])
    firsts = np.searchsorted(ends, tokens["start"] - TOKEN_SLACK_S)
    stops = np.searchsorted(begins, tokens["end"] + TOKEN_SLACK_S)
    return [
        first + int(depths[first:stop].argmin()) if first < stop else -1
        for first, stop in zip(firsts, stops, strict=True)
    ]
