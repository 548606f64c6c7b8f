"""Accuracy on changed copies of the labelled clips, and how well confidence finds the gross errors.

    python benchmarks/robustness.py DATA [--model MODEL] [--clips GLOB ...] [--plain] [--fit]

The clips are the test sentences unless named. Those with only masks are cut into arcs by model-labelled landmarks.
--plain leaves out the changed copies. --fit prints the weights of `segmenting/confidence.py` fitted to the named clips,
which must not be test sentences.
"""

import argparse
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from degradations import MILD, SEVERE
from scipy.optimize import minimize

import atb_keras
from atb_keras.evaluation.metrics import score_frames
from atb_keras.evaluation.splits import TEST_CLIPS
from atb_keras.geometry.view import invert, transform
from atb_keras.io.labels import find_labels, load_labels
from atb_keras.segmenting import contouring
from atb_keras.segmenting.marking import with_landmarks
from atb_keras.segmenting.model import load_model

RING_DISTS = ["dist_C1", "dist_C2", "dist_C3"]
ALL_DISTS = [*RING_DISTS, "dist_VELr", "dist_TBr"]
ALL_DTWS = [name.replace("dist", "dtw") for name in ALL_DISTS]
GROSS_PX = 2


def scored(files, model, kinds) -> pd.DataFrame:
    """Return a row for each labelled frame of each clip in each kind of copy, with what its confidence rests on."""
    tables = []
    for number, file in enumerate(files):
        clip, video = file.clip, atb_keras.open_video(file.video)
        labels, frames = with_landmarks(load_labels(file.path), video), video.frames()
        for kind in kinds:
            changed, affine = kind(frames, np.random.default_rng(number))
            try:
                with mock.patch.object(contouring, "confidence", wraps=contouring.confidence) as spy:
                    found = atb_keras.segment(changed, model, fps=23.18, time_axis=0)
            except atb_keras.AtbError:
                print(f"{clip}, {kind.__name__}: refused")
                continue
            back = invert(affine)
            contours = {name: curves.transformed(back) for name, curves in found.contours.items()}
            table = score_frames(replace(found, contours=contours, landmarks=transform(back, found.landmarks)), labels)
            table["evidence"] = list(np.concatenate([call.args[0] for call in spy.call_args_list])[table["frame"]])
            tables.append(table.assign(clip=clip, kind=kind.__name__, confidence=found.confidence[table["frame"]]))
    return pd.concat(tables, ignore_index=True).assign(dist=lambda table: table[RING_DISTS].mean(axis=1))


def caught(table: pd.DataFrame, columns: list[str]) -> str:
    """Say what share of the gross errors lies in the tenth of the frames with the least confidence."""
    gross = table["missing"] | (table[columns].max(axis=1) > GROSS_PX)
    least = table["confidence"].rank(method="first") <= len(table) / 10
    doubtful = table["confidence"] < 0.5
    return (
        f"{gross.sum()} of {len(table)} frames; {gross[least].sum() / max(gross.sum(), 1):.0%} in the lowest tenth; "
        f"{gross[doubtful].sum() / max(gross.sum(), 1):.0%} among the {doubtful.mean():.1%} called doubtful"
    )


def fitted(table: pd.DataFrame) -> np.ndarray:
    """Return logistic weights, none negative. Gross errors count three times, since missing one costs more."""
    signs = np.stack(table["evidence"])
    middle, spread = signs[:, 1:].mean(axis=0), signs[:, 1:].std(axis=0)
    scaled = np.column_stack([signs[:, 0], (signs[:, 1:] - middle) / spread])
    # A soft label lets the errors just under the limit teach too.
    gross = 1 / (1 + (GROSS_PX / table[ALL_DISTS].max(axis=1).to_numpy()) ** 6)

    def cost(weights):
        odds = scaled @ weights
        return (
            np.mean(3 * gross * np.logaddexp(0, -odds) + (1 - gross) * np.logaddexp(0, odds))
            + 0.02 * weights[1:] @ weights[1:]
        )

    weights = minimize(cost, np.zeros(signs.shape[1]), bounds=[(None, None)] + [(0, None)] * len(middle)).x
    return np.array([weights[0] - weights[1:] @ (middle / spread), *(weights[1:] / spread)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="bundled")
    parser.add_argument("--clips", nargs="+", default=TEST_CLIPS)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--plain", action="store_true")
    options = parser.parse_args()
    files = find_labels([options.data / "spire-contours", options.data / "spire-masks"])
    files = [file for file in files if any(fnmatchcase(file.clip, glob) for glob in options.clips)]
    if options.fit and any(file.clip in TEST_CLIPS for file in files):
        parser.error("--fit needs --clips that are not test sentences")
    table = scored(files, load_model(options.model), MILD[:1] if options.plain else MILD + SEVERE)

    by_clip = table.pivot_table("dist", "clip", "kind", sort=False)
    by_kind = table.groupby("kind", sort=False).agg(
        dist=("dist", "mean"), missing=("missing", "sum"), confidence=("confidence", "mean")
    )
    by_kind["change %"] = 100 * (by_kind["dist"] / by_kind.loc["plain", "dist"] - 1)
    by_kind["worst clip %"] = 100 * (by_clip.div(by_clip["plain"], axis=0).max() - 1)
    print(by_kind.round(3).to_string())
    for title, rows in (("all copies", table), ("plain clips", table[table["kind"] == "plain"])):
        print(f"{title}: rank correlation with dist {rows['confidence'].corr(rows['dist'], method='spearman'):.2f}")
        for name, columns in (("dist", ALL_DISTS), ("DTW", ALL_DTWS)):
            print(f"  any arc's {name} over {GROSS_PX} px: {caught(rows, columns)}")
    if options.fit:
        print("WEIGHTS =", fitted(table[~table["missing"]]).round(2).tolist())


if __name__ == "__main__":
    main()
