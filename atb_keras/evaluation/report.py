"""`evaluate`: score a set of predictions against a set of labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from atb_keras.errors import AtbError
from atb_keras.evaluation.metrics import ARC_FIGURES, FIGURES, LANDMARK_FIGURES, LENGTH_FIGURES, score_frames
from atb_keras.evaluation.pairing import Pair, Source, pair_up
from atb_keras.io.corpora import CORPORA
from atb_keras.tracks import Tracks

UNKNOWN_SPEAKER = "unknown"
NAMES_SHOWN = 6


@dataclass(frozen=True, eq=False)
class Report:
    """`frames` has a row for each labelled frame: `clip`, `speaker`, `mm_per_pixel`, and what `score_frames` gives."""

    frames: pd.DataFrame
    notes: tuple[str, ...] = ()  # what a reader of the figures must know
    failures: tuple[str, ...] = ()  # files that could not be read or paired

    @property
    def missing(self) -> int:
        """The number of labelled frames without a whole prediction."""
        return int(self.frames["missing"].sum())

    def figures(self, units: str = "px") -> pd.DataFrame:
        """Return each frame's figures, in `px` or `mm`. Those that are defined for no frame are left out."""
        table = self.frames[list(FIGURES)].dropna(axis="columns", how="all")
        if units == "px":
            return table
        if units != "mm":
            raise AtbError(f"there are no units {units!r}; choose px or mm")
        if self.frames["mm_per_pixel"][~self.frames["missing"]].isna().any():
            raise AtbError("the size of a pixel is not known for every clip; give mm_per_pixel")
        return table.filter(LENGTH_FIGURES).mul(self.frames["mm_per_pixel"], axis="index")

    def summary(self, units: str = "px") -> pd.DataFrame:
        """Return each figure's `mean`, `std` and `count` over all frames."""
        figures = self.figures(units)
        return pd.DataFrame({"mean": figures.mean(), "std": figures.std(), "count": figures.count()})

    def by_speaker(self, units: str = "px") -> pd.DataFrame:
        """Return a row for each speaker, with each figure's `mean` and `std`."""
        return self.figures(units).groupby(self.frames["speaker"]).agg(["mean", "std"])

    def as_json(self) -> dict[str, float]:
        """Return the counts of frames, and the mean in pixels of each figure of the arcs and landmarks."""
        means = self.figures().filter(ARC_FIGURES + LANDMARK_FIGURES).mean()
        return {"frames": len(self.frames), "missing": self.missing} | means.round(3).to_dict()

    def __str__(self) -> str:
        lines = [
            f"{len(self.frames):,} labelled frames of {self.frames['clip'].nunique()} clip(s), {self.missing:,} missing"
        ]
        if self.missing < len(self.frames):
            known = self.frames["mm_per_pixel"][~self.frames["missing"]].notna().all()
            units = ("px", "mm") if known else ("px",)
            overall = pd.DataFrame({unit: _spreads(self.summary(unit)) for unit in units}, self.summary().index)
            overall["frames"] = self.summary()["count"]
            lines += ["", "Overall, mean ± deviation (accuracy in %)", overall.fillna("").to_string()]
            for unit in units if self.frames["speaker"].nunique() > 1 else ():
                speakers = _spreads(self.by_speaker(unit).stack(level=0)).unstack(level=0, sort=False)
                lines += ["", f"By speaker, {unit}", speakers.rename_axis(columns=None).to_string(line_width=140)]
        return "\n".join(lines)


def evaluate(
    predictions: Source,
    labels: Source,
    *,
    include: Sequence[str] = (),
    mm_per_pixel: float | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Report:
    """Score `predictions` against `labels`. Each is a folder, a file or `Tracks`.

    `include` holds globs for the names of the clips to score. A file that cannot be read is named in the report's
    `failures`, and the other clips are still scored.
    """
    pairs = pair_up(predictions, labels, include)
    tables: dict[bool, list[pd.DataFrame]] = {True: [], False: []}  # by whether anyone vouches for the labels
    failures: list[str] = []
    for done, pair in enumerate(pairs):
        progress(done / len(pairs))
        try:
            truth = pair.read_labels()
        except AtbError as error:
            failures.append(str(error))
            continue
        if truth.vouched.any() or not tables[True]:
            tables[bool(truth.vouched.any())].append(_score_clip(pair, truth, mm_per_pixel, failures))
    frames = pd.concat(tables[True] or tables[False] or [pd.DataFrame()], ignore_index=True)
    if frames.empty:
        raise AtbError(failures[0] if failures else f"{labels}: no frame has all three contours; give labels that do")
    notes = _notes(frames)
    if not tables[True]:
        notes.append("Nobody has accepted or corrected these labels: the figures compare two predictions.")
    return Report(frames.drop(columns="other_length"), tuple(notes), tuple(failures))


def _score_clip(pair: Pair, truth: Tracks, mm_per_pixel: float | None, failures: list[str]) -> pd.DataFrame:
    try:
        predicted = pair.read_prediction(truth)
    except AtbError as error:
        predicted = None
        failures.append(str(error))
    origins = [truth.origin, predicted.origin] if predicted else [truth.origin]
    speaker = next((origin.speaker for origin in origins if origin.speaker), None)
    spacings = [np.sqrt(np.prod(origin.mm_per_pixel)) for origin in origins if origin.mm_per_pixel]
    spacings += [c.mm_per_pixel for c in CORPORA.values() if c.speaker(pair.clip) and truth.origin.size[0] == c.side]
    model = predicted.origin.model if predicted else {}
    facts = {
        "clip": pair.clip,
        "speaker": speaker or UNKNOWN_SPEAKER,
        "mm_per_pixel": mm_per_pixel or next(iter(spacings), np.nan),
        "seen_clip": pair.clip in model.get("clips", ()),
        "seen_speaker": speaker in model.get("speakers", ()),
        "other_length": bool(predicted and len(predicted) != len(truth)),
    }
    table = score_frames(predicted, truth)
    return pd.concat([pd.DataFrame(facts, table.index), table], axis="columns")


def _notes(frames: pd.DataFrame) -> list[str]:
    sentences = {
        ("seen_clip", "clip"): "The model was trained on {} of the clips scored ({}), so the figures flatter it.",
        ("seen_speaker", "speaker"): "The model was trained on {} of the speakers scored ({}); new ones score worse.",
        ("missing", "clip"): "Predictions are missing or incomplete in {} clip(s): {}.",
        ("other_length", "clip"): "Labels and predictions differ in length in {} clip(s), paired from frame 0: {}.",
    }
    notes = []
    for (flag, column), sentence in sentences.items():
        if names := list(frames.loc[frames[flag], column].unique()):
            notes.append(
                sentence.format(len(names), ", ".join(names[:NAMES_SHOWN] + ["..."] * (len(names) > NAMES_SHOWN)))
            )
    return notes


def _spreads(table: pd.DataFrame) -> pd.Series:
    """Return each row's `mean` and `std` as one text."""
    texts = [f"{mean:.2f} ± {std:.2f}" for mean, std in zip(table["mean"], table["std"], strict=True)]
    return pd.Series([text.removesuffix(" ± nan").replace("nan", "") for text in texts], table.index)
