"""The front door for recordings of any format."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.io.containers import load_container
from atb_keras.io.reading import Reading
from atb_keras.video import Video, frame_times

__all__ = ["Reading", "Source", "open_video"]

Source = str | PathLike[str] | Array | Video


def open_video(source: Source, reading: Reading | None = None) -> Video:
    """Open a file, or wrap an array of frames."""
    reading = reading or Reading()
    if isinstance(source, Video):
        video = source
    elif isinstance(source, np.ndarray):
        video = Video.from_array(source.reshape(-1, *source.shape[-2:]))
    else:
        video = load_container(Path(source))
    if reading.fps:
        video = replace(video, times=frame_times(len(video), reading.fps))
    if reading.mm_per_pixel:
        video = replace(video, mm_per_pixel=(reading.mm_per_pixel, reading.mm_per_pixel))
    return video
