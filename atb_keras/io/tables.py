"""CSV tables that pandas, R and spreadsheets all read. Importing this module loads neither pandas nor Arrow."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from atb_keras.io.atomic import atomic_path

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

# SAMPA starts labels with @ (schwa) and = (syllabic), so a first character alone does not make a formula.
_FORMULA = re.compile(
    r"""\s*(
        = (?! [lmnNr\\]? \Z)                # all but SAMPA's =, =n and the like
      | [+-] (?! \d* (\.\d+)? \Z)           # all but a bare sign or a number
      | @ .* ( [(!|=+*/&<>\[] | [-^]\d )    # a call, a link or arithmetic
    )""",
    re.VERBOSE | re.DOTALL,
)


def as_text(cell: str) -> str:
    """Return `cell`, with an apostrophe before it if a spreadsheet would run it as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


@contextmanager
def table_writer(path: Path, decimals: int | None = None) -> Iterator[Callable[["pd.DataFrame"], None]]:
    """Yield a function that appends rows, all with the same columns. The file appears when the `with` block ends well.

    The file is UTF-8, without the index. What is missing is an empty cell. With `decimals`, 32-bit floats are
    rounded to that many, and 64-bit floats, which hold times, to six.
    """
    import pyarrow as pa
    from pyarrow.csv import WriteOptions, write_csv

    with atomic_path(path) as partial, partial.open("wb") as file:

        def append(rows: "pd.DataFrame") -> None:
            if not file.tell():
                header = io.StringIO()
                csv.writer(header).writerow([as_text(str(name)) for name in rows.columns.tolist()])
                file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
            columns = _arrow_columns(rows, decimals)
            write_csv(
                pa.RecordBatch.from_arrays(columns, [""] * len(columns)), file, WriteOptions(include_header=False)
            )

        yield append


def write_table(rows: "pd.DataFrame", path: Path) -> None:
    """Write a whole table as `table_writer` does."""
    with table_writer(path) as append:
        append(rows)


def _arrow_columns(rows: "pd.DataFrame", decimals: int | None) -> list["pa.Array"]:
    import numpy as np
    import pyarrow as pa

    columns: dict[int, pa.Array] = {}
    count, types = len(rows), rows.dtypes.tolist()
    # Floats are taken a whole type at once: with hundreds of columns, going through pandas for each is the cost.
    for kind, digits in ((np.float32, decimals), (np.float64, 6)):
        if which := [number for number, each in enumerate(types) if each.type is kind]:
            values = np.ascontiguousarray(rows.take(which, axis=1).to_numpy(kind, na_value=np.nan).T)
            flat = pa.array((values if decimals is None else values.round(digits or 0) + 0).ravel(), from_pandas=True)
            columns |= {number: flat.slice(order * count, count) for order, number in enumerate(which)}
    return [
        columns[number] if number in columns else _guarded(pa.array(rows.iloc[:, number], from_pandas=True))
        for number in range(len(types))
    ]


def _guarded(column: "pa.Array") -> "pa.Array":
    """Return the column with `as_text` applied, once for each different text."""
    import pyarrow as pa

    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    coded = column.dictionary_encode()
    return pa.array([as_text(text) or None for text in coded.dictionary.to_pylist()], pa.string()).take(coded.indices)
