"""The studies on synthetic speakers, with the least training that there can be."""

import importlib
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from click.testing import CliRunner

from atb_keras.io.writers import WRITERS
from atb_keras.phantom import synthesize

ROOT = Path(__file__).parents[2]
CORPUS = [f"{sex}{number}_{sentence}" for sex in "FM" for number in range(1, 6) for sentence in range(391, 401)]
TINY = """
[speakers]
maeda = { baseline = "maeda" }
fisher = { baseline = "fisher", offsets = [1.0, 1.5], smoothness = [0, 1], tuning_frames = 2 }
[patches]
folds = [1]
train = { width = 0.03, epochs = 2, steps = 1 }
"""


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return lambda name: importlib.import_module(f"experiments.{name}")


@pytest.fixture
def study(load, tmp_path, monkeypatch):
    """Two speakers with three clips each. The last of each has masks alone."""
    monkeypatch.chdir(tmp_path)
    Path("tiny.toml").write_text(TINY, encoding="utf-8")
    Path("data").mkdir()
    video, truth = synthesize(frames=24)
    for number, clip in enumerate(f"{speaker}_{sentence}" for speaker in ("F1", "M1") for sentence in (1, 2, 3)):
        frames = slice(4 * number, 4 * number + 4)
        tifffile.imwrite(f"data/{clip}.tif", video.frames()[frames], photometric="minisblack")
        with WRITERS["spire-masks" if clip.endswith("3") else "spire"].write(Path("data", clip)) as append:
            append(truth.take(frames))

    def run(name, *options, data="data", status=0):
        arguments = [name, data, "--settings", "tiny.toml", "--results", "results", *options]
        done = CliRunner().invoke(load("__main__").main, arguments, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done.output

    return run


@pytest.mark.parametrize("name", ["paper", "two-core"])
def test_each_settings_file_plans_every_run_with_equal_budgets(load, name):
    settings = tomllib.loads((ROOT / f"experiments/settings/{name}.toml").read_text(encoding="utf-8"))
    plans = {key: study.plan(settings[key], CORPUS) for key, study in load("studies").STUDIES.items()}
    counts = {key: len({run.fingerprint for run in runs}) for key, runs in plans.items()}
    assert counts == {"patches": 5, "losses": 7 * 4, "weights": 25, "speakers": 5 * 10}
    for key in ("patches", "losses", "weights"):
        assert len({(run.settings["epochs"], run.settings.get("steps"), str(run.start)) for run in plans[key]}) == 1
    assert {run.roles for run in plans["patches"] + plans["weights"]} == {("validation",)}


def test_pooling_and_pairing_match_a_calculation_by_hand(load):
    frames = {("a", "F1"): [1, 3], ("a", "M1"): [5, 6, 7], ("b", "F1"): [2, 4], ("b", "M1"): [9]}
    results = pd.DataFrame(
        {
            "row": row,
            "speaker": who,
            "fold": who,
            "figure": "x",
            "count": len(v),
            "mean": np.mean(v),
            "std": pd.Series(v).std(),
        }
        for (row, who), v in frames.items()
    )
    tables = load("tables")
    assert tables.pooled(results, ["row"]).loc["a"].tolist() == pytest.approx([5, 4.4, np.std([1, 3, 5, 6, 7], ddof=1)])
    # The speakers differ by 1 and 3, so the standard error is 1, and t is 12.706 at one degree of freedom.
    assert tables.paired(results, "b", "a", "x") == pytest.approx((2, 2 - 12.706, 2 + 12.706), abs=1e-3)
    assert tables.paired(results[:3], "b", "a", "x") is None


def test_a_study_goes_on_where_it_stopped_and_redoes_what_changed(study):
    assert "0 of 4 runs are done; 2 to do" in study("speakers", "--only", "maeda.*")
    assert "2 of 4 runs are done; 2 to do" in study("speakers")
    folder = Path("results/tiny/speakers")
    page = (folder / "README.md").read_text(encoding="utf-8")
    assert "| fisher − maeda |" in page
    assert "| maeda | 24 | 0.0% |" in page
    assert (folder / "figures.png").exists()
    run = pd.read_csv(folder / "fisher.M1.csv").set_index(["labels", "figure"])
    assert set(run["speaker"]) == {"M1"}
    assert run.loc[("masks", "dtw_lower"), "mean"] < 3

    Path("tiny.toml").write_text(TINY.replace("[0, 1]", "[3]"), encoding="utf-8")
    assert "2 of 4 runs are done; 1 to do" in study("speakers", "--only", "*.F1")
    assert "fisher 1 of 2" in (folder / "README.md").read_text(encoding="utf-8")


def test_a_network_is_trained_and_scored_and_keeps_its_learning_curve(study):
    study("patches", "--only", "c2_patch2.*")
    folder = Path("results/tiny/patches")
    assert pd.read_csv(folder / "curves/c2_patch2.fold1.csv")["epoch"].tolist() == [1, 2]
    run = pd.read_csv(folder / "c2_patch2.fold1.csv").query("figure == 'missing'")
    assert run[["role", "speaker", "count"]].to_numpy().tolist() == [["validation", "F1", 4], ["validation", "M1", 4]]
    assert '"tongue_patch": "c2_patch2"' in next(Path("runs").rglob("model.json")).read_text(encoding="utf-8")
    assert (folder / "curves.png").exists()


def test_what_cannot_be_run_is_refused_before_any_work(study):
    assert "two speakers" in study("speakers", data="data/F1_1.mat", status=1)
    assert "[losses]" in study("losses", status=1)
    assert "fits no run" in study("speakers", "--only", "segnet*", status=2)
    assert not Path("runs").exists()


WITHOUT_TENSORFLOW = """
import runpy, sys
sys.modules["tensorflow"] = None
runpy.run_module("experiments", run_name="__main__")
"""
UNDER_JAX = """
[patches]
folds = [1]
start = { epochs = 2, steps = 150, learning_rate = 0.01 }
train = { width = 0.06, epochs = 1, steps = 2, batch = 2, learning_rate = 1e-5 }
"""


def test_a_study_learns_and_scores_under_jax_without_tensorflow(study):
    Path("jax.toml").write_text(UNDER_JAX, encoding="utf-8")
    command = [sys.executable, "-c", WITHOUT_TENSORFLOW, "patches", "data", "--settings", "jax.toml"]
    environment = os.environ | {"KERAS_BACKEND": "jax", "PYTHONPATH": str(ROOT)}
    subprocess.run([*command, "--results", "results", "--only", "c1_patch1.*"], env=environment, check=True)
    run = pd.read_csv("results/jax/patches/c1_patch1.fold1.csv").groupby("figure")["mean"].max()
    assert run["missing"] == 0
    assert run["dtw_C1"] < 2.5
