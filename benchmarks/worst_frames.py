"""List and draw the worst hundredth of the frames.

    python benchmarks/worst_frames.py PICTURE.png DATA... [--clips GLOB ...] [--model MODEL]

Each DATA is a folder of labelled clips, ranked by the largest `dist` of any arc, or a video, ranked by confidence.
Labels are blue and predictions orange. Clips with masks alone are cut into arcs by model-labelled landmarks.
"""

import argparse
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from robustness import ALL_DISTS

import atb_keras
from atb_keras.anatomy import RINGS
from atb_keras.evaluation.metrics import score_frames
from atb_keras.io.labels import find_labels, load_labels
from atb_keras.segmenting.marking import with_landmarks

ACROSS = 7


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("picture", type=Path)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--clips", nargs="+", default=["*"])
    parser.add_argument("--model", default="bundled")
    options = parser.parse_args()
    clips = {path.stem: (path, None) for path in options.data if path.is_file()}
    for file in find_labels(path for path in options.data if path.is_dir()):
        if any(fnmatchcase(file.clip, glob) for glob in options.clips):
            clips[file.clip] = file.video, file.path
    tables, shown = {}, {}
    for clip, (path, labels) in clips.items():
        video = atb_keras.open_video(path)
        found = atb_keras.segment(video, options.model)
        truth = labels and with_landmarks(load_labels(labels), video)
        errors = score_frames(found, truth).set_index("frame")[ALL_DISTS] if truth else None
        errors = pd.DataFrame({"doubt": 1 - found.confidence}) if errors is None else errors.fillna(np.inf)
        tables[clip] = pd.DataFrame({"by": errors.idxmax(axis=1), "error": errors.max(axis=1)})
        shown[clip] = video, {"#E69F00": found} | ({"#56B4E9": truth} if truth else {})
    table = pd.concat(tables)
    worst = table.nlargest(-(-len(table) // 100), "error")
    print(worst.round(2).to_string())

    down = -(-len(worst) // ACROSS)
    figure = Figure((3 * ACROSS, 3.1 * down), layout="constrained")
    for number, ((clip, frame), row) in enumerate(worst.iterrows(), 1):
        video, drawings = shown[clip]
        axes = figure.add_subplot(down, ACROSS, number, title=f"{clip[:12]} {frame}: {row['by']} {row['error']:.1f}")
        axes.imshow(video.frames(frame, frame + 1)[0] ** 0.7, cmap="gray")
        axes.set_axis_off()
        for colour, tracks in drawings.items():
            for name in RINGS:
                axes.plot(*tracks.contour(name, frame).T, color=colour, linewidth=0.8)
    figure.savefig(options.picture, dpi=90)


if __name__ == "__main__":
    main()
