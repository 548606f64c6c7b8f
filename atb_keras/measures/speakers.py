"""Rows of many recordings in one table, and z-scores by speaker."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from atb_keras.geometry.curve import Array
from atb_keras.measures.frames import MEASURES
from atb_keras.measures.recording import Recording

_SUMMARY = re.compile(r"_(mid|mean|min|max)$")


def identified(rows: pd.DataFrame, recording: Recording) -> pd.DataFrame:
    """Return the rows with `file` and `speaker` as their first columns."""
    names = pd.DataFrame({"file": recording.stem.as_posix(), "speaker": recording.origin.speaker or ""}, rows.index)
    return pd.concat([names, rows], axis=1)


class Moments:
    """The count, sum and sum of squares of each recording's measures, over its frames."""

    def __init__(self) -> None:
        self._sums: dict[Recording, Array] = {}

    def add(self, recording: Recording, frames: pd.DataFrame) -> None:
        """Count more frames."""
        values = frames.reindex(columns=MEASURES).to_numpy(float)
        sums = np.nansum([np.isfinite(values), values, values**2], axis=1)
        self._sums[recording] = self._sums.get(recording, 0) + sums

    def by_speaker(self, recordings: Sequence[Recording]) -> "Moments":
        """Return moments in which each of `recordings` has those of its speaker. One without a speaker stands alone."""
        totals: dict[object, Array] = {}
        for recording in recordings:
            speaker = recording.origin.speaker or recording
            totals[speaker] = totals.get(speaker, 0) + self._sums[recording]
        pooled = Moments()
        pooled._sums = {recording: totals[recording.origin.speaker or recording] for recording in recordings}
        return pooled

    def scored(self, recording: Recording, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the rows with a `_z` column for every measure and for every summary of one, such as `velar_mid`."""
        count, total, squares = self._sums[recording]
        mean = total / np.maximum(count, 1)
        variance = (squares - count * mean**2) / np.maximum(count - 1, 1)
        deviation = np.sqrt(np.where(variance > 1e-12 * mean**2, variance, np.nan))
        names = [name for name in rows.columns if _SUMMARY.sub("", name) in MEASURES]
        which = [MEASURES.index(_SUMMARY.sub("", name)) for name in names]
        scores = ((rows[names].to_numpy(float) - mean[which]) / deviation[which]).astype(np.float32)
        return pd.concat([rows, pd.DataFrame(scores, rows.index, [f"{name}_z" for name in names])], axis=1)
