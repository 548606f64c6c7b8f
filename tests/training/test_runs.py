import json
import subprocess
import sys
import time

import keras
import numpy as np
import pytest

import atb_keras
from atb_keras.evaluation.splits import Split
from atb_keras.training.export import load_network

TINY = {"network": "segnet", "width": 0.02, "batch": 2, "steps": 3}
TINY_OPTIONS = [f"--{name}={value}" for name, value in TINY.items()]


def test_a_killed_run_resumes_and_ends_with_the_same_weights(labelled, tmp_path):
    command = [sys.executable, "-m", "atb_keras", "train", labelled, "-o", tmp_path / "killed", *TINY_OPTIONS]
    with subprocess.Popen([*command, "--epochs=12", "--patience=0"]) as process:
        while not (tmp_path / "killed/checkpoint.npz").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    with pytest.raises(atb_keras.AtbError, match="--resume"):
        atb_keras.train(labelled, tmp_path / "killed", epochs=12, patience=0, **TINY)
    with pytest.raises(atb_keras.AtbError, match="other settings"):
        atb_keras.train(labelled, tmp_path / "killed", epochs=12, patience=0, resume=True, seed=5, **TINY)

    def as_in_a_new_process(name, **options):
        keras.utils.clear_session()  # the layers' numbers decide the order of some sums, and so their rounding
        return atb_keras.train(labelled, tmp_path / name, epochs=12, patience=0, **options, **TINY)

    lines = []
    resumed = as_in_a_new_process("killed", resume=True, report=lines.append)
    unbroken = as_in_a_new_process("unbroken")
    assert any(line.startswith("Resuming after epoch") for line in lines)
    assert not any(line.startswith("Epoch 1 ") for line in lines)
    for ours, theirs in zip(load_network(resumed).get_weights(), load_network(unbroken).get_weights(), strict=True):
        assert np.array_equal(ours, theirs)
    with pytest.raises(atb_keras.AtbError, match="already holds a model"):
        atb_keras.train(labelled, tmp_path / "unbroken", **TINY)


def test_a_researchers_own_loss_and_split_are_used_and_a_run_without_gain_stops_early(labelled, tmp_path):
    def constant(masks, probabilities):
        return 0 * keras.ops.mean(masks * probabilities) + 7

    split = Split(train=("b",), validation=("a",), test=())
    model = atb_keras.train(labelled, tmp_path, loss=constant, split=split, epochs=50, patience=2, seed=3, **TINY)
    training = model.description["training"]
    assert [row["val_loss"] for row in training["history"]] == [7, 7, 7]
    assert training["kept_epoch"] == 1
    assert model.identity["clips"] == ["b"]


TWO_DEVICES = """
import sys, tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_visible_devices([], "GPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
import atb_keras
atb_keras.train(sys.argv[1], sys.argv[2], network=sys.argv[3], width=0.02, batch=1, epochs=2, steps=6,
                learning_rate=0.01, precision="mixed_float16")
"""


@pytest.mark.parametrize("network", ["segnet", "compact"])
def test_mixed_precision_trains_on_two_mirrored_devices(network, labelled, tmp_path):
    subprocess.run([sys.executable, "-c", TWO_DEVICES, labelled, tmp_path, network], check=True)
    training = json.loads((tmp_path / "model.json").read_text())["training"]
    assert (training["devices"], training["precision"]) == (2, "mixed_float16")
    assert training["history"][1]["loss"] < training["history"][0]["loss"]


def test_a_gpu_turns_on_mixed_precision_with_loss_scaling_and_float32_outputs():
    from atb_keras.training.assembly import assemble, choose_precision
    from atb_keras.training.recipe import Recipe

    recipe = Recipe(width=0.1).completed()
    trainee = assemble(recipe, choose_precision(recipe.precision, gpu=True), total_steps=10)
    assert isinstance(trainee.optimizer, keras.optimizers.LossScaleOptimizer)
    assert trainee.network.get_layer("mask_head").compute_dtype == "float16"
    assert {output.dtype for output in trainee.network.outputs} == {"float32"}
    assert keras.config.dtype_policy().name == "float32"
