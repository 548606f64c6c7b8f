"""What the synthetic head says, and where that puts its articulators."""

from itertools import count
from typing import NamedTuple

import numpy as np

from atb_keras.geometry.curve import Array

Interval = tuple[float, float, str]  # start and end in seconds, and the label


class Pose(NamedTuple):
    """How far each gesture has gone: 0 is at rest and 1 is complete."""

    jaw: float  # open
    lips: float  # closed
    rounding: float
    velum: float  # raised
    larynx: float  # lowered
    front: float  # the tongue's body, as in "tea"
    low: float  # as in "pot"
    back: float  # as in "two"
    tip: float  # against the alveolar ridge
    dorsum: float  # against the soft palate
    curl: float  # the tip drawn up and back


def _vowel(**gestures: float) -> dict[str, float]:
    return dict.fromkeys(Pose._fields, 0.0) | {"velum": 1.0} | gestures


# Phones by their ARPAbet names. A consonant takes the gestures that it does not name from its neighbours.
TARGETS = {
    "": _vowel(jaw=0.15, lips=0.3, velum=0),
    "aa": _vowel(jaw=1, low=1, larynx=-0.3),
    "ae": _vowel(jaw=0.9, low=0.45, front=0.3, velum=0.7),
    "ah": _vowel(jaw=0.5, low=0.25),
    "ao": _vowel(jaw=0.7, low=0.7, back=0.4, rounding=0.7, lips=0.35, larynx=0.5),
    "eh": _vowel(jaw=0.55, front=0.55),
    "iy": _vowel(jaw=0.25, front=1, rounding=-0.4, larynx=-0.4),
    "uw": _vowel(jaw=0.25, back=1, rounding=1, lips=0.45, larynx=1),
    "p": {"jaw": 0.15, "lips": 1, "velum": 1, "tip": 0, "dorsum": 0},
    "m": {"jaw": 0.2, "lips": 1, "velum": 0, "tip": 0, "dorsum": 0},
    "t": {"jaw": 0.1, "lips": 0, "velum": 1, "tip": 1, "dorsum": 0, "low": 0, "curl": 0},
    "n": {"jaw": 0.2, "lips": 0, "velum": 0, "tip": 1, "dorsum": 0, "curl": 0},
    "s": {"jaw": 0.05, "lips": 0, "velum": 1, "tip": 0.62, "dorsum": 0, "front": 0, "low": 0, "back": 0},
    "l": {"jaw": 0.45, "lips": 0, "tip": 1, "dorsum": 0, "front": 0, "low": 0.7, "back": 0.2},
    "r": {"jaw": 0.3, "rounding": 0.6, "tip": 0, "dorsum": 0, "curl": 1, "front": 0, "low": 0.5},
    "k": {"jaw": 0.3, "lips": 0, "velum": 1, "tip": 0, "dorsum": 1, "low": 0},
    "ng": {"jaw": 0.35, "velum": 0, "tip": 0, "dorsum": 1, "low": 0},
}
# The sample speaks clearly: at 2.9 mm a pixel, these gaps would otherwise look shut.
CLEAR_TARGETS = TARGETS | {
    "": TARGETS[""] | {"jaw": 0.25, "lips": 0.1},
    "uw": TARGETS["uw"] | {"lips": 0.15},
    "s": TARGETS["s"] | {"tip": 0.4},
}
VOWELS = ("aa", "ae", "ah", "ao", "eh", "iy", "uw")
SENTENCE = {"mama": "m aa m ah", "keeps": "k iy p s", "two": "t uw", "cool": "k uw l", "teapots": "t iy p aa t s"}
VOWEL_S, CONSONANT_S, PAUSE_S = 0.24, 0.15, 0.33
# A target is held between these shares of its phone.
HOLD = (0.3, 0.7)


def sample_transcript(duration: float = 96 / 23.18) -> dict[str, list[Interval]]:
    """Return the sample's `words` and `phones` up to `duration` seconds. The sentence repeats; pauses have no label."""
    tiers: dict[str, list[Interval]] = {"words": [], "phones": []}
    now = 0.0
    while now < duration:
        for word, phones in {"": "", **SENTENCE}.items():
            word_start = now
            for phone in phones.split(" "):
                length = VOWEL_S if phone in VOWELS else CONSONANT_S if phone else PAUSE_S * (2 if now else 1)
                start, now = now, round(now + length, 3)
                tiers["phones"].append((start, now, phone))
            tiers["words"].append((word_start, now, word))
    return {
        name: [(start, min(end, duration), label) for start, end, label in tier if start < duration]
        for name, tier in tiers.items()
    }


def random_phones(duration: float, rng: np.random.Generator) -> list[Interval]:
    """Return quick babble, of vowels and other phones by turns, that is under way at time 0."""
    others = [phone for phone in TARGETS if phone not in VOWELS] + ["", ""]
    phones, now = [], rng.uniform(-0.5, -0.25)
    for turn in count():
        start, now = now, now + rng.uniform(0.06, 0.16)
        phones.append((start, now, str(rng.choice(others if turn % 2 else VOWELS))))
        if start > duration:
            break
    return phones


def poses(phones: list[Interval], times: Array, rng: np.random.Generator | None = None) -> list[Pose]:
    """Return the pose at each time, easing from target to target. Without `rng`, speech is clear and fixed."""
    targets = TARGETS if rng else CLEAR_TARGETS
    tracks: list[Array] = []
    for gesture in Pose._fields:
        named = [(start, end, targets[label][gesture]) for start, end, label in phones if gesture in targets[label]]
        starts, ends, goals = np.array(named).T
        misses = rng.normal(0, 0.12, len(goals)) if rng else 0.08 * np.sin(5 * starts + len(tracks))
        goals = goals + misses * (goals < 1)
        knots = (starts[:, None] + np.outer(ends - starts, HOLD)).ravel()
        share, knot = np.modf(np.interp(times, knots, np.arange(len(knots))))
        tracks.append(np.interp(knot + smoothstep(share), np.arange(len(knots)), np.repeat(goals, 2)))
    return [Pose(*values) for values in np.transpose(tracks)]


def smoothstep(share: Array) -> Array:
    """Rise gently from 0 to 1 as `share` does."""
    share = np.clip(share, 0, 1)
    return share * share * (3 - 2 * share)
