"""Read `<stem>.contours.csv` and `<stem>.landmarks.csv` back, as we wrote them or as a spreadsheet saved them."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from atb_keras.anatomy import CONTOURS, LANDMARKS, RINGS
from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.drawn import NO_RING, Drawn, frame_count
from atb_keras.io.exports import Note
from atb_keras.io.hdf5 import read_column, read_result
from atb_keras.io.kinds import ENDINGS, with_ending
from atb_keras.io.writers import WRITERS

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None", "-"]
# The header may stand below a title, but not further down than this.
HEADER_WITHIN_LINES = 20
MAX_TABLE_BYTES = 1 << 30


def read_tables(path: Path) -> Drawn:
    """Read the contours, with the landmarks if their table lies beside them."""
    stem = path.with_name(re.sub(r"(\.contours)?\.csv$", "", path.name, flags=re.IGNORECASE))
    table = _table(path, "contour", CONTOURS)
    count = frame_count(path, table["frame"].to_numpy(), None)
    times = np.full(count, np.nan)
    if "time" in table:
        timed = table.dropna(subset="time")
        times[timed["frame"]] = timed["time"]

    points = table[table["contour"] < len(RINGS)].dropna(subset=["x", "y"])
    curve = (points["frame"] * len(RINGS) + points["contour"]).to_numpy()
    order = np.lexsort([points["point"], curve]) if "point" in points else np.argsort(curve, kind="stable")
    numbers, starts = np.unique(curve[order], return_index=True)
    curves = dict(zip(numbers.tolist(), np.split(points[["x", "y"]].to_numpy()[order], starts)[1:], strict=True))
    rings = [[NO_RING] * len(RINGS)] * count
    for frame in np.unique(numbers // len(RINGS)).tolist():
        rings[frame] = [curves.get(frame * len(RINGS) + index, NO_RING) for index in range(len(RINGS))]
    return Drawn(
        rings,
        _landmarks(WRITERS["csv"].paths(stem)[1], count),
        times=times,
        note=_note(stem, path, count),
        machine_made=True,
    )


def _landmarks(path: Path, count: int) -> Array:
    landmarks = np.full((count, len(LANDMARKS), 2), np.nan)
    if path.exists():
        table = _table(path, "landmark", LANDMARKS)
        table = table[table["frame"].between(0, count - 1)]
        landmarks[table["frame"], table["landmark"]] = table[["x", "y"]]
    return landmarks


def _note(stem: Path, path: Path, count: int) -> str | None:
    """Return the origin and views of the result that the table was written with, if that still lies beside it."""
    result = with_ending(stem, ENDINGS["h5"])
    if not result.exists() or len(times := read_column(result, "times")) != count:
        return None
    note = Note(path)
    note.extend(read_result(result, slice(0)).origin, times, read_column(result, "views"))
    return note.text()


def _table(path: Path, kind: str, names: Sequence[str]) -> pd.DataFrame:
    """Return a table's rows as numbers, with the column `kind` as indices into `names`."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise AtbError(f"{path}: past the limit of {MAX_TABLE_BYTES >> 30} GiB for a table; use the .atb.h5 result")
    needed = ["frame", kind, "x", "y"]
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        skipped, separator = _header(path, file, needed)
        file.seek(0)
        options = {"sep": separator, "skiprows": skipped, "skipinitialspace": True, "index_col": False}
        try:
            table = pd.read_csv(
                file, **options, skip_blank_lines=False, na_values=MISSING, keep_default_na=False, low_memory=False
            )
        except pd.errors.ParserError as error:
            cause = str(error).strip().rpartition("error: ")[2]
            raise AtbError(f"{path}: not a table ({cause}); give every line the columns of the header") from error
    table.index += skipped + 2  # now the line's number
    table.columns = table.columns.str.strip().str.lower()
    if (twice := table.columns.duplicated()).any():
        raise AtbError(f"{path}: has the column {table.columns[twice][0]} twice; delete one")
    table = table[[name for name in [*needed, "time", "point"] if name in table]].dropna(how="all")

    def refuse(wrong: pd.Series, column: str, expected: str) -> None:
        if wrong.any():
            value = table[column][line := wrong.idxmax()]
            raise AtbError(
                f"{path}, line {line}: {column} is {'empty' if pd.isna(value) else repr(str(value))}; give {expected}"
            )

    for column in table.columns.drop(kind):
        if not pd.api.types.is_numeric_dtype(table[column]):
            text = table[column].str.strip().replace("", None)
            numbers = pd.to_numeric(text if separator == "," else text.str.replace(",", "."), errors="coerce")
            refuse(numbers.isna() & text.notna(), column, "a number, with a point before its decimals")
            table[column] = numbers
    refuse(~(table["frame"] >= 0) | (table["frame"] % 1 != 0), "frame", "a whole number from 0")
    refuse(table["x"].isna() & table["y"].notna(), "x", "both x and y, or neither")
    refuse(table["y"].isna() & table["x"].notna(), "y", "both x and y, or neither")
    known = {name.lower(): index for index, name in enumerate(names)}
    which, spellings = pd.factorize(table[kind], use_na_sentinel=False)
    codes = pd.Series(np.array([known.get(str(name).strip().lower()) for name in spellings], float)[which], table.index)
    refuse(codes.isna(), kind, f"one of {', '.join(names)}")
    table = table.assign(**{kind: codes.astype(int), "frame": table["frame"].clip(upper=2**40).astype(int)})
    if kind == "landmark" or "point" in table:
        if "point" in table:
            refuse(table["point"].isna() & table["x"].notna(), "point", "its number along the contour")
        key = ["frame", kind, *(["point"] if "point" in table else [])]
        if table.duplicated(key).any():
            table = table.drop_duplicates()
            refuse(table.duplicated(key), key[-1], "each only once in a frame")
    return table


def _header(path: Path, file: io.TextIOBase, needed: list[str]) -> tuple[int, str]:
    """Return how many lines stand above the header, and what separates its columns."""
    for number in range(HEADER_WITHIN_LINES):
        line = file.readline(4096).lower()
        for separator in ",;\t|":
            if {cell.strip().strip('"').strip() for cell in line.split(separator)} >= set(needed):
                return number, separator
    raise AtbError(f"{path}: no header with the columns {', '.join(needed)}; add it, and save as CSV in UTF-8")
