"""The bundled model on public recordings. The limits are the project's accuracy targets."""

import json
import subprocess
import sys

import numpy as np
import pytest
from skimage.measure import points_in_poly

import atb_keras
from atb_keras.evaluation.splits import TEST_CLIPS
from atb_keras.geometry.curve import close, resample
from atb_keras.segmenting.model import BUNDLED_FOLDER, load_model

TARGETS = {
    "dtw_C1": 0.82,
    "dtw_C2": 1.0,
    "dtw_C3": 0.98,
    "dtw_VELr": 0.8,
    "dtw_TBr": 0.86,
    "error_VEL": 1.2,
    "error_TB": 2,
}


def test_the_bundled_model_is_small_and_knows_ten_speakers_but_no_test_sentence():
    assert sum(path.stat().st_size for path in BUNDLED_FOLDER.iterdir()) < 5e6
    identity = load_model().identity
    assert len(identity["speakers"]) == 10
    assert not set(identity["clips"]) & set(TEST_CLIPS)


def test_the_test_sentences_are_within_the_targets(real_data, tmp_path, atb):
    folder = real_data / "spire-contours"
    atb("segment", *(folder / f"{clip}.avi" for clip in TEST_CLIPS), "-o", tmp_path)
    only = [word for clip in TEST_CLIPS for word in ("--include", clip)]
    scores = json.loads(atb("evaluate", tmp_path, folder, "--json", *only).stdout)
    assert (scores["frames"], scores["missing"]) == (457, 0)
    assert {name: scores[name] for name, target in TARGETS.items() if scores[name] > target} == {}


def test_stills_of_another_scanner_need_no_options(real_data, tmp_path, atb):
    scorer = real_data.parent / "tools/score_stills.py"
    if not scorer.exists():
        pytest.skip("the reference scorer does not lie beside the data")
    atb("segment", real_data / "nancy", "-o", tmp_path, "--format", "csv")
    scores = json.loads(subprocess.check_output([sys.executable, "-B", scorer, tmp_path, real_data / "nancy"]))
    assert scores["all"] <= 1.6 and scores["worst"] <= 3


def crossings(ring):
    """Count the pairs of a ring's segments that cross."""
    a, b = ring.astype(float), np.roll(ring, -1, axis=0).astype(float)
    along = (b - a)[:, None]
    first, second = (
        along[..., 0] * (end - a[:, None])[..., 1] - along[..., 1] * (end - a[:, None])[..., 0] for end in (a, b)
    )
    straddles = first * second < -1e-9
    return (straddles & straddles.T).sum() // 2


def test_contours_keep_their_anatomy_on_another_scanner(real_data):
    video = atb_keras.open_video(next((real_data / "usc75").glob("*.mp4")))
    tracks = atb_keras.segment(video.frames(2400, 3000), fps=video.fps)
    assert tracks.traced.all()
    assert np.abs(tracks.landmark("VEL") - np.median(tracks.landmark("VEL"), axis=0)).max() < 8
    for frame in range(len(tracks)):
        palate, tongue = tracks.contour("C1", frame), tracks.contour("C2", frame)
        assert crossings(palate) == crossings(tongue) == 0
        inside = tongue[points_in_poly(tongue, palate)]
        edge = resample(close(palate), 0.05)
        assert all(np.hypot(*(edge - point).T).min() < 1 / 3 for point in inside)
