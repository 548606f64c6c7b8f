"""One row a phone, and each phone's course in normalised time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.textgrid import TextGrid
from atb_keras.measures.frames import CLOSED, MEASURES, tier_column

MAX_STEPS = 1001
# At most this many rows of trajectories are made at once.
BATCH_ROWS = 20_000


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
    """The labelled intervals of one tier. `feed` takes a recording's frames in order and forgets those it is done with.

    For a table that is in memory: `tokens, trajectories = Tokens(grid).tables(table)`.
    """

    def __init__(self, grid: TextGrid, settings: Tokenising | None = None, name: str = "token") -> None:
        settings = settings or Tokenising()
        self.tier = tier = grid.phones(settings.tier)
        numbers = np.flatnonzero([bool(label) for label in tier.labels])
        starts, ends = tier.starts[numbers], tier.ends[numbers]
        labels, words, middles = np.array([*tier.labels, ""], object), grid.find("word"), (starts + ends) / 2
        described = {
            "token": [f"{name}_{number + 1}" for number in numbers],
            "phone": labels[numbers],
            "word": words.labels_at(middles) if words else "",
            "previous_phone": labels[numbers - 1],
            "next_phone": labels[numbers + 1],
        }
        timed = {"start": starts, "end": ends, "duration": ends - starts}
        for other in grid.tiers.values():
            if other not in (tier, words) and not other.points:
                taken = other.name in (*described, *timed, "frames")
                described[f"{other.name}_tier" if taken else tier_column(other.name)] = other.labels_at(middles)
        self.rows = pd.DataFrame(described | timed)
        self._relative = settings.relative_times
        first, last = (starts + share * (ends - starts) for share in self._relative[[0, -1]])
        self._needs_from = np.append(np.minimum.accumulate(first[::-1])[::-1], np.inf)
        self._needs_until = np.maximum.accumulate(last)
        self._held: list[pd.DataFrame] = []
        self._done = 0

    def feed(self, frames: pd.DataFrame, last: bool) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """Yield the tables of the tokens that these frames complete."""
        self._held.append(frames)
        ready = len(self.rows) if last else int(np.searchsorted(self._needs_until, frames["time"].iloc[-1]))
        if ready > self._done or last:
            held, step = pd.concat(self._held), BATCH_ROWS // len(self._relative)
            for first in range(self._done, max(ready, 1), step):
                yield self.tables(held, slice(first, min(first + step, ready)))
            self._done = ready
        while len(self._held) > 1 and self._held[1]["time"].iloc[0] < self._needs_from[self._done]:
            del self._held[0]

    def tables(self, frames: pd.DataFrame, which: slice = slice(None)) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the tokens and their trajectories, from a table of frames that covers them."""
        rows = self.rows.iloc[which].reset_index(drop=True)
        names = [name for name in MEASURES if name in frames]
        times, values = frames["time"].to_numpy(), frames[names].to_numpy(np.float32)
        starts, ends = rows["start"].to_numpy(), rows["end"].to_numpy()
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
        counted |= {
            f"{s}_frames": total((frames["status"] == s).to_numpy()).astype(int) for s in ("accepted", "corrected")
        }
        middle = interpolate(times, values, (starts + ends) / 2)
        summaries = np.stack([middle, mean(values), extreme(np.fmin), extreme(np.fmax)], axis=2)
        shares = mean(frames[list(CLOSED)].to_numpy(float, na_value=np.nan))
        numbers = pd.DataFrame(
            np.hstack([summaries.reshape(len(rows), 4 * len(names)), shares], dtype=np.float32),
            columns=[f"{name}_{what}" for name in names for what in ("mid", "mean", "min", "max")]
            + [f"{name}_share" for name in CLOSED],
        )

        steps = len(self._relative)
        moments = (starts[:, None] + self._relative * (ends - starts)[:, None]).ravel()
        course = rows.iloc[:, :5].take(np.repeat(rows.index, steps)).reset_index(drop=True)
        course = course.assign(
            step=np.tile(np.arange(steps), len(rows)), relative_time=np.tile(self._relative, len(rows)), time=moments
        )
        return (
            pd.concat([rows.assign(**counted), numbers], axis=1),
            pd.concat([course, pd.DataFrame(interpolate(times, values, moments), columns=names)], axis=1),
        )


def interpolate(times: Array, values: Array, wanted: Array) -> Array:
    """Return rows of `values` at the `wanted` times; NaN outside `times` and next to an empty frame."""
    index = np.interp(wanted, times, np.arange(len(times))).round(6)
    before, after = np.floor(index).astype(int), np.ceil(index).astype(int)
    found = values[before] + (values[after] - values[before]) * (index - before)[:, None].astype(values.dtype)
    found[(wanted < times[0] - 1e-6) | (wanted > times[-1] + 1e-6)] = np.nan
    return found
