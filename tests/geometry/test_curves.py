import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from atb_keras.geometry.curve import arc_length, clockwise, resample, signed_area
from atb_keras.geometry.curves import Curves
from atb_keras.geometry.landmarks import project, read_peaks
from atb_keras.geometry.masks import coverage, fill, outline
from atb_keras.geometry.view import STANDARD_LANDMARKS, compose, fitted_view, invert, plain_view, transform

seeds = st.integers(0, 2**32 - 1)
SQUARE = np.array([[0, 0], [4, 0], [4, 4], [0, 4]], float)


def ragged(rng):
    return [rng.normal(size=(count, 2)).astype(np.float32) for count in rng.integers(0, 6, 7)]


def test_resampling_keeps_the_ends_and_spaces_points_evenly():
    points = resample(np.array([[0, 0], [3, 0], [3, 4]], float), 0.5)
    assert points[[0, -1]].tolist() == [[0, 0], [3, 4]]
    assert np.allclose(np.diff(arc_length(points)), 0.5)


def test_clockwise_means_clockwise_on_the_screen():
    assert signed_area(SQUARE) == 16
    assert clockwise(SQUARE[::-1]).tolist() == SQUARE.tolist()


@given(seeds)
def test_block_operations_agree_with_one_curve_at_a_time(seed):
    rng = np.random.default_rng(seed)
    first, second = ragged(rng), ragged(rng)
    curves, targets, affines = Curves.from_list(first), rng.normal(size=(7, 2)), rng.normal(size=(7, 2, 3))
    joined, moved = Curves.join([curves, Curves.from_list(second)]), curves.transformed(affines)
    closest, right = curves.at(curves.nearest(targets)), curves.keep(curves.points[:, 0] > 0)
    backwards = curves.arcs(np.full(7, -1), curves.counts, step=-1)
    for i, curve in enumerate(first):
        assert np.array_equal(joined[i], np.concatenate([curve, second[i]]))
        assert np.allclose(moved[i], curve @ affines[i, :, :2].T + affines[i, :, 2], atol=1e-5)
        assert np.array_equal(right[i], curve[curve[:, 0] > 0])
        assert np.array_equal(backwards[i], curve[::-1])
        expected = curve[np.linalg.norm(curve - targets[i], axis=1).argmin()] if len(curve) else [np.nan, np.nan]
        assert np.array_equal(closest[i], expected, equal_nan=True)


@given(seeds)
def test_any_mask_is_filled_back_exactly_from_its_outline(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random((9, 12)) < rng.uniform(0.1, 0.9)
    assert np.array_equal(fill(outline(mask), (12, 9)), mask)


@given(seeds)
def test_coverage_has_the_area_and_centre_of_a_circle(seed):
    rng = np.random.default_rng(seed)
    centre, radius, angles = rng.uniform(18, 22, 2), rng.uniform(6, 15), np.linspace(0, 2 * np.pi, 200)
    shares = coverage(centre + radius * np.column_stack([np.cos(angles), np.sin(angles)]), (40, 40)) / 255
    assert abs(np.sqrt(shares.sum() / np.pi) - radius) < 0.05
    assert np.allclose([(shares * axis).sum() / shares.sum() for axis in np.indices((40, 40))[::-1]], centre, atol=0.05)


@given(st.floats(-np.pi, np.pi), st.floats(0.3, 9), st.sampled_from([1, -1]))
def test_the_fitted_view_undoes_any_turn_zoom_and_mirror(angle, zoom, side):
    cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
    placed = np.array([[side * cos, -sin, 40], [side * sin, cos, -7]])
    view = fitted_view(transform(placed, STANDARD_LANDMARKS))
    assert np.allclose(compose(view, placed), np.eye(2, 3), atol=1e-6)
    assert np.allclose(invert(view), placed, atol=1e-6)


def test_the_plain_view_of_a_usc_timit_frame_only_adds_a_margin():
    assert plain_view((68, 68)).tolist() == [[1, 0, 2], [0, 1, 2]]


def test_a_landmark_is_put_between_vertices():
    rings = Curves.from_list([SQUARE, SQUARE, SQUARE[:0]])
    found = project(rings, np.array([[1.5, -3], [-1, 0.5], [0, 0]]))
    assert np.allclose(found, [[1.5, 0], [0, 0.5], [np.nan, np.nan]], equal_nan=True)


def test_a_hole_in_a_mask_hangs_from_the_top_though_the_side_is_nearer():
    mask = np.pad(np.ones((14, 12), bool), 1)
    mask[6:12, 4] = False
    ring = outline(mask)
    (thread, _) = np.flatnonzero(np.linalg.norm(np.diff(ring, axis=0), axis=1) > 1.5)
    assert ring[thread : thread + 2].tolist() == [[4, 0.5], [4, 5.5]]


def test_a_heat_map_is_read_between_cells_and_a_flat_one_has_no_sharpness():
    y, x = np.indices((36, 36))
    heat = np.stack([-((x - 10.3) ** 2 + (y - 20.6) ** 2), 0 * x])[None].astype(np.float32)
    peaks, sharpness = read_peaks(heat)
    assert np.allclose(peaks[0, 0], [10.3, 20.6], atol=0.02)
    assert np.allclose(sharpness[0], [1, 25 / 36**2], atol=0.01)
