"""The tie between a result and the video that it was made from."""

import hashlib
from pathlib import Path

from atb_keras.errors import AtbError
from atb_keras.io.hashing import file_hash
from atb_keras.io.kinds import reading_as, require_file
from atb_keras.io.series import series_files
from atb_keras.io.videos import Reading, open_video
from atb_keras.tracks import Origin
from atb_keras.video import Video


def source_hash(path: Path, reading: Reading | None = None) -> str:
    """Return the SHA-256 of a file's bytes; or, for the series in a folder, of its files' hashes in order."""
    if path.is_dir():
        files, _ = series_files(path, reading or Reading())
        return hashlib.sha256("".join(map(source_hash, files)).encode()).hexdigest()
    require_file(path)
    with reading_as(path, "readable"):
        return file_hash(path)


def open_source(origin: Origin, moved_to: Path | None = None) -> Video:
    """Open the video that tracks were made from, as it was read then. `moved_to` is a command's `--video`."""
    path = moved_to or origin.source
    if path is None:
        raise AtbError("these contours name no video; point to it with --video")
    if not path.exists():
        raise AtbError(f"{path}: the video is not there; point to it with --video")
    reading = Reading(**origin.settings.get("reading", {}))
    if origin.source_hash and source_hash(path, reading) != origin.source_hash:
        raise AtbError(f"{path}: not the video that was segmented; point to that with --video, or segment this one")
    return open_video(path, reading)
