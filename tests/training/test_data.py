import shutil

import keras
import numpy as np
import pytest

import atb_keras
from atb_keras.networks.catalogue import NETWORKS
from atb_keras.phantom import synthesize
from atb_keras.segmenting.model import BUNDLED_FOLDER
from atb_keras.training.augmentation import augment
from atb_keras.training.clips import Clip, gather, label_lag
from atb_keras.training.examples import prepare


@pytest.fixture(scope="module")
def clip():
    return Clip("sample", None, *synthesize(frames=50))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frames: frames[:-3], "labels 50 frames, but .*x.npy has 47"),
        (lambda frames: frames[:, :40, :40], "x.mat.*(frames of|outside)"),
        (None, "no video for these labels"),
    ],
)
def test_labels_that_do_not_fit_their_video_are_refused_before_training(change, message, clip, tmp_path, write_clip):
    write_clip(tmp_path / "data/x", (change or np.array)(clip.video.frames()), clip.labels)
    if change is None:
        (tmp_path / "data/x.npy").unlink()
    with pytest.raises(atb_keras.AtbError, match=message):
        atb_keras.train(tmp_path / "data", tmp_path / "model")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("file", ["model.json", "network.weights.h5", "network.onnx"])
def test_a_damaged_model_is_refused_before_training(file, labelled, tmp_path):
    damaged = shutil.copytree(BUNDLED_FOLDER, tmp_path / "damaged")
    (damaged / file).write_bytes((damaged / file).read_bytes()[:200])
    with pytest.raises(atb_keras.AtbError, match=f"{file}.*copy the model again"):
        atb_keras.train(labelled, tmp_path / "model", start=damaged)
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("lag", [-2, 0, 1])
def test_labels_that_lag_their_video_are_noticed(lag, clip):
    assert label_lag(clip.video, clip.labels.take(np.clip(np.arange(50) + lag, 0, 49))) == lag


def test_chunks_are_24_frames_with_a_hop_of_12_and_never_span_two_clips(clip, tmp_path):
    short = Clip("short", None, *synthesize(frames=5))
    chunks = prepare([clip, short], NETWORKS["cnn3d"], tmp_path / "cache").samples
    assert chunks[:, 0].tolist() == [0, 12, 24, 26, 50]
    assert chunks[:, -1].tolist() == [23, 35, 47, 49, 54]


def test_augmentation_moves_image_masks_and_landmarks_together():
    landmarks = np.array([[20, 24], [20, 40], [34, 34], [48, 26], [46, 42]], np.float32)
    y, x = (np.indices((144, 144), np.float32) + 0.5) / 2 - 0.5
    masks = np.stack([255.0 * (np.hypot(x - at[0], y - at[1]) < 2) for at in landmarks[[0, 2, 4]]], axis=-1) / 255
    frames = np.repeat(masks[::2, ::2].sum(axis=-1, keepdims=True), 4, axis=-1)
    batch = {"frames": frames, "masks": masks, "landmarks": landmarks}
    batch = {name: keras.ops.convert_to_tensor(np.stack([values] * 48), "float32") for name, values in batch.items()}
    moved = {name: np.asarray(values) for name, values in augment(batch, keras.random.SeedGenerator(1)).items()}

    heads = moved["head"] > 0
    assert 0 < heads.sum() < 48
    assert not moved["masks"][~heads].any()
    weights = moved["masks"][heads] / moved["masks"][heads].sum(axis=(1, 2), keepdims=True)
    centres = np.stack([np.einsum("byxc,yx->bc", weights, axis) for axis in (x, y)], axis=-1)
    assert np.abs(centres - moved["landmarks"][heads][:, [0, 2, 4]]).max() < 0.3
    assert np.abs(moved["landmarks"] - landmarks).mean() > 2
    under = weights.sum(axis=-1)[:, ::2, ::2] > 0
    assert moved["frames"][heads][..., 1][under].mean() > 10 * moved["frames"][heads][..., 1][~under].mean()


def test_the_public_labels_are_counted_once_with_their_faults_in_one_summary(real_data):
    lines = []
    paths = [real_data / "spire-contours", *(real_data / "spire-masks/Masks" / speaker for speaker in ("M2", "M4"))]
    training, validation = gather(paths, None, (), lines.append, everything=False)
    names, summary = [clip.name for clip in training + validation], "\n".join(lines)
    assert len(names) == len(set(names)) == 29 + 22 - 3 - 7
    assert not {"M4_401", "M2_359"} & set(names)
    assert "labels moved +2 frames to fit the video, in M2_399" in summary
    for fault in (
        "labelled twice, counted once: 3",
        "test clips left out: 7",
        "slipped landmarks",
        "reversed contours",
    ):
        assert fault in summary
