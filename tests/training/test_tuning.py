from dataclasses import replace

import numpy as np
import pytest

import atb_keras
from atb_keras.evaluation.metrics import score_frames
from atb_keras.io.corrections import Corrections
from atb_keras.phantom import synthesize
from atb_keras.tracks import Status
from atb_keras.training.clips import Clip
from atb_keras.training.tuning import Verdict, hold_back, judge


@pytest.fixture
def abnormal(tmp_path, atb):
    """A result for a head with an abnormal tongue, a function that corrects frames of it, and the truth."""
    video, truth = synthesize(frames=60, abnormal_tongue=True)
    np.save(tmp_path / "patient.npy", video.frames())
    atb("segment", tmp_path / "patient.npy", "-o", tmp_path / "out")
    result = tmp_path / "out/patient.atb.h5"
    truth = replace(truth, status=np.full(60, Status.CORRECTED, np.uint8))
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


@pytest.mark.parametrize(("corrected", "judges"), [(range(1, 15, 2), [5]), ([4], [])])
def test_a_models_own_accepted_frames_never_judge_it(corrected, judges):
    video, _ = synthesize(frames=15)
    status = np.where(np.isin(range(15), corrected), Status.CORRECTED, Status.ACCEPTED).astype(np.uint8)
    _, held = hold_back([Clip("a", None, video, replace(atb_keras.segment(video), status=status))], 0)
    assert [frame for clip in held for frame in np.flatnonzero(clip.labels.vouched)] == judges
    assert str(judge(None, None, [])).startswith("Not compared")


def test_a_folder_with_a_readme_of_its_own_is_not_trained_into(labelled, tmp_path):
    (tmp_path / "README.md").write_text("My study", encoding="utf-8")
    with pytest.raises(atb_keras.AtbError, match="choose a new folder"):
        atb_keras.train(labelled, tmp_path, start="bundled")
    assert (tmp_path / "README.md").read_text(encoding="utf-8") == "My study"
