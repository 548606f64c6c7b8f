"""Judge the lip-closure flag blind, on the recording in `usc75`.

    python benchmarks/measures_closures.py draw DATA FOLDER [--skip JSON ...] [--seed N] [--model MODEL]
    python benchmarks/measures_closures.py score FOLDER NUMBER...

`draw` takes 40 flagged frames and 40 unflagged ones within 12 frames of a flagged one, and writes them shuffled and
numbered into FOLDER/sheet*.png. Leave FOLDER/key.json unread. `score` takes the numbers of the pictures in which the
lips touch, and writes FOLDER/judged.json, which a later draw can --skip.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import atb_keras

COUNT, NEAR_FRAMES = 40, 12
MM_PER_PIXEL = 2.4
# The lips of this recording, as rows and columns.
CROP = np.s_[32:45, 19:32]
DOWN, ACROSS = 5, 8


def draw(data: Path, folder: Path, skip: list[Path], seed: int, model: str) -> None:
    video = next((data / "usc75").glob("*.mp4"))
    table = atb_keras.measure(atb_keras.segment(video, model, mm_per_pixel=MM_PER_PIXEL))
    flagged, known = table["bilabial_closed"].to_numpy(bool, na_value=False), table["bilabial_closed"].notna()
    near = (np.convolve(flagged, np.ones(2 * NEAR_FRAMES + 1), "same") > 0) & ~flagged & known.to_numpy()
    seen = [frame for path in skip for frames in json.loads(path.read_text("utf-8")).values() for frame in frames]
    rng, chosen = np.random.default_rng(seed), []
    for name, pool in (("flagged", flagged), ("near", near)):
        frames = rng.permutation(np.flatnonzero(pool))
        judged = np.isin(frames, seen)
        chosen += frames[np.argsort(judged, kind="stable")][:COUNT].tolist()
        print(f"{len(frames)} frames are {name}, of which {judged.sum()} were judged before")
    chosen = rng.permutation(chosen).tolist()
    folder.mkdir(parents=True)
    (folder / "key.json").write_text(json.dumps([[frame, bool(flagged[frame])] for frame in chosen]), "utf-8")
    pixels = atb_keras.open_video(video).frames()
    for sheet, first in enumerate(range(0, len(chosen), DOWN * ACROSS)):
        figure = Figure((18, 12.5), layout="tight")
        for number, axes in zip(range(first, len(chosen)), figure.subplots(DOWN, ACROSS).flat, strict=False):
            axes.imshow(pixels[chosen[number]][CROP], cmap="gray", vmin=0, vmax=255, interpolation="bicubic")
            axes.set_title(str(number))
            axes.set_axis_off()
        figure.savefig(folder / f"sheet{sheet}.png", dpi=80)
    print(f"Median tract length {table['tract_length'].median() / 10:.1f} cm. The sheets are in {folder}")


def score(folder: Path, touching: list[int]) -> None:
    frames, flagged = np.array(json.loads((folder / "key.json").read_text("utf-8"))).T
    closed = np.zeros(len(frames), bool)
    closed[touching] = True
    for name, flag in (("flagged", 1), ("unflagged", 0)):
        wrong = frames[(flagged == flag) & (closed != flag)]
        count = (flagged == flag).sum()
        print(f"{count - len(wrong)} of {count} {name} are right; not frames {sorted(wrong.tolist())}")
    judged = {"closed": frames[closed].tolist(), "open": frames[~closed].tolist()}
    (folder / "judged.json").write_text(json.dumps(judged), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    steps = parser.add_subparsers(required=True)
    drawing, scoring = steps.add_parser("draw"), steps.add_parser("score")
    drawing.add_argument("data", type=Path)
    for step, function in ((drawing, draw), (scoring, score)):
        step.add_argument("folder", type=Path)
        step.set_defaults(function=function)
    drawing.add_argument("--skip", type=Path, nargs="*", default=[])
    drawing.add_argument("--seed", type=int, default=0)
    drawing.add_argument("--model", default="bundled")
    scoring.add_argument("touching", type=int, nargs="*")
    options = vars(parser.parse_args())
    options.pop("function")(**options)


if __name__ == "__main__":
    main()
