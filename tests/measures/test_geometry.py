"""Measures against shapes whose geometry is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import cKDTree

from atb_keras import Tracks, measure
from atb_keras.geometry.curve import resample
from atb_keras.geometry.view import plain_view
from atb_keras.measures.articulators import POINTS
from atb_keras.measures.constrictions import PLACES
from atb_keras.measures.contact import MAYBE, SURELY, closures
from atb_keras.phantom import sample_transcript, synthesize
from atb_keras.phantom.outlines import outlines
from atb_keras.phantom.speaker import Speaker
from atb_keras.phantom.speech import poses
from atb_keras.tracks import Origin

EVERYTHING = {"image": False, "profiles": True, "articulators": True}
HEAD_MOTION = ["head_x", "head_y", "head_pitch"]


def dense(points):
    return resample(np.column_stack([points.real, points.imag]), 0.1)


def least_distance(first, second):
    return cKDTree(first).query(second)[0].min()


def similarity(degrees=0.0, zoom=1.0, mirror=False, shift=(0, 0)):
    cos, sin = zoom * np.cos(np.radians(degrees)), zoom * np.sin(np.radians(degrees))
    return np.column_stack([np.array([[cos, -sin], [sin, cos]]) * [-1 if mirror else 1, 1], shift])


def lengths(table):
    """The columns in millimetres."""
    return table.select_dtypes("float32").filter(regex="^(?!confidence|rough_area|.*intensity)")


def assert_close(found, expected, tolerance):
    assert found.isna().equals(expected.isna())
    errors = (found - expected).abs().max()
    assert errors.max() < tolerance, errors.nlargest(5)


def points_of(table, name):
    return table.filter(regex=rf"^{name}_\d\d_").to_numpy(float).copy().view(complex)


@pytest.fixture(scope="module")
def table(sample):
    return measure(sample[1], **EVERYTHING)


@pytest.fixture(scope="module")
def plans(sample):
    """The synthetic head's articulators in millimetres, as they were drawn before they became rings."""
    return [outlines(Speaker(), pose) for pose in poses(sample_transcript(6)["phones"], sample[1].times)]


def test_constriction_degrees_are_those_of_the_synthetic_heads_own_articulators(table, plans):
    for frame in range(0, len(plans), 3):
        plan = plans[frame]
        tongue, velum, wall = dense(plan.tongue), dense(plan.velum), dense(plan.wall)
        palate = dense(np.concatenate([plan.face[-1:], plan.palate, plan.velum[:1]]))
        pharynx = wall[(wall[:, 1] > plan.landmarks[3].imag) & (wall[:, 1] < plan.landmarks[4].imag)]
        pairs = [
            (dense(plan.face), dense(plan.chin[54:])),
            (palate[: len(palate) // 4], tongue),
            (palate[len(palate) // 2 :], tongue),
            (velum[: len(velum) // 8], tongue),
            (pharynx, dense(np.append(plan.tongue, plan.throat))),
            (velum, wall),
        ]
        expected = [least_distance(*pair) for pair in pairs]
        assert table.loc[frame, list(PLACES)].tolist() == pytest.approx(expected, abs=0.3)


def test_lips_and_velum_move_as_the_synthetic_heads_do(table, plans):
    drawn = pd.DataFrame(
        {
            "upper_lip_protrusion": [-plan.face[36:].real.min() for plan in plans],
            "velum_tip_y": [-plan.landmarks[3].imag for plan in plans],
            "velum_tip_x": [plan.landmarks[3].real for plan in plans],
        }
    )
    offsets = table[drawn.columns] - drawn
    assert (offsets - offsets.median()).abs().max().max() < 0.3
    assert np.ptp(drawn, axis=0).min() > 4


def tube(width, palate_shift=0.0):
    """A head whose airway is a bent tube: 60 mm straight, a quarter circle of radius 40, and 30 mm down to GLTB.

    Another 10 mm down, both sides pinch in by 5 mm: that is the glottis.
    """

    def side(offset):
        bend = 90 + 100j + (40 + offset) * np.exp(1j * np.linspace(-np.pi / 2, 0, 91))
        return np.concatenate([np.linspace(30, 89, 60) + 1j * (60 - offset), bend]), 130 + offset

    (upper, wall_x), (lower, root_x) = side(width / 2), side(-width / 2)
    pinch = np.array([135j, 5 + 140j, 145j])
    nose = np.array([60 + 5j, 15 + 30j, 18 + 35j, 31 + 38j])
    c1 = np.concatenate([nose, upper + 1j * palate_shift * (upper.real < 90), [wall_x - 3 + 30j]])
    c2 = np.concatenate([[100 + 190j, 90 + 130j, 30 + 120j], lower, root_x + pinch, [root_x + 190j]])
    c3 = np.array([190 + 10j, 190 + 190j, wall_x + 190j, *(wall_x - pinch[::-1].conj()), wall_x + 10j])
    marks = np.array([[upper[0], lower[0], lower[8], upper[-1], wall_x + 130j]])
    rings = {
        name: [np.column_stack([z.real, z.imag])] for name, z in zip(("C1", "C2", "C3"), (c1, c2, c3), strict=True)
    }
    origin = Origin((200, 200), (1, 1))
    return Tracks.from_rings(rings, marks[..., None].view(float), np.zeros(1), plain_view((200, 200)), origin)


@pytest.mark.parametrize("width", [11, 14, 18])
def test_a_bent_tube_has_its_width_at_every_station_and_its_length(width):
    row = measure(tube(width), **EVERYTHING).iloc[0]
    assert row.filter(like="aperture_")[:95].tolist() == pytest.approx([width] * 95, abs=0.3)
    assert row[[*PLACES[:5], "narrowest"]].tolist() == pytest.approx([width] * 6, abs=0.3)
    assert row["velopharyngeal"] == pytest.approx(0, abs=0.3)
    assert row["tract_length"] == pytest.approx(60 + 20 * np.pi + 40, abs=0.3)
    assert row["rough_area_000"] == pytest.approx(100 * 3.57 * (width / 10) ** 2.08, rel=0.05)
    assert row["rough_area_056"] == pytest.approx(100 * 1.62 * (width / 10) ** 1.01, rel=0.05)


def test_contours_that_cross_are_zero_apart():
    row = measure(tube(11, palate_shift=12), **EVERYTHING).iloc[0]
    assert row[["palatal", "narrowest", "aperture_020"]].tolist() == [0, 0, 0]
    assert row["narrowest_position"] == pytest.approx(30, abs=3)


@pytest.mark.parametrize(
    ("degrees", "zoom", "mirror", "aspect"),
    [(0, 1, True, 1), (90, 1, False, 1), (-23, 1, False, 1), (0, 7.06, False, 1), (161, 0.6, True, 1.3)],
)
def test_measures_do_not_change_in_a_turned_enlarged_mirrored_or_stretched_image(
    sample, table, moved, degrees, zoom, mirror, aspect
):
    affine = similarity(degrees, zoom, mirror, (40, -7)) * [[aspect], [1]]
    careless_view = similarity(mirror=mirror)
    tracks = moved(sample[1], affine, careless_view, mm_per_pixel=(2.9 / zoom / aspect, 2.9 / zoom))
    assert_close(lengths(measure(tracks, **EVERYTHING)), lengths(table), 0.1)


def test_a_larger_frame_of_the_same_head_gives_the_same_measures_and_contact():
    small, large = (synthesize(24, size) for size in (68, 136))
    tables = [measure(tracks, video=video) for video, tracks in (small, large)]
    assert_close(*map(lengths, tables), 0.1)
    assert (tables[0].bilabial_closed == tables[1].bilabial_closed)[~tables[0].bilabial.between(1, 3)].all()


def test_head_motion_is_reported_and_taken_out(sample, table, moved):
    nods, centre = 6 * np.sin(np.arange(96) / 5), np.array([45.0, 30.0])
    affines = np.array([similarity(nod) for nod in nods])
    affines[..., 2] = centre - affines[..., :2] @ centre + np.outer(np.arange(96) > 50, [2, -1])
    found = measure(moved(sample[1], affines, sample[1].views), **EVERYTHING)
    assert_close(lengths(found).drop(columns=HEAD_MOTION), lengths(table).drop(columns=HEAD_MOTION), 0.3)
    # Clockwise on the screen, a head that faces left lifts its nose.
    assert found.head_pitch.to_numpy() == pytest.approx(nods, abs=0.15)


def test_a_speakers_recordings_share_one_frame_of_reference(sample, moved):
    truth = sample[1]
    rounded = truth.take(np.array([10, *range(44, 62)]))
    spread = moved(truth.take(np.arange(10, 36)), similarity(9, shift=(5, -3)))
    together = measure([rounded, spread], **EVERYTHING)
    same_frame = lengths(together).drop(columns=HEAD_MOTION).iloc[[0, len(rounded)]]
    assert same_frame.diff().abs().max().max() < 0.05
    later = measure(rounded, reference=spread, **EVERYTHING)
    assert_close(*(lengths(rows).iloc[:1] for rows in (later, measure(spread, **EVERYTHING))), 0.05)


@pytest.mark.parametrize("seed", [1, 2, 5])
def test_articulators_have_fixed_points_between_their_anchors(seed):
    tracks = synthesize(6, seed=seed)[1]
    found = measure(tracks, **EVERYTHING)
    points = {name: points_of(found, name) for name in POINTS}
    assert [points[name].shape[1] for name in POINTS] == [13, 15, 21, 15, 13, 11, 40, 9]
    for first, second in (("upper_lip", "hard_palate"), ("hard_palate", "velum"), ("jaw", "lower_lip")):
        assert points[first][:, -1] == pytest.approx(points[second][:, 0], abs=1e-3)
    assert np.abs(points["hard_palate"][:, 0]).max() < 0.5
    assert np.ptp(points["hard_palate"].real, axis=0).max() < 0.5
    drawn = np.linalg.norm(tracks.landmark("VEL") - tracks.landmark("TB"), axis=1) * 2.9
    assert np.abs(points["velum"][:, 10] - points["tongue"][:, 0]) == pytest.approx(drawn, abs=0.05)
    assert (points["epiglottis"][:, 4].imag > points["epiglottis"][:, 0].imag).all()


def test_an_epiglottis_that_does_not_show_is_empty():
    found = measure(tube(11), **EVERYTHING)
    assert found.filter(like="epiglottis").isna().all(axis=None)
    assert found.filter(regex=r"tongue_\d").notna().all(axis=None)


def test_pixels_are_millimetres_over_the_pixel_size(sample, table):
    unscaled = replace(sample[1], origin=replace(sample[1].origin, mm_per_pixel=None))
    found = measure(unscaled, units="px", **EVERYTHING)
    assert_close(lengths(found).drop(columns="head_pitch") * 2.9, lengths(table).drop(columns="head_pitch"), 0.05)
    assert found.filter(like="area").empty


@pytest.mark.parametrize("place", ["bilabial", "velar", "velopharyngeal"])
def test_contact_is_read_from_the_image(sample, place):
    found = measure(sample[1], video=sample[0])
    touching, apart = found[found[place] < 0.3], found[found[place] > 3]
    assert len(touching) and touching[f"{place}_closed"].all()
    assert len(apart) and not apart[f"{place}_closed"].any()
    assert touching[f"{place}_intensity"].mean() > 2 * apart[f"{place}_intensity"].mean()


def test_contours_alone_do_not_make_a_closure(sample, table):
    video, truth = sample
    closed, open_ = table.bilabial.idxmin(), (table.bilabial - 4).abs().idxmin()
    contours = truth.take(np.array([closed, closed, open_]))
    found = measure(contours, video=video.frames()[[closed, open_, closed]])
    assert found.bilabial_closed.tolist() == [True, False, True]


def test_a_closure_needs_one_sure_frame_and_lasts_through_weak_ones():
    evidence = np.array([MAYBE, MAYBE, 0, MAYBE, SURELY, MAYBE, np.nan, MAYBE])
    closed = closures(np.column_stack([evidence, *[np.full(8, MAYBE)] * 5]))
    assert np.argwhere(closed).tolist() == [[3, 0], [4, 0], [5, 0]]


@pytest.mark.parametrize("error_px", [-0.5, 0, 0.5])
def test_lip_contact_does_not_hang_on_where_the_contours_lie_within_a_pixel(sample, table, moved, error_px):
    video, truth = sample
    found = measure(moved(truth, similarity(shift=(error_px, error_px))), video=video).bilabial_closed
    assert found[table.bilabial < 1].all() and not found[table.bilabial > 2.7].any()


def test_a_thin_gap_that_a_sharp_image_shows_is_open():
    video, truth = synthesize(48, 136)
    found = measure(truth, video=video)
    assert found.bilabial.between(1.5, 2.2).any()
    assert found.bilabial_closed.tolist() == (found.bilabial < 1.5).tolist()


def test_lips_are_not_closed_where_the_image_shows_no_lips(sample):
    video, truth = sample
    pixels = video.frames().copy()
    pixels[:, :, :22] = 8
    for frames in (pixels, 0 * pixels):
        assert not measure(truth, video=frames).bilabial_closed.any()


@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(3, 30), st.sampled_from([0, 1e-3, 1, 60]))
def test_scribbles_do_not_stop_the_other_frames(sample, table, seed, points, spread):
    rng, truth = np.random.default_rng(seed), sample[1]
    rings = {name: [30 + spread * rng.random((points, 2))] for name in ("C1", "C2", "C3")}
    scribble = replace(
        truth.take(slice(1)),
        contours=dict(truth.take(slice(1)).contours)
        | {n: type(truth.contours[n]).from_list(r) for n, r in rings.items()},
        landmarks=30 + spread * rng.random((1, 5, 2), np.float32),
    )
    assert len(measure(scribble, image=False)) == 1
    found = measure(Tracks.concatenate([truth, scribble]), reference=truth, image=False)
    assert_close(found[list(PLACES)][:-1], table[list(PLACES)], 1e-3)
