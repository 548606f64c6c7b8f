import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from atb_keras.geometry.curve import close, resample
from atb_keras.geometry.view import plain_view
from atb_keras.tracks import Origin, Tracks

C1 = [[20, 5], [45, 5], [45, 30], [43, 30], [43, 22], [15, 22], [15, 5]]
C3 = [[50, 0], [67, 0], [67, 67], [50, 67]]
LANDMARKS = [[15, 22], [15, 27], [22, 38], [44, 30], [50, 45]]


def pruned(tongue_top=25, landmarks=LANDMARKS):
    c2 = [[38, 67], [13, 45], [13, 27], [18, 27], [22, 38], [26, tongue_top], [40, tongue_top], [46, 40], [46, 67]]
    rings = {
        name: [resample(close(np.array(ring, float)), 0.25)[:-1]] for name, ring in (("C1", C1), ("C2", c2), ("C3", C3))
    }
    return Tracks.from_rings(rings, [landmarks], np.zeros(1), plain_view((68, 68)), Origin((68, 68)))


def test_the_upper_boundary_runs_from_the_lip_to_the_velum_and_down_the_wall():
    upper = pruned().contour("upper", 0)
    jump = np.hypot(*np.diff(upper, axis=0).T).argmax()
    assert np.allclose(upper[[0, jump, jump + 1, -1]], [[15, 22], [44, 30], [50, 30], [50, 45]], atol=0.3)
    assert upper[:, 1].min() == 22


@given(st.floats(23, 33))
def test_the_lower_boundary_bridges_the_dip_and_never_sinks_into_tissue(tongue_top):
    tracks = pruned(tongue_top)
    lower = tracks.contour("lower", 0)
    assert np.allclose(lower[[0, -1]], [[15, 27], [46, 45]], atol=0.3)
    bridge = lower[(lower[:, 0] > 15) & (lower[:, 0] < 26)]
    assert (bridge[:, 1] <= np.interp(bridge[:, 0], [15, 18, 22, 26], [27, 27, 38, tongue_top]) + 0.1).all()
    assert bridge[:, 1].max() < 35


def test_a_frame_that_lacks_a_landmark_has_no_boundaries():
    tracks = pruned(landmarks=[[np.nan, np.nan], *LANDMARKS[1:]])
    assert [len(tracks.contour(name, 0)) for name in ("upper", "lower")] == [0, 0]
