import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree

import atb_keras
from atb_keras.geometry.curve import close, resample
from atb_keras.geometry.view import invert, scaling, transform
from atb_keras.phantom import synthesize
from atb_keras.video import Video

SAME = np.eye(2, 3)


def error(found, truth, back=SAME, names=("upper", "C2")):
    """The mean distance from the true curves to the found ones, mapped back, over every fourth frame."""
    gaps = []
    for frame in range(0, len(truth), 4):
        for name in names:
            ours = resample(transform(back, found.contour(name, frame)), 0.1)
            gaps.append(KDTree(ours).query(resample(truth.contour(name, frame), 1))[0].mean())
    return np.mean(gaps)


def moved(frames, affine, size):
    return np.stack([cv2.warpAffine(frame, affine, size, flags=cv2.INTER_CUBIC) for frame in frames])


def test_the_sample_is_traced_to_a_third_of_a_pixel(sample, plain):
    assert error(plain, sample[1]) < 0.33
    assert np.linalg.norm(plain.landmarks - sample[1].landmarks, axis=-1).mean() < 1
    assert not plain.doubtful.any()


def test_landmarks_lie_on_their_contours(plain):
    for name, ring in {"UL": "C1", "VEL": "C1", "LL": "C2", "TB": "C2", "GLTB": "C3"}.items():
        assert KDTree(resample(close(plain.contour(ring, 9)), 0.01)).query(plain.landmark(name)[9])[0] < 0.01


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_mirrored_or_turned_video_gives_the_same_contours(turns, mirrored, sample, plain):
    frames, affine = sample[0], np.eye(3)
    if mirrored:
        frames, affine = frames[..., ::-1], np.array([[-1, 0, 67], [0, 1, 0], [0, 0, 1]])
    affine = np.linalg.matrix_power([[0, 1, 0], [-1, 0, 67], [0, 0, 1]], turns) @ affine
    found = atb_keras.segment(np.rot90(frames, turns, axes=(1, 2)), fps=23.18)
    assert np.allclose(transform(invert(affine[:2]), found.landmarks), plain.landmarks, atol=0.01)
    assert error(found, plain, invert(affine[:2])) < 0.04


@pytest.mark.parametrize(
    ("affine", "size"),
    [
        (cv2.getRotationMatrix2D((34, 34), 30, 1) + [[0, 0, 12], [0, 0, 12]], (92, 92)),  # noqa: RUF005
        (cv2.getRotationMatrix2D((34, 34), -30, 1) + [[0, 0, 12], [0, 0, 12]], (92, 92)),  # noqa: RUF005
        (scaling(15, 15), (1020, 1020)),
        (np.array([[1.0, 0, 90], [0, 1, 11]]), (171, 131)),
        (np.array([[1.3, 0, -6], [0, 1.3, -14]]), (70, 64)),
    ],
    ids=["tilted", "tilted back", "huge", "black borders", "tight crop"],
)
def test_the_tract_is_found_wherever_it_is(affine, size, sample):
    found = atb_keras.segment(moved(sample[0][:12], affine, size), fps=23.18)
    assert error(found, sample[1].take(slice(12)), invert(affine), ("upper", "lower")) < 0.5
    points = np.concatenate([curves.points for curves in found.contours.values()])
    assert (points >= 0).all() and (points <= np.array(size) - 1).all()


def test_a_small_head_in_a_wide_noisy_field_is_found(sample):
    field = np.abs(np.random.default_rng(0).normal(0, 0.02 * sample[0].max(), (12, 170, 190)))
    field[:, 90:158, 15:83] += sample[0][:12, :, ::-1]
    back = np.array([[-1.0, 0, 82], [0, 1, -90]])
    assert error(atb_keras.segment(field), sample[1].take(slice(12)), back, ("upper", "lower")) < 0.5


def test_pixels_that_are_not_square_are_kept_in_the_result(sample, plain):
    wide = np.repeat(sample[0], 2, axis=2)
    found = atb_keras.segment(Video(lambda a, b: iter(wide[a:b]), plain.times, (136, 68), (1.45, 2.9)))
    assert error(found, plain, scaling(0.5, 1)) < 0.04


def test_brightness_offset_and_a_few_very_bright_pixels_change_little(sample, plain):
    frames = sample[0].astype(np.float32) * 40 + 1000
    assert error(atb_keras.segment(frames, fps=23.18), plain) < 0.04
    frames[:, [3, 60, 12], [5, 9, 62]] = 1e7
    assert error(atb_keras.segment(frames, fps=23.18), plain) < 0.1


def test_the_glowing_first_frames_of_a_scan_are_traced_like_the_rest(sample, plain):
    glow = 1 + 2 * np.exp(-np.arange(32) / 3)
    found = atb_keras.segment(sample[0] * glow[:, None, None], fps=23.18)
    assert error(found.take(slice(5)), plain.take(slice(5))) < 0.06


@pytest.mark.parametrize("fps", [5, 200])
def test_slow_and_fast_videos_are_traced(fps):
    video, truth = synthesize(frames=24, fps=fps)
    assert error(atb_keras.segment(video), truth) < 0.4


def test_a_still_is_a_video_of_one_frame(sample):
    found = atb_keras.segment(sample[0][8])
    assert len(found) == 1 and np.isnan(found.times).all()
    assert error(found, sample[1].take([8])) < 0.4


def test_a_head_that_drifts_far_is_followed(sample):
    shifts = np.linspace(0, 50, 1600)
    frames = np.stack([cv2.warpAffine(sample[0][0], np.array([[1, 0, x], [0, 1, 0]]), (120, 68)) for x in shifts])
    found = atb_keras.segment(frames, fps=23.18, time_axis=0)
    assert np.abs(found.landmark("UL")[:, 0] - shifts - sample[1].landmark("UL")[0, 0]).max() < 2
    assert len(np.unique(found.views, axis=0)) > 2


def test_a_view_in_use_is_kept_a_little_beyond_where_a_new_one_is_taken(sample):
    def views(*shifts):
        places = [moved(sample[0][:1], np.array([[1.0, 0, x], [0, 1, 0]]), (68, 68))[0] for x in shifts]
        found = atb_keras.segment(np.repeat(places, 64, axis=0), fps=8, time_axis=0)
        return np.unique(found.views, axis=0)

    plain = views(0)
    first_moved = next(x for x in np.arange(0, 15, 0.5) if not np.array_equal(views(x), plain))
    assert np.array_equal(views(0, first_moved + 0.5), plain)
    assert len(views(0, first_moved + 5)) == 2


def test_blank_and_noise_frames_get_empty_rows_and_spare_their_neighbours(sample, plain):
    frames = sample[0].copy()
    frames[5], frames[6] = 0, frames.max()
    frames[21] = np.random.default_rng(0).uniform(0, frames.max(), (68, 68))
    found = atb_keras.segment(frames, fps=23.18)
    assert np.flatnonzero(~found.traced).tolist() == np.flatnonzero(found.doubtful).tolist() == [5, 6, 21]
    assert np.isnan(found.landmarks[[5, 6, 21]]).all()
    assert error(found, plain) < 0.1


def junk():
    rng, (y, x) = np.random.default_rng(0), np.indices((96, 96))
    yield from (np.zeros((96, 96)), np.full((96, 96), 9.0), (x // 12 + y // 12) % 2, x // 12, x + y)
    yield from (np.hypot(x - 48, y - 48) < 30, np.sin(np.hypot(x - 48, y - 48) / 3))
    yield from (cv2.GaussianBlur(rng.random((96, 96)), (0, 0), sigma) for sigma in (0.1, 1, 3, 6))
    from skimage import data

    yield from (data.shepp_logan_phantom(), data.camera(), data.coins())


@pytest.mark.parametrize("image", list(junk()))
def test_a_picture_of_anything_else_is_refused(image):
    with pytest.raises(atb_keras.AtbError, match="no vocal tract"):
        atb_keras.segment(np.stack([image.astype(np.float32)] * 5), time_axis=0)


def test_confidence_falls_as_the_image_gets_worse(sample, plain):
    frames = sample[0].astype(float)
    noise = np.random.default_rng(0).normal(0, np.percentile(frames, 98), frames.shape)
    means = [atb_keras.segment(frames + sigma * noise).confidence.mean() for sigma in (0, 0.15, 0.3)]
    assert means[0] > means[1] > means[2]


def test_the_papers_tracing_gives_whole_mask_pixels(sample):
    found = atb_keras.segment(sample[0], tracing="canny")
    jaw = found.contours["C2"]
    assert np.allclose(jaw.points[~jaw.closing] % 0.5, 0.25)
    assert error(found, sample[1]) < 0.5
