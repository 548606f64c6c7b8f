"""`measure`: phonetic measures as a DataFrame."""

import warnings
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from atb_keras.errors import AtbError
from atb_keras.io.results import find_results
from atb_keras.io.textgrid import TextGrid
from atb_keras.io.videos import Source
from atb_keras.measures.columns import CLOSED, REGION_NAMES, STATUS_NAMES
from atb_keras.measures.csv_tables import Table, stacked
from atb_keras.measures.frames import measure_blocks
from atb_keras.measures.materials import Gatherer, Measuring
from atb_keras.measures.recording import Recording, Result
from atb_keras.measures.speakers import by_speaker, identified, moments, scored
from atb_keras.tracks import Tracks


def measure(
    result: Result | Sequence[Result],
    *,
    mm_per_pixel: float | None = None,
    units: str = "mm",
    fps: float | None = None,
    video: Source | None = None,
    image: bool = True,
    textgrid: str | PathLike[str] | TextGrid | None = None,
    any_length: bool = False,
    audio: str | PathLike[str] | None = None,
    audio_offset: float = 0.0,
    reference: Result | None = None,
    profiles: bool = False,
    articulators: bool = False,
    z_scores: bool = False,
) -> pd.DataFrame:
    """Return one row a frame, with the columns of `docs/measures.md`. What could not be found is a warning.

    Args:
        result: A result file or tracks. A folder or a list gives one table, with `file` and `speaker` columns.
        mm_per_pixel: A pixel's size, over what the result says.
        units: `mm`, or `px` for pixels of the input.
        fps: Frames a second, over what the result says.
        video: The video, if it has moved or was an array. Contact is read from it.
        image: False leaves the video unread, and the contact flags empty.
        textgrid: A TextGrid or `.trans` file, or a folder of them matched by name. Each tier becomes a column.
        any_length: Take a TextGrid that is much longer or shorter than its video.
        audio: A sound file, or a folder of them, for the column `sound_level`.
        audio_offset: The seconds by which the sound and its TextGrid start after the video.
        reference: A result of the same speaker, whose frame of reference to use.
        profiles: Add the aperture function and the rough area function.
        articulators: Add the points of the named articulators.
        z_scores: Add each measure as a z-score within its speaker.
    """
    settings = Measuring(mm_per_pixel, units, fps, video, image, textgrid, any_length, audio, audio_offset, reference)
    recordings = list(_opened(result, settings))
    if not recordings:
        raise AtbError("nothing to measure; give a result, tracks, or a list of them")
    many = not isinstance(result, Tracks) and (not isinstance(result, str | PathLike) or Path(result).is_dir())
    notes: list[str] = []
    gatherer, tables = Gatherer(recordings, settings, notes.append), {}
    for recording in recordings:
        tables[recording] = stacked(
            [
                block.measures
                | (block.profile_table() if profiles else {})
                | (block.articulator_table() if articulators else {})
                for block in measure_blocks(gatherer.gather(recording))
            ]
        )
    for note in notes:
        warnings.warn(note, stacklevel=2)
    if z_scores:
        sums = by_speaker({recording: moments(rows) for recording, rows in tables.items()})
        tables = {recording: scored(rows, sums[recording]) for recording, rows in tables.items()}
    table = _data_frame([identified(rows, each) if many else rows for each, rows in tables.items()])
    table.attrs["units"] = units
    return table


def _data_frame(tables: list[Table]) -> pd.DataFrame:
    """Join the tables, whose tiers may differ, and give flags and names their pandas types."""
    if all(rows.keys() == tables[0].keys() for rows in tables):
        tables = [stacked(tables)]
    typed = [
        rows
        | {name: pd.arrays.BooleanArray(rows[name] == 1, np.isnan(rows[name])) for name in CLOSED}
        | {
            name: pd.Categorical.from_codes(pd.Index(names).get_indexer(rows[name]), names)
            for name, names in (("status", STATUS_NAMES), ("narrowest_place", REGION_NAMES))
        }
        for rows in tables
    ]
    return pd.concat(map(pd.DataFrame, typed), ignore_index=True)


def _opened(result: Result | Sequence[Result], settings: Measuring) -> Iterator[Recording]:
    if isinstance(result, Tracks):
        yield settings.open(result)
    elif isinstance(result, str | PathLike):
        yield from (settings.open(path, stem) for path, stem in find_results([Path(result)]).items())
    else:
        for number, each in enumerate(result):
            nameless = isinstance(each, Tracks) and not each.origin.source
            yield from [settings.open(each, Path(f"tracks_{number}"))] if nameless else _opened(each, settings)
