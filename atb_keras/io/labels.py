"""The front door for contours of any format."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module
from os import PathLike
from pathlib import Path

from atb_keras.errors import AtbError
from atb_keras.io.corpora import CORPORA
from atb_keras.io.drawn import to_tracks
from atb_keras.io.hdf5 import read_result
from atb_keras.io.kinds import (
    ENDINGS,
    folded,
    is_our_export,
    label_kind,
    reading_as,
    recording_kind,
    require_file,
    stem_of,
    visible_files,
    with_ending,
)
from atb_keras.io.results import load_tracks
from atb_keras.io.sources import source_hash
from atb_keras.io.videos import open_video
from atb_keras.tracks import Tracks
from atb_keras.video import Video

# Module and function by format. Where a clip has labels twice, the format listed first wins.
READERS = {
    "spire": ("spire", "read_spire"),
    "imagej": ("imagej", "read_rois"),
    "spire-masks": ("spire", "read_spire"),
    "masks": ("mask_stacks", "read_stack"),
    "trackdata": ("trackdata", "read_trackdata"),
    "csv": ("csv_labels", "read_tables"),
}
FORMATS = "a result, SPIRE or trackdata MAT file, ImageJ ROI set, .masks.tif stack or .contours.csv table"


@dataclass(frozen=True)
class LabelFile:
    """One clip's labels."""

    path: Path
    clip: str  # `F1_342` for Masks/F1/342.mat
    speaker: str | None
    video: Path | None
    kind: str  # a name in `writers.WRITERS`
    stem: Path  # `clip`, with the subfolders that lead to it from the folder searched
    duplicates: tuple[Path, ...] = ()  # other labels of the same clip, which were left out


def load_labels(path: str | PathLike[str], video: Path | None = None) -> Tracks:
    """Read a result or a label file. What was mended on the way is counted in `origin.settings["faults"]`.

    A file that does not give the frames' size takes it from `video`, or from a video of its name beside it.
    """
    path = Path(path)
    kind = _kind(path)
    if kind == "h5":
        return load_tracks(path)
    video = video or _video(path, _entries(path.parent))

    def video_size() -> tuple[int, int] | None:
        try:
            return open_video(video).size if video else None
        except AtbError:
            return None  # the labels are still good, and whatever needs the video will say what is wrong with it

    module, function = READERS[kind]
    with reading_as(path, "a file of contours"):
        drawn = getattr(import_module(f"atb_keras.io.{module}"), function)(path)
        tracks = to_tracks(path, drawn, video_size)
    origin = tracks.origin
    if video and not (origin.source and origin.source.exists()):
        origin = replace(origin, source=video)
    return replace(tracks, origin=replace(origin, speaker=origin.speaker or _speaker(clip_name(path))))


def label_files(paths: Iterable[Path]) -> list[LabelFile]:
    """Return every label file and result that is named, or that lies under a folder named."""
    found: dict[Path, LabelFile] = {}
    for path in map(Path, paths):
        if path.is_dir():
            inside = [label for files in visible_files(path) for label in _labels_among(files, path)]
            if not inside:
                raise AtbError(f"{path}: holds no contours; give a folder with {FORMATS}")
        else:
            inside = [_describe(path, _kind(path), _entries(path.parent), path.parent)]
        found |= {label.path.resolve(): label for label in inside}
    return list(found.values())


def find_labels(paths: Iterable[Path]) -> list[LabelFile]:
    """Return one label file for each clip. Drawn contours win over masks, and both over results and their exports."""
    clips: dict[object, list[LabelFile]] = {}
    for label in label_files(paths):
        # Only a name that holds its speaker tells one clip from every other: two people may both have a `take1`.
        place = (label.video or label.path.parent).resolve()
        clips.setdefault(label.clip if _speaker(label.clip) else (place, label.clip), []).append(label)
    groups = (copies for namesakes in clips.values() for copies in _by_recording(namesakes))
    ranked = (sorted(copies, key=_rank) if len(copies) > 1 else copies for copies in groups)
    return [
        replace(
            best,
            video=best.video or next((other.video for other in others if other.video), None),
            duplicates=tuple(other.path for other in others),
        )
        for best, *others in ranked
    ]


def _by_recording(namesakes: list[LabelFile]) -> list[list[LabelFile]]:
    """Part labels of one name whose videos differ, as F1's `take1` on two days. Those without join the first."""
    videos = list(dict.fromkeys(label.video.resolve() for label in namesakes if label.video))
    if len(videos) < 2:
        return [namesakes]
    contents: dict[Path, object] = {video: video for video in videos}
    for video in videos:
        with suppress(AtbError):
            contents[video] = source_hash(video)
    groups: dict[object, list[LabelFile]] = {}
    for label in namesakes:
        groups.setdefault(contents[label.video.resolve() if label.video else videos[0]], []).append(label)
    return list(groups.values())


def without_copies(labels: Iterable[LabelFile]) -> list[LabelFile]:
    """Return each file once, and leave out our own exports where their result is among `labels` too."""
    unique = {label.path.resolve(): label for label in labels}
    results = {(path.parent, label.clip) for path, label in unique.items() if label.kind == "h5"}
    return [label for path, label in unique.items() if (path.parent, label.clip) not in results or _rank(label)[0] < 2]


def clip_name(path: Path) -> str:
    """Return the name of the recording that a label file belongs to."""
    ending = next((ending for ending in ENDINGS.values() if path.name.lower().endswith(ending)), path.suffix)
    stem = path.name[: len(path.name) - len(ending)]
    folder = path.absolute().parent
    in_spire_layout = stem.isdigit() and (folder.parent.name.lower() == "masks" or _speaker(folder.name) == folder.name)
    return f"{folder.name}_{stem}" if in_spire_layout else stem


def _kind(path: Path) -> str:
    require_file(path)
    kind = label_kind(path) or {".csv": "csv", ".tif": "masks", ".tiff": "masks"}.get(path.suffix.lower())
    if kind is None:
        raise AtbError(f"{path}: holds no contours, or is damaged; give {FORMATS}")
    return kind


def _labels_among(files: list[Path], root: Path) -> list[LabelFile]:
    kinds = {file: kind for file in files if (kind := label_kind(file))}
    beside = _entries(files[0].parent) if kinds else {}
    return [_describe(file, kind, beside, root) for file, kind in kinds.items()]


def _describe(path: Path, kind: str, beside: dict[str, list[str]], root: Path) -> LabelFile:
    clip = clip_name(path)
    speaker, video = _speaker(clip), _video(path, beside)
    if kind == "h5":
        with suppress(AtbError):  # a damaged result is listed, and fails on its own when it is loaded
            origin = read_result(path, slice(0)).origin
            speaker = origin.speaker or speaker
            video = origin.source if origin.source and origin.source.exists() else video
    elif video is None and (result := with_ending(path.with_name(clip), ENDINGS["h5"])).exists():
        made_from = _describe(result, "h5", beside, root)
        speaker, video = made_from.speaker, made_from.video
    return LabelFile(path, clip, speaker, video, kind, path.parent.relative_to(root) / clip)


def _entries(folder: Path) -> dict[str, list[str]]:
    """Return the names in `folder`, by their lower-case beginning up to the first dot."""
    entries: dict[str, list[str]] = {}
    for name in os.listdir(folder) if folder.is_dir() else ():  # noqa: PTH208
        entries.setdefault(folded(name.partition(".")[0]), []).append(name)
    return entries


def _video(path: Path, beside: dict[str, list[str]]) -> Path | None:
    """Return the recording of a label file's name that lies beside it, or in SPIRE's `Videos/<speaker>/`."""
    clip, folder = folded(clip_name(path)), path.absolute().parent
    places = {path.parent: beside}
    if folder.parent.name.lower() == "masks":
        videos = folder.parent.with_name("Videos") / folder.name
        places[videos] = _entries(videos)
    for place, entries in places.items():
        for found in (place / name for name in sorted(entries.get(clip.partition(".")[0], ()))):
            named = clip in (folded(found.name), folded(stem_of(found)))
            if named and (found.is_dir() or (recording_kind(found) and not label_kind(found))):
                return found
    return None


def _speaker(clip: str) -> str | None:
    return next(filter(None, (corpus.speaker(clip) for corpus in CORPORA.values())), None)


def _rank(label: LabelFile) -> tuple[int, int]:
    """Put what people made first, then a result, then our own copies of a result."""
    if label.kind == "h5":
        return 1, 0
    return 2 if label.kind == "csv" or is_our_export(label.path) else 0, list(READERS).index(label.kind)


def check_fit(path: Path, labels: Tracks, video: Video) -> None:
    """Refuse the labels read from `path` unless they have the video's number and size of frames."""
    if len(video) != len(labels):
        raise AtbError(f"{path}: labels {len(labels)} frames, but {video.name} has {len(video)}; pair them rightly")
    if labels.origin.size != video.size:
        theirs, its = (" × ".join(map(str, size)) for size in (labels.origin.size, video.size))
        raise AtbError(f"{path}: is for frames of {theirs}, but {video.name} has {its}; pair them rightly")
