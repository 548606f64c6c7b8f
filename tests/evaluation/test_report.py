import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.io import loadmat, savemat

from atb_keras import AtbError, Tracks, evaluate
from atb_keras.anatomy import RINGS
from atb_keras.cli.main import main
from atb_keras.geometry.canny import canny_ring
from atb_keras.geometry.masks import fill
from atb_keras.io.corrections import Corrections
from atb_keras.io.hdf5 import save_result
from atb_keras.io.labels import load_labels
from atb_keras.io.writers import WRITERS
from atb_keras.tracks import Origin, Status


def run(*arguments, status=0):
    done = CliRunner().invoke(main, ["evaluate", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def write(tracks, stem, kind="h5"):
    with WRITERS[kind].write(stem) as append:
        append(tracks)


def predicted(truth, off=0.0, **model):
    """The labels as a model's output, with every landmark `off` pixels to the right."""
    origin = Origin(truth.origin.size, source_hash="0" * 64, model=model)
    landmarks = truth.landmarks + np.float32([off, 0])
    return replace(truth, landmarks=landmarks, status=np.zeros(len(truth), np.uint8), origin=origin)


@pytest.fixture
def folders(tmp_path, truth):
    labels = replace(truth, origin=Origin(truth.origin.size))
    for clip, off in (("F1_001", 1), ("M2_002", 3)):
        write(labels, tmp_path / "labels" / clip, "spire")
        write(predicted(truth, off, clips=["F1_001"], speakers=["F1", "M2"]), tmp_path / "out" / clip)
    return tmp_path / "out", tmp_path / "labels"


def test_figures_come_overall_and_by_speaker_in_pixels_and_millimetres(folders):
    report = evaluate(*folders)
    assert report.summary().loc["error_VEL"].tolist() == pytest.approx([2, np.sqrt(12 / 11), 12], abs=1e-4)
    assert report.by_speaker("mm")["error_VEL", "mean"].to_dict() == pytest.approx({"F1": 2.9, "M2": 8.7}, abs=1e-3)
    assert evaluate(*folders, mm_per_pixel=2).summary("mm")["mean"]["error_TB"] == pytest.approx(4, abs=1e-3)
    lines = [line.split() for line in run(*folders).stdout.splitlines() if line.startswith("error_VEL")]
    assert [[word for word in line[1:] if word != "±"] for line in lines] == [
        ["2.00", "1.04", "5.80", "3.03", "12"],
        ["1.00", "0.00", "3.00", "0.00"],
        ["2.90", "0.00", "8.70", "0.00"],
    ]


def test_it_says_what_the_model_was_trained_on_and_keeps_the_json_clean(folders, tmp_path):
    done = run(*folders, "--json", "--csv", tmp_path / "frames.csv")
    assert json.loads(done.stdout)["error_TB"] == 2
    assert "trained on 1 of the clips scored (F1_001)" in done.stderr
    assert "trained on 2 of the speakers scored (F1, M2)" in done.stderr
    assert pd.read_csv(tmp_path / "frames.csv")["seen_clip"].tolist() == [True] * 6 + [False] * 6


def test_a_missing_prediction_is_counted_and_fails_unless_it_is_left_out(folders):
    (folders[0] / "M2_002.atb.h5").unlink()
    done = run(*folders, "--json", status=1)
    assert json.loads(done.stdout).items() >= {"frames": 12, "missing": 6, "error_UL": 1}.items()
    assert "missing or incomplete in 1 clip(s): M2_002" in done.stderr
    assert json.loads(run(*folders, "--json", "--include", "F1_*").stdout)["frames"] == 6
    assert json.loads(run(folders[0] / "F1_001.atb.h5", folders[1], "--json").stdout)["frames"] == 6


@pytest.mark.parametrize(("side", "name"), [(0, "M2_002.atb.h5"), (1, "M2_002.mat")])
def test_a_damaged_file_is_named_and_the_other_clip_is_scored(folders, side, name):
    path = folders[side] / name
    path.write_bytes(path.read_bytes()[:900])
    done = run(*folders, "--json", status=1)
    assert name in done.stderr
    assert json.loads(done.stdout)["error_UL"] == 1


def test_csv_tables_score_as_their_result_does(folders, truth, tmp_path):
    prediction = predicted(truth, 1)
    prediction.landmarks[2, 2] += 20  # a model's blunder is an error, not a slip of the mouse
    write(prediction, tmp_path / "tables/F1_001", "csv")
    tables = evaluate(tmp_path / "tables", folders[1], include=["F1*"])
    result = evaluate(prediction, folders[1] / "F1_001.mat")
    assert tables.as_json() == pytest.approx(result.as_json(), abs=0.005)


def test_labels_in_the_predictions_folder_are_not_scored_against_themselves(folders):
    for path in folders[1].iterdir():  # as another program would save them
        savemat(path, {"annotation": loadmat(path)["annotation"]})
    shutil.copy(folders[0] / "F1_001.atb.h5", folders[1])
    report = evaluate(folders[1], folders[1])
    assert (report.missing, report.as_json()["error_UL"]) == (6, 1)


def test_a_result_is_scored_against_its_own_corrections_alone(folders, truth):
    out = folders[0]
    assert "compare two predictions" in run(out, out).stderr
    Corrections.of(out / "M2_002.atb.h5", predicted(truth).origin).save(
        2, replace(truth.take([2]), status=np.uint8([Status.CORRECTED]))
    )
    assert evaluate(out, out).as_json().items() >= {"frames": 1, "error_UL": 3}.items()


def test_clips_of_one_name_are_paired_by_their_folders(tmp_path, truth):
    for person in ("ann", "bo", "cy"):
        write(truth, tmp_path / "labels" / person / "take1", "spire")
    for person, off in (("ann", 1), ("bo", 3)):
        write(predicted(truth, off), tmp_path / "out" / person / "take1")
    errors = evaluate(tmp_path / "out", tmp_path / "labels").frames["error_UL"][::6]
    assert errors.tolist() == pytest.approx([1, 3, np.nan], abs=1e-4, nan_ok=True)


def test_two_runs_in_one_folder_are_not_guessed_between(folders):
    shutil.copytree(folders[0], folders[0].parent / "both/a")
    shutil.copytree(folders[0], folders[0].parent / "both/b")
    assert "both predict it" in run(folders[0].parent / "both", folders[1], status=1).stderr


def test_wrong_inputs_get_one_line(folders, truth, tmp_path):
    save_result(predicted(truth), tmp_path / "other/F5_009.atb.h5")
    assert "predicts no clip" in run(tmp_path / "other", folders[1], status=1).stderr
    assert "nowhere" in run(tmp_path / "nowhere", folders[1], status=1).stderr
    assert "check --include" in run(*folders, "--include", "zz", status=1).stderr
    larger = replace(truth, origin=Origin((136, 136)))
    assert "136 × 136, but labelled on 68 × 68" in evaluate(larger, truth).failures[0]
    unknown = replace(truth, origin=Origin((68, 68)))
    with pytest.raises(AtbError, match="give mm_per_pixel"):
        evaluate(unknown, unknown).summary("mm")


def stand_in(truth, kind):
    if kind == "the labels":
        return truth
    later = truth.take(np.roll(np.arange(len(truth)), 2))
    if kind == "other frames":
        return later
    rings = {name: [canny_ring(fill(later.contour(name, i), (68, 68))) for i in range(len(truth))] for name in RINGS}
    return Tracks.from_rings(rings, later.landmarks, later.times, later.views, later.origin)


# These clips have, in turn, slipped landmarks, a frame without labels, and a reversed contour.
@pytest.mark.parametrize(
    ("clip", "kind"), [("F2_002", "the labels"), ("F2_360", "other frames"), ("F3_003", "whole pixels")]
)
def test_json_agrees_with_the_reference_scorer(real_data, tmp_path, clip, kind):
    scorer = real_data.parent / "tools/score.py"
    if not scorer.exists():
        pytest.skip("the reference scorer is not beside the data")
    labels, out = tmp_path / "labels", tmp_path / "out"
    labels.mkdir()
    shutil.copy(real_data / f"spire-contours/{clip}.mat", labels)
    prediction = stand_in(load_labels(labels / f"{clip}.mat"), kind)
    for form in ("h5", "csv"):
        write(prediction, out / clip, form)
    reference = subprocess.run([sys.executable, scorer, out, labels, "--json"], capture_output=True, check=False)
    ours = json.loads(run(out, labels, "--json", status=reference.returncode).stdout)
    assert ours == pytest.approx(json.loads(reference.stdout), abs=0.01)


def test_one_speakers_takes_of_the_same_name_are_each_scored_against_their_own(tmp_path, truth):
    for day, brightness in (("day1", 1), ("day2", 2), ("copy of day2", 2)):
        write(truth, tmp_path / "labels" / day / "F1_take1", "spire")
        np.save(tmp_path / "labels" / day / "F1_take1.npy", np.full((6, 68, 68), brightness, np.uint8))
    write(predicted(truth), tmp_path / "out/day1/F1_take1")
    report = evaluate(tmp_path / "out", tmp_path / "labels")
    assert (len(report.frames), report.missing) == (12, 6)


def test_tracks_find_their_labels_and_the_labels_keep_their_speaker(tmp_path, truth):
    write(replace(truth, origin=Origin((68, 68), speaker="ada")), tmp_path / "e\u0301te\u0301", "spire")
    tracks = replace(predicted(truth), origin=Origin((68, 68), source=tmp_path / "\xe9t\xe9.nii.gz"))
    report = evaluate(tracks, tmp_path)
    assert (report.missing, set(report.frames["speaker"])) == (0, {"ada"})
