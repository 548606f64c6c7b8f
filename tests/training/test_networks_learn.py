"""Each network learns the synthetic sample, and is then used from other processes as a user would."""

import subprocess
import sys

import numpy as np
import pytest

import atb_keras
from atb_keras.geometry.masks import fill
from atb_keras.io.labels import load_labels
from atb_keras.segmenting.model import load_model, open_session
from atb_keras.training.export import export

SETTINGS = {
    "compact": {"width": 0.5, "epochs": 2, "steps": 120, "batch": 4, "learning_rate": 5e-3},
    "segnet": {"width": 0.0625, "epochs": 2, "steps": 70, "batch": 2, "learning_rate": 1e-2, "loss": "c12bce"},
    "cnn3d": {"width": 0.0625, "epochs": 2, "steps": 70, "learning_rate": 1e-2},
}
PLAIN_TENSORFLOW = """
import sys, numpy as np, tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
outputs = model.signatures["serving_default"](frames=np.load(sys.argv[2]))
assert "atb_keras" not in sys.modules
np.save(sys.argv[2], outputs["masks"])
"""


@pytest.mark.parametrize("network", SETTINGS)
def test_it_learns_is_saved_segments_and_is_exported(network, labelled, tmp_path, atb):
    model = tmp_path / "model"
    atb_keras.train(labelled, model, network=network, patience=0, **SETTINGS[network])
    assert list((model / "logs").glob("events.out.tfevents.*"))
    assert not (model / "examples.tmp").exists()

    atb("segment", labelled / "a.npy", "-o", tmp_path, "--model", model)
    found, truth = atb_keras.load_tracks(tmp_path / "a.atb.h5"), load_labels(labelled / "a.mat")
    for name in ("C1", "C2", "C3"):
        ours, true = (np.array([fill(t.contour(name, i), (68, 68)) for i in range(48)]) for t in (found, truth))
        assert 2 * (ours & true).sum() / (ours.sum() + true.sum()) > 0.9
    assert np.isfinite(found.landmarks).all()
    assert "trained" in atb("evaluate", tmp_path / "a.atb.h5", labelled / "a.mat").stderr

    export(model, tmp_path / "saved", "saved-model")
    frames = np.random.default_rng(0).random((3, 8, 72, 72, load_model(model).contract.channels), np.float32)
    np.save(tmp_path / "x.npy", frames if network == "cnn3d" else frames[0, :3])
    subprocess.run([sys.executable, "-c", PLAIN_TENSORFLOW, tmp_path / "saved", tmp_path / "x.npy"], check=True)
    saved = np.load(tmp_path / "x.npy")
    (by_onnx,) = open_session(model / "network.onnx").run(["masks"], {"frames": frames[0]})
    by_onnx = np.moveaxis(by_onnx, 1, -1)
    assert np.allclose(saved[0] if network == "cnn3d" else saved, by_onnx[: 8 if network == "cnn3d" else 3], atol=0.01)

    if network == "cnn3d":
        assert_chunks_match_one_pass(load_model(model), np.tile(np.load(labelled / "a.npy"), (3, 1, 1))[:141])


def assert_chunks_match_one_pass(model, frames):
    chunked = atb_keras.segment(frames, model)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("atb_keras.segmenting.contouring.BATCH_FRAMES", 1024)
        whole = atb_keras.segment(frames, model)
    assert np.allclose(chunked.contours["C2"].points, whole.contours["C2"].points, atol=1e-3)


def test_the_bundled_network_is_exported_from_the_command_line(tmp_path, atb):
    atb("export", "bundled", "-o", tmp_path / "compact.onnx")
    session = open_session(tmp_path / "compact.onnx")
    masks, heat = session.run(["masks", "heat"], {"frames": np.zeros((5, 72, 72, 4), np.float32)})
    assert (masks.shape, heat.shape) == ((5, 144, 144, 3), (5, 36, 36, 5))
