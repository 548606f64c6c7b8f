"""What fine-tuning on 15 frames gains, and what it costs other speakers.

    python benchmarks/fine_tuning.py DATA MODEL [CASE ...]

MODEL must have been trained without F2 and M3. Their public labels stand in for a person's corrections. Clips that
have only masks are cut into arcs by model-labelled landmarks. Test sentences are not used.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import atb_keras
from atb_keras.evaluation.metrics import score_frames
from atb_keras.io.hdf5 import save_result
from atb_keras.io.labels import find_labels, load_labels
from atb_keras.phantom import synthesize
from atb_keras.segmenting.marking import with_landmarks
from atb_keras.tracks import Status

# The corrected clips of each case. The speaker's other clips are from the set of masks. The set of contours
# puts the edges elsewhere, so the last two cases also change the habits of drawing.
CORRECTED = {
    "F2": ("F2_342", "F2_392", "F2_398"),
    "M3": ("M3_342", "M3_392", "M3_398"),
    "F2-contours": ("F2_002", "F2_015", "F2_360"),
    "M3-contours": ("M3_394", "M3_406", "M3_342"),
}
OTHER_SENTENCES = ("391", "393", "397", "413")
OTHER_SPEAKERS = ("F1_360", "M1_398", "M5_007", "F3_406", "F4_406", "F5_406", "M2_406", "M4_406")
DISTS = ["dist_C1", "dist_C2", "dist_C3"]


def only(labels, frames):
    return replace(labels, status=np.where(frames, Status.ACCEPTED, Status.PREDICTED).astype(np.uint8))


def error(model, clips, columns=DISTS) -> float:
    tables = [score_frames(atb_keras.segment(video, model), labels) for video, labels in clips]
    return float(pd.concat(tables)[columns].mean().mean())


def study(title, model, corrected, groups, scratch: Path, columns=DISTS) -> None:
    """Fine-tune on evenly spread frames of the `corrected` clips, and score the rest of them and each group."""
    rest = []
    for number, (video, labels) in enumerate(corrected):
        usable, count = np.flatnonzero(labels.vouched), 15 // len(corrected)
        chosen = np.isin(np.arange(len(labels)), usable[(2 * np.arange(count) + 1) * len(usable) // (2 * count)])
        origin = replace(labels.origin, source=scratch / f"{number}.npy")
        np.save(origin.source, video.frames())
        save_result(replace(only(labels, chosen), origin=origin), scratch / f"{number}.atb.h5")
        rest.append((video, only(labels, labels.vouched & ~chosen)))
    started = time.perf_counter()
    tuned = atb_keras.train(sorted(scratch.glob("*.h5")), scratch / "model", start=model, report=lambda line: None)
    print(f"{title}: {time.perf_counter() - started:.0f} s. {tuned.description['verdict']}")
    for name, clips in ({"the rest of those clips": rest} | groups).items():
        before, after = (error(each, clips, DISTS if name == "other speakers" else columns) for each in (model, tuned))
        print(f"  {name}: {before:.3f} to {after:.3f} px ({after / before - 1:+.1%})", flush=True)


def main(data: str, model: str, *cases: str) -> None:
    files = {file.clip: file for file in find_labels([Path(data, "spire-masks"), Path(data, "spire-contours")])}

    def clips(names):
        videos = [atb_keras.open_video(files[name].video) for name in names]
        return [
            (video, with_landmarks(load_labels(files[name].path), video))
            for name, video in zip(names, videos, strict=True)
        ]

    others = {"other speakers": clips(OTHER_SPEAKERS)}
    for case in cases or (*CORRECTED, "abnormal"):
        with tempfile.TemporaryDirectory() as scratch:
            if case == "abnormal":
                study(
                    "abnormal tongue, C2", model, [synthesize(abnormal_tongue=True)], others, Path(scratch), ["dist_C2"]
                )
            else:
                own = {"the speaker's other clips": clips([f"{case[:2]}_{sentence}" for sentence in OTHER_SENTENCES])}
                study(case, model, clips(CORRECTED[case]), own | others, Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
