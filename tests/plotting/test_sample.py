import numpy as np
import pytest

from atb_keras import AtbError, open_video
from atb_keras.io.audio import read_sound
from atb_keras.io.labels import load_labels
from atb_keras.io.textgrid import load_textgrid
from atb_keras.phantom import synthesize
from atb_keras.plotting.sample import write_sample


def test_the_files_hold_the_samples_frames_and_contours(true_result):
    video, truth = synthesize()
    written = open_video(true_result.with_name("sample.mp4"))
    assert np.abs(written.frames().astype(int) - video.frames()).mean() < 1
    assert written.times == pytest.approx(video.times, abs=1e-4)
    assert load_labels(true_result.with_name("sample.mat")).landmarks == pytest.approx(truth.landmarks, abs=1e-3)


def test_the_sound_follows_the_textgrid(true_result):
    phones = load_textgrid(true_result.with_name("sample.TextGrid")).phones()
    sound = read_sound(true_result.with_name("sample.mp4"))
    labels = phones.labels_at(np.arange(len(sound.samples)) / sound.rate)
    assert sound.samples[labels == "aa"].std() > 20 * sound.samples[labels == ""].std()


def test_a_users_own_sample_is_not_overwritten(tmp_path):
    (tmp_path / "sample.mp4").write_bytes(b"mine")
    with pytest.raises(AtbError, match="not overwritten"):
        write_sample(tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"mine"]
