import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import tifffile
from PIL import Image

from atb_keras import AtbError, open_video
from atb_keras.io.discovery import find_recordings
from atb_keras.io.sources import open_source, source_hash
from atb_keras.io.videos import Reading
from atb_keras.io.writers import WRITERS
from atb_keras.phantom import synthesize
from atb_keras.tracks import Origin


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"x")
    return root


def stems(*inputs, include=(), **reading):
    return [found.stem.as_posix() for found in find_recordings(inputs, Reading(**reading), include)]


def save_stills(folder, pictures, name="image_{}.png", numbers=range(1, 99)):
    folder.mkdir(parents=True, exist_ok=True)
    for number, picture in zip(numbers, pictures, strict=False):
        Image.fromarray(picture).save(folder / name.format(number))
    return folder


def test_subfolders_are_mirrored_and_clutter_is_skipped(tmp_path, truth):
    touch(tmp_path, "b10.AVI", "b2.mp4", "día 1/v1.2.nii.gz", "notes.txt", "b2.wav", "b2.overlay.mp4")
    touch(tmp_path, ".DS_Store", "._b2.mp4", "__MACOSX/a.avi", ".git/a.avi")
    for writer in WRITERS.values():
        with writer.write(tmp_path / "b2") as append:
            append(truth)
    scipy.io.savemat(tmp_path / "labels.mat", {"first": 1, "annotation": {"contour1": 1}})
    scipy.io.savemat(tmp_path / "c.mat", {"video": np.zeros((20, 20, 3))})
    assert stems(tmp_path) == ["b2", "b10", "c", "día 1/v1.2"]


def test_names_that_would_clash_are_told_apart(tmp_path):
    touch(tmp_path, "one/a.avi", "one/A.mp4", "one/b.avi", "two/b.avi", "one/s/c.avi", "two/s/c.avi", "two/d.avi")
    assert stems(tmp_path / "one") == ["a.avi", "A.mp4", "b", "s/c"]
    assert stems(tmp_path / "one", tmp_path / "two") == ["a.avi", "A.mp4", "one/b", "one/s/c", "two/b", "d", "two/s/c"]
    assert stems(tmp_path / "one/b.avi", tmp_path / "two/b.avi") == ["one/b", "two/b"]
    assert stems(tmp_path / "two", tmp_path / "two/d.avi", tmp_path / "one/../two") == ["b", "d", "s/c"]


def test_missing_paths_and_empty_folders_fail_on_their_own(tmp_path):
    (tmp_path / "empty").mkdir()
    missing, empty = find_recordings([tmp_path / "gone.avi", tmp_path / "empty"], Reading())
    assert pickle.loads(pickle.dumps(missing)) == missing
    for recording, cause in ((missing, "no such file"), (empty, "holds no videos")):
        for use in (open_video, source_hash):
            with pytest.raises(AtbError, match=cause):
                use(recording.path, recording.reading)


def test_include_takes_names_and_paths(tmp_path):
    touch(tmp_path, "F1/a_359.avi", "F1/a_1.avi", "M1/b_359.AVI")
    assert stems(tmp_path, include=["*_359.avi"]) == ["F1/a_359", "M1/b_359"]
    assert stems(tmp_path, include=["M1/*", "a_1.*"]) == ["F1/a_1", "M1/b_359"]
    with pytest.raises(AtbError, match="--include"):
        stems(tmp_path, include=["*.mp4"])


@pytest.mark.parametrize(
    ("pattern", "speaker"), [(None, None), ("Ada", "Ada"), ("^([^_]+)_", "p07"), ("^([^/]+)/", "day1"), (r"q\d", None)]
)
def test_the_speaker_is_a_name_or_a_part_of_the_path(tmp_path, pattern, speaker):
    (found,) = find_recordings([touch(tmp_path, "day1/p07_take2.avi")], Reading(), speaker=pattern)
    assert found.speaker == speaker


def test_corpora_give_one_file_an_utterance_and_its_speaker(tmp_path):
    touch(
        tmp_path,
        "timit/F1/avi/usctimit_mri_f1_001_005.avi",
        "timit/F1/avi_withaudio/usctimit_mri_f1_001_005_withaudio.avi",
    )
    touch(tmp_path / "75/sub001/2drt", "video/sub001_a_video.mp4", "recon/sub001_a_recon.h5", "recon/sub001_b_recon.h5")
    touch(tmp_path / "75/sub001", "2drt/raw/sub001_a_raw.h5", "3d/recon/sub001_3d.mat", "3d/snapshot/sub001_3d.png")
    found = find_recordings([tmp_path / "timit"], Reading(corpus="usc-timit"))
    found += find_recordings([tmp_path / "75"], Reading(corpus="usc75"))
    assert [(one.stem.name, one.speaker) for one in found] == [
        ("usctimit_mri_f1_001_005", "F1"),
        ("sub001_b_recon", "sub001"),
        ("sub001_a_video", "sub001"),
    ]


@pytest.mark.parametrize("name", ["image_{}.png", "{}.TIF", "s2_t{:03d}_z1.bmp"])
def test_numbered_images_are_one_recording_in_order(tmp_path, frames, name):
    folder = save_stills(tmp_path / "take", frames, name)
    for inputs in ([folder], [tmp_path], list(folder.iterdir())):
        (found,) = find_recordings(inputs, Reading())
        assert found.stem == Path("take")
        assert np.array_equal(open_video(found.path, found.reading).frames(), frames)
    assert len(stems(folder, images="stills")) == 20
    assert len(stems(*list(folder.iterdir())[:3])) == 3


def test_a_missing_image_leaves_a_gap_in_time(tmp_path, frames):
    save_stills(tmp_path, frames, numbers=[1, 2, 3, 5, 6])
    assert open_video(tmp_path, Reading(fps=10)).times == pytest.approx([0, 0.1, 0.2, 0.4, 0.5])


def test_stills_that_only_have_numbers_in_their_names_stay_apart(tmp_path, frames):
    heads = [synthesize(frames=1, seed=seed)[0].frames()[0] for seed in range(1, 5)]
    assert len(stems(save_stills(tmp_path / "people", heads, "speaker{}.png"))) == 4
    assert len(stems(save_stills(tmp_path / "chosen", frames, "s10_{}.png", [654, 822, 943]))) == 3
    assert stems(tmp_path / "people", images="frames") == ["people"]
    for number in range(3):
        tifffile.imwrite(tmp_path / f"utterance{number}.tif", frames)
    assert len(stems(tmp_path, include=["*.tif"])) == 3


def test_a_series_hash_covers_its_own_files_only(tmp_path, frames):
    folder = save_stills(save_stills(tmp_path / "a", frames, "aba_{}.png"), frames[:5], "ada_{}.png")
    first, second = find_recordings([folder], Reading())
    assert (first.stem, second.stem) == (Path("aba"), Path("ada"))
    digest = source_hash(folder, first.reading)
    assert digest != source_hash(folder, second.reading)
    origin = Origin((64, 68), source=folder, source_hash=digest, settings={"reading": vars(first.reading)})
    touch(folder, "aba.atb.h5", "summary.csv")
    assert len(open_source(origin, shutil.copytree(folder, tmp_path / "moved"))) == 20
    save_stills(folder, frames[1:2], "aba_{}.png")
    with pytest.raises(AtbError, match="not the video that was segmented"):
        open_source(origin)


def test_the_public_folders_as_they_are(real_data):
    assert stems(real_data / "nancy") == ["1612_s10_0654", "1617_s10_0822", "1618_s10_0757", "1628_s10_0943"]
    assert len(stems(real_data / "spire-masks")) == 110
    assert len(stems(real_data / "spire-contours")) == 29
