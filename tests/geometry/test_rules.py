import numpy as np

from atb_keras.anatomy import GLTB, LL, RINGS, TB, UL, VEL
from atb_keras.geometry.curves import Curves
from atb_keras.geometry.rules import landmarks_by_rule
from atb_keras.io.labels import load_labels
from atb_keras.tracks import Tracks

# The upper lip hangs lower than the velum, the lower lip stands higher than the tongue, and the velum's tip is flat.
HEAD = {
    "C1": np.array([[20, 5], [50, 5], [49, 27], [48, 27], [47, 27], [35, 18], [16, 29], [14, 20]]),
    "C2": np.array([[30, 66], [14, 40], [17, 24], [20, 21], [24, 36], [28, 27], [38, 23], [47, 45], [45, 66]]),
    "C3": np.array([[54, 5], [66, 5], [66, 66], [53, 66], [52, 41]]),
}
MARKS = np.array([[16, 29], [17, 24], [24, 36], [48, 27], [52, 41]])


def test_landmarks_are_found_wherever_the_rings_start():
    rings = {name: Curves.from_list([np.roll(ring, k, axis=0) for k in (0, 2, 3)]) for name, ring in HEAD.items()}
    guesses = np.stack([MARKS + 0.6] * 3)
    guesses[:, [TB, VEL]] = np.nan
    assert (landmarks_by_rule(rings, guesses) == MARKS).all()


def test_an_empty_ring_or_a_missing_guess_loses_only_its_own_landmarks():
    rings = {name: Curves.from_list([ring] * 3) for name, ring in HEAD.items()}
    rings["C1"] = Curves.from_list([np.empty((0, 2)), HEAD["C1"], HEAD["C1"]])
    guesses = np.stack([MARKS] * 3).astype(float)
    guesses[1, LL] = guesses[2, GLTB] = np.nan
    lost = np.isnan(landmarks_by_rule(rings, guesses)[..., 0])
    assert [np.flatnonzero(frame).tolist() for frame in lost] == [[UL, VEL], [LL, TB], [GLTB]]


def test_the_rules_find_the_annotators_landmarks_on_their_contours(real_data):
    truth = Tracks.concatenate([load_labels(path) for path in (real_data / "spire-contours").glob("*.mat")])
    found = landmarks_by_rule({name: truth.contours[name] for name in RINGS}, truth.landmarks)
    errors = np.nanmean(np.linalg.norm(found - truth.landmarks, axis=-1), axis=0)
    assert errors[VEL] < 0.3
    assert errors[TB] < 0.9
