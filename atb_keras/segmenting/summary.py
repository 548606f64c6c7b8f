"""What became of each recording, and `summary.csv`."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.io.atomic import atomic_path
from atb_keras.io.discovery import Recording
from atb_keras.io.results import still_doubtful
from atb_keras.io.tables import as_text

SUMMARY = "summary.csv"
COLUMNS = ("file", "name", "speaker", "frames", "confidence", "doubtful_frames", "doubtful_stretches", "error")
MOST_STRETCHES = 200


@dataclass(frozen=True)
class Outcome:
    """Either `error`, or the rest."""

    recording: Recording
    error: str = ""
    result: Path | None = None
    skipped: bool = False  # it was finished before
    frames: int = 0
    confidence: float = np.nan  # the mean
    doubtful: tuple[tuple[int, int], ...] = ()  # the first and last frame of each stretch
    notes: tuple[str, ...] = ()

    @property
    def doubtful_frames(self) -> int:
        return sum(last + 1 - first for first, last in self.doubtful)

    def stretches(self, most: int) -> str:
        """Name the longest doubtful stretches, in order, as `frames 3-9, 40`."""
        longest = sorted(sorted(self.doubtful, key=lambda ends: ends[0] - ends[1])[:most])
        named = ", ".join(f"{first}-{last}" if last > first else str(first) for first, last in longest)
        return f"frames {named}{' and others' * (len(self.doubtful) > most)}" if named else ""


def summarise(recording: Recording, result: Path, confidence: Array, notes: tuple[str, ...], skipped: bool) -> Outcome:
    """Return the outcome of a finished recording."""
    edges = np.flatnonzero(np.diff(still_doubtful(result, confidence), prepend=False, append=False)).reshape(-1, 2)
    doubtful = tuple((int(start), int(stop) - 1) for start, stop in edges)
    return Outcome(recording, "", result, skipped, len(confidence), float(confidence.mean()), doubtful, notes)


def write_summary(outcomes: Sequence[Outcome], output: Path) -> Path:
    """Write a row a recording. Rows of earlier runs into the same folder stay, unless they were failures."""
    path, rows = output / SUMMARY, {}
    if path.exists():
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            earlier = [row for row in csv.DictReader(file) if tuple(row) == COLUMNS and not row["error"]]
        rows = {row["name"]: list(row.values()) for row in earlier}
    for outcome in outcomes:
        recording = outcome.recording
        figures = [
            outcome.frames,
            f"{outcome.confidence:.3f}",
            outcome.doubtful_frames,
            outcome.stretches(MOST_STRETCHES),
        ]
        cells = [
            recording.path,
            recording.stem.as_posix(),
            recording.speaker or "",
            *(figures if outcome.result else [""] * 4),
            outcome.error,
        ]
        # A failure leaves the row of a namesake's result as it is.
        name = as_text(recording.stem.as_posix())
        namesake = outcome.error and name in rows and rows[name][0] != as_text(str(recording.path))
        rows[f"{name} failed" if namesake else name] = [as_text(str(cell)) for cell in cells]
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8", errors="replace", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *rows.values()])
    return path
