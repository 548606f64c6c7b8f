"""CSV tables that pandas, R and spreadsheets all read. Importing this module does not load pandas."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from atb_keras.io.atomic import atomic_path

if TYPE_CHECKING:
    import pandas as pd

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


def write_table(rows: "pd.DataFrame", path: Path) -> None:
    """Write a table as UTF-8, without its index. What is missing is an empty cell, and text stays text."""
    texts = rows.select_dtypes(exclude=["number", "bool"])
    guarded = rows.assign(**{name: texts[name].map(as_text, na_action="ignore") for name in texts})
    with atomic_path(path) as partial:
        guarded.to_csv(partial, index=False, lineterminator="\n")
