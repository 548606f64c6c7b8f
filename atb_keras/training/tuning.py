"""Fine-tuning on a few corrected frames, held to the old model, and judged on frames that it never saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from atb_keras.errors import AtbError
from atb_keras.evaluation.metrics import score_frames
from atb_keras.geometry.curve import Array
from atb_keras.segmenting.model import Model
from atb_keras.segmenting.recording import segment
from atb_keras.tracks import Status
from atb_keras.training.clips import Clip

# The settings that fine-tuning starts from, in place of the network's own.
SETTINGS = {"epochs": 2, "steps": 100, "patience": 0, "learning_rate": 4e-4, "synthetic": 100}
# The share of each weight's change that is kept. The rest goes back to the old model, which knows other speakers.
KEPT_CHANGE = 0.57
# The share of the samples that are synthetic heads, which keep the network from forgetting other anatomy.
SYNTHETIC_SHARE = 0.5
HOLD_EVERY = 5


@dataclass(frozen=True)
class Verdict:
    """The mean `dist` over C1, C2 and C3 on the frames held back, in pixels."""

    frames: int
    before: float
    after: float

    def __str__(self) -> str:
        if not self.frames:
            return "Not compared with the starting model: that takes at least 3 corrected frames. Look at its results."
        figures = f"on {self.frames} held-back frames, dist went from {self.before:.2f} to {self.after:.2f} px"
        if self.after <= self.before:
            return f"Better than the starting model: {figures}."
        return f"WORSE than the starting model: {figures}. Keep using the old one, or correct more frames."


def hold_back(clips: Sequence[Clip], synthetic_frames: int) -> tuple[list[Clip], list[Clip]]:
    """Split the vouched frames into those to learn from, and every fifth that a person drew, to judge by.

    An accepted prediction is no judge, since the model that made it would always win.
    """
    total = sum(int(clip.labels.vouched.sum()) for clip in clips)
    if total < HOLD_EVERY:
        raise AtbError(f"fine-tuning needs {HOLD_EVERY} corrected or accepted frames, and found {total}; aim for 15")
    repeats = max(round(synthetic_frames * (1 / SYNTHETIC_SHARE - 1) / total), 1)
    learnt, held, seen = [], [], 0
    for clip in clips:
        vouched = clip.labels.vouched
        drawn = vouched & (clip.labels.status == Status.CORRECTED) if clip.labels.origin.model else vouched
        judged = drawn & ((seen + np.cumsum(drawn)) % HOLD_EVERY == HOLD_EVERY // 2 + 1)
        seen += int(drawn.sum())
        learnt += [replace(_only(clip, vouched & ~judged), repeats=repeats)] * bool((vouched & ~judged).any())
        held += [_only(clip, judged)] * bool(judged.any())
    return learnt, held


def held_to(old: Sequence[Array], new: Sequence[Array]) -> list[Array]:
    """Return weights between the old model's and the tuned ones."""
    return [before + KEPT_CHANGE * (after - before) for before, after in zip(old, new, strict=True)]


def judge(old: Model, new: Model, held: Sequence[Clip]) -> Verdict:
    """Segment the held-back frames with both models, as `atb segment` would, and compare."""
    if not held:
        return Verdict(0, np.nan, np.nan)
    return Verdict(sum(int(clip.labels.vouched.sum()) for clip in held), _error(old, held), _error(new, held))


def _only(clip: Clip, frames: Array) -> Clip:
    status = np.where(frames, clip.labels.status, Status.PREDICTED).astype(np.uint8)
    return replace(clip, labels=replace(clip.labels, status=status))


def _error(model: Model, held: Sequence[Clip]) -> float:
    tables = []
    for clip in held:
        try:
            predicted = segment(clip.video, model)
        except AtbError:
            return np.inf
        tables.append(score_frames(predicted, clip.labels))
    table = pd.concat(tables)
    return np.inf if table["missing"].any() else float(table[["dist_C1", "dist_C2", "dist_C3"]].mean().mean())
