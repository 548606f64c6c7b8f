import json
import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import roifile
import scipy.io
import tifffile

from atb_keras import AtbError, load_tracks
from atb_keras.anatomy import CONTOURS, LANDMARKS, RINGS
from atb_keras.geometry.masks import fill
from atb_keras.io import hdf5
from atb_keras.io.corrections import Corrections
from atb_keras.io.exports import usable
from atb_keras.io.hdf5 import save_result
from atb_keras.io.labels import find_labels, load_labels
from atb_keras.io.writers import WRITERS
from atb_keras.tracks import Status

PLACINGS = {
    "plain": ([[1, 0, 0], [0, 1, 0]], (68, 68)),
    "mirrored": ([[-1, 0, 67], [0, 1, 0]], (68, 68)),
    "turned in a large frame": ([[0, 4, 90], [-4, 0, 400]], (480, 440)),
}


def write(tracks, stem, name):
    with WRITERS[name].write(stem) as append:
        append(tracks.take(slice(2)))
        append(tracks.take(slice(2, None)))
    return WRITERS[name].paths(stem)[0]


def with_unusable(tracks, frame):
    return replace(tracks, status=np.where(np.arange(len(tracks)) == frame, Status.UNUSABLE, tracks.status))


def assert_same_rings(read, expected, names=RINGS):
    assert len(read) == len(expected)
    for name in names:
        assert np.array_equal(read.contours[name].offsets, expected.contours[name].offsets)
        assert np.allclose(read.contours[name].points, expected.contours[name].points, atol=6e-4)


def masks_of(tracks):
    return [[fill(tracks.contour(name, frame), tracks.origin.size) for name in RINGS] for frame in range(len(tracks))]


@pytest.mark.parametrize("placing", PLACINGS)
@pytest.mark.parametrize("name", ["spire", "imagej", "trackdata", "spire-masks", "masks"])
def test_every_format_reads_back(tmp_path, truth, moved, name, placing):
    tracks = moved(truth, *PLACINGS[placing])
    read = load_labels(write(tracks, tmp_path / "clip", name))
    assert np.array_equal(masks_of(read), masks_of(tracks)) or name == "imagej"
    assert np.allclose(read.views, tracks.views) and np.allclose(read.times, tracks.times)
    assert replace(read.origin, settings={}) == tracks.origin
    if "masks" not in name:
        assert np.allclose(read.landmarks, tracks.landmarks, atol=1e-3)
        assert_same_rings(read, tracks, ["upper"] if name == "trackdata" else RINGS)


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "h5"])
@pytest.mark.parametrize("frame", [0, 4])
def test_unusable_frames_are_empty_in_every_format(tmp_path, truth, name, frame):
    read = load_labels(write(with_unusable(truth, frame), tmp_path / "clip", name))
    assert read.traced.tolist() == [number != frame for number in range(5)]
    assert read.origin.settings["faults"] == {"frames without labels": 1}


@pytest.mark.parametrize("placing", PLACINGS)
@pytest.mark.parametrize("name", ["spire", "spire-masks"])
def test_labels_without_our_note_are_brought_upright(tmp_path, truth, moved, name, placing):
    tracks = moved(truth, *PLACINGS[placing])
    path = write(tracks, tmp_path / "clip", name)
    variable = "annotation" if name == "spire" else "masks"
    scipy.io.savemat(path, {variable: scipy.io.loadmat(path)[variable]})
    np.save(tmp_path / "clip.npy", np.zeros((5, *tracks.origin.size[::-1]), np.uint8))
    read = load_labels(path)
    assert read.origin.size == tracks.origin.size
    assert np.allclose(read.views[0, :, :2] @ np.linalg.inv(tracks.views[0, :, :2]), np.eye(2), atol=0.3)
    if name == "spire":
        assert_same_rings(read, tracks)


def test_each_format_keeps_its_own_conventions(tmp_path, truth):
    velum, ring = truth.landmark("VEL")[3], truth.contour("C2", 3)
    spire = scipy.io.loadmat(write(truth, tmp_path / "a", "spire"))["annotation"]
    assert spire.shape == (1, 5)
    assert np.allclose(spire[0, 3]["VEL"], [velum + 1]) and np.allclose(spire[0, 3]["contour2"], ring + 1)

    rois = {roi.name: roi for roi in roifile.roiread(write(truth, tmp_path / "a", "imagej"))}
    assert rois["0004-C2"].position == 4 and np.allclose(rois["0004-C2"].coordinates(), ring + 0.5)

    stack = tifffile.imread(write(truth, tmp_path / "a", "masks"))
    assert stack.shape == (5, 68, 68) and np.array_equal(np.isin(stack[3], (2, 4, 6)), fill(ring, (68, 68)))

    entry = scipy.io.loadmat(write(truth, tmp_path / "a", "trackdata"), simplify_cells=True)["trackdata"][3]
    segments = entry["contours"]["segment"]
    assert entry["frameNo"] == 4
    assert [sorted(set(segment["i"])) for segment in segments] == [list(range(1, n + 1)) for n in (6, 4, 5, 1)]
    for landmark, segment, part in (("VEL", 2, 2), ("UL", 2, 5), ("LL", 0, 4), ("TB", 0, 3), ("GLTB", 1, 1)):
        points = segments[segment]["v"][segments[segment]["i"] == part] * (1, -1) + 33.5
        assert np.linalg.norm(points - truth.landmark(landmark)[3], axis=1).min() < 1


def test_csv_has_rows_for_every_frame_and_leaves_the_unknown_empty(tmp_path, truth, moved):
    tracks = moved(
        replace(with_unusable(truth, 1), times=np.full(5, np.nan)), [[20, 0, -200.0005], [0, 1, -20]], (99, 99)
    )
    contours = pd.read_csv(write(tracks, tmp_path / "v1.2", "csv"))
    landmarks = pd.read_csv(tmp_path / "v1.2.landmarks.csv")
    assert list(contours) == ["frame", "time", "contour", "point", "x", "y"]
    assert list(landmarks) == ["frame", "time", "landmark", "x", "y"]
    assert landmarks["landmark"].tolist() == [*LANDMARKS] * 5
    assert np.allclose(landmarks[["x", "y"]][10:], tracks.landmarks[2:].reshape(-1, 2), atol=1e-3)
    assert "\n1,,C1,,,\n1,,C2,,,\n" in (tmp_path / "v1.2.contours.csv").read_text(encoding="utf-8")
    for (frame, name), rows in contours[contours["frame"] != 1].groupby(["frame", "contour"]):
        assert rows["point"].tolist() == list(range(len(rows)))
        assert np.allclose(rows[["x", "y"]], tracks.contour(name, frame), atol=1e-3)
    assert set(contours["contour"]) == set(CONTOURS)


RESAVINGS = {
    "as written": lambda table, path: None,
    "semicolons and decimal commas": lambda table, path: table.to_csv(path, sep=";", decimal=",", index=False),
    "Excel's UTF-8": lambda table, path: table.to_csv(path, encoding="utf-8-sig", lineterminator="\r\n", index=False),
    "sorted, with row names": lambda table, path: (
        table.sort_values("x").rename(columns=str.upper).to_csv(path, na_rep="NA")
    ),
    "under a title": lambda table, path: path.write_text("Tracings\n\n" + table.to_csv(sep="\t", index=False) + "\n\n"),
}


@pytest.mark.parametrize("resaving", RESAVINGS)
def test_csv_reads_back_as_people_save_it(tmp_path, truth, resaving):
    path = write(truth, tmp_path / "clip", "csv")
    for table in WRITERS["csv"].paths(tmp_path / "clip"):
        RESAVINGS[resaving](pd.read_csv(table), table)
    read = load_labels(path)
    assert_same_rings(read, truth)
    assert np.allclose(read.landmarks, truth.landmarks, atol=6e-4) and np.allclose(read.times, truth.times, atol=1e-6)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("0,0,C1,1,abc,2", "line 3: x is 'abc'"),
        ("0,0,tongue,1,1,2", "line 3: contour is 'tongue'"),
        ("0.5,0,C1,1,1,2", "line 3: frame"),
        ("0,0,C1,1,1,", "line 3: y is empty"),
        ("0,0,C1,0,5,5", "line 3: point"),
        ("0,0,C1,1,1,5,2,5", "line 3"),
        ("99999999999,0,C1,1,1,2", "past the limit"),
    ],
)
def test_a_bad_csv_row_is_named(tmp_path, row, message):
    (tmp_path / "a.csv").write_text(f"frame,time,contour,point,x,y\n0,0,C1,0,1,1\n{row}\n", encoding="utf-8")
    with pytest.raises(AtbError, match=message):
        load_labels(tmp_path / "a.csv")


def test_rois_traced_on_a_few_slices_are_labels_of_those_frames(tmp_path, truth):
    rois = [
        roifile.ImagejRoi.frompoints(
            truth.contour(name, frame)[::-1] + 0.5, name=f"{name.lower()}-{frame}", position=frame
        )
        for frame in (1, 3)
        for name in RINGS
    ]
    roifile.roiwrite(tmp_path / "clip.zip", [*rois, roifile.ImagejRoi.frompoints([[1, 1], [2, 5]], name="ruler")])
    read = load_labels(tmp_path / "clip.zip")
    assert read.traced.tolist() == [False, True, False, True]
    assert_same_rings(read.take([1, 3]), truth.take([1, 3]))
    assert read.origin.settings["faults"]["ROIs of other names left out"] == 1


def test_a_few_traced_slices_score_a_result(tmp_path, truth, moved, cli):
    save_result(moved(truth, [[1, 0, 0], [0, 1, 1]], (68, 68)), tmp_path / "out/clip.atb.h5")
    rois = [roi for roi in roifile.roiread(write(truth, tmp_path / "all", "imagej")) if roi.position in (2, 3)]
    (tmp_path / "traced").mkdir()
    roifile.roiwrite(tmp_path / "traced/clip.zip", rois)
    printed = cli("evaluate", tmp_path / "out", tmp_path / "traced", "--json")
    scores = json.loads(next(line for line in printed.splitlines() if line.startswith("{")))
    assert (scores["frames"], scores["missing"], scores["error_VEL"]) == (2, 0, pytest.approx(1, abs=1e-3))


def test_spire_labels_saved_as_v73_are_read(tmp_path, truth):
    rows = scipy.io.loadmat(write(truth, tmp_path / "a", "spire"))["annotation"][0]
    with h5py.File(tmp_path / "b.mat", "w", userblock_size=512) as file:
        for field in rows.dtype.names:
            cells = [file.create_dataset(f"#refs#/{field}{n}", data=row[field].T).ref for n, row in enumerate(rows)]
            file.create_dataset(f"annotation/{field}", data=np.array(cells)[:, None], dtype=h5py.ref_dtype)
    assert_same_rings(load_labels(tmp_path / "b.mat"), truth)


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "csv"])
def test_truncated_labels_are_refused(tmp_path, truth, name):
    path = write(truth, tmp_path / "clip", name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(AtbError, match=r"clip.*(damaged|truncated)"):
        load_labels(path)


@pytest.mark.parametrize("name", WRITERS)
def test_an_interrupted_writer_leaves_nothing(tmp_path, truth, name):
    with pytest.raises(KeyboardInterrupt), WRITERS[name].write(tmp_path / "clip") as append:
        append(truth)
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_a_clip_labelled_twice_counts_once(tmp_path, truth):
    (tmp_path / "set/Videos/F1").mkdir(parents=True)
    for video in ("set/Videos/F1/F1_342.avi", "set/Videos/F1/F1_391.avi"):
        (tmp_path / video).touch()
    for sentence in ("342", "391"):
        write(truth, tmp_path / "set/Masks/F1" / sentence, "spire-masks").rename(
            tmp_path / f"set/Masks/F1/{sentence}.mat"
        )
    for stem in ("drawn/F1_342", "ada/take1", "bob/take1"):
        write(truth, tmp_path / stem, "spire")
    found = {label.stem.as_posix(): label for label in find_labels([tmp_path])}
    assert found.keys() == {"ada/take1", "bob/take1", "drawn/F1_342", "set/Masks/F1/F1_391"}
    twice = found["drawn/F1_342"]
    assert (twice.clip, twice.speaker, twice.video) == ("F1_342", "F1", tmp_path / "set/Videos/F1/F1_342.avi")
    assert twice.duplicates == (tmp_path / "set/Masks/F1/342.mat",)


def test_convert_writes_a_result_with_its_corrections_in_every_format(tmp_path, truth, cli):
    save_result(truth, result := tmp_path / "out/day 1/v1.2.atb.h5")
    write(truth, tmp_path / "out/day 1/v1.2", "csv")
    Corrections.of(result, truth.origin).save(0, truth.take([4]))
    cli("convert", tmp_path / "out", "-o", tmp_path / "new", *(f"--format={name}" for name in WRITERS))
    expected = [path for writer in WRITERS.values() for path in writer.paths(tmp_path / "new/day 1/v1.2")]
    assert sorted((tmp_path / "new/day 1").iterdir()) == sorted(expected)
    assert_same_rings(load_labels(tmp_path / "new/day 1/v1.2.mat"), truth.take([4, 1, 2, 3, 4]))


def test_convert_ties_labels_to_their_video(tmp_path, truth, talking_head, write_video, cli):
    path = write(truth, tmp_path / "clip", "spire")
    scipy.io.savemat(path, {"annotation": scipy.io.loadmat(path)["annotation"]})
    video = write_video(tmp_path / "clip.avi", talking_head[0].frames(), rate=50)
    log = cli("convert", tmp_path / "gone.mat", path, "-o", tmp_path / "new", "--mm-per-pixel", 2, status=1)
    assert "gone.mat: no such file" in log
    result = load_tracks(tmp_path / "new/clip.atb.h5")
    assert (result.origin.source, result.origin.mm_per_pixel) == (video.resolve(), (2, 2))
    assert result.times == pytest.approx(np.arange(5) / 50)


@pytest.mark.parametrize("name", ["spire", "imagej", "masks"])
def test_a_file_that_another_program_saved_is_never_overwritten(tmp_path, truth, cli, name):
    save_result(truth, tmp_path / "clip.atb.h5")
    command = ("convert", tmp_path / "clip.atb.h5", "-o", tmp_path, "--format", name)
    cli(*command), cli(*command)
    (path,) = WRITERS[name].paths(tmp_path / "clip")
    if name == "spire":
        with path.open("ab") as file:  # as MATLAB's `save -append` does, which keeps the header
            scipy.io.savemat(file, {"checked": 1})
    elif name == "masks":
        tifffile.imwrite(path, tifffile.imread(path), imagej=True)
    else:
        roifile.roiwrite(path, roifile.roiread(path), mode="w")
    edited = path.read_bytes()
    assert "not overwritten" in cli(*command, status=1)
    assert "not overwritten" in cli("convert", path, "-o", tmp_path, status=1)
    assert path.read_bytes() == edited
    assert {label.path for label in find_labels([tmp_path])} == {path}


def test_a_result_is_the_same_written_whole_or_block_by_block(tmp_path, truth, monkeypatch):
    monkeypatch.setattr(hdf5, "HELD_FRAMES", 2)
    tracks = usable(with_unusable(truth, 0))
    with hdf5.result_writer(tmp_path / "a.atb.h5") as append:
        for frame in (0, 0, 1, 2, 0, 0, 3):
            append(tracks.take([frame]))
    assert_same_rings(load_tracks(tmp_path / "a.atb.h5"), tracks.take([0, 0, 1, 2, 0, 0, 3]), CONTOURS)
    assert_same_rings(load_tracks(tmp_path / "a.atb.h5", slice(3, 7)), tracks.take([2, 0, 0, 3]), CONTOURS)


def test_a_result_of_format_version_1_is_read(tmp_path):
    tracks = load_tracks(shutil.copy(Path(__file__).with_name("version1.atb.h5"), tmp_path))
    assert tracks.traced.tolist() == [True, False]
    assert tracks.contour("C2", 0).tolist() == [[40, 60], [16, 30], [30, 26], [44, 30]]
    assert tracks.contours["C3"].closing.tolist() == [True, True, True, False]
    assert tracks.landmark("VEL")[0].tolist() == [46, 24]
    assert (tracks.times.tolist(), tracks.confidence.tolist(), tracks.status.tolist()) == ([0, 0.5], [0.75, 0], [0, 0])
    assert (tracks.origin.size, tracks.origin.mm_per_pixel, tracks.origin.speaker) == (
        (68, 68),
        (2.9, 2.9),
        "synthetic",
    )
    assert tracks.origin.source == tmp_path.resolve() / "sample.avi"
    with h5py.File(tmp_path / "version1.atb.h5", "r+") as file:
        file.attrs["version"] = 2
    with pytest.raises(AtbError, match="upgrade"):
        load_tracks(tmp_path / "version1.atb.h5")


def test_spire_slips_and_reversals_are_mended_and_counted(tmp_path, truth):
    rows = scipy.io.loadmat(write(truth, tmp_path / "a", "spire"))["annotation"]
    rows[0, 1]["contour2"], rows[0, 2]["VEL"], rows[0, 3]["contour1"] = rows[0, 1]["contour2"][::-1], [[3, 60]], []
    scipy.io.savemat(tmp_path / "b.mat", {"annotation": rows})
    read = load_labels(tmp_path / "b.mat")
    assert_same_rings(read.take([0, 1, 2, 4]), truth.take([0, 1, 2, 4]))
    assert np.isnan(read.landmark("VEL")[:, 0]).tolist() == [False, False, True, True, False]
    faults = ("frames without labels", "slipped landmarks dropped", "reversed contours turned")
    assert read.origin.settings["faults"] == dict.fromkeys(faults, 1)


def test_a_landmark_of_several_points_is_refused(tmp_path, truth):
    rois = [roifile.ImagejRoi.frompoints(truth.contour(name, 0), name=name) for name in RINGS]
    rois.append(roifile.ImagejRoi.frompoints([[40, 20], [44, 25]], name="VEL"))
    rois[-1].roitype = roifile.ROI_TYPE.POINT
    roifile.roiwrite(tmp_path / "clip.zip", rois)
    with pytest.raises(AtbError, match="VEL holds several points"):
        load_labels(tmp_path / "clip.zip")
