"""Gesture timing on movements whose speed is known."""

import numpy as np
import pandas as pd
import pytest

from atb_keras.measures import gestures
from atb_keras.measures.gestures import Gesture, Timing, gesture_tiers

DURATION, HOLD, DEPTH = 0.2, 0.1, 10


def columns(table):
    return None if table is None else {name: column.to_numpy() for name, column in table.items()}


def find_gestures(frames, gesture, timing=None, tokens=None):
    return pd.DataFrame(gestures.find_gestures(columns(frames), gesture, timing, columns(tokens)))


def dips(*starts, fps=200, noise=0.0):
    """Close by half a cosine, hold, and open again."""
    times = np.arange(0, 3, 1 / fps)

    def step(start):
        return (1 - np.cos(np.pi * np.clip((times - start) / DURATION, 0, 1))) / 2

    values = 12 - DEPTH * sum(step(start) - step(start + DURATION + HOLD) for start in starts)
    return pd.DataFrame({"time": times, "bilabial": values + np.random.default_rng(0).normal(0, noise, len(times))})


def landmarks(start, threshold=0.2):
    edge = DURATION * np.arcsin(threshold) / np.pi
    closing = start + np.array([edge, DURATION / 2, DURATION - edge])
    return [*closing, *(closing + DURATION + HOLD)]


NAMES = ["onset", "peak_closing", "target", "release", "peak_opening", "offset"]


@pytest.mark.parametrize(("fps", "threshold", "tolerance"), [(200, 0.2, 0.001), (200, 0.5, 0.001), (23.18, 0.2, 0.025)])
def test_landmarks_lie_where_the_speed_passes_the_threshold(fps, threshold, tolerance):
    found = find_gestures(dips(0.5, 1.7, fps=fps), Gesture("bilabial"), Timing(smoothing=0, threshold=threshold))
    expected = [landmarks(0.5, threshold), landmarks(1.7, threshold)]
    np.testing.assert_allclose(found[NAMES], expected, atol=tolerance)
    fastest = DEPTH * np.pi / 2 / DURATION
    np.testing.assert_allclose(
        found[["peak_closing_velocity", "peak_opening_velocity"]], [[-fastest, fastest]] * 2, rtol=0.08
    )
    assert found.extreme_value.tolist() == pytest.approx([2, 2])


def test_peaks_are_timed_like_dips():
    frames = dips(0.5).assign(tongue_tip_y=lambda table: -table.bilabial)
    dip, peak = (find_gestures(frames, Gesture.parse(text)).iloc[0] for text in ("bilabial", "tongue_tip_y:max"))
    assert peak[NAMES].tolist() == dip[NAMES].tolist()
    assert peak.extreme_value == -dip.extreme_value and peak.peak_closing_velocity > 0


def test_smoothing_keeps_noise_from_making_or_splitting_gestures():
    found = find_gestures(dips(0.5, 1.7, fps=83, noise=0.2), Gesture("bilabial"))
    np.testing.assert_allclose(found[NAMES], [landmarks(0.5), landmarks(1.7)], atol=0.03)
    assert find_gestures(dips(), Gesture("bilabial")).empty


def test_what_the_window_the_recording_or_a_gap_hides_is_empty():
    narrow = find_gestures(dips(0.5), Gesture("bilabial"), Timing(smoothing=0, window=0.2)).iloc[0]
    assert narrow[NAMES].isna().tolist() == [True, False, False, False, False, True]
    assert np.isnan(find_gestures(dips(-0.05), Gesture("bilabial")).onset[0])
    frames = dips(0.5)
    frames.loc[frames.time.between(0.85, 0.95), "bilabial"] = np.nan
    gapped = find_gestures(frames, Gesture("bilabial"))
    assert gapped[NAMES].isna().iloc[0].tolist() == [False] * 3 + [True] * 3
    assert gesture_tiers(columns(gapped), "lips")[0].labels == ("closing",)


def test_each_named_token_gets_a_row_found_or_not():
    tokens = pd.DataFrame(
        {
            "token": list("abc"),
            "phone": ["p", "p", "=n"],
            "word": "",
            "start": [0.65, 1.3, 1.9],
            "end": [0.85, 1.4, 2.0],
        }
    )
    found = find_gestures(dips(0.5, 1.7), Gesture.parse("bilabial=p"), tokens=tokens)
    assert found.token.tolist() == ["a", "b"] and found.onset.isna().tolist() == [False, True]
    assert find_gestures(dips(0.5, 1.7), Gesture.parse("bilabial==n"), tokens=tokens).token.tolist() == ["c"]
    assert find_gestures(dips(0.5, 1.7), Gesture("bilabial"), tokens=tokens).token.tolist() == ["a", "c"]
