import av
import numpy as np
import pytest

from atb_keras import AtbError
from atb_keras.io.audio import has_sound, read_sound

RATE = 16000
SECONDS = np.arange(4 * RATE) / RATE
CHIRP = (0.5 * np.sin(2 * np.pi * 60 * SECONDS**2)).astype(np.float32)


def write(path, codec):
    with av.open(str(path), "w") as container:
        container.metadata["title"] = "resume"
        stream = container.add_stream(codec, RATE, layout="stereo")
        frame = av.AudioFrame.from_ndarray(np.stack([1.5 * CHIRP, 0.5 * CHIRP]), format="fltp", layout="stereo")
        frame.rate, frame.pts = RATE, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.mark.parametrize(
    ("name", "codec", "tolerance"), [("a.wav", "pcm_s16le", 1e-4), ("a.flac", "flac", 1e-4), ("a.m4a", "aac", 0.03)]
)
def test_a_range_of_sound_starts_on_the_right_sample(tmp_path, name, codec, tolerance):
    sound = read_sound(write(tmp_path / name, codec), 2.5, 3)
    assert (sound.rate, sound.start) == (RATE, 2.5)
    np.testing.assert_allclose(sound.samples, CHIRP[40000:48000], atol=tolerance)


def test_shifted_sound_is_silent_past_its_ends(tmp_path):
    path = write(tmp_path / "a.wav", "pcm_s16le")
    np.testing.assert_allclose(read_sound(path, 0, 6, offset=1).samples, np.pad(CHIRP, RATE), atol=1e-4)
    np.testing.assert_allclose(read_sound(path, offset=-3).samples, CHIRP[3 * RATE :], atol=1e-4)
    assert read_sound(path, 9, 10).samples.tolist() == [0] * RATE


def test_a_tag_that_is_not_utf8_changes_nothing(tmp_path):
    path = write(tmp_path / "a.wav", "pcm_s16le")
    assert b"resume" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"resume", "résumé".encode("latin-1")))
    np.testing.assert_allclose(read_sound(path).samples, CHIRP, atol=1e-4)


def test_an_unknown_codec_is_named(tmp_path):
    path = write(tmp_path / "a.wav", "pcm_s16le")
    data = path.read_bytes()
    path.write_bytes(data[:20] + b"\x34\x77" + data[22:])  # the format's tag
    assert not has_sound(path)
    with pytest.raises(AtbError, match="codec is unknown"):
        read_sound(path)


def test_a_file_without_sound_is_named(tmp_path):
    (tmp_path / "notes.wav").write_text("notes", "utf-8")
    assert has_sound(write(tmp_path / "a.wav", "pcm_s16le")) and not has_sound(tmp_path / "notes.wav")
    with pytest.raises(AtbError, match=r"notes\.wav: not a sound file"):
        read_sound(tmp_path / "notes.wav")


def test_a_playlist_does_not_lead_to_other_files(tmp_path):
    write(tmp_path / "a.wav", "pcm_s16le")
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile a.wav\n", "utf-8")
    assert not has_sound(tmp_path / "list.wav")


def test_a_title_in_a_windows_code_page_does_not_hide_the_sound(tmp_path):
    path = write(tmp_path / "a.wav", "pcm_s16le")
    path.write_bytes(path.read_bytes().replace(b"Lavf", "René".encode("cp1252"), 1))
    np.testing.assert_allclose(read_sound(path).samples, CHIRP, atol=1e-4)
