import struct
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest

from atb_keras import AtbError, open_video
from atb_keras.io import containers
from atb_keras.io.videos import Reading

REORDERED = {"g": "12", "bf": "3"}
OPEN_GOP = {"x264-params": "open-gop=1:keyint=12:bframes=3:b-adapt=0:scenecut=0"}
KINDS = {
    "raw.avi": ("rawvideo", "bgr24", {}),
    "mjpeg.avi": ("mjpeg", "yuvj420p", {}),
    "mpeg4.avi": ("mpeg4", "yuv420p", REORDERED),
    "h264.avi": ("libx264", "yuv420p", OPEN_GOP),
    "h264.mp4": ("libx264", "yuv420p", REORDERED),
    "open-gop.mp4": ("libx264", "yuv420p", OPEN_GOP),
    "mpeg4.mov": ("mpeg4", "yuv420p", REORDERED),
    "h264.mkv": ("libx264", "yuv420p", OPEN_GOP),
    "vp9.webm": ("libvpx-vp9", "yuv420p", {"g": "12", "deadline": "realtime"}),
    "mpeg2.mpg": ("mpeg2video", "yuv420p", REORDERED),
    "h264.ts": ("libx264", "yuv420p", REORDERED),
    "vp8.ogv": ("libvpx", "yuv420p", {"g": "12", "deadline": "realtime"}),
    "wmv2.wmv": ("wmv2", "yuv420p", {}),
    "flv.flv": ("flv", "yuv420p", {}),
    "grey.gif": ("gif", "gray", {}),
}


@pytest.fixture(scope="module", params=KINDS)
def encoded(request, tmp_path_factory, frames, write_video):
    codec, pix_fmt, options = KINDS[request.param]
    path = tmp_path_factory.mktemp("video") / request.param
    muxing = {"movflags": "faststart"} if request.param == "h264.mp4" else {}
    return write_video(path, np.concatenate([frames, frames[::-1], frames]), codec, pix_fmt, options=options, **muxing)


def played(path):
    with av.open(str(path)) as container:
        return np.stack([frame.to_ndarray(format="gray") for frame in container.decode(video=0)]).astype(int)


@pytest.mark.parametrize("keep_open_from", [0, 1000])
def test_any_range_gives_the_frames_that_playing_from_the_start_does(encoded, monkeypatch, keep_open_from):
    monkeypatch.setattr(containers, "KEEP_OPEN_FRAMES", keep_open_from)
    video = open_video(encoded)
    whole = video.frames()
    assert (len(video), video.size) == (60, (64, 68))
    assert video.fps == pytest.approx(25)
    assert np.abs(whole - played(encoded)).max() <= 1
    for start in np.random.default_rng(0).permutation(60)[:30]:
        assert np.array_equal(video.frames(start, start + 2), whole[start : start + 2])


def test_threads_read_at_once(tmp_path, frames, write_video, monkeypatch):
    monkeypatch.setattr(containers, "KEEP_OPEN_FRAMES", 0)
    video = open_video(write_video(tmp_path / "a.mkv", frames))
    with ThreadPoolExecutor(4) as pool:
        blocks = list(pool.map(lambda start: video.frames(start, start + 5), [0, 5, 10, 15] * 5))
    assert np.array_equal(np.concatenate(blocks), np.tile(frames, (5, 1, 1)))


@pytest.mark.parametrize("share", [0.02, 0.5, 0.71, 0.93])
def test_a_truncated_video_is_refused(encoded, tmp_path, share):
    if encoded.suffix in (".mpg", ".ts"):
        pytest.skip("an MPEG stream does not state its length")
    cut = tmp_path / encoded.name
    cut.write_bytes(encoded.read_bytes()[: int(encoded.stat().st_size * share)])
    with pytest.raises(AtbError, match=f"{encoded.name}: .*truncated"):
        open_video(cut)


@pytest.mark.parametrize(
    ("name", "muxing"), [("a.mp4", {"movflags": "frag_keyframe+empty_moov"}), ("a.mkv", {"live": "1"})]
)
def test_a_video_written_as_a_stream_is_not_taken_for_truncated(tmp_path, frames, write_video, name, muxing):
    video = open_video(
        write_video(tmp_path / name, frames, "libx264", "yuv420p", options={"qp": "0", "g": "5"}, **muxing)
    )
    assert np.abs(video.frames(12) - frames[12:].astype(int)).max() <= 1


def test_an_avi_cut_between_two_frames_is_refused(tmp_path, frames, write_video):
    path = write_video(tmp_path / "a.avi", frames, "rawvideo", "bgr24")
    with av.open(str(path)) as container:
        tenth = list(container.demux(video=0))[10].pos
    path.write_bytes(path.read_bytes()[: tenth - 8])
    with pytest.raises(AtbError, match="truncated"):
        open_video(path)


def patched(path, *changes):
    content = bytearray(path.read_bytes())
    for chunk, offset, value in changes:
        struct.pack_into("<I", content, content.index(chunk) + 8 + offset, value)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("claimed", [0, 7, 500, 2_000_000_000])
def test_a_wrong_frame_count_in_the_header_does_no_harm(tmp_path, frames, write_video, claimed):
    path = write_video(tmp_path / "a.avi", frames, "rawvideo", "bgr24")
    video = open_video(patched(path, (b"avih", 16, claimed), (b"strh", 32, claimed)))
    assert np.array_equal(video.frames(), frames)
    assert video.fps == pytest.approx(25)


def test_a_header_that_claims_huge_frames_is_refused(tmp_path, frames, write_video):
    path = write_video(tmp_path / "a.avi", frames, "rawvideo", "bgr24")
    with pytest.raises(AtbError, match="past the limit"):
        open_video(patched(path, (b"strf", 4, 15000), (b"strf", 8, 15000)))


def test_uneven_times_are_kept_and_rounded_ones_are_evened(tmp_path, frames, write_video):
    stamps = np.cumsum([0, *[40, 40, 120, 30] * 5])[:20].tolist()
    uneven = open_video(write_video(tmp_path / "uneven.mkv", frames, stamps=stamps))
    assert uneven.times == pytest.approx(np.array(stamps) / 1000)
    assert np.array_equal(uneven.frames(), frames)
    even = open_video(write_video(tmp_path / "even.mkv", frames, rate=Fraction(8328, 100)))
    assert even.times == pytest.approx(np.arange(20) / 83.28, abs=1e-5)


def test_frames_that_an_edit_list_hides_are_left_out(tmp_path, frames, write_video):
    stamps = list(range(-200, 600, 40))
    path = write_video(tmp_path / "trimmed.mp4", frames, "libx264", "yuv420p", stamps=stamps, options={"qp": "0"})
    video = open_video(path)
    assert len(video) == 15
    assert np.abs(video.frames(3, 9) - frames[8:14].astype(int)).max() <= 1


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv444p", "bgr0", "gray", "yuv420p10le", "gray16le"])
def test_every_pixel_format_has_black_at_zero(tmp_path, frames, write_video, pix_fmt):
    read = open_video(write_video(tmp_path / "a.mkv", frames, pix_fmt=pix_fmt)).frames()
    assert np.abs(read / np.iinfo(read.dtype).max * 255 - frames).max() <= 1.5


@pytest.mark.parametrize(("degrees", "mirrored"), [(90, False), (180, False), (-90, False), (0, True), (90, True)])
def test_rotation_metadata_is_applied(tmp_path, frames, write_video, degrees, mirrored):
    stored = np.rot90(frames[..., ::-1] if mirrored else frames, -degrees // 90, axes=(1, 2))
    path = tmp_path / "a.mov"
    write_video(path, stored, "png", prepare=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored))
    video = open_video(path)
    assert video.size == (64, 68)
    assert np.array_equal(video.frames(), frames)


@pytest.mark.parametrize("name", ["a.avi", "a.mkv"])
def test_a_title_that_is_not_utf8_changes_nothing(tmp_path, frames, write_video, name):
    path = write_video(tmp_path / name, frames, prepare=lambda stream: stream.metadata.update(title="resume"))
    assert b"resume" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"resume", "résumé".encode("latin-1")))
    assert np.array_equal(open_video(path).frames(), frames)


def test_non_square_pixels_are_widened(tmp_path, frames, write_video):
    def squeeze(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    narrow = frames.reshape(20, 68, 32, 2).mean(axis=-1).astype(np.uint8)
    video = open_video(
        write_video(tmp_path / "a.mp4", narrow, "libx264", "yuv420p", options={"qp": "0"}, prepare=squeeze)
    )
    assert video.size == (64, 68)
    assert np.abs(video.frames() - frames.astype(int)).mean() < 5


@pytest.mark.parametrize("name", ["Été à Nancy.AVI", "take 10%d.avi", "no extension"])
def test_any_name_is_a_file_name(tmp_path, frames, write_video, name):
    path = write_video(tmp_path / "a.avi", frames).rename(tmp_path / name)
    assert np.array_equal(open_video(path).frames(), frames)


def test_a_playlist_named_as_a_video_is_not_followed(tmp_path, frames, write_video):
    write_video(tmp_path / "other.avi", frames)
    (tmp_path / "list.avi").write_text("ffconcat version 1.0\nfile other.avi\n", encoding="utf-8")
    with pytest.raises(AtbError, match="not a video"):
        open_video(tmp_path / "list.avi")


def test_options_and_corpora_override_the_header(tmp_path, frames, write_video):
    path = write_video(tmp_path / "a.avi", np.pad(frames, ((0, 0), (0, 0), (0, 4))), rate=30)
    assert open_video(path).mm_per_pixel is None
    video = open_video(path, Reading(corpus="usc-timit"))
    assert (video.fps, video.mm_per_pixel) == (pytest.approx(23.18), (2.9, 2.9))
    video = open_video(path, Reading(corpus="usc-timit", fps=50, mm_per_pixel=2))
    assert (video.fps, video.mm_per_pixel) == (pytest.approx(50), (2, 2))


@pytest.mark.parametrize(
    "name",
    ["spire-masks/Videos/F1/F1_342.avi", "spire-masks/Videos/F3/F3_392.avi", "usc75/sub001_2drt_01_vcv1_r1_video.mp4"],
)
def test_public_videos_are_read_as_they_play(real_data, name):
    video, expected = open_video(real_data / name), played(real_data / name)
    assert len(video) == len(expected)
    assert np.array_equal(video.frames(len(video) - 30), expected[-30:])
