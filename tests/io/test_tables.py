import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from atb_keras.io.tables import as_text, write_table


@pytest.mark.parametrize("cell", ["@", "@U", "@:", "@`", "@\\", "@_^", "=n", "=", "-", "-3.5", "ə", "a=b", ""])
def test_phonetic_labels_and_numbers_pass_unchanged(cell):
    assert as_text(cell) == cell


@pytest.mark.parametrize(
    "cell", ["=1+1", "=A1", "@SUM(A1)", "@A1+1", "+1+1", "-2+3", "-cmd|' /C calc'!A0", " =1", "\t=1", "=n\n+1"]
)
def test_formulas_get_an_apostrophe(cell):
    assert as_text(cell) == f"'{cell}"


def test_a_table_keeps_text_as_text_and_leaves_what_is_missing_empty(tmp_path):
    rows = pd.DataFrame({"gap": [-0.5, np.nan], "missing": [True, False], "clip": ["=1+1", 'ʃ,"'], "who": [None, "@U"]})
    write_table(rows, tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text("utf-8").splitlines() == [
        "gap,missing,clip,who",
        "-0.5,True,'=1+1,",
        ',False,"ʃ,""",@U',
    ]


def test_the_guard_loads_no_pandas():
    code = "import sys, atb_keras.io.tables; assert 'pandas' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
