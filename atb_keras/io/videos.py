"""The front door for recordings of any format."""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path

import numpy as np

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.corpora import CORPORA
from atb_keras.io.kinds import reading_as, recording_kind, require_file
from atb_keras.io.reading import Reading
from atb_keras.io.series import series_files
from atb_keras.io.stacks import array_stack, stack_video
from atb_keras.video import Video, frame_times

__all__ = ["Reading", "Source", "open_file", "open_video", "overridden"]

Source = str | PathLike[str] | Array | Video
# By module: its function, and what messages call such a file. A module is imported when its format is first met.
LOADERS = {
    "containers": ("load_container", "a video"),
    "images": ("load_image", "an image"),
    "tiff": ("load_tiff", "a TIFF file"),
    "dicom": ("load_dicom", "a DICOM image"),
    "nifti": ("load_nifti", "a NIfTI file"),
    "arrays": ("load_arrays", "a NumPy, HDF5 or MAT file"),
}


def open_video(source: Source, reading: Reading | None = None) -> Video:
    """Open a file or a folder that holds a series, or wrap an array of frames."""
    reading = reading or Reading()
    if isinstance(source, Video):
        return overridden(source, reading)
    if not isinstance(source, str | PathLike):
        array = np.asarray(source)
        if array.dtype.kind not in "buifc":
            raise AtbError(f"the array: holds {array.dtype}, not numbers; give a path or an array of frames")
        return overridden(stack_video(array_stack(array), reading), reading)
    path = Path(source)
    return _open_folder(path, reading) if path.is_dir() else overridden(open_file(path, reading), reading)


def open_file(path: Path, reading: Reading) -> Video:
    """Open one file as it describes itself. Whatever goes wrong, now or in a later read, is an `AtbError`."""
    require_file(path)
    kind = recording_kind(path) or "containers"
    function, what = LOADERS[kind]
    with reading_as(path, what):
        video: Video = getattr(import_module(f"atb_keras.io.{kind}"), function)(path, reading)

    def read(start: int, stop: int) -> Iterator[Array]:
        with reading_as(path, what):
            yield from video.read(start, stop)

    return replace(video, read=read)


def _open_folder(folder: Path, reading: Reading) -> Video:
    files, count = series_files(folder, reading)
    if len(files) == 1:
        return open_video(files[0], reading)
    if recording_kind(files[0]) == "dicom":
        from atb_keras.io.dicom import load_dicom

        video = load_dicom(folder, reading, files)
    else:
        from atb_keras.io.images import load_run

        video = load_run(folder, files, reading)
    if count > 1:
        note = f"series {reading.series} is one of {count} in its folder; --series takes only one"
        video = replace(video, notes=(*video.notes, note))
    # A series has applied --fps itself, since it knows where frames are missing.
    return overridden(video, reading, timed=bool(reading.fps))


def overridden(video: Video, reading: Reading, timed: bool = False) -> Video:
    """Lay the user's and the corpus's frame rate and pixel size over the file's."""
    fps, mm_per_pixel = reading.fps, reading.mm_per_pixel
    if reading.corpus:
        corpus = CORPORA[reading.corpus]
        if not fps and video.fps and abs(video.fps / corpus.fps - 1) > 0.01:
            note = f"the header says {video.fps:.4g} fps; the corpus's {corpus.fps:.4g} was taken"
            video = replace(video, notes=(*video.notes, note))
        fps, mm_per_pixel = fps or corpus.fps, mm_per_pixel or corpus.mm_per_pixel * (corpus.side / min(video.size))
    if fps and not timed:
        video = replace(video, times=frame_times(len(video), fps))
    if mm_per_pixel:  # a pixel's height, where the file says that pixels are not square
        video = replace(video, mm_per_pixel=(mm_per_pixel * video.aspect, mm_per_pixel))
    return video
