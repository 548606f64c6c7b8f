"""Measure many results into CSV files, in bounded memory."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.textgrid import save_textgrid
from atb_keras.measures.combining import Part, combine
from atb_keras.measures.csv_tables import Table, csv_writer, row_count, stacked, taken
from atb_keras.measures.frames import measure_blocks
from atb_keras.measures.gestures import Gesture, Timing, find_gestures, gesture_tiers
from atb_keras.measures.materials import Gatherer, Materials, Measuring, Plan
from atb_keras.measures.recording import Recording
from atb_keras.measures.speakers import by_speaker, moments
from atb_keras.measures.tokens import Tokenising, Tokens
from atb_keras.segmenting.workers import MOST_PROCESSES, cores, stop_if_asked, worker_pool

# The tables that can be combined. The shapes stay by recording: they are large.
COMBINED = ("measures", "tokens", "trajectories", "gestures")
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
    types: dict[str, dict[str, np.dtype]] = field(default_factory=dict)  # of the columns of each table in `COMBINED`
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
    if outputs.combine or outputs.z_scores:
        _combine(done, folder, outputs.z_scores)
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
    outcome = Outcome(failed=True)
    with _reported(outcome.notes.append), ExitStack() as stack:
        if outputs.gestures:
            plan.recording.need_times("gesture timing")
        materials, writers = plan.gather(outcome.notes.append), {}
        for kind, rows in _tables(materials, outputs, threads):
            if kind not in writers:
                writers[kind] = stack.enter_context(csv_writer(_path(folder, plan.recording, kind)))
                if kind in COMBINED and (outputs.combine or outputs.z_scores):
                    outcome.types[kind] = {name: column.dtype for name, column in rows.items()}
            writers[kind](rows)
            if kind == "measures":
                outcome.moments = outcome.moments + (moments(rows) if outputs.z_scores else 0)
                progress(rows["frame"].max(initial=0) / max(len(plan.recording.times), 1))
            elif kind == "gestures":
                found = {str(each): taken(rows, rows["gesture"] == str(each)) for each in outputs.gestures}
                absent = [name for name, table in found.items() if not row_count(table)]
                outcome.notes += [f"{plan.recording.name}: has no gesture {name}" for name in absent]
                _save_gestures(found, materials, folder / f"{plan.recording.stem}.gestures.TextGrid")
        outcome.failed = False
    return outcome


def _tables(materials: Materials, outputs: Outputs, threads: int) -> Iterator[tuple[str, Table]]:
    """Yield rows as they become ready, each with the kind of table that they belong to."""
    recording, signals = materials.recording, []
    tokens = materials.grid and Tokens(materials.grid, outputs.tokenising, recording.stem.as_posix())
    for block in measure_blocks(materials, threads):
        frames = block.measures
        yield "measures", frames
        if outputs.shapes:
            stamps = {name: frames[name] for name in ("frame", "time")}
            yield "aperture", stamps | {"tract_length": frames["tract_length"]} | block.profile_table()
            yield "articulators", stamps | block.articulator_table()
        for summaries, courses in tokens.feed(frames, block.frames.stop == len(recording.times)) if tokens else ():
            yield "tokens", summaries
            yield "trajectories", courses
        if outputs.gestures:
            timed = frames.keys() & {"time", *(gesture.measure for gesture in outputs.gestures)}
            signals.append({name: frames[name].copy() for name in timed})
    if outputs.gestures:
        signal, rows = stacked(signals), tokens.rows if tokens else None
        gestures = dict.fromkeys(outputs.gestures)
        yield "gestures", stacked([find_gestures(signal, each, outputs.timing, rows) for each in gestures])


def _save_gestures(tables: Mapping[str, Table], materials: Materials, path: Path) -> None:
    """Write gestures on the sound's clock, so that Praat shows them in step with the sound and its own TextGrid."""
    shift, recording = materials.audio_offset, materials.recording
    tiers = [tier.shifted(-shift) for name, table in tables.items() for tier in gesture_tiers(table, name)]
    save_textgrid(
        tiers, min(recording.times[0] - shift, 0), recording.times[-1] + (recording.period or 1) - shift, path
    )


def _path(folder: Path, recording: Recording, kind: str) -> Path:
    return folder / f"{recording.stem}.{kind}.csv"


def _combine(done: Mapping[Recording, Outcome], folder: Path, z_scores: bool) -> None:
    sums = by_speaker({recording: outcome.moments for recording, outcome in done.items()}) if z_scores else {}
    for kind in COMBINED:
        parts = [
            Part(recording, _path(folder, recording, kind), outcome.types[kind], sums.get(recording))
            for recording, outcome in done.items()
            if kind in outcome.types
        ]
        if parts:
            combine(parts, folder / f"combined_{kind}.csv")
