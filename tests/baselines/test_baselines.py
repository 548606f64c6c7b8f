from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from atb_keras import AtbError, Video, evaluate, load_tracks, open_video
from atb_keras.anatomy import BOUNDARIES
from atb_keras.baselines.fisher import Fisher, best_candidates
from atb_keras.baselines.maeda_grid import MaedaGrid, enhance
from atb_keras.baselines.method import run_baseline
from atb_keras.baselines.parts import join
from atb_keras.baselines.viterbi import viterbi
from atb_keras.cli.main import main
from atb_keras.geometry.masks import fill
from atb_keras.geometry.view import transform
from atb_keras.io.labels import load_labels
from atb_keras.io.sources import open_source
from atb_keras.io.spire import contours_writer
from atb_keras.phantom import synthesize

prices = st.integers(0, 9).map(float)
Y, X = np.mgrid[:68, :68]


@pytest.fixture(scope="module")
def head():
    return synthesize(frames=32)


def means(predicted, truth):
    report = evaluate(predicted, truth)
    assert report.missing == 0
    return report.summary()["mean"]


@given(arrays(float, (4, 3), elements=prices), arrays(float, (3, 3, 3), elements=prices))
def test_viterbi_finds_the_cheapest_of_all_paths(costs, moves):
    def price(path):
        return costs[range(4), path].sum() + moves[range(3), path[1:], path[:-1]].sum()

    assert price(viterbi(costs, moves)) == min(map(price, product(range(3), repeat=4)))


def test_the_grid_has_the_published_spacing_and_reach():
    bins = MaedaGrid.along([[10, 30], [50, 30]], (68, 68)).bins
    assert bins.shape[1:] == (46, 2)
    assert np.diff(bins[:, 0, 0]) * 2.9 == pytest.approx(2, abs=0.02)
    assert np.ptp(bins[:, 0, 0]) * 2.9 == pytest.approx(40 * 2.9 + 2 * 20, abs=0.5)
    assert bins[:, -1, 1] - bins[:, 0, 1] == pytest.approx(23)


def test_enhancement_removes_the_coils_shading():
    tissue = np.abs(Y - 30) > 4
    enhanced = enhance(np.float32([tissue * (1 - X / 80)] * 3))
    assert enhanced[:, tissue].min() > 0.9
    assert enhanced[:, ~tissue].max() < 0.1


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_grid_finds_the_walls_of_a_tube_whichever_way_it_faces(mirrored):
    frames = np.float32([np.abs(Y - 30) > 4.5] * 3)
    line = [[12, 31], [55, 29]][:: -1 if mirrored else 1]
    tracks = run_baseline(Video.from_array(frames), MaedaGrid.along(line, (68, 68)))
    assert tracks.contour("upper", 1)[:, 1] == pytest.approx(25.5, abs=0.6)
    assert tracks.contour("lower", 1)[:, 1] == pytest.approx(34.5, abs=0.6)
    assert tracks.contour("upper", 1)[0, 0] == pytest.approx(line[0][0], abs=2.5)


def test_the_grid_follows_a_talking_head(head):
    video, truth = head
    figures = means(run_baseline(video, MaedaGrid.from_labels(truth)), truth)
    assert set(figures.index) == {f"{kind}_{name}" for kind in ("dtw", "dist") for name in BOUNDARIES}
    assert figures.max() < 2


def test_the_fisher_measure_is_the_squared_difference_over_the_summed_variances(head):
    truth = head[1].take([0])
    method = Fisher.fit({"one": truth}, offset_px=1.5)
    inside = fill(transform(method.view, truth.contour("C1", 0)), (72, 72))
    flicker = 0.1 * np.sign(np.sin(np.arange(72) / 1.5))  # along the palate, so a variance of about 0.01 on each side
    bright, dark = method.contrast("palate", np.float32([inside + flicker, ~inside + flicker]))[:, 0]
    assert bright == pytest.approx(1 / (0.01 + 0.01), rel=0.25)
    assert dark == pytest.approx(-bright, rel=0.05)


def test_fisher_follows_a_talking_head_better_than_a_fixed_shape(head):
    video, truth = head
    method = Fisher.fit({"even": truth.take(slice(0, None, 2))}, smoothness=0.1)
    odd = np.arange(1, len(truth), 2)
    found = means(run_baseline(video, method).take(odd), truth.take(odd))
    frozen = means(truth.take(0 * odd), truth.take(odd))
    assert "dtw_C3" not in found
    assert found["dist_C2"] < 0.7 * frozen["dist_C2"]
    assert found["dist_C1"] < 0.5


def test_copies_of_one_candidate_count_once():
    contrast = np.array([[9.0] * 5000 + [7, 1], [0.0] * 5000 + [1, 2]])
    assert best_candidates(contrast).tolist() == [0, 5000, 5001]


def test_a_large_smoothness_holds_the_parts_still(head):
    video, truth = head
    tracks = run_baseline(video, Fisher.fit({"all": truth}, smoothness=1e6))
    assert np.ptp(tracks.landmarks, axis=0).max() < 0.01


def test_parts_are_joined_where_they_cross_or_else_level_with_each_other():
    crossing = join(np.array([[0.0, 0], [2, 0], [4, 0]]), np.array([[3.0, 1], [3, -1], [3, -3]]))
    assert crossing.tolist() == [[0, 0], [2, 0], [3, 0], [3, -1], [3, -3]]
    down, up = np.array([[0.0, y] for y in range(6)]), np.array([[1.0, y] for y in (3, 2, 1)])
    assert join(down, up)[:, 1].tolist() == [0, 1, 2, 3, 3, 2, 1]
    assert join(up[::-1], down[::-1])[:, 1].tolist() == [1, 2, 3, 3, 2, 1, 0]


def test_stills_blank_frames_and_long_videos_get_a_row_a_frame(head):
    video, truth = head
    frames = np.tile(video.frames(), (8, 1, 1))
    frames[200] = 0
    for method in (MaedaGrid.from_labels(truth), Fisher.fit({"some": truth.take(slice(4))})):
        assert len(run_baseline(Video.from_array(frames[:1]), method).contour("lower", 0))
        counts = run_baseline(Video.from_array(frames, 23.18), method).contours["lower"].counts
        assert (len(counts), np.flatnonzero(counts == 0).tolist()) == (256, [200])


def test_labels_that_cannot_serve_are_refused(head):
    video, truth = head
    with pytest.raises(AtbError, match="five landmarks"):
        Fisher.fit({"masks": replace(truth, landmarks=truth.landmarks * np.nan)})
    with pytest.raises(AtbError, match="are 40 × 68, but the labels are for 68 × 68"):
        run_baseline(Video.from_array(video.frames()[..., :40]), MaedaGrid.from_labels(truth))
    with pytest.raises(AtbError, match="leaves the frame"):
        MaedaGrid.along([[10, 30], [90, 30]], (68, 68))


def test_the_command_writes_results_that_can_be_scored(head, tmp_path, monkeypatch):
    def run(*arguments, status=0):
        done = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done.output

    video, truth = head
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("ann_1.tif", video.frames(0, 8))
    (tmp_path / "empty.avi").touch()
    with contours_writer(tmp_path / "ann_1.mat") as append:
        append(truth.take(slice(8)))
    assert "empty.avi" in run("baseline", "maeda", "empty.avi", "ann_1.tif", "--labels", ".", "-o", "a", status=1)
    run("baseline", "maeda", "ann_1.tif", "--line", "16,28 30,24 46,30 49,45", "-o", "a")
    run("baseline", "fisher", "ann_1.tif", "--labels", "ann_1.mat", "--smoothness", "0", "-o", "b")
    assert "dtw_upper" in run("evaluate", "a", "ann_1.mat")
    assert "trained on 1 of the clips" in run("evaluate", "b", "ann_1.mat")
    assert len(open_source(load_tracks("b/ann_1.atb.h5").origin)) == 8
    assert "another method" in run("baseline", "maeda", "ann_1.tif", "--labels", "ann_1.mat", "-o", "b", status=1)
    for wrong in (["fisher"], ["maeda"], ["maeda", "--line", "1,2"], ["maeda", "--line", "1 2 3"]):
        run("baseline", *wrong, "ann_1.tif", "-o", "c", status=2)


def test_both_come_near_their_published_figures_on_a_real_clip(real_data):
    folder = real_data / "spire-contours"
    video, truth = open_video(folder / "M1_398.avi"), load_labels(folder / "M1_398.mat")
    other = load_labels(folder / "M1_342.mat")
    for method in (MaedaGrid.from_labels(other), Fisher.fit({"M1_342": other})):
        assert means(run_baseline(video, method), truth)[["dtw_upper", "dtw_lower"]].max() < 2.2
