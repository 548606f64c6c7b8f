import shutil

import numpy as np
import pydicom
import pytest
from pydicom import uid

from atb_keras import AtbError, open_video
from atb_keras.io.discovery import find_recordings
from atb_keras.io.videos import Reading


@pytest.fixture
def write_series(write_dicom, frames):
    """Write a file a frame, without extensions and named out of order. A tag may be a function of the frame."""

    def write(folder, pixels=frames, prefix="IM", **tags):
        tags = {"InstanceNumber": lambda number: number + 1, **tags}
        for number, frame in enumerate(pixels):
            own = {tag: value(number) if callable(value) else value for tag, value in tags.items()}
            write_dicom(folder / f"{prefix}{number * 7 % len(pixels)}", frame.astype(np.uint16), **own)
        return folder

    return write


def item(**tags):
    data = pydicom.Dataset()
    data.update(tags)
    return [data]


def test_a_series_gives_frames_times_and_pixel_size(tmp_path, frames, write_series):
    def across_midnight(number):
        return f"235959.{800 + 20 * number}" if number < 10 else f"000000.{20 * (number - 10):03d}"

    video = open_video(write_series(tmp_path, AcquisitionTime=across_midnight, PixelSpacing=[2, 2.5]))
    assert np.array_equal(video.frames(), frames)
    assert video.times == pytest.approx(np.arange(20) * 0.02)
    assert video.mm_per_pixel == (2.5, 2)


def test_tags_that_disagree_are_named(tmp_path, write_series):
    tags = {"FrameTime": 40, "ImagerPixelSpacing": [1, 1], "PixelSpacing": [2, 2], "AcquisitionTime": "101500"}
    video = open_video(write_series(tmp_path, TriggerTime=lambda number: 20 * number, **tags))
    assert video.fps == pytest.approx(50)
    assert "times from TriggerTime (50 fps), not FrameTime (25 fps)" in video.notes[0]
    assert "from PixelSpacing (2 × 2 mm), not ImagerPixelSpacing" in video.notes[1]
    assert open_video(tmp_path, Reading(fps=10)).fps == pytest.approx(10)


def test_what_the_tags_do_not_say_stays_unknown(tmp_path, write_series):
    video = open_video(write_series(tmp_path, RepetitionTime=6.2))
    assert (video.fps, video.mm_per_pixel) == (None, None)
    assert "--fps" in video.notes[0]


def test_acquisition_times_order_frames_without_numbers(tmp_path, frames, write_series):
    write_series(tmp_path, InstanceNumber=1, AcquisitionTime=lambda number: f"101500.{number:02d}")
    assert np.array_equal(open_video(tmp_path).frames(), frames)


def test_a_copied_file_counts_once_and_a_lost_one_leaves_a_gap(tmp_path, frames, write_series):
    write_series(tmp_path, FrameTime=10)
    shutil.copy(tmp_path / "IM0", tmp_path / "IM0 copy")
    (tmp_path / "IM14").unlink()
    video = open_video(tmp_path)
    assert np.array_equal(video.frames(), np.delete(frames, 2, axis=0))
    assert video.times[:4] == pytest.approx([0, 0.01, 0.03, 0.04])
    assert "1 of the frames" in video.notes[0]


@pytest.mark.parametrize("white", [255, 4095, 65535])
def test_monochrome1_is_turned_round(tmp_path, frames, write_dicom, white):
    path = write_dicom(tmp_path / "a.dcm", white - frames.astype(np.uint16), photometric="MONOCHROME1")
    assert np.allclose(open_video(path).frames(), frames, atol=2)


@pytest.mark.parametrize(
    "syntax", [None, uid.RLELossless, uid.DeflatedExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
)
def test_multi_frame_files(tmp_path, frames, write_dicom, syntax):
    steps = [0, *[20, 30] * 9, 20]
    path = write_dicom(tmp_path / "a", frames, syntax=syntax, FrameTimeVector=steps, RescaleSlope=2, RescaleIntercept=0)
    video = open_video(path)
    assert np.array_equal(video.frames(5, 9), frames[5:9] * 2.0)
    assert video.times == pytest.approx(np.cumsum(steps) / 1000)
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(AtbError, match="truncated"):
        open_video(path)


def test_colour_files(tmp_path, frames, write_dicom):
    path = write_dicom(tmp_path / "a.dcm", np.stack([frames] * 3, axis=-1), photometric="RGB", CineRate=30)
    assert np.array_equal(open_video(path).frames(), frames)


def test_an_enhanced_file_of_two_slices_needs_choosing(tmp_path, frames, write_dicom):
    groups = [
        item(
            FrameContentSequence=item(FrameAcquisitionDateTime=f"20200101101500.{number // 2 * 25:03d}"),
            PlanePositionSequence=item(ImagePositionPatient=[number % 2 * -6, 0, 0]),
        )[0]
        for number in range(40)
    ]
    shared = item(
        PixelMeasuresSequence=item(PixelSpacing=[1.4, 1.4]),
        PlaneOrientationSequence=item(ImageOrientationPatient=[0, 1, 0, 0, 0, -1]),
    )
    both = np.stack([255 - frames, frames], axis=1).reshape(40, 68, 64)
    path = write_dicom(
        tmp_path / "a.dcm", both, PerFrameFunctionalGroupsSequence=groups, SharedFunctionalGroupsSequence=shared
    )
    with pytest.raises(AtbError, match=r"2 slices.*--slice"):
        open_video(path)
    video = open_video(path, Reading(slice=1))
    assert np.array_equal(video.frames(), frames)
    assert (video.fps, video.mm_per_pixel) == (pytest.approx(40), (1.4, 1.4))


def test_phase_images_and_reports_are_passed_over(tmp_path, frames, write_series):
    write_series(tmp_path, ImageType=["ORIGINAL", "PRIMARY", "M"])
    write_series(tmp_path, 255 - frames, "PH", ImageType=["ORIGINAL", "PRIMARY", "P"])
    report = pydicom.dcmread(tmp_path / "IM0")
    del report.Rows, report.Columns, report.PixelData
    report.SOPClassUID = uid.BasicTextSRStorage
    report.save_as(tmp_path / "report.dcm")
    (recording,) = find_recordings([tmp_path], Reading())
    assert np.array_equal(open_video(recording.path, recording.reading).frames(), frames)


def test_two_series_in_a_folder_are_two_recordings(tmp_path, frames, write_series):
    write_series(tmp_path, series=5)
    write_series(tmp_path, frames[:3], "OTHER", series=12)
    found = find_recordings([tmp_path], Reading())
    assert {str(one.stem): len(open_video(one.path, one.reading)) for one in found} == {"series5": 20, "series12": 3}
    assert [str(one.stem) for one in find_recordings([tmp_path], Reading(series="12"))] == ["series12"]
    with pytest.raises(AtbError, match=r"\(5, 12\).*--series"):
        open_video(tmp_path)


@pytest.mark.parametrize("kept", [300, 500, -100])
def test_a_truncated_file_in_a_series_is_reported(tmp_path, write_series, kept):
    write_series(tmp_path)
    (tmp_path / "IM3").write_bytes((tmp_path / "IM3").read_bytes()[:kept])
    with pytest.raises(AtbError, match=r"IM3: .*truncated"):
        for recording in find_recordings([tmp_path], Reading()):
            open_video(recording.path, recording.reading)


def test_nothing_about_the_patient_reaches_a_result_or_the_log(tmp_path, write_series, cli):
    write_series(tmp_path / "scan", AcquisitionDateTime=lambda number: f"19870605101500.{number * 4:02d}")
    log = cli("segment", tmp_path / "scan", "-o", tmp_path / "out", "--format", "csv", "--jobs", 1)
    written = b"".join(path.read_bytes() for path in (tmp_path / "out").iterdir())
    assert (tmp_path / "out/scan.atb.h5").exists()
    for secret in (b"secret", b"19870605"):
        assert secret not in (written + log.encode()).lower()
