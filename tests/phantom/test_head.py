import numpy as np
import pytest
from scipy.spatial.distance import cdist

from atb_keras.anatomy import CONTOURS, LANDMARKS, RING_OF_LANDMARK, RINGS
from atb_keras.geometry.curve import close, resample
from atb_keras.geometry.masks import fill
from atb_keras.phantom import sample_transcript, synthesize


@pytest.fixture(scope="module")
def sample():
    return synthesize()


def crossings(rings):
    """Return where any segment of these rings properly crosses another."""
    starts = np.concatenate(rings).astype(float) @ [1, 1j]
    steps = np.concatenate([np.diff(close(ring).astype(float), axis=0) for ring in rings]) @ [1, 1j]
    offset = starts - starts[:, None]
    sides = (steps[:, None].conj() * offset).imag * (steps[:, None].conj() * (offset + steps)).imag < -1e-10
    return starts[(sides & sides.T).any(axis=1)]


def gap_mm(tracks, frame, first, second, box):
    """Return the least distance between two rings inside a box of millimetres: left, top, right, bottom."""
    curves = [resample((tracks.contour(name, frame) + 0.5) * 2.9, 0.2) for name in (first, second)]
    return cdist(*(c[((c > box[:2]) & (c < box[2:])).all(axis=1)] for c in curves)).min()


def middles(tracks, phone):
    spans = [(start, end) for start, end, label in sample_transcript()["phones"] if label == phone]
    assert spans
    return [int(np.abs(tracks.times - (start + end) / 2).argmin()) for start, end in spans]


def test_the_sample_has_usc_timits_geometry_and_never_changes(sample):
    video, tracks = sample
    assert (len(video), len(tracks), video.size) == (96, 96, (68, 68))
    assert video.mm_per_pixel == pytest.approx((2.9, 2.9))
    assert video.fps == pytest.approx(23.18)
    assert tracks.vouched.all()
    assert all(tracks.contours[name].counts.min() > 10 for name in CONTOURS)
    assert np.array_equal(synthesize(10)[0].frames(), video.frames(0, 10))


def test_contours_are_the_same_in_millimetres_at_any_size():
    small, large = (synthesize(2, size, seed=5)[1] for size in (68, 250))
    for name in RINGS:
        assert (large.contour(name, 1) + 0.5) / 250 == pytest.approx((small.contour(name, 1) + 0.5) / 68, abs=1e-5)


def test_the_pictures_edge_lies_on_the_true_contour():
    video, tracks = synthesize(15, 197)
    frame = video.frames(14)[0].astype(float)
    inside = fill(tracks.contour("C2", 14), video.size)
    columns = np.arange(80, 100)
    tops = 62 + inside[62:, columns].argmax(axis=0)
    across = np.mean([frame[tops + step, columns] for step in range(-4, 4)], axis=1)
    assert np.diff(across).argmax() == 3


def test_the_samples_contours_never_cross(sample):
    for tracks in (sample[1], synthesize(48, 32, fps=11.6, abnormal_tongue=True)[1]):
        for frame in range(0, len(tracks), 2):
            assert not len(crossings([tracks.contour(name, frame) for name in RINGS])), frame


@pytest.mark.parametrize("seed", range(30))
def test_a_random_heads_contours_never_cross_and_carry_its_landmarks(seed):
    tracks = synthesize(3, fps=8, seed=seed)[1]
    for frame in range(3):
        assert not len(crossings([tracks.contour(name, frame) for name in RINGS]))
        for landmark, ring in zip(LANDMARKS, RING_OF_LANDMARK, strict=True):
            assert cdist(tracks.landmark(landmark)[[frame]], tracks.contour(ring, frame)).min() < 1e-3


@pytest.mark.parametrize(
    ("closed", "opened", "rings", "box"),
    [
        ("p", "aa", ("C1", "C2"), (30, 60, 58, 100)),
        ("m", "iy", ("C1", "C2"), (30, 60, 58, 100)),
        ("t", "aa", ("C1", "C2"), (62, 55, 85, 95)),
        ("k", "aa", ("C1", "C2"), (95, 50, 125, 95)),
        ("p", "m", ("C1", "C3"), (120, 50, 160, 100)),
    ],
)
def test_phones_close_the_tract_where_they_should(sample, closed, opened, rings, box):
    tracks = sample[1]
    assert max(gap_mm(tracks, frame, *rings, box) for frame in middles(tracks, closed)) < 0.5
    assert min(gap_mm(tracks, frame, *rings, box) for frame in middles(tracks, opened)) > 3


def test_an_abnormal_tongue_changes_the_tongue_alone(sample):
    normal, abnormal = sample[1], synthesize(5, abnormal_tongue=True)[1]
    assert np.array_equal(normal.contour("C1", 4), abnormal.contour("C1", 4))
    assert np.abs(normal.contour("C2", 4) - abnormal.contour("C2", 4)).max() * 2.9 > 12


def test_the_transcript_covers_the_time_without_gaps():
    tiers = sample_transcript(9)
    assert [word for *_, word in tiers["words"]][:8] == ["", "mama", "keeps", "two", "cool", "teapots", "", "mama"]
    for tier in tiers.values():
        assert [start for start, *_ in tier] + [9] == [0] + [end for _, end, _ in tier]
