from dataclasses import replace

import av
import numpy as np
import pytest
from PIL import Image

from atb_keras import AtbError, Tracks, load_tracks
from atb_keras.geometry.curves import Curves
from atb_keras.geometry.view import plain_view
from atb_keras.io.audio import Sound, read_sound
from atb_keras.io.hdf5 import save_result
from atb_keras.plotting.movies import write_mp4
from atb_keras.plotting.overlay import write_overlay
from atb_keras.tracks import Origin

ORANGE, GREEN = (230, 159, 0), (0, 158, 115)


def painted(path, colour):
    """Return the (x, y) of the pixels that have a colour."""
    return np.argwhere(np.abs(np.asarray(Image.open(path).convert("RGB"), int) - colour).max(axis=-1) < 12)[:, ::-1]


def frame_times(path):
    with av.open(str(path)) as container:
        return np.array([frame.time for frame in container.decode(video=0)])


def box_result(folder, times, mm_per_pixel=None):
    """Write a 40 × 20 video of a bright box, and a result whose C2 is that box's edge."""
    frame = np.zeros((20, 40, 3), np.uint8)
    frame[5:12, 10:30] = 200
    write_mp4(folder / "box.mp4", [frame] * len(times), np.arange(len(times) + 1) / 10, crf=1)
    box = np.array([[9.5, 4.5], [29.5, 4.5], [29.5, 11.5], [9.5, 11.5]])
    nothing = [np.empty((0, 2))] * len(times)
    rings = {"C1": nothing, "C2": [box] * len(times), "C3": nothing}
    origin = Origin((40, 20), mm_per_pixel, source=folder / "box.mp4")
    tracks = Tracks.from_rings(rings, np.full((len(times), 5, 2), np.nan), times, plain_view((40, 20)), origin)
    save_result(tracks, folder / "box.atb.h5")
    return folder / "box.atb.h5"


@pytest.mark.parametrize(("mm_per_pixel", "size"), [(None, (816, 408)), ((1, 2), (816, 816))])
def test_contours_lie_on_the_enlarged_edges_in_true_proportions(cli, tmp_path, mm_per_pixel, size):
    cli("overlay", box_result(tmp_path, np.zeros(1), mm_per_pixel), "-o", tmp_path / "box.png")
    assert Image.open(tmp_path / "box.png").size == size
    line = painted(tmp_path / "box.png", ORANGE)
    assert line.min(axis=0) == pytest.approx(np.multiply(size, [10 / 40, 5 / 20]) - 0.5, abs=1.6)
    assert line.max(axis=0) == pytest.approx(np.multiply(size, [30 / 40, 12 / 20]) - 0.5, abs=1.6)


def test_stretches_along_the_images_edge_are_not_drawn(cli, true_result, tmp_path):
    cli("overlay", true_result, "-o", tmp_path / "frame.png", "--frame", 14)
    wall = painted(tmp_path / "frame.png", GREEN)
    assert np.ptp(wall[:, 1]) > 700
    assert wall[:, 0].max() < 700


def test_a_range_keeps_its_timing_and_its_own_stretch_of_sound(cli, true_result, tmp_path):
    cli("overlay", true_result, "-o", tmp_path / "part.mp4", "--frames", "20-49")
    assert frame_times(tmp_path / "part.mp4") == pytest.approx(np.arange(30) / 23.18, abs=1e-4)
    heard = read_sound(tmp_path / "part.mp4", 0, 1.2).samples
    spoken = read_sound(true_result.with_name("sample.mp4"), 20 / 23.18, 20 / 23.18 + 1.2).samples
    assert np.corrcoef(heard, spoken)[0, 1] > 0.95


def test_long_sound_stays_in_step(tmp_path):
    def beeps(start, stop):
        times = np.arange(round(start * 20000), round(stop * 20000)) / 20000
        return Sound((0.5 * np.sin(3000 * times) * (times % 15 > 14.5)).astype(np.float32), 20000, start)

    write_mp4(tmp_path / "long.mp4", np.zeros((45, 16, 16, 3), np.uint8), np.arange(46.0), beeps)
    last = read_sound(tmp_path / "long.mp4", 44, 45)
    assert np.argmax(np.abs(last.samples) > 0.2) / last.rate == pytest.approx(0.5, abs=0.003)


def test_uneven_times_are_kept(cli, tmp_path):
    times = np.array([0, 0.04, 0.2, 0.24, 0.5])
    for name in ("uneven.mp4", "uneven.gif"):
        cli("overlay", box_result(tmp_path, times), "-o", tmp_path / name)
        assert frame_times(tmp_path / name) == pytest.approx(times, abs=1e-4)


def test_a_fast_gif_drops_frames_rather_than_slow_down(cli, tmp_path):
    cli("overlay", box_result(tmp_path, np.arange(83) / 83), "-o", tmp_path / "fast.gif")
    times = frame_times(tmp_path / "fast.gif")
    assert np.diff(times).min() > 0.019
    assert times[-1] == pytest.approx(1, abs=0.04)
    assert len(painted(tmp_path / "fast.gif", ORANGE)) > 100


def test_an_unknown_rate_is_said(cli, tmp_path):
    assert "--fps" in cli("overlay", box_result(tmp_path, np.full(3, np.nan)), "-o", tmp_path / "untimed.mp4")
    assert len(frame_times(tmp_path / "untimed.mp4")) == 3


def test_a_moved_video_is_asked_for_and_a_wrong_one_refused(cli, true_result, tmp_path):
    tracks = load_tracks(true_result)
    result, output = tmp_path / "moved.atb.h5", tmp_path / "moved.png"
    save_result(replace(tracks, origin=Origin((68, 68), source=tmp_path / "gone.mp4")), result)
    assert "--video" in cli("overlay", result, "-o", output, status=1)
    other = box_result(tmp_path, np.zeros(1)).with_name("box.mp4")
    assert "40 × 20" in cli("overlay", result, "-o", output, "--video", other, status=1)
    assert not output.exists()
    cli("overlay", result, "-o", output, "--video", tracks.origin.source)
    assert output.exists()


def test_the_recording_is_never_overwritten(cli, tmp_path):
    result = box_result(tmp_path, np.arange(2.0))
    before = (tmp_path / "box.mp4").read_bytes()
    assert "not overwritten" in cli("overlay", result, "-o", tmp_path / "box.mp4", status=1)
    assert (tmp_path / "box.mp4").read_bytes() == before


@pytest.mark.parametrize(
    ("name", "frames", "status", "message"),
    [("a.png", "96", 1, "0 to 95"), ("a.png", "9-3", 2, "100-250"), ("a.avi", "3", 2, ".mp4")],
)
def test_wrong_calls_name_the_mend(cli, true_result, tmp_path, name, frames, status, message):
    assert message in cli("overlay", true_result, "-o", tmp_path / name, "--frames", frames, status=status)
    assert not list(tmp_path.iterdir())


def test_a_step_between_frames_is_refused(true_result, tmp_path):
    with pytest.raises(AtbError, match="unbroken range"):
        write_overlay(true_result, tmp_path / "a.mp4", slice(0, 20, 2))


def test_an_mp4_keeps_its_colours_and_greys(tmp_path):
    colours = np.array([ORANGE, GREEN, (0, 0, 0), (90, 90, 90), (255, 255, 255)], np.uint8)
    write_mp4(tmp_path / "a.mp4", np.tile(colours[:, None, None], (16, 16, 1)), np.arange(6.0), crf=1)
    with av.open(str(tmp_path / "a.mp4")) as container:
        shown = [frame.to_ndarray(format="rgb24")[8, 8] for frame in container.decode(video=0)]
    np.testing.assert_allclose(shown, colours.astype(int), atol=4)


def test_a_result_without_rings_shows_its_boundaries(true_result, tmp_path, cli):
    tracks = load_tracks(true_result)
    no_rings = {name: Curves.empty(len(tracks)) for name in ("C1", "C2", "C3")}
    save_result(replace(tracks, contours=tracks.contours | no_rings), tmp_path / "grid.atb.h5")
    cli("overlay", tmp_path / "grid.atb.h5", "-o", tmp_path / "grid.png")
    assert len(painted(tmp_path / "grid.png", ORANGE)) > 200
    assert len(painted(tmp_path / "grid.png", GREEN)) == 0
