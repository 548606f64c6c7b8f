from dataclasses import replace

import numpy as np
import pytest
from matplotlib.path import Path as Polygon
from scipy.spatial import KDTree

from atb_keras.anatomy import BOUNDARIES, RINGS, VEL
from atb_keras.evaluation.arcs import PredictedRings, true_arcs
from atb_keras.evaluation.distances import dtw, mean_distance
from atb_keras.evaluation.lengths import resampled
from atb_keras.evaluation.metrics import FIGURES, LENGTH_FIGURES, score_frames
from atb_keras.geometry.curve import arc_length, close, resample
from atb_keras.geometry.curves import Curves
from atb_keras.geometry.masks import fill, pixels_apart
from atb_keras.geometry.view import compose, invert, transform
from atb_keras.tracks import Status


def one(curve):
    return Curves.from_list([np.array(curve)])


def moved(tracks, affine):
    contours = {name: curves.transformed(affine) for name, curves in tracks.contours.items()}
    return replace(tracks, contours=contours, landmarks=transform(np.array(affine), tracks.landmarks))


def shifted(tracks):
    return moved(tracks, [[1, 0, 0.6], [0, 1, 0.8]])


def test_dtw_is_the_unsquared_cost_over_the_pairs_on_the_path():
    # The path pairs (0, 0) with (0, 1) and (0, 3), and (10, 0) with (10, 5).
    assert dtw(one([[0, 0], [10, 0]]), one([[0, 1], [0, 3], [10, 5]])) == pytest.approx((1 + 3 + 5) / 3)


def test_parallel_lines_are_their_gap_apart_however_their_points_are_spaced():
    line = np.array([[0.0, 0], [30, 0]])
    assert mean_distance(one(line), one(resample(line, 0.7) + np.array([0, 2]))) == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize("seed", range(20))
def test_mean_distance_agrees_with_a_full_search(seed):
    first, second = (resample(curve, 0.1) for curve in np.random.default_rng(seed).uniform(0, 20, (2, 5, 2)))
    both = [KDTree(b).query(a[::5])[0].mean() for a, b in ((first, second), (second, first))]
    assert mean_distance(one(first), one(second)) == pytest.approx(np.mean(both), abs=0.06)


def test_the_arcs_end_where_their_definitions_say(truth):
    rings = {name: resample(truth.contour(name, 0), 0.1) for name in RINGS}
    marks = truth.landmarks[0]
    arcs = {name: arc[0] for name, arc in true_arcs({name: one(rings[name]) for name in RINGS}, marks[None]).items()}
    along, tip, lip = arc_length(arcs["C1"]), *KDTree(arcs["C1"]).query(marks[[VEL, 0]])[1]
    assert (along[tip], along[-1] - along[lip]) == pytest.approx((19, 5), abs=0.2)
    assert arc_length(arcs["C3"])[-1] == pytest.approx(30, abs=0.3)
    assert len(arcs["VELr"]) / len(arcs["C1"]) == pytest.approx(0.3, abs=0.01)
    assert arcs["TBr"][0] == pytest.approx(marks[1], abs=0.2)


def test_the_far_side_of_a_thin_velum_is_not_taken_for_the_near_one():
    sliver = np.array([[0.0, 0], [20, 0], [20, 1], [0, 1]])
    top_drawn_too_low = np.array([[5, 0.8], [15, 0.8]])
    answer = PredictedRings(one(sliver)).counterparts(one(top_drawn_too_low))[0]
    assert answer[[0, -1]] == pytest.approx(np.array([[5, 0], [15, 0]]), abs=0.13)


def test_labels_scored_against_themselves_are_perfect(truth):
    means = score_frames(truth, truth).mean()
    assert means.filter(like="dist_").max() < 0.05
    assert means.filter(like="error_").max() == 0
    assert means.filter(like="accuracy_").min() == 100
    assert means[list(FIGURES)].notna().all()


def test_a_shift_of_one_pixel_moves_landmarks_by_one_and_curves_by_less(truth):
    means = score_frames(shifted(truth), truth).mean()
    assert means.filter(like="error_").to_numpy() == pytest.approx(1, abs=1e-4)
    assert means.filter(like="dist_").between(0.3, 1).all()


def test_pixel_accuracy_is_the_share_of_pixels_on_the_right_side(truth):
    def with_box(right):
        box = np.array([[9.5, 9.5], [right, 9.5], [right, 26.5], [9.5, 26.5]])
        return replace(truth, contours={**truth.contours, "C3": Curves.from_list([box] * len(truth))})

    assert score_frames(with_box(19.5), with_box(23.5))["accuracy_C3"][0] == pytest.approx(100 - 100 * 4 * 17 / 68**2)
    assert score_frames(with_box(67), with_box(67.5))["accuracy_C3"][0] == 100


def test_neither_the_start_nor_the_direction_of_a_predicted_ring_matters(truth):
    predicted = shifted(truth)
    turned = {
        name: Curves.from_list(
            [close(np.roll(predicted.contour(name, i)[::-1], 37, axis=0)) for i in range(len(truth))]
        )
        for name in RINGS
    }
    again = score_frames(replace(predicted, contours=predicted.contours | turned), truth)
    np.testing.assert_allclose(again[list(FIGURES)], score_frames(predicted, truth)[list(FIGURES)], atol=1e-4)


def test_a_mirrored_scan_of_three_times_the_size_scores_three_times_the_pixels(truth):
    larger = np.array([[-3.0, 0, 202], [0, 3, 1]])
    views = np.array([compose(view, invert(larger)) for view in truth.views.astype(float)])
    big = replace(moved(truth, larger), views=views, origin=replace(truth.origin, size=(204, 204)))
    figures = [score_frames(*pair).mean() for pair in ((moved(shifted(truth), larger), big), (shifted(truth), truth))]
    np.testing.assert_allclose(figures[0][list(LENGTH_FIGURES)] / 3, figures[1][list(LENGTH_FIGURES)], atol=0.01)


def test_labels_without_landmarks_get_the_figures_that_need_none(truth):
    bare = truth.contours | {name: Curves.empty(len(truth)) for name in BOUNDARIES}
    table = score_frames(truth, replace(truth, contours=bare, landmarks=truth.landmarks * np.nan))
    assert list(table.dropna(axis="columns"))[2:] == ["dtw_C2", "dist_C2", "accuracy_C1", "accuracy_C2", "accuracy_C3"]


def test_only_vouched_frames_with_all_their_landmarks_are_scored(truth):
    status = np.array([Status.PREDICTED, Status.CORRECTED, Status.UNUSABLE, *[Status.ACCEPTED] * 3])
    landmarks = truth.landmarks.copy()
    landmarks[4, VEL] = np.nan
    assert score_frames(truth, replace(truth, status=status, landmarks=landmarks))["frame"].tolist() == [1, 3, 5]


def test_a_frame_that_lacks_a_ring_or_a_landmark_or_is_not_there_is_missing(truth):
    landmarks, c3 = truth.landmarks.copy(), truth.contours["C3"]
    landmarks[1, VEL] = np.nan
    contours = truth.contours | {"C3": c3.keep(c3.spread(np.arange(6) != 3))}
    table = score_frames(replace(truth, contours=contours, landmarks=landmarks).take(slice(5)), truth)
    assert table["frame"][table["missing"]].tolist() == [1, 3, 5]
    assert table.loc[table["missing"], list(FIGURES)].isna().all(axis=None)


def scribbles(rng):
    return Curves.from_list([rng.uniform(-4, 16, (count, 2)) for count in rng.integers(0, 7, 12)])


@pytest.mark.parametrize("seed", range(5))
def test_curves_measure_the_same_together_as_alone(seed):
    rng = np.random.default_rng(seed)
    first, second = scribbles(rng), scribbles(rng)
    even = resampled(first, 0.7)
    for index in range(len(first)):
        np.testing.assert_allclose(
            even[index], resample(first[index], 0.7) if len(first[index]) else first[index], 1e-5
        )
    for distance in (dtw, mean_distance):
        together = distance(first, second)
        assert np.array_equal(np.isnan(together), first.counts * second.counts == 0)
        alone = [distance(first.take([index]), second.take([index]))[0] for index in range(len(first))]
        np.testing.assert_allclose(together, alone, atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_pixels_are_inside_rings_that_cross_themselves_and_the_frame_as_matplotlib_finds(seed):
    rng, size = np.random.default_rng(seed), (12, 9)
    first, second = scribbles(rng), scribbles(rng)
    centres = np.indices(size[::-1]).reshape(2, -1)[::-1].T
    masks = np.array([[Polygon(rings[i]).contains_points(centres) for i in range(12)] for rings in (first, second)])
    assert np.array_equal([fill(first[index], size).ravel() for index in range(12)], masks[0])
    assert np.array_equal(pixels_apart(first, second, size), (masks[0] != masks[1]).sum(axis=1))


def test_a_frame_scores_the_same_in_a_long_recording(truth):
    again = np.arange(150) % len(truth)
    long, short = score_frames(shifted(truth).take(again), truth.take(again)), score_frames(shifted(truth), truth)
    np.testing.assert_allclose(long[list(FIGURES)], short[list(FIGURES)].iloc[again], atol=1e-4)
