"""A study's pictures: its figures, and its learning curves."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from atb_keras.io.atomic import atomic_path
from experiments.studies import GRID, WEIGHTS, Study
from experiments.tables import pooled


def plot_study(study: Study, results: pd.DataFrame, folder: Path) -> None:
    """Write `figures.png`, from the test clips if the study has any, and `curves.png` if anything was trained."""
    scored = results[results["role"] == results["role"].min()]
    figures = [name for name in study.figures if name in set(scored["figure"])]
    columns = min(len(figures), 4 if len(figures) in (4, 7, 8) else 3) or 1
    lines = -(-len(figures) // columns) or 1
    height = 3 if study.grid else 1 + 0.3 * scored["row"].nunique()
    picture = Figure(figsize=(3.4 * columns, height * lines + 0.4), layout="constrained")
    picture.suptitle("Mean over frames" if study.grid else "Mean over frames (bar) and each speaker's mean (dots)")
    for number, name in enumerate(figures, 1):
        axes = picture.add_subplot(lines, columns, number, title=f"{name} ({'%' if 'accuracy' in name else 'px'})")
        (_heat_map if study.grid else _dots)(axes, scored[scored["figure"] == name])
    _save(picture, folder / "figures.png")

    trained = [
        (row, path)
        for row, run in results[["row", "run"]].drop_duplicates().to_numpy()
        if (path := folder / "curves" / f"{run}.csv").exists()
    ]
    if trained:
        _save(_curves(trained), folder / "curves.png")


def _dots(axes: Axes, results: pd.DataFrame) -> None:
    speakers, rows = pooled(results, ["row", "speaker"])["mean"], pooled(results, ["row"])["mean"]
    axes.scatter(speakers, speakers.index.get_level_values("row"), s=14, color="#0072B2", alpha=0.6)
    axes.scatter(rows, rows.index, s=300, color="black", marker="|")
    axes.set_ylim(len(rows) - 0.5, -0.5)


def _heat_map(axes: Axes, results: pd.DataFrame) -> None:
    means = pooled(results, ["row"])["mean"].reindex(list(GRID)).to_numpy().reshape(len(WEIGHTS), -1)
    axes.imshow(means, cmap="Blues", alpha=0.6, origin="lower")
    for (y, x), mean in np.ndenumerate(means):
        axes.text(x, y, "" if np.isnan(mean) else f"{mean:.2f}", ha="center", va="center", fontsize=8)
    ticks = range(len(WEIGHTS))
    axes.set(xticks=ticks, yticks=ticks, xticklabels=WEIGHTS, yticklabels=WEIGHTS)
    axes.set(xlabel="tongue base's weight", ylabel="velum's weight")


def _curves(trained: list[tuple[str, Path]]) -> Figure:
    rows = list(dict.fromkeys(row for row, _ in trained))
    colours = dict(zip(rows, colormaps["viridis"](np.linspace(0, 0.9, len(rows))), strict=True))
    picture = Figure(figsize=(10, 4.5), layout="constrained")
    handles = {}
    for axes, (column, title) in zip(
        picture.subplots(1, 2, sharey=True), {"loss": "Training", "val_loss": "Validation"}.items(), strict=True
    ):
        for row, path in trained:
            curve = pd.read_csv(path)
            (handles[row],) = axes.semilogy(curve["epoch"], curve[column], ".-", color=colours[row], linewidth=1)
        axes.set(title=f"{title} loss, each run by its own loss", xlabel="epoch")
    picture.legend(handles.values(), handles, loc="outside right upper", fontsize=7)
    return picture


def _save(picture: Figure, path: Path) -> None:
    with atomic_path(path) as partial:
        picture.savefig(partial, dpi=90)
