"""Measure many results into CSV files, in bounded memory."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from atb_keras.errors import AtbError
from atb_keras.io.tables import table_writer
from atb_keras.io.textgrid import save_textgrid
from atb_keras.measures.frames import Materials, measure_blocks
from atb_keras.measures.gestures import Gesture, Timing, find_gestures, gesture_tiers
from atb_keras.measures.materials import Gatherer, Measuring
from atb_keras.measures.recording import Recording
from atb_keras.measures.speakers import Moments, identified
from atb_keras.measures.tokens import Tokenising, Tokens

# The tables that can be combined. The shapes stay by recording: they are large.
COMBINED = ("measures", "tokens", "trajectories", "gestures")
COMBINE_ROWS = 20_000


@dataclass(frozen=True)
class Outputs:
    """Which tables to write, beside `<stem>.measures.csv`."""

    shapes: bool = True  # the aperture function and the articulators
    tokenising: Tokenising = field(default_factory=Tokenising)
    gestures: tuple[Gesture, ...] = ()
    timing: Timing = field(default_factory=Timing)
    combine: bool = False
    z_scores: bool = False


@dataclass(frozen=True, eq=False)
class Written:
    """One table on disk, and the types of its columns."""

    recording: Recording
    kind: str
    path: Path
    types: dict[str, object]


def measure_to_folder(
    results: Mapping[Path, Path],
    folder: Path,
    settings: Measuring,
    outputs: Outputs,
    note: Callable[[str], None],
    progress: Callable[[float], None],
) -> int:
    """Write the tables of `results`, which maps files to stems. Return how many failed; `note` is told why."""
    recordings: dict[str, Recording] = {}
    for path, stem in results.items():
        try:
            if twin := recordings.get(str(stem).casefold()):
                raise AtbError(f"{path}: its tables would replace those of {twin.name}; give a folder that holds both")
            recordings[str(stem).casefold()] = settings.open(path, stem)
        except AtbError as error:
            note(f"Error: {error}")
    gatherer, moments = Gatherer(list(recordings.values()), settings, note), Moments()
    total, done, written = sum(len(each.times) for each in recordings.values()), 0, []

    def count(recording: Recording, frames: pd.DataFrame) -> None:
        nonlocal done
        done += len(frames)
        progress(done / max(total, 1))
        if outputs.z_scores:
            moments.add(recording, frames)

    measured = []
    for recording in recordings.values():
        try:
            written += _write(gatherer.gather(recording), folder, outputs, count)
            measured.append(recording)
        except AtbError as error:
            note(f"Error: {error}")
    if unmatched := gatherer.unmatched_textgrids():
        listed = ", ".join(map(str, unmatched[:20])) + (f" and {len(unmatched) - 20} more" if unmatched[20:] else "")
        note(f"No result matches {listed}")
    if outputs.z_scores and (nameless := sum(not recording.origin.speaker for recording in measured)):
        note(
            f"{nameless} of the results name no speaker, so each is scored alone; name them with atb segment --speaker"
        )
    for kind in COMBINED if outputs.combine or outputs.z_scores else ():
        if tables := [table for table in written if table.kind == kind]:
            _combine(
                tables, folder / f"combined_{kind}.csv", moments.by_speaker(measured) if outputs.z_scores else None
            )
    return len(results) - len(measured)


def _write(
    materials: Materials, folder: Path, outputs: Outputs, count: Callable[[Recording, pd.DataFrame], None]
) -> list[Written]:
    """Write one recording's tables: all of them, or none."""
    recording, grid = materials.recording, materials.grid
    tokens = grid and Tokens(grid, outputs.tokenising, recording.stem.as_posix())
    if outputs.gestures:
        recording.need_times("gesture timing")
    timed = sorted({"time"} | {gesture.measure for gesture in outputs.gestures})
    written: dict[str, Written] = {}
    with ExitStack() as stack:
        writers = {}

        def append(kind: str, rows: pd.DataFrame) -> None:
            if kind not in writers:
                path = folder / f"{recording.stem}.{kind}.csv"
                writers[kind] = stack.enter_context(table_writer(path, decimals=3))
                written[kind] = Written(recording, kind, path, dict(rows.dtypes) if kind in COMBINED else {})
            writers[kind](rows)

        signals = []
        for block in measure_blocks(materials):
            frames = block.measures
            append("measures", frames)
            if outputs.shapes:
                append("aperture", pd.concat([frames[["frame", "time", "tract_length"]], block.profiles], axis=1))
                append("articulators", pd.concat([frames[["frame", "time"]], block.articulators], axis=1))
            for summaries, courses in tokens.feed(frames, frames.index.stop == len(recording.times)) if tokens else ():
                append("tokens", summaries)
                append("trajectories", courses)
            if outputs.gestures:
                signals.append(frames.filter(timed).copy())
            count(recording, frames)

        if outputs.gestures:
            signal, rows = pd.concat(signals), tokens.rows if tokens else None
            found = {str(each): find_gestures(signal, each, outputs.timing, rows) for each in outputs.gestures}
            append("gestures", pd.concat(found.values()))
            # On the sound's clock, so that Praat shows it in step with the sound and its own TextGrid.
            shift, times = materials.audio_offset, recording.times
            tiers = [tier.shifted(-shift) for name, table in found.items() for tier in gesture_tiers(table, name)]
            span = min(times[0] - shift, 0), times[-1] + recording.period - shift
            save_textgrid(tiers, *span, folder / f"{recording.stem}.gestures.TextGrid")
    return list(written.values())


def _combine(tables: list[Written], path: Path, moments: Moments | None) -> None:
    """Copy tables into one, with every column that any of them has."""
    names = list(dict.fromkeys(name for table in tables for name in table.types))
    with table_writer(path, decimals=3) as append:
        for table in tables:
            numeric = {name: kind for name, kind in table.types.items() if pd.api.types.is_numeric_dtype(kind)}
            types = dict.fromkeys(table.types, str) | numeric
            reading = {"dtype": types, "keep_default_na": False, "na_values": [""], "chunksize": COMBINE_ROWS}
            with pd.read_csv(table.path, header=0, names=list(types), **reading) as chunks:
                for rows in chunks:
                    rows = rows.reindex(columns=names)
                    rows = moments.scored(table.recording, rows) if moments else rows
                    append(identified(rows, table.recording))
