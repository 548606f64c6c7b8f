import numpy as np
import pytest
import scipy.io

from atb_keras import AtbError
from atb_keras.anatomy import RINGS
from atb_keras.geometry.curve import signed_area
from atb_keras.geometry.masks import fill
from atb_keras.io.labels import find_labels, load_labels
from atb_keras.io.writers import WRITERS


def test_public_spire_sets_hold_129_clips(real_data):
    found = find_labels([real_data / "spire-masks", real_data / "spire-contours"])
    assert (len(found), sum(len(label.duplicates) for label in found)) == (129, 10)
    assert all(label.video and label.video.stem == label.clip and label.speaker for label in found)
    assert all(label.kind == "spire" for label in found if label.duplicates)


def test_public_contours_keep_their_drawn_vertices(real_data):
    turned, anticlockwise, kept_start = 0, 0, []
    for path in sorted((real_data / "spire-contours").glob("*.mat")):
        tracks, rows = load_labels(path), scipy.io.loadmat(path)["annotation"][0]
        turned += tracks.origin.settings["faults"].get("reversed contours turned", 0)
        anticlockwise += sum(signed_area(row["contour2"]) < 0 for row in rows[tracks.traced])
        assert tracks.origin.size == (68, 68) and np.array_equal(tracks.views[0, :, :2], np.eye(2))
        for frame in np.flatnonzero(tracks.traced)[::10]:
            drawn = (rows[frame]["contour2"] - 1).astype(np.float32)
            read = tracks.contour("C2", frame)
            assert sorted(read.tolist()) == sorted(drawn.tolist())
            kept_start.append(np.array_equal(read, drawn) or np.array_equal(read, drawn[::-1]))
    assert np.mean(kept_start) > 0.95
    assert turned == anticlockwise > 0


@pytest.mark.parametrize("clip", ["F1/342", "F5/392", "M2/399", "M4/395"])
def test_public_masks_fill_back_exactly(real_data, clip):
    path = real_data / f"spire-masks/Masks/{clip}.mat"
    tracks, rows = load_labels(path), scipy.io.loadmat(path)["masks"][0]
    assert tracks.traced.mean() > 0.9
    for frame in np.flatnonzero(tracks.traced):
        assert np.array_equal([fill(tracks.contour(name, frame), (68, 68)) for name in RINGS], list(rows[frame]))


def test_uscs_own_file_is_read_and_written_back_with_like_parts(real_data, tmp_path):
    path = real_data / "usc-track/cs_aba_track.mat"
    tracks = load_labels(path)
    assert (tracks.origin.size, np.flatnonzero(tracks.traced)[0], tracks.traced.sum()) == ((84, 84), 1539, 117)
    with WRITERS["trackdata"].write(tmp_path / "a") as append:
        append(tracks)
    ours, theirs = (
        scipy.io.loadmat(file, simplify_cells=True)["trackdata"] for file in (tmp_path / "a_track.mat", path)
    )
    agreed = []
    for mine, original in zip(ours, theirs, strict=True):
        assert mine["frameNo"] == original["frameNo"]
        for new, old in zip(mine["contours"]["segment"], original["contours"]["segment"], strict=True):
            gaps = np.linalg.norm(old["v"][:, None] - new["v"], axis=-1)
            assert gaps.min(axis=1).max() < 1e-3
            agreed += list(new["i"][gaps.argmin(axis=1)] == old["i"])
    assert np.mean(agreed) > 0.85


def test_vertebrae_are_not_taken_for_contours(real_data):
    with pytest.raises(AtbError, match="vertebrae"):
        load_labels(real_data / "nancy/1612_s10_0654.zip")
