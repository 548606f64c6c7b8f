"""From the runs' CSV files to a study's tables."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from atb_keras.io.atomic import atomic_path
from experiments.dataset import DRAWN
from experiments.studies import Run, Study

TEXT_COLUMNS = dict.fromkeys(("speaker", "guide", "fingerprint"), str)


def read_results(runs: Sequence[Run], folder: Path) -> pd.DataFrame:
    """Return the rows of every run that was done with its present settings, with its `run`, `row` and `fold`."""
    tables = []
    for run in runs:
        if (path := folder / f"{run.name}.csv").exists():
            table = pd.read_csv(path, dtype=TEXT_COLUMNS)
            tables.append(
                table[table["fingerprint"] == run.fingerprint].assign(run=run.name, row=run.row, fold=run.fold)
            )
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame({"run": []})


def pooled(results: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Return the `count`, `mean` and `std` over all frames that share `keys`."""
    count, mean = results["count"], results["mean"]
    squares = (count - 1) * results["std"].fillna(0) ** 2 + count * mean**2
    sums = (
        results.assign(total=count * mean, squares=squares)
        .groupby(keys, sort=False)[["count", "total", "squares"]]
        .sum()
    )
    mean = sums["total"] / sums["count"]
    variance = (sums["squares"] - sums["count"] * mean**2).clip(lower=0) / (sums["count"] - 1)
    return pd.DataFrame({"count": sums["count"], "mean": mean, "std": np.sqrt(variance)})


def paired(results: pd.DataFrame, row: str, other: str, figure: str) -> tuple[float, float, float] | None:
    """Return the mean over speakers of `row` minus `other`, with its 95% t interval, in the folds that both have."""
    both = results[results["row"].isin([row, other]) & (results["figure"] == figure)]
    both = both[both.groupby("fold")["row"].transform("nunique") == 2]
    if both.empty:
        return None
    means = pooled(both, ["row", "speaker"])["mean"]
    differences = (means[row] - means[other]).dropna()
    if len(differences) < 2:
        return None
    reach = stats.t.ppf(0.975, len(differences) - 1) * differences.sem()
    return differences.mean(), differences.mean() - reach, differences.mean() + reach


def write_tables(study: Study, runs: Sequence[Run], results: pd.DataFrame, path: Path) -> None:
    """Write the study's page: what has been run, the figures, and the paired differences."""
    planned, done = Counter(run.row for run in runs), results.groupby("row")["fold"].nunique()
    guides = " and ".join(results["guide"].unique())
    lines = [
        f"# {study.title}",
        "",
        "Made by `python -m experiments` from the CSV files here. Lengths are in pixels and accuracies in percent.",
        "",
        "Runs done: " + ", ".join(f"{row} {done.get(row, 0)} of {count}" for row, count in planned.items()) + ".",
        "",
        f"Clips with masks alone have model-labelled landmarks, from the bundled model of digest {guides}.",
        "",
        "![Each figure by method](figures.png)",
    ]
    for role, scored in results.groupby("role"):
        for title, part in (("all clips", scored), ("clips with drawn contours", scored[scored["labels"] == DRAWN])):
            if len(part):
                lines += ["", f"## {str(role).capitalize()}, {title}", "", "Mean ± deviation over frames.", ""]
                lines += _means(study, part) + _differences(study, part, list(planned))
    with atomic_path(path) as partial:
        partial.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _means(study: Study, results: pd.DataFrame) -> list[str]:
    table, cells = pooled(results, ["row", "figure"]), {}
    for row in results["row"].unique():
        own = table.loc[row]
        frames, share = own.loc["missing", ["count", "mean"]]
        cells[row] = {"frames": f"{frames:,.0f}", "missing": f"{share:.1%}"}
        cells[row] |= {f: "{mean:.2f} ± {std:.2f}".format(**own.loc[f]) for f in study.figures if f in own.index}
    return _markdown(cells)


def _differences(study: Study, results: pd.DataFrame, rows: list[str]) -> list[str]:
    cells: dict[str, dict[str, str]] = {}
    for row, other in study.pairs(rows):
        for figure in study.figures:
            if found := paired(results, row, other, figure):
                text = "{:+.2f} [{:+.2f}, {:+.2f}]".format(*found)
                cells.setdefault(f"{row} − {other}", {})[figure] = f"**{text}**" if found[1] * found[2] > 0 else text
    caption = "Differences paired by speaker, with 95% intervals. Those that exclude zero are bold."
    return ["", caption, "", *_markdown(cells)] if cells else []


def _markdown(cells: dict[str, dict[str, str]]) -> list[str]:
    columns = list(dict.fromkeys(name for row in sorted(cells.values(), key=len, reverse=True) for name in row))
    rows = [["", *columns], ["---"] * (len(columns) + 1)]
    rows += [[name, *(row.get(column, "") for column in columns)] for name, row in cells.items()]
    return [f"| {' | '.join(row)} |" for row in rows]
