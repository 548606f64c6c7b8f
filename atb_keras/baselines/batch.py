"""Run a baseline on recordings, and write their results."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import numpy as np

from atb_keras.baselines.fisher import Fisher
from atb_keras.baselines.maeda_grid import MaedaGrid
from atb_keras.baselines.method import Method, iter_baseline
from atb_keras.errors import AtbError
from atb_keras.evaluation.splits import speaker_of
from atb_keras.io.discovery import Recording
from atb_keras.io.hdf5 import read_result
from atb_keras.io.labels import find_labels, load_labels
from atb_keras.io.sources import source_hash
from atb_keras.io.videos import open_video
from atb_keras.io.writers import WRITERS
from atb_keras.video import Video

Choice = Callable[[Recording, Video], Method]


def grid_along(line: Sequence[tuple[float, float]]) -> Choice:
    """Give every recording the Maeda grid along one line."""
    return lambda recording, video: MaedaGrid.along(np.array(line), video.size)


def grid_of_speaker(labels: Sequence[Path]) -> Choice:
    """Give each recording the Maeda grid of its speaker's first labels with landmarks. A single file serves all."""
    files = find_labels(labels)

    @cache
    def grid(speaker: str | None) -> MaedaGrid | None:
        own = (load_labels(file.path) for file in files if speaker in (None, file.speaker or speaker_of(file.clip)))
        return next((MaedaGrid.from_labels(tracks) for tracks in own if tracks.contours["upper"].counts.any()), None)

    def choose(recording: Recording, video: Video) -> Method:
        speaker = recording.speaker or speaker_of(recording.stem.name)
        if found := grid(speaker if len(files) > 1 else None):
            return found
        raise AtbError(
            f"{video.name}: no labels with landmarks for speaker {speaker}; name one such file, or use --line"
        )

    return choose


def fisher_from(labels: Sequence[Path], **settings: float) -> Choice:
    """Give every recording the Fisher method with candidates from all these labels."""
    files = find_labels(labels)
    names = [file.clip for file in files]
    method = Fisher.fit(
        {file.clip if names.count(file.clip) == 1 else str(file.path): load_labels(file.path) for file in files},
        **settings,
    )
    return lambda recording, video: method


def write_baseline(recording: Recording, choose: Choice, folder: Path) -> None:
    """Trace one recording into its result under `folder`."""
    video = open_video(recording.path, recording.reading)
    method, writer = choose(recording, video), WRITERS["h5"]
    (path,) = writer.paths(folder / recording.stem)
    if path.exists() and read_result(path, slice(0)).origin.model.get("name") != method.describe()[0]["name"]:
        raise AtbError(f"{path}: holds another method's contours; use another -o folder")
    digest = source_hash(recording.path, recording.reading)
    with writer.write(folder / recording.stem) as append:
        for block in iter_baseline(video, method):
            settings = {**block.origin.settings, "reading": asdict(recording.reading)}
            origin = replace(block.origin, speaker=recording.speaker, source_hash=digest, settings=settings)
            append(replace(block, origin=origin))
