"""The studies' clips. Those that come with masks alone get model-labelled landmarks."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from atb_keras import AtbError, Tracks, Video, load_tracks, open_video
from atb_keras.io.hdf5 import SUFFIX, save_result
from atb_keras.io.labels import check_fit, find_labels, load_labels
from atb_keras.io.sources import source_hash
from atb_keras.segmenting.marking import with_landmarks
from atb_keras.segmenting.model import load_model

DRAWN, MASKS = "drawn", "masks"


class Dataset:
    """Labels are completed when first asked for, and kept under `work` in a form that `train` reads."""

    def __init__(self, folders: Sequence[Path], work: Path) -> None:
        self.files = {file.clip: file for file in find_labels(folders)}
        self.clips = sorted(self.files)
        self.guide = load_model()
        self._folder = work / f"labels-{self.guide.digest}"
        self._paths: dict[str, Path] = {}
        self._videos: dict[str, Path] = {}
        for file in self.files.values():
            if file.video is None:
                raise AtbError(f"{file.path}: there is no video for these labels; lay them out as data/README.md says")
            self._videos[file.clip] = file.video

    def video(self, clip: str) -> Video:
        """Open a clip's recording."""
        return open_video(self._videos[clip])

    def labels(self, clip: str) -> Tracks:
        """Return a clip's contours and landmarks."""
        return load_tracks(self.paths([clip])[0])

    def kind(self, clip: str) -> str:
        """Say whether a clip's contours and landmarks were drawn, or come from masks."""
        return MASKS if "masks" in self.files[clip].kind else DRAWN

    def paths(self, clips: Iterable[str]) -> list[Path]:
        """Return the files of these clips' completed labels."""
        clips = list(clips)
        for clip in set(clips) - set(self._paths):
            path = self._folder / source_hash(self.files[clip].path)[:16] / f"{clip}{SUFFIX}"
            if not path.exists():
                save_result(self._completed(clip), path)
            self._paths[clip] = path
        return [self._paths[clip] for clip in clips]

    def _completed(self, clip: str) -> Tracks:
        file, video = self.files[clip], self.video(clip)
        labels = load_labels(file.path, file.video)
        check_fit(file.path, labels, video)
        origin = replace(labels.origin, source=file.video, speaker=file.speaker)
        return replace(with_landmarks(labels, video), origin=origin)
