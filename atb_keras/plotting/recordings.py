"""The video and the sound behind a result."""

from pathlib import Path

from atb_keras.errors import AtbError
from atb_keras.io.audio import has_sound
from atb_keras.io.sources import open_source
from atb_keras.tracks import Origin
from atb_keras.video import Video


def matching_video(result: Path, origin: Origin, count: int, moved_to: Path | None) -> Video:
    """Open a result's video, and check that it has the result's `count` frames."""
    if not (moved_to or origin.source):
        raise AtbError(f"{result}: names no video; point to it with --video")
    video = open_source(origin, moved_to)
    if video.size != origin.size or len(video) < count:
        found, wanted = (
            "{} frames of {} × {}".format(n, *size) for n, size in ((len(video), video.size), (count, origin.size))
        )
        raise AtbError(f"{video.name}: has {found}, but {result} has {wanted}; point to its video with --video")
    return video


def sound_file(video: Path | None, audio: Path | None) -> Path | None:
    """Return the sound file named, or else the video if it has sound."""
    return audio or (video if video and has_sound(video) else None)


def refuse_to_overwrite(output: Path, *inputs: Path | None) -> None:
    """Refuse an output that is one of the recordings that it is made from."""
    for path in inputs:
        if path and path.exists() and output.exists() and path.samefile(output):
            raise AtbError(f"{output}: is the recording itself, and is not overwritten; give -o another name")
