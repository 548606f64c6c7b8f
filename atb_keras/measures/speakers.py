"""Rows of many recordings in one table, and z-scores by speaker."""

import re
from collections.abc import Mapping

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


def moments(frames: pd.DataFrame) -> Array:
    """Return the count, sum and sum of squares of each of `MEASURES`. Those of more frames can be added to them."""
    values = frames.reindex(columns=MEASURES).to_numpy(float)
    return np.nansum([np.isfinite(values), values, values**2], axis=1)


def by_speaker(own: Mapping[Recording, Array]) -> dict[Recording, Array]:
    """Give each recording the moments of its speaker. One without a speaker keeps its own."""
    totals: dict[object, Array] = {}
    for recording, sums in own.items():
        speaker = recording.origin.speaker or recording
        totals[speaker] = totals.get(speaker, 0) + sums
    return {recording: totals[recording.origin.speaker or recording] for recording in own}


def scored(rows: pd.DataFrame, sums: Array) -> pd.DataFrame:
    """Return the rows with a `_z` column for every measure and for every summary of one, such as `velar_mid`."""
    count, total, squares = sums
    mean = total / np.maximum(count, 1)
    variance = (squares - count * mean**2) / np.maximum(count - 1, 1)
    deviation = np.sqrt(np.where(variance > 1e-12 * mean**2, variance, np.nan))
    names = [name for name in rows.columns if _SUMMARY.sub("", name) in MEASURES]
    which = [MEASURES.index(_SUMMARY.sub("", name)) for name in names]
    scores = ((rows[names].to_numpy(float) - mean[which]) / deviation[which]).astype(np.float32)
    return pd.concat([rows, pd.DataFrame(scores, rows.index, [f"{name}_z" for name in names])], axis=1)
