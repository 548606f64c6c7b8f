import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from atb_keras.geometry.curve import signed_area
from atb_keras.geometry.masks import fill
from atb_keras.geometry.tracing import to_levels, trace

Y, X = np.indices((64, 64), np.float32)
EVERYWHERE = np.ones((64, 64), bool)
NOTHING = np.full((64, 64), -9, np.float32)


def disc(x, y, radius):
    return radius - np.hypot(X - x, Y - y)


def rings(c1=NOTHING, c2=NOTHING, c3=NOTHING, inside=EVERYWHERE, scale=2):
    traced = trace(to_levels(np.array([[c1, c2, c3]])), inside, scale)
    return [traced.rings[ring] for ring in range(3)]


@given(st.floats(25, 38), st.floats(25, 38), st.floats(5, 20), st.sampled_from([1, 2]))
def test_a_disc_is_traced_clockwise_within_a_twentieth_of_a_pixel(x, y, radius, scale):
    ring, nothing, _ = rings(2 * disc(x, y, radius), scale=scale)
    assert np.abs(np.hypot(*(ring - [x, y]).T) - radius).max() < 0.05
    assert signed_area(ring) > 0.93 * np.pi * radius**2
    assert len(nothing) == 0


def test_frames_of_a_block_do_not_run_into_each_other():
    logits = np.array([[disc(30, y, 12), NOTHING, NOTHING] for y in (60, 3, 200)])
    traced = trace(to_levels(logits), EVERYWHERE, 2).rings.take(np.array([0, 3, 6]))
    assert np.allclose([traced[0][:, 1].min(), traced[1][:, 1].max()], [48, 15], atol=0.1)
    assert len(traced[2]) == 0


def test_a_velum_that_came_apart_is_rejoined_but_a_far_speck_is_not():
    ring = rings(np.maximum.reduce([disc(15, 15, 10), disc(32, 15, 4), disc(55, 55, 4)]))[0]
    # Points 2 pixels apart on a circle of radius 4 can miss its far side by 0.13.
    assert np.allclose(ring.max(axis=0), [36, 25], atol=0.15)


def test_a_sealed_dip_in_the_tongue_is_opened_and_a_hole_in_the_nose_is_filled():
    holed = np.minimum(disc(32, 32, 20), -disc(32, 20, 5))
    assert fill(rings(c1=holed)[0], (64, 64))[20, 32]
    assert not fill(rings(c2=holed)[1], (64, 64))[20, 32]


def test_a_dip_is_opened_upwards_though_the_chin_is_nearer():
    slit = np.maximum(np.abs(X - 32) - 2, np.abs(Y - 34) - 14)
    mask = fill(rings(c2=np.minimum(disc(32, 32, 20), slit))[1], (64, 64))
    assert mask[50, 25:40].all() and not mask[15, 28:37].all()


@given(st.integers(0, 2**32 - 1))
def test_overlapping_masks_give_rings_that_do_not_overlap(seed):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(64, 64)), (0, 0), 3)
    palate, tongue, _ = rings(disc(32, 20, 15) + 10 * noise, disc(32, 44, 15), scale=1)
    shared = fill(palate * 8, (512, 512)) & fill(tongue * 8, (512, 512))
    assert shared.sum() / 64 < 0.5


def test_rings_stop_at_the_edge_of_the_image():
    assert rings(disc(32, 32, 20), inside=X < 40)[0][:, 0].max() == 39.5
