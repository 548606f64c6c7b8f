from dataclasses import replace

import numpy as np
import pytest

from atb_keras.io.corrections import Corrections
from atb_keras.io.hdf5 import read_result, save_result
from atb_keras.review.suggestions import suggest_frames
from atb_keras.tracks import Status

POSES = np.array([12, 35, 52])


@pytest.fixture
def three_poses(result):
    """600 frames: three poses, each held for 200. Confidence is lowest all through the first."""
    held = read_result(result).take(np.repeat(POSES, 200))
    confidence = np.repeat([0.2, 0.9, 0.9], 200).astype(np.float32)
    confidence[[77, 333, 555]] = [0.1, 0.45, 0.45]
    save_result(replace(held, confidence=confidence), result)
    return result


def test_each_pose_is_suggested_once_at_its_most_doubtful(three_poses):
    first, *others = suggest_frames(three_poses, 3)
    assert (first, sorted(others)) == (77, [333, 555])


def test_frames_like_one_already_reviewed_come_last(three_poses):
    tracks = read_result(three_poses, slice(1))
    Corrections.of(three_poses, tracks.origin).save(0, replace(tracks, status=np.array([Status.ACCEPTED])))
    suggested = suggest_frames(three_poses)
    assert sorted(suggested[:2]) == [333, 555]
    assert len(set(suggested) - {0}) == 15


def test_where_the_model_found_nothing_suggestions_are_spread_in_time(result):
    save_result(read_result(result).take(np.full(90, 70)), result)
    assert np.diff(sorted(suggest_frames(result, 4))).min() > 15


@pytest.mark.parametrize(("status", "expected"), [(Status.PREDICTED, [0]), (Status.ACCEPTED, [])])
def test_a_still(result, status, expected):
    save_result(replace(read_result(result, slice(1)), status=np.array([status], np.uint8)), result)
    assert suggest_frames(result) == expected
