from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from atb_keras import load_tracks, measure
from atb_keras.io.corrections import Corrections
from atb_keras.io.hdf5 import save_result
from atb_keras.io.textgrid import Tier, save_textgrid
from atb_keras.measures.materials import Measuring
from atb_keras.plotting.figures import KINDS
from atb_keras.plotting.request import Remarks, Request
from atb_keras.plotting.shapes import ARTICULATOR_OF_POINT, Cloud
from atb_keras.plotting.spectrogram import ROWS, TOP_HZ, spectrogram


@pytest.fixture
def grid(true_result):
    return true_result.with_name("sample.TextGrid")


def texts(svg):
    return ["".join(node.itertext()) for node in ElementTree.parse(svg).iterfind(".//{*}text")]


def figure(kind, result, grid=None, **choices):
    return KINDS[kind]({result: Path("sample")}, Request(Measuring(textgrid=grid), **choices), Remarks())


def copy(result, path, **origin):
    tracks = load_tracks(result)
    save_result(replace(tracks, origin=replace(tracks.origin, **origin)), path)
    return path


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("measures", {"time (s)", "bilabial", "(mm)", "(kHz)", "aa", "contact, as read from the image"}),
        ("aperture", {"time (s)", "aperture (mm)", "place (% of tract length)", "uw"}),
        ("shapes", {"height (mm)", "front to back (mm)", "iy (2)"}),
    ],
)
def test_figures_name_their_units_and_phones(cli, true_result, grid, tmp_path, kind, expected):
    cli("plot", true_result, "-o", tmp_path / "figure.svg", "--kind", kind, "--textgrid", grid, "--dpi", 50)
    assert expected <= set(texts(tmp_path / "figure.svg"))


@pytest.mark.parametrize(("name", "magic"), [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF")])
def test_the_ending_chooses_the_format(cli, true_result, tmp_path, name, magic):
    cli("plot", true_result, "-o", tmp_path / name, "--dpi", 50)
    assert (tmp_path / name).read_bytes().startswith(magic)


def test_a_frames_landmarks_are_drawn_in_millimetres(true_result):
    marks = figure("frame", true_result, frames=(14,)).axes[0].lines[-1]
    assert marks.get_xydata() == pytest.approx(load_tracks(true_result).landmarks[14] * 2.9)


def test_a_stretch_shows_the_tables_numbers(true_result):
    line = figure("measures", true_result, measures=("tract_length",), start=1, stop=2).axes[-1].lines[0]
    table = measure(true_result, image=False).query("1 <= time <= 2")
    assert line.get_xydata() == pytest.approx(table[["time", "tract_length"]].to_numpy())


def test_a_place_without_contact_leaves_the_panels_their_height(true_result):
    drawn = figure("measures", true_result, measures=("pharyngeal", "bilabial", "velar"), stop=1)
    drawn.draw_without_rendering()
    assert sum(axes.get_window_extent().height for axes in drawn.axes) > 0.65 * drawn.bbox.height


def test_the_map_is_shut_at_the_lips_during_m(true_result):
    widths = figure("aperture", true_result).axes[-1].collections[0].get_array()
    assert widths[:8, 9].min() < 0.5 < 8 < widths[:8, 14].min()


def test_the_tongue_is_higher_in_iy_than_in_aa(true_result, grid):
    lines = figure("shapes", true_result, grid, phones=("iy", "aa")).axes[0].lines
    iy, aa = (
        line.get_ydata().max() for line in lines if len(line.get_ydata()) == sum(ARTICULATOR_OF_POINT == "tongue")
    )
    assert iy > aa + 10


def test_spread_is_the_deviation_across_the_line_and_not_along_it():
    cloud, line = Cloud(), np.arange(len(ARTICULATOR_OF_POINT)) * np.exp(0.5j)
    for shift in (5 + 2j, -5 - 2j):
        cloud.add(line[None] + shift * np.exp(0.5j))
    assert np.abs(cloud.outline("tongue")[1]) == pytest.approx(2)


def test_the_spectrogram_shows_the_second_formant_of_iy(true_result):
    levels = spectrogram(true_result.with_name("sample.mp4"), 1.3, 1.45).mean(axis=1)
    hertz = (np.arange(ROWS) + 0.5) / ROWS * TOP_HZ
    band = (hertz > 800) & (hertz < 2700)
    assert hertz[band][levels[band].argmax()] == pytest.approx(2290, abs=80)


def test_labels_stay_text(cli, true_result, tmp_path):
    labels = ["$a^{$", "_x", "ʃ<b>"]
    tier = Tier.from_entries("phones", [(n + 0.5, n + 1.5, label) for n, label in enumerate(labels)])
    save_textgrid([tier], 0, 4.14, tmp_path / "odd.TextGrid")
    for kind, ending in (("aperture", ""), ("shapes", " (1)")):
        cli("plot", true_result, "-o", tmp_path / "a.svg", "--kind", kind, "--textgrid", tmp_path / "odd.TextGrid")
        assert {label + ending for label in labels} <= set(texts(tmp_path / "a.svg"))


def test_a_speakers_recordings_are_pooled_and_a_bad_one_is_named(cli, true_result, grid, tmp_path):
    for name, speaker in (("a", "anna"), ("b", "anna"), ("c", "ben")):
        copy(true_result, tmp_path / f"{name}.atb.h5", speaker=speaker)
        (tmp_path / f"{name}.TextGrid").write_bytes(grid.read_bytes())
    (tmp_path / "broken.atb.h5").write_bytes(b"no")
    said = cli("plot", tmp_path, "-o", tmp_path / "all.svg", "--textgrid", tmp_path, "--phone", "aa", status=1)
    assert "broken.atb.h5" in said
    assert {"anna", "aa (4)", "ben", "aa (2)"} <= set(texts(tmp_path / "all.svg"))


@pytest.mark.parametrize(("kind", "shown"), [("frame", "x (mm)"), ("aperture", "(kHz)")])
def test_a_folder_of_moved_videos_gives_frames_and_sound(cli, true_result, tmp_path, kind, shown):
    result = copy(true_result, tmp_path / "a.atb.h5", source=tmp_path / "gone" / "sample.mp4")
    cli("plot", result, "-o", tmp_path / "a.svg", "--kind", kind, "--video", true_result.parent, "--dpi", 50)
    assert shown in texts(tmp_path / "a.svg")


def test_the_middle_frame_is_that_of_the_result_and_not_of_a_longer_video(true_result, tmp_path):
    save_result(load_tracks(true_result, slice(20)), tmp_path / "a.atb.h5")
    assert figure("frame", tmp_path / "a.atb.h5").axes[0].get_title().startswith("frame 10,")


@pytest.mark.parametrize("command", ["measure", "overlay", "plot"])
def test_corrections_that_are_left_out_are_named(cli, true_result, tmp_path, command):
    result, frame = copy(true_result, tmp_path / "a.atb.h5"), load_tracks(true_result, slice(1))
    Corrections.of(result, replace(frame.origin, source_hash="b" * 64)).save(0, frame)
    assert "another version of the video" in cli(command, result, "-o", tmp_path / "out.png")


def test_an_unknown_pixel_size_is_never_assumed(cli, true_result, tmp_path):
    result, output = copy(true_result, tmp_path / "a.atb.h5", mm_per_pixel=None), tmp_path / "a.svg"
    assert "--mm-per-pixel" in cli("plot", result, "-o", output, "--kind", "aperture", status=1)
    cli("plot", result, "-o", output, "--dpi", 50)
    assert "x (px)" in texts(output)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--frame", 96], 1, "0 to 95"),
        (["--measure", "bilabail"], 1, "try bilabial"),
        (["--start", 9], 1, "ends at 4.10 s"),
        (["--phone", "zh", "--textgrid"], 1, "choose among aa"),
        (["--tier", "tones", "--textgrid"], 1, "no tier 'tones'"),
        (["--kind", "shapes"], 2, "--textgrid"),
        (["--kind", "aperture", "--frame", 3], 2, "does not take --frame"),
    ],
)
def test_wrong_calls_name_the_mend(cli, true_result, grid, tmp_path, options, status, message):
    options = options + [grid] * (options[-1] == "--textgrid")
    assert message in cli("plot", true_result, "-o", tmp_path / "a.png", *options, status=status)
    assert not list(tmp_path.iterdir())
