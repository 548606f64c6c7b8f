import numpy as np
import pytest

import atb_keras
from atb_keras.evaluation.metrics import score_frames
from atb_keras.io.corrections import Corrections
from atb_keras.phantom import synthesize
from atb_keras.training.tuning import Verdict


@pytest.fixture
def abnormal(tmp_path, atb):
    """A result for a head with an abnormal tongue, a function that corrects frames of it, and the truth."""
    video, truth = synthesize(frames=60, abnormal_tongue=True)
    np.save(tmp_path / "patient.npy", video.frames())
    atb("segment", tmp_path / "patient.npy", "-o", tmp_path / "out")
    result = tmp_path / "out/patient.atb.h5"
    store = Corrections.of(result, atb_keras.load_tracks(result).origin)
    return result, lambda frames: [store.save(frame, truth.take([frame])) for frame in frames], video, truth


def test_corrections_teach_the_bundled_model_an_abnormal_tongue(abnormal, tmp_path, atb):
    result, correct, video, truth = abnormal
    correct(range(0, 60, 4))
    done = atb("train", result, "--from", "bundled", "-o", tmp_path / "tuned", "--epochs", 1, "--synthetic", 10)
    assert "15 frames" in done.stderr and "Better than the starting model: on 3 held-back frames" in done.stderr
    assert "Better than" in (tmp_path / "tuned/README.md").read_text(encoding="utf-8")
    before, after = (
        score_frames(atb_keras.segment(video, model), truth)["dist_C2"][2::4].mean()
        for model in ("bundled", tmp_path / "tuned")
    )
    assert after < 0.7 * before


def test_predicted_frames_are_never_taken_as_truth(abnormal, tmp_path):
    result, correct, _, _ = abnormal
    with pytest.raises(atb_keras.AtbError, match="no frame is labelled, accepted or corrected"):
        atb_keras.train(result, tmp_path / "tuned", start="bundled")
    correct([3, 9])
    with pytest.raises(atb_keras.AtbError, match=r"needs 5 .* found 2"):
        atb_keras.train(result, tmp_path / "tuned", start="bundled")


def test_a_model_that_scored_worse_says_so():
    assert str(Verdict(3, before=0.4, after=0.5)).startswith("WORSE")
    assert str(Verdict(3, before=0.4, after=np.inf)).startswith("WORSE")
