"""One row a phone, and each phone's course in normalised time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.textgrid import TextGrid
from atb_keras.measures.columns import CLOSED, MEASURES, tier_column
from atb_keras.measures.csv_tables import Table, named, row_count, stacked, taken

MAX_STEPS = 1001
# At most this many rows of trajectories are made at once.
BATCH_ROWS = 20_000
# The columns that each step of a trajectory repeats.
CONTEXT = ("token", "phone", "word", "previous_phone", "next_phone")
SUMMARIES = ("mid", "mean", "min", "max")


@dataclass(frozen=True)
class Tokenising:
    """Which tier holds the tokens, and how their trajectories are sampled."""

    tier: str | None = None  # by default, the phones
    steps: int = 11  # from a token's start to its end
    reach: float = 0.0  # how far to go on past each end, as a share of the token's duration

    @property
    def relative_times(self) -> Array:
        """The times of a trajectory, where 0 is the token's start and 1 its end."""
        if not (self.steps >= 2 and self.reach >= 0 and self.steps * (1 + 2 * self.reach) <= MAX_STEPS):
            raise AtbError(f"a trajectory takes from 2 to {MAX_STEPS} steps in all; lower --steps or --reach")
        beyond = round(self.reach * (self.steps - 1))
        return np.arange(-beyond, self.steps + beyond) / (self.steps - 1)


class Tokens:
    """The labelled intervals of one tier. `feed` takes a recording's frames in order, and keeps those it needs."""

    def __init__(self, grid: TextGrid, settings: Tokenising, name: str) -> None:
        tier = grid.phones(settings.tier)
        numbers = np.flatnonzero([bool(label) for label in tier.labels])
        starts, ends = tier.starts[numbers], tier.ends[numbers]
        labels, words, middles = np.array([*tier.labels, ""], object), grid.find("word"), (starts + ends) / 2
        described = {
            "token": np.array([f"{name}_{number + 1}" for number in numbers], object),
            "phone": labels[numbers],
            "word": words.labels_at(middles) if words else np.full(len(numbers), "", object),
            "previous_phone": labels[numbers - 1],
            "next_phone": labels[numbers + 1],
        }
        timed = {"start": starts, "end": ends, "duration": ends - starts}
        for other in grid.tiers.values():
            if other not in (tier, words) and not other.points:
                clashes = other.name in (*described, *timed, "frames")
                described[f"{other.name}_tier" if clashes else tier_column(other.name)] = other.labels_at(middles)
        self.rows = described | timed
        self._relative = settings.relative_times
        first, last = (starts + share * (ends - starts) for share in self._relative[[0, -1]])
        self._needs_from = np.append(np.minimum.accumulate(first[::-1])[::-1], np.inf)
        self._needs_until = np.maximum.accumulate(last)
        self._held: list[Table] = []
        self._done = 0

    def feed(self, frames: Table, last: bool) -> Iterator[tuple[Table, Table]]:
        """Yield the tables of the tokens that these frames complete."""
        self._held.append(frames)
        ready = row_count(self.rows) if last else int(np.searchsorted(self._needs_until, frames["time"][-1]))
        if ready > self._done or last:
            held, step = stacked(self._held), BATCH_ROWS // len(self._relative)
            for first in range(self._done, max(ready, 1), step):
                yield self._tables(held, taken(self.rows, slice(first, min(first + step, ready))))
            self._done = ready
        while len(self._held) > 1 and self._held[1]["time"][0] < self._needs_from[self._done]:
            del self._held[0]

    def _tables(self, frames: Table, rows: Table) -> tuple[Table, Table]:
        """Return the summaries and the trajectories of the tokens `rows`, from a table of frames that covers them."""
        names = [name for name in MEASURES if name in frames]
        times, values = frames["time"], np.array([frames[name] for name in names], np.float32).T
        starts, ends = rows["start"], rows["end"]
        first, stop = np.searchsorted(times, starts), np.searchsorted(times, ends)

        def total(per_frame: Array) -> Array:
            sums = np.insert(np.nancumsum(per_frame, axis=0, dtype=float), 0, 0, axis=0)
            return sums[stop] - sums[first]

        def mean(per_frame: Array) -> Array:
            counts = total(np.isfinite(per_frame))
            return total(per_frame) / np.where(counts > 0, counts, np.nan)

        def extreme(function: np.ufunc) -> Array:
            found = function.reduceat(np.vstack([values, values[-1:]]), np.column_stack([first, stop]).ravel())[::2]
            return np.where((stop > first)[:, None], found, np.nan)

        counted = {"frames": stop - first, "measured_frames": total(np.isfinite(values[:, 0])).astype(int)}
        counted |= {f"{s}_frames": total(frames["status"] == s).astype(int) for s in ("accepted", "corrected")}
        middle = _interpolate(times, values, (starts + ends) / 2)
        summaries = np.stack([middle, mean(values), extreme(np.fmin), extreme(np.fmax)], axis=2)
        shares = mean(np.column_stack([frames[name] for name in CLOSED]))
        numbers = named(
            [f"{name}_{what}" for name in names for what in SUMMARIES] + [f"{name}_share" for name in CLOSED],
            np.hstack([summaries.reshape(len(starts), len(SUMMARIES) * len(names)), shares], dtype=np.float32),
        )

        steps = len(self._relative)
        moments = (starts[:, None] + self._relative * (ends - starts)[:, None]).ravel()
        course = {name: rows[name].repeat(steps) for name in CONTEXT} | {
            "step": np.tile(np.arange(steps), len(starts)),
            "relative_time": np.tile(self._relative, len(starts)),
            "time": moments,
        }
        return rows | counted | numbers, course | named(names, _interpolate(times, values, moments))


def _interpolate(times: Array, values: Array, wanted: Array) -> Array:
    """Return rows of `values` at the `wanted` times; NaN outside `times` and next to an empty frame."""
    index = np.interp(wanted, times, np.arange(len(times))).round(6)
    before, after = np.floor(index).astype(int), np.ceil(index).astype(int)
    found = values[before] + (values[after] - values[before]) * (index - before)[:, None].astype(values.dtype)
    found[(wanted < times[0] - 1e-6) | (wanted > times[-1] + 1e-6)] = np.nan
    return found
