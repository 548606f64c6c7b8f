import pytest

from atb_keras import AtbError
from atb_keras.evaluation.splits import fixed_split, four_folds, leave_one_speaker_out, speaker_of

SPEAKERS = [f"{sex}{number}" for sex in "FM" for number in range(1, 6)]


def corpus(sentences):
    return [f"{speaker}_{sentence}" for speaker in SPEAKERS for sentence in sentences]


def sizes(split, clips):
    assert sorted(split.train + split.validation + split.test) == sorted(clips)
    return len(split.train), len(split.validation), len(split.test)


def test_the_fixed_split_keeps_test_sentences_and_unseen_speakers_out():
    clips = ["F1_358", "F1_359", "F1_360", "F2_002", "F2_360", "M1_358", "M5_406"]
    split = fixed_split(clips + clips)
    assert (split.train, split.test) == (("F1_358", "F2_002"), ("F1_359", "M1_358"))
    assert split.validation == ("F1_360", "F2_360", "M5_406")
    assert fixed_split(clips, ["F2", "M3"]).test == ("F1_359", "F2_002", "F2_360", "M1_358")


def test_four_folds_have_the_papers_sizes_and_differ():
    clips = corpus(range(391, 401))
    folds = four_folds(clips)
    assert [sizes(split, clips) for split in folds.values()] == [(80, 10, 10)] * 4
    assert all([speaker_of(clip) for clip in split.test] == SPEAKERS for split in folds.values())
    assert len({split.test for split in folds.values()}) == 4
    assert four_folds(reversed(clips)) == folds


def test_the_speaker_left_out_is_neither_trained_nor_validated_on():
    clips = corpus([*range(391, 400), 406, 413])
    folds = leave_one_speaker_out(clips)
    assert list(folds) == SPEAKERS
    for speaker, split in folds.items():
        assert sizes(split, clips) == (90, 9, 11)
        assert {speaker_of(clip) for clip in split.test} == {speaker}
        assert all(clip.endswith("_406") for clip in split.validation)


def test_too_little_data_for_a_protocol_is_named():
    with pytest.raises(AtbError, match=r"two speakers with two clips each, but found F1 \(3\)"):
        leave_one_speaker_out(["F1_1", "F1_2", "F1_3"])
    with pytest.raises(AtbError, match="add clips of M1"):
        four_folds(["F1_1", "F1_2", "F1_3", "M1_1"])
