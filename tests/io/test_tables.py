import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from atb_keras.io.tables import as_text, table_writer, write_table


@pytest.mark.parametrize("cell", ["@", "@U", "@:", "@`", "@\\", "@_^", "=n", "=", "-", "-3.5", "ə", "a=b", ""])
def test_phonetic_labels_and_numbers_pass_unchanged(cell):
    assert as_text(cell) == cell


@pytest.mark.parametrize(
    "cell", ["=1+1", "=A1", "@SUM(A1)", "@A1+1", "+1+1", "-2+3", "-cmd|' /C calc'!A0", " =1", "\t=1", "=n\n+1"]
)
def test_formulas_get_an_apostrophe(cell):
    assert as_text(cell) == f"'{cell}"


def test_blocks_make_one_table_with_empty_cells_for_what_is_missing(tmp_path):
    rows = pd.DataFrame(
        {
            "=time": [1 / 3, 4000.0000014],
            "gap": np.float32([-0.0001, np.nan]),
            "closed": pd.array([True, None]),
            "phone": pd.Categorical(["=1+1", 'ʃ,"']),
            "word": [None, "@U"],
        }
    )
    with table_writer(tmp_path / "table.csv", decimals=3) as append:
        for block in (rows[:0], rows[:1], rows[1:]):
            append(block)
    assert (tmp_path / "table.csv").read_text("utf-8").splitlines() == [
        "'=time,gap,closed,phone,word",
        '0.333333,0,true,"\'=1+1",',
        '4000.000001,,,"ʃ,""","@U"',
    ]


def test_a_failure_leaves_the_old_table(tmp_path):
    write_table(pd.DataFrame({"a": [1]}), tmp_path / "table.csv")
    with pytest.raises(KeyboardInterrupt), table_writer(tmp_path / "table.csv") as append:
        append(pd.DataFrame({"a": [2]}))
        raise KeyboardInterrupt
    assert [path.read_text("utf-8") for path in tmp_path.iterdir()] == ["a\n1\n"]


def test_the_guard_loads_no_pandas():
    code = "import sys, atb_keras.io.tables; assert not {'pandas', 'pyarrow'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
