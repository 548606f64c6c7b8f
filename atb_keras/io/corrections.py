"""What a person decided about frames: `<stem>.corrections.sqlite`, as `docs/review.md` describes it.

Rows are only ever added. A frame's newest row is in force, so no decision is lost to a later one.
"""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import numpy as np

from atb_keras.anatomy import CONTOURS, LANDMARKS
from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.geometry.curves import Curves
from atb_keras.io.hashing import file_hash
from atb_keras.io.hdf5 import SUFFIX
from atb_keras.tracks import Origin, Status, Tracks

CORRECTIONS_SUFFIX = ".corrections.sqlite"
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"ATBc")
LOCK_WAIT_S = 10
# Two views that differ by less than this (a turn of 35 degrees) agree on which way the head stands.
VIEW_TOLERANCE = 0.6
# Options for reading a video that leave every pixel where it is.
HARMLESS_READING = ("fps", "mm_per_pixel", "corpus", "images")

SHAPE_COLUMNS = (*CONTOURS, "landmarks", "view")
SCHEMA = (
    f"""CREATE TABLE edits (
        revision INTEGER PRIMARY KEY, video TEXT NOT NULL, frame INTEGER NOT NULL, status INTEGER NOT NULL,
        saved TEXT NOT NULL, {", ".join(f"{name} BLOB" for name in SHAPE_COLUMNS)})""",
    "CREATE INDEX edits_by_frame ON edits (video, frame, revision, status)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class ConflictError(AtbError):
    """Someone else changed the frame after the caller last read it."""


@dataclass(frozen=True, eq=False)
class Edit:
    """The decision in force for one frame. `Status.PREDICTED` means that it was reverted, and has no shapes."""

    frame: int
    revision: int
    status: Status
    shapes: tuple[bytes, ...]  # in the order of `SHAPE_COLUMNS`

    def contour(self, name: str) -> Array:
        """Return (points, 3): x, y, and 1 where the point only closes its ring."""
        return np.frombuffer(self.shapes[CONTOURS.index(name)], "<f4").reshape(-1, 3)

    @property
    def landmarks(self) -> Array:
        """The (5, 2) landmarks."""
        return np.frombuffer(self.shapes[-2], "<f4").reshape(len(LANDMARKS), 2)

    @property
    def view(self) -> Array:
        """The (2, 3) view in which the contours were ordered and pruned."""
        return np.frombuffer(self.shapes[-1], "<f4").reshape(2, 3)


def corrections_path(result: Path) -> Path:
    """Return where a result's corrections lie, whether or not there are any."""
    result = result.resolve()
    return result.with_name(result.name.removesuffix(SUFFIX) + CORRECTIONS_SUFFIX)


@dataclass(frozen=True)
class Corrections:
    """One video's rows in a corrections file. Any number of threads and processes may use it at once."""

    path: Path
    video: str

    @classmethod
    def of(cls, result: Path, origin: Origin) -> Self:
        """Return the corrections of a result. Only saving creates their file."""
        if not origin.source_hash:  # nothing says which video this is, so they can belong to this very result only
            return cls(corrections_path(result), "result " + file_hash(result))
        reading = origin.settings.get("reading", {})
        moving = {name: value for name, value in reading.items() if name not in HARMLESS_READING and value is not None}
        options = " " + json.dumps(moving, sort_keys=True) if moving else ""
        return cls(corrections_path(result), origin.source_hash + options)

    def edits(self, start: int, stop: int) -> list[Edit]:
        """Return the decisions in force for a range of frames, in order."""
        rows = self._select(
            f"""SELECT frame, revision, status, {", ".join(SHAPE_COLUMNS)} FROM edits WHERE revision IN
            (SELECT max(revision) FROM edits WHERE video = ? AND frame >= ? AND frame < ? GROUP BY frame)
            ORDER BY frame""",
            int(start),
            int(stop),
        )
        return [Edit(row[0], row[1], Status(row[2]), row[3:]) for row in rows]

    def changes(self, since: int = 0) -> list[tuple[int, int, int]]:
        """Return (frame, revision, status) of each decision in force that is newer than the revision `since`."""
        query = "SELECT frame, max(revision), status FROM edits WHERE video = ? AND revision > ? GROUP BY frame"
        return self._select(query, since)

    def notes(self) -> tuple[str, ...]:
        """Return a line for the user if the file holds corrections that do not belong to this video."""
        rows = self._select("SELECT max(revision), status FROM edits WHERE video != ? GROUP BY video, frame")
        count = sum(status != Status.PREDICTED for _, status in rows)
        note = (
            f"{self.path.name}: {count} reviewed frame(s) belong to another version of the video, or were drawn with "
            "other options such as --slice; they are kept, and come back when it is segmented to this name as before"
        )
        return (note,) if count else ()

    def save(self, frame: int, tracks: Tracks, base: int | None = None) -> int:
        """Store the one frame of `tracks`, with its status, as `frame`. Return its revision once it is on disk.

        `base` is the frame's revision that the caller worked from, 0 for none: if it is stale, nothing is stored.
        """
        status = Status(tracks.status[0])
        if status == Status.PREDICTED:
            return self.revert(frame, base)
        curves = [tracks.contours[name] for name in CONTOURS]
        arrays = [np.column_stack([c.points, c.closing]) for c in curves] + [tracks.landmarks[0], tracks.views[0]]
        return self._append(int(frame), status, tuple(array.astype("<f4").tobytes() for array in arrays), base)

    def revert(self, frame: int, base: int | None = None) -> int:
        """Go back to what the result says of `frame`, and return the new revision."""
        return self._append(int(frame), Status.PREDICTED, (None,) * len(SHAPE_COLUMNS), base)

    def _append(self, frame: int, status: Status, shapes: tuple[bytes | None, ...], base: int | None) -> int:
        columns = ", ".join(SHAPE_COLUMNS)
        with self._connected() as database:
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("PRAGMA fullfsync = ON")
            database.execute("BEGIN IMMEDIATE")
            if self._is_blank(database):
                for statement in SCHEMA:
                    database.execute(statement)
            query = f"SELECT revision, status, {columns} FROM edits WHERE video = ? AND frame = ? ORDER BY 1 DESC"
            newest = database.execute(f"{query} LIMIT 1", (self.video, frame)).fetchone() or (0,)
            if newest[1:] == (status, *shapes):  # sent again, because the first answer was lost
                return newest[0]
            if base is not None and base != newest[0]:
                raise ConflictError(f"{self.path}: frame {frame} was changed elsewhere; look at it again")
            row = (self.video, frame, int(status), datetime.now(UTC).isoformat(timespec="seconds"), *shapes)
            marks = ", ".join("?" * len(row))
            added = database.execute(
                f"INSERT INTO edits (video, frame, status, saved, {columns}) VALUES ({marks})", row
            )
            database.execute("COMMIT")
            return added.lastrowid or 0

    def _select(self, query: str, *values: int) -> list:
        if not self.path.exists():
            return []
        with self._connected() as database:
            database.execute("BEGIN")
            return [] if self._is_blank(database) else database.execute(query, (self.video, *values)).fetchall()

    def _is_blank(self, database: sqlite3.Connection) -> bool:
        """Tell whether nothing was ever saved, and refuse a file that is not ours to read."""
        application, version, tables = database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and application != APPLICATION_ID:
            raise AtbError(f"{self.path}: not a corrections file of `atb review`; move it away")
        if version > FORMAT_VERSION:
            raise AtbError(f"{self.path}: written in corrections format {version}; upgrade atb-keras to read it")
        return not tables

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        # Readers do not ask for read-only mode, in which SQLite cannot roll back what a killed writer left half done.
        try:
            with closing(sqlite3.connect(self.path, timeout=LOCK_WAIT_S, isolation_level=None)) as database:
                yield database
        except sqlite3.OperationalError as error:
            mend = "check that its folder can be written to, has room, and that no other program holds the file"
            raise AtbError(f"{self.path}: {error}; {mend}") from error
        except sqlite3.DatabaseError as error:
            mend = "restore it from a backup, or move it away to go on without the corrections"
            raise AtbError(f"{self.path}: damaged ({error}); {mend}") from error


def lay_over(tracks: Tracks, edits: Sequence[Edit], start: int = 0) -> Tracks:
    """Return `tracks`, whose first frame is number `start`, with these edits in force. Unusable frames are empty."""
    edits = [edit for edit in edits if edit.status != Status.PREDICTED]
    if not edits:
        return tracks
    rows = np.array([edit.frame - start for edit in edits])
    status = np.array([edit.status for edit in edits], np.uint8)
    usable = status != Status.UNUSABLE
    contours = {name: _curves([edit.contour(name) for edit in edits], usable) for name in CONTOURS}
    landmarks = np.where(usable[:, None, None], [edit.landmarks for edit in edits], np.float32(np.nan))
    # The result's own view keeps a frame in line with its neighbours, unless it has the head the wrong way round.
    stored = np.array([edit.view for edit in edits])
    views = np.where(views_agree(tracks.views[rows], stored)[:, None, None], tracks.views[rows], stored)
    decided = Tracks(contours, landmarks, tracks.times[rows], usable.astype(np.float32), status, views, tracks.origin)
    order = np.arange(len(tracks))
    order[rows] = len(tracks) + np.arange(len(rows))
    return Tracks.concatenate([tracks, decided]).take(order)


def views_agree(views: Array, others: Array) -> Array:
    """Tell which of two sets of (..., 2, 3) views stand the head the same way, at about the same size."""
    difference, size = (np.linalg.norm(each[..., :2], axis=(-2, -1)) for each in (views - others, others))
    return difference < VIEW_TOLERANCE * size


def _curves(rows: Sequence[Array], wanted: Array) -> Curves:
    curves = replace(Curves.from_list([row[:, :2] for row in rows]), closing=np.concatenate(rows)[:, 2] > 0)
    return curves.keep(curves.spread(wanted))
