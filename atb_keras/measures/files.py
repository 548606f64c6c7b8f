"""Measure many results into CSV files, in bounded memory."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.tables import table_writer
from atb_keras.io.textgrid import save_textgrid
from atb_keras.measures.frames import Materials, measure_blocks
from atb_keras.measures.gestures import Gesture, Timing, find_gestures, gesture_tiers
from atb_keras.measures.materials import Gatherer, Measuring, Plan
from atb_keras.measures.recording import Recording
from atb_keras.measures.speakers import by_speaker, identified, moments, scored
from atb_keras.measures.tokens import Tokenising, Tokens
from atb_keras.segmenting.workers import MOST_PROCESSES, cores, stop_if_asked, worker_pool

# The tables that can be combined. The shapes stay by recording: they are large.
COMBINED = ("measures", "tokens", "trajectories", "gestures")
COMBINE_ROWS = 20_000
DECIMALS = 3
# Starting a process takes as long as measuring about this many short recordings.
RECORDINGS_A_PROCESS = 12


@dataclass(frozen=True)
class Outputs:
    """Which tables to write, beside `<stem>.measures.csv`."""

    shapes: bool = True  # the aperture function and the articulators
    tokenising: Tokenising = field(default_factory=Tokenising)
    gestures: tuple[Gesture, ...] = ()
    timing: Timing = field(default_factory=Timing)
    combine: bool = False
    z_scores: bool = False


@dataclass
class Outcome:
    """What came of one recording."""

    notes: list[str] = field(default_factory=list)
    failed: bool = False
    types: dict[str, dict[str, object]] = field(default_factory=dict)  # of the columns of each table in `COMBINED`
    moments: Array = field(default_factory=lambda: np.zeros((3, 1)))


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
        with _reported(note):
            if twin := recordings.get(str(stem).casefold()):
                raise AtbError(f"{path}: its tables would replace those of {twin.name}; give a folder that holds both")
            recordings[str(stem).casefold()] = settings.open(path, stem)
    gatherer, plans = Gatherer(list(recordings.values()), settings, note), []
    for recording in recordings.values():
        with _reported(note):
            plans.append(gatherer.plan(recording))
    if unmatched := gatherer.unmatched_textgrids():
        listed = ", ".join(map(str, unmatched[:20])) + (f" and {len(unmatched) - 20} more" if unmatched[20:] else "")
        note(f"No result matches {listed}")

    done = {}
    for plan, outcome in zip(plans, _run_all(plans, folder, outputs, progress), strict=True):
        for line in outcome.notes:
            note(line)
        if not outcome.failed:
            done[plan.recording] = outcome
    if outputs.z_scores and (nameless := sum(not recording.origin.speaker for recording in done)):
        note(
            f"{nameless} of the results name no speaker, so each is scored alone; name them with atb segment --speaker"
        )
    for kind in COMBINED if outputs.combine or outputs.z_scores else ():
        if any(kind in outcome.types for outcome in done.values()):
            _combine(done, folder, kind, outputs.z_scores)
    return len(results) - len(done)


@contextmanager
def _reported(note: Callable[[str], None]) -> Iterator[None]:
    """Turn one recording's failure into a line, so that the others are still done."""
    try:
        yield
    except AtbError as error:
        note(f"Error: {error}")


def _run_all(plans: list[Plan], folder: Path, outputs: Outputs, progress: Callable[[float], None]) -> Iterator[Outcome]:
    processes = min(cores(), len(plans) // RECORDINGS_A_PROCESS, MOST_PROCESSES)
    if processes < 2:
        for number, plan in enumerate(plans):
            yield _run(plan, folder, outputs, cores(), lambda share: progress((number + share) / len(plans)))  # noqa: B023
        return
    work = partial(_run, folder=folder, outputs=outputs, threads=1, progress=stop_if_asked)
    with worker_pool(processes) as pool:
        for number, outcome in enumerate(pool.map(work, plans), 1):
            progress(number / len(plans))
            yield outcome


def _run(plan: Plan, folder: Path, outputs: Outputs, threads: int, progress: Callable[[float], None]) -> Outcome:
    """Write one recording's tables: all of them, or none."""
    recording, outcome = plan.recording, Outcome(failed=True)
    with _reported(outcome.notes.append), ExitStack() as stack:
        if outputs.gestures:
            recording.need_times("gesture timing")
        materials, writers, signals = plan.gather(outcome.notes.append), {}, []
        tokens = materials.grid and Tokens(materials.grid, outputs.tokenising, recording.stem.as_posix())

        def append(kind: str, rows: pd.DataFrame) -> None:
            if kind not in writers:
                writers[kind] = stack.enter_context(table_writer(_path(folder, recording, kind), DECIMALS))
                if kind in COMBINED and (outputs.combine or outputs.z_scores):
                    outcome.types[kind] = dict(rows.dtypes)
            writers[kind](rows)

        for block in measure_blocks(materials, threads):
            frames = block.measures
            append("measures", frames)
            if outputs.shapes:
                append("aperture", pd.concat([frames[["frame", "time", "tract_length"]], block.profiles], axis=1))
                append("articulators", pd.concat([frames[["frame", "time"]], block.articulators], axis=1))
            for summaries, courses in tokens.feed(frames, frames.index.stop == len(recording.times)) if tokens else ():
                append("tokens", summaries)
                append("trajectories", courses)
            if outputs.gestures:
                signals.append(frames.filter({"time"} | {gesture.measure for gesture in outputs.gestures}).copy())
            if outputs.z_scores:
                outcome.moments = outcome.moments + moments(frames)
            progress(frames.index.stop / max(len(recording.times), 1))

        if outputs.gestures:
            signal, rows = pd.concat(signals), tokens.rows if tokens else None
            found = {str(each): find_gestures(signal, each, outputs.timing, rows) for each in outputs.gestures}
            outcome.notes += [
                f"{recording.name}: has no gesture {name}" for name, table in found.items() if table.empty
            ]
            append("gestures", pd.concat(found.values()))
            _save_gestures(found, materials, folder / f"{recording.stem}.gestures.TextGrid")
        outcome.failed = False
    return outcome


def _save_gestures(tables: Mapping[str, pd.DataFrame], materials: Materials, path: Path) -> None:
    """Write gestures on the sound's clock, so that Praat shows them in step with the sound and its own TextGrid."""
    shift, recording = materials.audio_offset, materials.recording
    tiers = [tier.shifted(-shift) for name, table in tables.items() for tier in gesture_tiers(table, name)]
    save_textgrid(
        tiers, min(recording.times[0] - shift, 0), recording.times[-1] + (recording.period or 1) - shift, path
    )


def _path(folder: Path, recording: Recording, kind: str) -> Path:
    return folder / f"{recording.stem}.{kind}.csv"


def _combine(done: Mapping[Recording, Outcome], folder: Path, kind: str, z_scores: bool) -> None:
    """Copy the tables of one kind into one, with every column that any of them has."""
    tables = {recording: outcome.types[kind] for recording, outcome in done.items() if kind in outcome.types}
    names = list(dict.fromkeys(name for types in tables.values() for name in types))
    sums = by_speaker({recording: outcome.moments for recording, outcome in done.items()})
    with table_writer(folder / f"combined_{kind}.csv", DECIMALS) as append:
        for recording, written in tables.items():
            types = {name: each if pd.api.types.is_numeric_dtype(each) else str for name, each in written.items()}
            reading = {"dtype": types, "keep_default_na": False, "na_values": [""], "chunksize": COMBINE_ROWS}
            with pd.read_csv(_path(folder, recording, kind), header=0, names=list(types), **reading) as chunks:
                for chunk in chunks:
                    rows = chunk.reindex(columns=names)
                    append(identified(scored(rows, sums[recording]) if z_scores else rows, recording))
