"""The papers' metrics, frame by frame, as `docs/evaluation.md` defines them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from atb_keras.anatomy import BOUNDARIES, CONTOURS, LANDMARKS, RINGS
from atb_keras.evaluation.arcs import RING_OF_ARC, PredictedRings, true_arcs
from atb_keras.evaluation.distances import dtw, mean_distance
from atb_keras.evaluation.lengths import resampled
from atb_keras.geometry.curve import Array
from atb_keras.geometry.curves import Curves
from atb_keras.geometry.masks import pixels_apart
from atb_keras.geometry.view import transform
from atb_keras.tracks import Status, Tracks

ARC_FIGURES = tuple(f"{kind}_{arc}" for arc in RING_OF_ARC for kind in ("dtw", "dist"))
LANDMARK_FIGURES = tuple(f"error_{name}" for name in LANDMARKS)
TRACT_FIGURES = tuple(f"{kind}_{name}" for name in BOUNDARIES for kind in ("dtw", "dist"))
# In pixels of the input. The accuracies are percentages.
LENGTH_FIGURES = ARC_FIGURES + TRACT_FIGURES + LANDMARK_FIGURES
ACCURACY_FIGURES = tuple(f"accuracy_{name}" for name in RINGS)
FIGURES = LENGTH_FIGURES + ACCURACY_FIGURES

PREDICTED_SPACING_PX = 1.0
# Few enough frames that their finest samples stay in the processor's cache.
BLOCK_FRAMES = 64


def labelled_frames(truth: Tracks) -> Array:
    """Return the numbers of the frames that are scored.

    These are the frames that someone vouches for or, if there are none, all that are traced. Among labels that have
    landmarks, a frame that lacks one is left out.
    """
    usable = truth.vouched if truth.vouched.any() else truth.traced & (truth.status != Status.UNUSABLE)
    marked = usable & np.isfinite(truth.landmarks).all(axis=(1, 2))
    return np.flatnonzero(marked if marked.any() else usable)


def score_frames(predicted: Tracks | None, truth: Tracks) -> pd.DataFrame:
    """Return one row a labelled frame: `frame`, `missing`, and the `FIGURES`, which are NaN where undefined.

    A frame is missing, and has no figures, if its prediction lacks a ring or a landmark that the labels have.
    A method that gives only some contours and landmarks names them in `origin.settings["gives"]`.
    """
    frames = labelled_frames(truth)
    values, missing = np.full((len(frames), len(FIGURES)), np.nan), np.ones(len(frames), bool)
    if predicted:
        reached = frames < len(predicted)
        missing[reached] = ~_complete(predicted, truth, frames[reached])
        scored = np.flatnonzero(~missing)
        for start in range(0, len(scored), BLOCK_FRAMES):
            rows = scored[start : start + BLOCK_FRAMES]
            found, drawn = predicted.take(frames[rows]), truth.take(frames[rows])
            figures = _lengths(found, drawn) | _accuracies(found, drawn)
            values[rows] = np.column_stack([figures[name] for name in FIGURES])
    return pd.DataFrame({"frame": frames, "missing": missing} | dict(zip(FIGURES, values.T, strict=True)))


def _complete(predicted: Tracks, truth: Tracks, frames: Array) -> Array:
    """Return in which of these frames the prediction has all that it owes."""
    guessed, marked = (np.isfinite(tracks.landmarks[frames]) for tracks in (predicted, truth))
    has = {name: guessed[:, mark].all(axis=1) | ~marked[:, mark].all(axis=1) for mark, name in enumerate(LANDMARKS)}
    has |= {name: predicted.contours[name].counts[frames] > 0 for name in CONTOURS}
    return np.all([has[name] for name in predicted.origin.settings.get("gives", RINGS + LANDMARKS)], axis=0)


def _lengths(predicted: Tracks, truth: Tracks) -> dict[str, Array]:
    # Lengths along the contours are defined in the standard view, so both are moved to the labels' own.
    views = truth.views.astype(float)
    found, drawn = (
        {name: tracks.contours[name].transformed(views) for name in CONTOURS} for tracks in (predicted, truth)
    )
    marks = transform(views, truth.landmarks)
    errors = np.linalg.norm(transform(views, predicted.landmarks) - marks, axis=2)
    lengths = dict(zip(LANDMARK_FIGURES, errors.T, strict=True))

    rings = {name: PredictedRings(found[name]) for name in RINGS}
    pairs = {
        name: (arcs, rings[RING_OF_ARC[name]].counterparts(arcs)) for name, arcs in true_arcs(drawn, marks).items()
    }
    pairs |= {name: (drawn[name], found[name]) for name in BOUNDARIES}
    for name, (arcs, answers) in pairs.items():
        lengths[f"dtw_{name}"] = dtw(arcs, resampled(answers, PREDICTED_SPACING_PX))
        lengths[f"dist_{name}"] = mean_distance(arcs, answers)
    zoom = np.sqrt(np.abs(np.linalg.det(views[..., :2])))
    return {name: length / zoom for name, length in lengths.items()}


def _accuracies(predicted: Tracks, truth: Tracks) -> dict[str, Array]:
    size, accuracies = truth.origin.size, {}
    for name in RINGS:
        guessed, true = (_to_the_edge(tracks.contours[name], size) for tracks in (predicted, truth))
        wrong = pixels_apart(guessed, true, size)
        accuracies[f"accuracy_{name}"] = np.where(predicted.traced, 100 - 100 * wrong / np.prod(size), np.nan)
    return accuracies


def _to_the_edge(rings: Curves, size: tuple[int, int]) -> Curves:
    """Let a ring that was cut off at the centres of the frame's last pixels hold those pixels."""
    return replace(rings, points=rings.points + np.float32(0.5) * (rings.points == np.subtract(size, 1)))
