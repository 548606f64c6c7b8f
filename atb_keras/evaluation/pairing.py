"""Find the prediction that goes with each file of labels, and read the two."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path

from atb_keras.errors import AtbError
from atb_keras.io.hdf5 import read_result
from atb_keras.io.kinds import folded, stem_of
from atb_keras.io.labels import LabelFile, find_labels, label_files, load_labels
from atb_keras.tracks import Tracks

Source = str | PathLike[str] | Tracks
OUR_KINDS = ("h5", "csv")


@dataclass(frozen=True)
class Pair:
    """One clip's labels, and the predictions that fit its name equally well: one, if all is in order."""

    clip: str
    labels: LabelFile | Tracks
    predictions: Sequence[LabelFile | Tracks]

    def read_labels(self) -> Tracks:
        """Return the labels, with a person's corrections if they are a result."""
        if isinstance(self.labels, Tracks):
            return self.labels
        # The predictions' video tells the size of the frames to labels that come without one.
        videos = (file.video for file in (self.labels, *self.predictions) if isinstance(file, LabelFile))
        truth = load_labels(self.labels.path, next(filter(None, videos), None))
        return replace(truth, origin=replace(truth.origin, speaker=self.labels.speaker or truth.origin.speaker))

    def read_prediction(self, truth: Tracks) -> Tracks | None:
        """Return the prediction as the model made it: with corrections, it would be scored against itself."""
        if len(self.predictions) > 1:
            paths = " and ".join(str(file.path) for file in self.predictions if isinstance(file, LabelFile))
            raise AtbError(f"{self.clip}: {paths} both predict it; name the folder of one")
        if not self.predictions:
            return None
        found = self.predictions[0]
        if isinstance(found, LabelFile) and found.kind != "h5":
            return load_labels(found.path)  # its size may be a guess
        predicted = found if isinstance(found, Tracks) else read_result(found.path)
        if predicted.origin.size != truth.origin.size and (truth.origin.source or isinstance(self.labels, Tracks)):
            raise AtbError(
                "{}: predicted on frames of {} × {}, but labelled on {} × {}; segment the labelled video".format(
                    self.clip, *predicted.origin.size, *truth.origin.size
                )
            )
        return predicted


def pair_up(predictions: Source, labels: Source, include: Sequence[str] = ()) -> list[Pair]:
    """Return a pair for each labelled clip that fits one of the globs `include`, or for all.

    One prediction goes with one file of labels whatever their names, and picks its own clip from a folder of labels.
    """
    truths: Sequence[LabelFile | Tracks] = [labels] if isinstance(labels, Tracks) else find_labels([Path(labels)])
    guesses = [predictions] if isinstance(predictions, Tracks) else label_files([Path(predictions)])
    if _single(predictions) and _single(labels):
        return [Pair(_name(truths[0]), truths[0], guesses)]

    by_name: dict[str, list[LabelFile | Tracks]] = {}
    for guess in guesses:
        by_name.setdefault(folded(_name(guess)), []).append(guess)
    names = [folded(_name(truth)) for truth in truths]
    uses = Counter(names)
    pairs = [
        Pair(_name(truth), truth, _best(by_name.get(name, []), truth, uses[name] > 1))
        for name, truth in zip(names, truths, strict=True)
        if not include or any(fnmatchcase(name, folded(glob)) for glob in include)
    ]
    if not pairs:
        raise AtbError(f"{labels}: no labelled clip's name fits {', '.join(include)}; check --include")
    if not any(pair.predictions for pair in pairs):
        raise AtbError(
            f"{predictions}: predicts no clip that {labels} labels, such as {pairs[0].clip}; check the names"
        )
    return [pair for pair in pairs if pair.predictions or not _single(predictions)]


def _single(source: Source) -> bool:
    return isinstance(source, Tracks) or not Path(source).is_dir()


def _name(item: LabelFile | Tracks) -> str:
    if isinstance(item, LabelFile):
        return item.clip
    return stem_of(item.origin.source) if item.origin.source else "the array"


def _best(
    guesses: Sequence[LabelFile | Tracks], truth: LabelFile | Tracks, name_shared: bool
) -> Sequence[LabelFile | Tracks]:
    """Keep the files whose subfolders are most like the labels', and of those a result before its exports."""
    if isinstance(truth, LabelFile) and truth.kind != "h5":
        guesses = [guess for guess in guesses if isinstance(guess, Tracks) or not guess.path.samefile(truth.path)]
    folders = set(truth.stem.parent.parts) if isinstance(truth, LabelFile) else set()

    def merit(guess: LabelFile | Tracks) -> tuple[int, ...]:
        if isinstance(guess, Tracks):
            return ()
        return len(folders & set(guess.stem.parent.parts)), *(guess.kind == kind for kind in OUR_KINDS)

    # Where each speaker's folder has a `take1`, another speaker's is no prediction for this one's.
    if folders and isinstance(truth, LabelFile) and (name_shared or not truth.speaker):
        guesses = [g for g in guesses if isinstance(g, Tracks) or merit(g)[0] or not g.stem.parent.parts]
    return [guess for guess in guesses if merit(guess) == max(map(merit, guesses))]
