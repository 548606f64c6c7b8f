"""Constriction degrees from a model's contours against those from the SPIRE annotators' contours.

    python benchmarks/measures_accuracy.py DATA/spire-contours [--model FOLDER] [--clips validation]

Each side is measured on its own, with its own anchors. Error and bias (ours minus theirs) are means over frames, in
millimetres; r is the mean over clips of the correlation within a clip.
"""

import argparse
from pathlib import Path

import pandas as pd

import atb_keras
from atb_keras.evaluation.splits import TEST_CLIPS, is_validation
from atb_keras.io.labels import load_labels
from atb_keras.measures.constrictions import PLACES

USC_TIMIT = {"fps": 23.18, "mm_per_pixel": 2.9}
NARROW_MM = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="bundled")
    parser.add_argument("--clips", choices=["test", "validation"], default="test")
    options = parser.parse_args()
    wanted = is_validation if options.clips == "validation" else TEST_CLIPS.__contains__
    ours, theirs = {}, {}
    for labels in sorted(path for path in options.folder.glob("*.mat") if wanted(path.stem)):
        predicted = atb_keras.segment(labels.with_suffix(".avi"), options.model, **USC_TIMIT)
        for tables, tracks in ((ours, predicted), (theirs, load_labels(labels))):
            tables[labels.stem] = atb_keras.measure(tracks, image=False, **USC_TIMIT)[list(PLACES)]
    truth = pd.concat(theirs).dropna()
    found = pd.concat(ours).reindex(truth.index)
    errors = found - truth
    correlations = pd.DataFrame({clip: found.loc[clip].corrwith(truth.loc[clip]) for clip in theirs})
    report = {
        "error": errors.abs().mean(),
        "bias": errors.mean(),
        f"bias where both average under {NARROW_MM}": errors[(found + truth) / 2 < NARROW_MM].mean(),
        "r": correlations.mean(axis=1),
        "lowest r": correlations.min(axis=1),
    }
    print(f"{', '.join(theirs)}: {len(truth)} labelled frames, {found.isna().any(axis=1).sum()} not measured by us")
    print(pd.DataFrame(report).astype(float).round(2).to_string())


if __name__ == "__main__":
    main()
