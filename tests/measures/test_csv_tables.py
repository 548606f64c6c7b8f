"""The CSV files, read back by Python's own reader."""

import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from atb_keras.io.tables import as_text
from atb_keras.measures.csv_tables import csv_writer

NUMBERS = st.floats(-999, 9999, width=32) | st.sampled_from([np.nan, np.inf, -999.9996, 9999.9996, -1e4, 3e9, -4e-4])
TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=5) | st.sampled_from(["=1", 'a"\n,'])


@given(st.lists(st.tuples(NUMBERS, NUMBERS, TEXTS, NUMBERS), max_size=6))
def test_numbers_and_texts_come_back_as_they_were(tmp_path_factory, rows):
    path, kinds = tmp_path_factory.getbasetemp() / "table.csv", {"a": "f4", "b": "f4", "c, d": object, "e": "f4"}
    table = {name: np.array([row[n] for row in rows], kind) for n, (name, kind) in enumerate(kinds.items())}
    with csv_writer(path) as append:
        append(table)
        append(table)
    with path.open(encoding="utf-8", newline="") as file:
        header, *lines = csv.reader(file)
    assert header == list(kinds)
    for line, row in zip(lines, 2 * rows, strict=True):
        assert line[2] == as_text(row[2])
        for n in (0, 1, 3):
            assert (line[n] == "") if np.isnan(row[n]) else float(line[n]) == pytest.approx(row[n], 2e-7, 1e-3)
