import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays

from atb_keras.geometry.canny import canny_ring
from atb_keras.geometry.curve import close, signed_area

Y, X = np.mgrid[:68, :68]
DISC = np.hypot(X - 30, Y - 36) < 15


def test_a_disc_gives_a_clockwise_circle_of_whole_pixels_in_order():
    ring = canny_ring(DISC)
    assert np.array_equal(ring, ring.round())
    assert np.abs(np.hypot(*(ring - (30, 36)).T) - 15).max() <= 1
    assert signed_area(ring) == pytest.approx(np.pi * 15**2, rel=0.06)
    assert np.abs(np.diff(close(ring), axis=0)).max() <= 2


def test_holes_and_specks_change_nothing():
    spoilt = DISC.copy()
    spoilt[33:38, 28:31] = False
    spoilt[2:5, 60:63] = True
    assert np.array_equal(canny_ring(spoilt), canny_ring(DISC))


def test_a_narrow_dip_stays_open():
    ring = canny_ring(DISC & ~((abs(X - 30.5) < 1) & (Y < 36)))
    assert np.hypot(*(ring - (30.5, 35.5)).T).min() < 2


def test_tissue_at_the_edge_is_closed_along_it():
    ring = canny_ring(X >= 50)
    assert ring.max(axis=0).tolist() == [67, 67]
    assert ring.min(axis=0) == pytest.approx([49.5, 0], abs=0.5)


def test_an_empty_mask_has_no_ring():
    assert canny_ring(np.zeros((68, 68), bool)).shape == (0, 2)


@given(arrays(bool, (9, 12)))
def test_any_mask_gives_points_within_the_image(mask):
    ring = canny_ring(mask)
    assert bool(len(ring)) == mask.any()
    assert ((ring >= 0) & (ring <= (11, 8))).all()
