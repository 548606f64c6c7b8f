"""Convert contours from any format that we read to any that we write."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from atb_keras.errors import AtbError
from atb_keras.io.hdf5 import read_result
from atb_keras.io.kinds import label_kind
from atb_keras.io.labels import load_labels
from atb_keras.io.results import iter_tracks
from atb_keras.io.sources import source_hash
from atb_keras.io.videos import Reading, open_video, overridden
from atb_keras.io.writers import WRITERS
from atb_keras.tracks import Tracks
from atb_keras.video import Video


def convert(
    path: Path, stem: Path, formats: Sequence[str], reading: Reading, video: Path | None = None
) -> tuple[list[Path], dict[str, int]]:
    """Write a result (with its corrections) or a label file in each of `formats`, as `stem` with their endings.

    Return the files written, and the count of each kind of fault that was mended in reading.
    """
    writers = [WRITERS[name] for name in dict.fromkeys(formats)]
    written = [file for writer in writers for file in writer.paths(stem)]
    if any(file.exists() and file.samefile(path) for file in written):
        raise AtbError(f"{path}: converting would overwrite it; use another -o folder")
    if "h5" in formats and (result := WRITERS["h5"].paths(stem)[0]).exists() and not _is_converted(result):
        raise AtbError(f"{result}: a result of `atb segment` is not overwritten by converting; use another -o folder")
    blocks: Iterable[Tracks]
    if label_kind(path) == "h5":
        if reading != Reading():
            raise AtbError(f"{path}: a result keeps how its video was read; give those options to `atb segment`")
        blocks, faults = (block for _, block in iter_tracks(path)), {}
    else:
        tracks = _with_video(load_labels(path, video), reading, video)
        blocks, faults = [tracks], tracks.origin.settings["faults"]
    with ExitStack() as stack:
        appends = [stack.enter_context(writer.write(stem)) for writer in writers]
        for block in blocks:
            for append in appends:
                append(block)
    return written, faults


def _is_converted(result: Path) -> bool:
    return "faults" in read_result(result, slice(0)).origin.settings


def _with_video(tracks: Tracks, reading: Reading, video_path: Path | None) -> Tracks:
    """Add the times and pixel size from `reading`, and from the labels' video if they do not carry their own."""
    origin = tracks.origin
    path = video_path or origin.source
    if path and (video_path or (path.exists() and not origin.source_hash)):
        video = open_video(path, reading)
        if video.size != origin.size:
            raise AtbError(f"{path}: its frames are {video.size}, but the labels' are {origin.size}; check --video")
        times = np.concatenate([video.times, np.full(len(tracks), np.nan)])[: len(tracks)]
        origin = replace(
            origin,
            source=path,
            source_hash=source_hash(path, reading),
            settings={**origin.settings, "reading": asdict(reading)},
        )
        if np.isfinite(times).any():
            tracks = replace(tracks, times=times)
        return replace(tracks, origin=replace(origin, mm_per_pixel=video.mm_per_pixel or origin.mm_per_pixel))
    described = overridden(Video(lambda start, stop: iter(()), tracks.times, origin.size, origin.mm_per_pixel), reading)
    return replace(tracks, times=described.times, origin=replace(origin, mm_per_pixel=described.mm_per_pixel))
