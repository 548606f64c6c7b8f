"""Which USC-TIMIT clips are trained, tuned and tested on. A clip is named `<speaker>_<sentence>`, as in `F1_359`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from atb_keras.errors import AtbError

# The project's own split. Test clips are never trained or tuned on.
TEST_CLIPS = ("F1_359", "F2_359", "F3_359", "M1_358", "M2_359", "M3_359", "M4_401")
VALIDATION_SENTENCE = "406"
VALIDATION_CLIPS = ("F1_360", "F2_360", "M1_398", "M5_007")


@dataclass(frozen=True)
class Split:
    """Three sets of clip names that share none."""

    train: tuple[str, ...]
    validation: tuple[str, ...]
    test: tuple[str, ...]


def speaker_of(clip: str) -> str:
    """Return what stands before the first underscore of a clip's name."""
    return clip.partition("_")[0]


def sentence_of(clip: str) -> str:
    """Return what stands after the last underscore of a clip's name."""
    return clip.rpartition("_")[2]


def is_validation(clip: str) -> bool:
    """Say whether the project's own split validates on this clip."""
    return clip in VALIDATION_CLIPS or sentence_of(clip) == VALIDATION_SENTENCE


def fixed_split(clips: Iterable[str], unseen: Iterable[str] = ()) -> Split:
    """Return the project's own split. Every clip of the `unseen` speakers joins the test set."""
    names, left_out = sorted(set(clips)), set(unseen)
    test = [clip for clip in names if clip in TEST_CLIPS or speaker_of(clip) in left_out]
    validation = [clip for clip in names if is_validation(clip) and clip not in test]
    return _split(names, validation, test)


def four_folds(clips: Iterable[str]) -> dict[int, Split]:
    """Return folds 1 to 4 of the regional-loss paper (section 4.1), each with a permutation seeded by its number.

    The last of each speaker's permuted clips is tested, the one before it validates, and the rest are trained on.
    """
    speakers = _by_speaker(clips)
    if short := [speaker for speaker, own in speakers.items() if len(own) < 3]:
        raise AtbError(f"the four folds need three clips a speaker; add clips of {', '.join(short)}, or leave them out")
    if not speakers:
        raise AtbError("the four folds need three clips a speaker, and there are none; name a folder of labelled clips")
    folds = {}
    for fold in range(1, 5):
        generator = np.random.default_rng(fold)
        orders = [[own[index] for index in generator.permutation(len(own))] for own in speakers.values()]
        folds[fold] = _split(_all(speakers), [order[-2] for order in orders], [order[-1] for order in orders])
    return folds


def leave_one_speaker_out(clips: Iterable[str]) -> dict[str, Split]:
    """Return a fold for each speaker, who is its test set (section 4 of the 3D-CNN paper).

    Each other speaker with more than one clip gives one to validation: sentence 406, or else their last.
    """
    speakers = _by_speaker(clips)
    held = {
        speaker: max(own, key=lambda clip: (sentence_of(clip) == VALIDATION_SENTENCE, clip))
        for speaker, own in speakers.items()
        if len(own) > 1
    }
    if len(held) < 2:
        found = ", ".join(f"{speaker} ({len(own)})" for speaker, own in speakers.items()) or "none"
        raise AtbError(
            f"leaving one speaker out needs two speakers with two clips each, but found {found}; "
            "add clips named <speaker>_<sentence>"
        )
    return {
        speaker: _split(_all(speakers), [clip for other, clip in held.items() if other != speaker], own)
        for speaker, own in speakers.items()
    }


def _by_speaker(clips: Iterable[str]) -> dict[str, list[str]]:
    speakers: dict[str, list[str]] = {}
    for clip in sorted(set(clips)):
        speakers.setdefault(speaker_of(clip), []).append(clip)
    return speakers


def _all(speakers: Mapping[str, list[str]]) -> list[str]:
    return [clip for own in speakers.values() for clip in own]


def _split(clips: list[str], validation: list[str], test: list[str]) -> Split:
    held = {*validation, *test}
    return Split(tuple(clip for clip in clips if clip not in held), tuple(validation), tuple(test))
