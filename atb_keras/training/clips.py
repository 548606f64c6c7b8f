"""Find the labelled recordings, check them, and say what was found, all before training starts."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from atb_keras.errors import AtbError
from atb_keras.evaluation.splits import TEST_CLIPS, Split, fixed_split
from atb_keras.geometry.masks import fill
from atb_keras.geometry.view import VIEW_SIZE
from atb_keras.io.kinds import is_our_export
from atb_keras.io.labels import LabelFile, check_fit, find_labels, load_labels
from atb_keras.io.results import load_status
from atb_keras.io.sources import open_source
from atb_keras.phantom import synthesize
from atb_keras.segmenting.framing import warp
from atb_keras.tracks import VOUCHED, Status, Tracks
from atb_keras.video import Video

# Drawn contours are finer than masks and come with landmarks, so `compact` sees such clips this often an epoch.
CONTOUR_REPEATS = 3
SYNTHETIC_FRAMES = 4
# Labels are moved in time if the jaw and tongue fit the image this much better a few frames earlier or later.
LAG_EVIDENCE = 1.05
LONGEST_LAG = 3
LAG_FRAMES = (30, 200)


@dataclass(frozen=True, eq=False)
class Clip:
    """A recording with one row of labels for each of its frames."""

    name: str
    speaker: str | None
    video: Video
    labels: Tracks
    repeats: int = 1


def gather(
    paths: Sequence[Path], split: Split | None, exclude: Sequence[str], report: Callable[[str], None], everything: bool
) -> tuple[list[Clip], list[Clip]]:
    """Return the training and the validation clips under `paths`, and report on them in one summary.

    Without a `split`, some clips are set aside, unless `everything` asks for all of them as training clips.
    """
    listed = find_labels(paths)
    found = [file for file in listed if file.kind != "h5" or np.isin(load_status(file.path), VOUCHED).any()]
    if not found:
        raise AtbError(f"{listed[0].path}: no frame is labelled, accepted or corrected; vouch for some in `atb review`")
    files = [file for file in found if not any(fnmatchcase(file.clip, pattern) for pattern in exclude)]
    names = [file.clip for file in files]
    split = split or (Split(tuple(names), (), ()) if everything else _default_split(names))
    if unknown := sorted({*split.train, *split.validation} - set(names)):
        raise AtbError(f"the split names clips that were not found: {', '.join(unknown)}")
    if shared := sorted(set(split.train) & {*split.validation, *split.test}):
        raise AtbError(f"the split both trains on and holds back {', '.join(shared)}; give each clip one role")
    if not split.train:
        raise AtbError(f"{', '.join(map(str, paths))}: no labelled clip is left to train on")

    faults = Counter({"clips labelled twice, counted once": sum(map(_labelled_twice, files))})
    training, validation = (
        [_load(file, faults) for file in files if file.clip in role] for role in (split.train, split.validation)
    )
    report(f"Found {len(found)} labelled clips")
    for role, clips in (("training", training), ("validation", validation)):
        frames = sum(clip.labels.vouched.sum() for clip in clips)
        marked = sum(np.isfinite(clip.labels.landmarks[clip.labels.vouched]).any(axis=(1, 2)).sum() for clip in clips)
        speakers = len({clip.speaker for clip in clips})
        if clips:
            report(
                f"  {role}: {len(clips)} clip(s), {speakers} speaker(s), {frames:,} frames, {marked:,} with landmarks"
            )
    left_out = {
        "results that nobody reviewed": len(listed) - len(found),
        "excluded clips": len(found) - len(files),
        "test clips left out": len(set(split.test) & set(names)),
    }
    for fault, count in (left_out | faults).items():
        if count:
            report(f"  {fault}: {count}")
    return training, validation


def synthetic_clips(count: int) -> Iterator[Clip]:
    """Yield a few frames each of random synthetic heads in random scanners."""
    for seed in range(count):
        yield Clip(f"synthetic_{seed}", None, *synthesize(frames=SYNTHETIC_FRAMES, seed=seed))


def _labelled_twice(file: LabelFile) -> bool:
    return not all(map(is_our_export, file.duplicates))


def _default_split(names: list[str]) -> Split:
    """Keep to the project's split of USC-TIMIT. Other data gives every tenth clip to validation."""
    split = fixed_split(names)
    if not split.train:
        split = Split(tuple(name for name in names if name not in TEST_CLIPS) or tuple(names), (), ())
    if split.validation or len(split.train) < 2:
        return split
    validation = split.train[::-10]
    return Split(tuple(name for name in split.train if name not in validation), validation, split.test)


def _load(file: LabelFile, faults: Counter[str]) -> Clip:
    labels = load_labels(file.path, file.video)
    if file.video is None:
        raise AtbError(f"{file.path}: there is no video for these labels; put {file.clip}'s video beside them")
    video = open_source(labels.origin, file.video)
    check_fit(file.path, labels, video)
    if not labels.vouched.any():
        raise AtbError(f"{file.path}: no frame has all three contours; leave it out with --exclude {file.clip}")
    faults.update(labels.origin.settings.get("faults", {}))
    if lag := label_lag(video, labels):
        faults[f"labels moved {lag:+} frames to fit the video, in {file.clip}"] += int(labels.vouched.sum())
        source = np.arange(len(labels)) - lag
        moved = labels.take(np.clip(source, 0, len(labels) - 1))
        status = np.where((source >= 0) & (source < len(labels)), moved.status, Status.UNUSABLE).astype(np.uint8)
        labels = replace(moved, status=status, times=labels.times)
    return Clip(file.clip, file.speaker, video, labels, CONTOUR_REPEATS if np.isfinite(labels.landmarks).any() else 1)


def label_lag(video: Video, labels: Tracks) -> int:
    """Return how many frames later the video shows what the labels show; 0 unless the evidence is clear."""
    labels = labels.take(slice(LAG_FRAMES[1]))
    vouched = np.flatnonzero(labels.vouched)
    # Corrections are drawn on the very frame that they belong to.
    if len(vouched) < LAG_FRAMES[0] or labels.origin.model:
        return 0
    view = labels.views[vouched[0]].astype(float)
    frames = warp(video.frames(0, len(labels)), view)
    jaws = labels.contours["C2"].transformed(view)
    masks = np.array([fill(jaws[frame], (VIEW_SIZE, VIEW_SIZE)) for frame in vouched.tolist()], np.float32)
    masks, frames = masks - masks.mean(axis=0), frames - frames.mean(axis=0)
    lags = range(-LONGEST_LAG, LONGEST_LAG + 1)
    fit = {lag: float(np.vdot(masks, frames[np.clip(vouched + lag, 0, len(frames) - 1)])) for lag in lags}
    best = max(fit, key=fit.__getitem__)
    return best if fit[best] > LAG_EVIDENCE * abs(fit[0]) else 0
