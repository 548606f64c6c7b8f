"""Tables as plain arrays, and their CSV files.

A corpus has hundreds of numbers a frame and thousands of short files, so going through pandas and a general CSV
writer took longer than measuring. Numbers are put together from tables of ready texts instead.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path

import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.io.atomic import atomic_path
from atb_keras.io.tables import as_text
from atb_keras.measures.columns import CLOSED, INTENSITIES

# Columns by name. Measures and flags are float32, times float64, counts int64, and texts objects. NaN is unknown.
Table = dict[str, Array]

# Numbers with up to four characters before the point take the quick way.
LEAST_WHOLE, MOST_WHOLE = -999, 9999
_NEEDS_NO_QUOTES = re.compile(r"[\w.-]*")


def named(names: Sequence[str], values: Array) -> Table:
    """Return the columns of (rows, names) values."""
    return dict(zip(names, values.T, strict=True))


def row_count(table: Table) -> int:
    """Return how many rows a table has."""
    return len(next(iter(table.values())))


def stacked(tables: Sequence[Table]) -> Table:
    """Return the rows of tables with the same columns, in order."""
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def taken(table: Mapping[str, Array], rows: slice | Array) -> Table:
    """Return some of the rows."""
    return {name: column[rows] for name, column in table.items()}


@contextmanager
def csv_writer(path: Path) -> Iterator[Callable[[Table], None]]:
    """Yield a function that appends rows, all with the same columns. The file appears when the `with` block ends well.

    Measures get three decimals and times six. Intensities have the video's own scale, so they get six digits.
    """
    with atomic_path(path) as partial, partial.open("wb") as file:

        def append(table: Table) -> None:
            if not file.tell():
                file.write(b",".join(map(_text, table)) + b"\n")
            if not row_count(table):
                return
            cells: list[list[bytes]] = []
            for form, names in groupby(table, lambda name: _form(name, table[name].dtype)):
                columns = [table[name] for name in names]
                quick = _thousandths(np.array(columns).T) if form == b"%.3f" else None
                cells += [quick] if quick else [_cells(column, form) for column in columns]
            file.write(b"\n".join(map(b",".join, zip(*cells, strict=True))) + b"\n")

        yield append


@lru_cache(maxsize=4096)
def _form(name: str, kind: np.dtype) -> bytes:
    if kind.kind != "f":
        return b"%d" if kind.kind in "iu" else b"text"
    if name in CLOSED:
        return b"flag"
    return b"%.6g" if name.startswith(INTENSITIES) else b"%.3f" if kind == np.float32 else b"%.6f"


def _cells(column: Array, form: bytes) -> list[bytes]:
    values = column.tolist()
    if form == b"text":
        return list(map(_text, values))
    if form == b"flag":
        return [b"true" if value == 1 else b"false" if value == 0 else b"" for value in values]
    return [form % value if value == value else b"" for value in values]


@lru_cache(maxsize=4096)
def _text(cell: str) -> bytes:
    cell = as_text(cell)
    return (cell if _NEEDS_NO_QUOTES.fullmatch(cell) else '"' + cell.replace('"', '""') + '"').encode(errors="replace")


def _thousandths(values: Array) -> list[bytes] | None:
    """Return each row of (rows, columns) numbers as text; None if a number is too long."""
    unknown = np.isnan(values)
    if (values < LEAST_WHOLE).any() or (values > MOST_WHOLE).any():
        return None
    scaled = np.rint(np.where(unknown, 0, values) * np.float32(1000)).astype(np.int32)
    size = np.abs(scaled)
    whole = size // 1000
    fraction = size - whole * 1000
    whole += (scaled < 0) * np.int32(MOST_WHOLE + 1)
    whole[unknown] = fraction[unknown] = -1
    wholes, fractions = _pieces()
    cells = np.empty(values.shape, [("whole", np.uint32), ("fraction", np.uint32), ("end", np.uint8)])
    cells["whole"], cells["fraction"], cells["end"] = wholes.take(whole), fractions.take(fraction), ord(",")
    cells["end"][:, -1] = ord("\n")
    return cells.tobytes().translate(None, b"\0").splitlines()


@cache
def _pieces() -> tuple[Array, Array]:
    """Return the texts before and from the point on, as four bytes padded with zeros. The last of each is empty."""
    wholes = [b"%d" % number for number in range(MOST_WHOLE + 1)]
    wholes += [b"-" + text for text in wholes[: 1 - LEAST_WHOLE]]
    fractions = [b".%03d" % number for number in range(1000)]
    return np.array([*wholes, b""], "S4").view(np.uint32), np.array([*fractions, b""], "S4").view(np.uint32)
