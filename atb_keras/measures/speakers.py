"""Rows of many recordings in one table, and z-scores by speaker."""

import re
from collections.abc import Mapping

import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.measures.columns import MEASURES
from atb_keras.measures.csv_tables import Table, row_count
from atb_keras.measures.recording import Recording

_SUMMARY = re.compile(r"_(mid|mean|min|max)$")


def identified(rows: Table, recording: Recording) -> Table:
    """Return the rows with `file` and `speaker` as their first columns."""
    names = {"file": recording.stem.as_posix(), "speaker": recording.origin.speaker or ""}
    return {column: np.full(row_count(rows), name, object) for column, name in names.items()} | rows


def moments(frames: Table) -> Array:
    """Return the count, sum and sum of squares of each of `MEASURES`. Those of more frames can be added to them."""
    absent = np.full(row_count(frames), np.nan)
    values = np.array([frames.get(name, absent) for name in MEASURES], float)
    return np.nansum([np.isfinite(values), values, values**2], axis=2)


def by_speaker(own: Mapping[Recording, Array]) -> dict[Recording, Array]:
    """Give each recording the moments of its speaker. One without a speaker keeps its own."""
    totals: dict[object, Array] = {}
    for recording, sums in own.items():
        speaker = recording.origin.speaker or recording
        totals[speaker] = totals.get(speaker, 0) + sums
    return {recording: totals[recording.origin.speaker or recording] for recording in own}


def scored(rows: Table, sums: Array) -> Table:
    """Return the rows with a `_z` column for every measure and for every summary of one, such as `velar_mid`."""
    count, total, squares = sums
    mean = total / np.maximum(count, 1)
    variance = (squares - count * mean**2) / np.maximum(count - 1, 1)
    deviation = np.sqrt(np.where(variance > 1e-12 * mean**2, variance, np.nan))
    which = {name: MEASURES.index(measure) for name in rows if (measure := _SUMMARY.sub("", name)) in MEASURES}
    return rows | {f"{name}_z": ((rows[name] - mean[n]) / deviation[n]).astype(np.float32) for name, n in which.items()}
