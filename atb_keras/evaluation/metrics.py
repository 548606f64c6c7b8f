"""The papers' metrics, frame by frame, as `docs/evaluation.md` defines them."""

import numpy as np
import pandas as pd

from atb_keras.anatomy import BOUNDARIES, CONTOURS, LANDMARKS, RINGS
from atb_keras.evaluation.arcs import RING_OF_ARC, PredictedRing, true_arcs
from atb_keras.evaluation.distances import dtw, mean_distance
from atb_keras.geometry.curve import Array, resample
from atb_keras.geometry.masks import fill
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
    rows = [_score(predicted, truth, frame) if predicted and frame < len(predicted) else None for frame in frames]
    table = pd.DataFrame([row or {} for row in rows], columns=FIGURES, index=range(len(rows)), dtype=float)
    table.insert(0, "missing", np.array([row is None for row in rows], bool))
    table.insert(0, "frame", frames)
    return table


def _score(predicted: Tracks, truth: Tracks, frame: int) -> dict[str, float] | None:
    # Lengths along the contours are defined in the standard view, so both are moved to the labels' own.
    view = truth.views[frame].astype(float)
    found, drawn = (_contours(tracks, frame, view) for tracks in (predicted, truth))
    found_marks, marks = (transform(view, tracks.landmarks[frame]) for tracks in (predicted, truth))
    errors = {
        name: float(np.hypot(*(guess - mark)))
        for name, guess, mark in zip(LANDMARKS, found_marks, marks, strict=True)
        if np.isfinite([guess, mark]).all()
    }
    unmarked = {name for name, mark in zip(LANDMARKS, marks, strict=True) if not np.isfinite(mark).all()}
    owed = set(predicted.origin.settings.get("gives", RINGS + LANDMARKS)) - unmarked
    if not owed <= found.keys() | errors.keys():
        return None

    lengths = {f"error_{name}": error for name, error in errors.items()}
    for name, (arc, answer) in _pairs(found, drawn, marks).items():
        lengths[f"dtw_{name}"] = dtw(arc, resample(answer, PREDICTED_SPACING_PX))
        lengths[f"dist_{name}"] = mean_distance(arc, answer)
    zoom = np.sqrt(abs(np.linalg.det(view[:, :2])))
    figures = {name: length / zoom for name, length in lengths.items()}
    for name in RINGS if found.keys() >= set(RINGS) else ():
        guessed, true = (_mask(tracks.contour(name, frame), truth.origin.size) for tracks in (predicted, truth))
        figures[f"accuracy_{name}"] = 100 * np.count_nonzero(guessed == true) / true.size
    return figures


def _mask(ring: Array, size: tuple[int, int]) -> Array:
    """Fill a ring. One that was cut off at the centres of the frame's last pixels holds those pixels."""
    return fill(np.where(ring == np.subtract(size, 1), ring + 0.5, ring), size)


def _contours(tracks: Tracks, frame: int, view: Array) -> dict[str, Array]:
    curves = {name: tracks.contour(name, frame) for name in CONTOURS}
    return {name: transform(view, curve) for name, curve in curves.items() if len(curve)}


def _pairs(found: dict[str, Array], drawn: dict[str, Array], marks: Array) -> dict[str, tuple[Array, Array]]:
    """Return each true curve that can be scored, with the predicted curve that answers to it."""
    rings = {name: PredictedRing(found[name]) for name in RINGS if name in found}
    pairs = {
        name: (arc, rings[RING_OF_ARC[name]].counterpart(arc))
        for name, arc in true_arcs(drawn, marks).items()
        if RING_OF_ARC[name] in rings
    }
    return pairs | {name: (drawn[name], found[name]) for name in BOUNDARIES if name in drawn and name in found}
