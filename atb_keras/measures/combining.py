"""Copy the tables of many recordings into one, in bounded memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.measures.csv_tables import csv_writer
from atb_keras.measures.recording import Recording
from atb_keras.measures.speakers import identified, scored

CHUNK_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Part:
    """One recording's table, as it was written."""

    recording: Recording
    path: Path
    types: Mapping[str, np.dtype]  # by column
    moments: Array | None  # of its speaker, if z-scores are wanted


def combine(parts: list[Part], path: Path) -> None:
    """Write the parts' rows as one table, with every column that any of them has."""
    import pandas as pd  # slow to import

    # Counts are read as text, so that a recording without such a column can leave it empty.
    types = {
        name: kind if kind.kind == "f" else np.dtype(object) for part in parts for name, kind in part.types.items()
    }
    with csv_writer(path) as append:
        for part in parts:
            names = list(part.types)
            reading = {"dtype": {name: types[name] for name in names}, "keep_default_na": False, "na_values": [""]}
            with pd.read_csv(part.path, header=0, names=names, chunksize=CHUNK_ROWS, **reading) as chunks:
                for chunk in chunks:
                    columns = chunk.reindex(columns=list(types)).items()
                    rows = {
                        name: column.to_numpy(kind) if kind.kind == "f" else column.astype(object).to_numpy(na_value="")
                        for (name, kind), (_, column) in zip(types.items(), columns, strict=True)
                    }
                    append(identified(rows if part.moments is None else scored(rows, part.moments), part.recording))
