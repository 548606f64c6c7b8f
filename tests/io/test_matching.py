from pathlib import Path

import pytest

from atb_keras import AtbError
from atb_keras.io.matching import Companions


@pytest.fixture
def files(tmp_path):
    for name in ("anna/s1_audio.wav", "ben/S1.WAV", "ben/s2.wav", "take.1.wav", "s3.txt", "._s3.wav"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    return Companions(tmp_path, [".wav"], [Path("anna/s2"), Path("ben/s2")])


@pytest.mark.parametrize(
    ("stem", "expected"),
    [
        ("anna/s1_video", "anna/s1_audio.wav"),
        ("ben/video/s1_video", "ben/S1.WAV"),
        ("ben/s2", "ben/s2.wav"),
        ("ben/s2.avi", "ben/s2.wav"),
        ("take.1", "take.1.wav"),
        ("s3", None),
        ("ben/s2.2", None),
        ("anna/s2", None),
    ],
)
def test_names_match_without_case_or_endings_and_never_across_speakers(files, stem, expected):
    assert files.find(Path(stem)) == (expected and files.place / expected)


def test_two_equal_matches_are_not_guessed_between(files):
    with pytest.raises(AtbError, match="both"):
        Companions(files.place, [".wav"]).find(Path("s1_video"))


def test_one_file_goes_with_a_lone_recording_or_with_its_namesake(files):
    one = Companions(files.place / "ben" / "s2.wav", [".wav"])
    assert one.find(Path("other")) == one.find(Path("s2_video"), alone=False) == one.place
    assert one.find(Path("other"), alone=False) is None


def test_an_accent_matches_as_macos_and_as_windows_spell_it(tmp_path):
    (tmp_path / "e\u0301te\u0301.wav").touch()
    assert Companions(tmp_path, [".wav"]).find(Path("\xe9t\xe9")).exists()
