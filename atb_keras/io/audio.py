"""Sound, from a video or from a file of its own, through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import av
import numpy as np

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array

AUDIO_SUFFIXES = (".wav", ".flac", ".aiff", ".aif", ".mp3", ".m4a", ".ogg", ".opus")
# Compressed sound needs some packets before the first one that it decodes rightly.
LEAD_IN_S = 0.5


@dataclass(frozen=True, eq=False)
class Sound:
    """One channel of sound. Sample `i` is heard at `start + i / rate` seconds on the video's clock."""

    samples: Array  # float32, from -1 to 1
    rate: int
    start: float = 0.0


def has_sound(path: Path) -> bool:
    """Tell whether `path` is a file with sound in it."""
    try:
        with _opened(path):
            return True
    except AtbError:
        return False


def read_sound(path: Path, start: float = 0.0, stop: float | None = None, offset: float = 0.0) -> Sound:
    """Return the sound from `start` to `stop` seconds, or to its end, with its channels averaged.

    Time 0 is the first frame of the file's video, or else its first sample. `offset` makes the sound that much
    later. Where the range reaches past the sound, it is silent.
    """
    with _opened(path) as container:
        stream = container.streams.audio[0]
        clock = (container.streams.video or [stream])[0]
        first = float((clock.start_time or 0) * (clock.time_base or 0)) + start - offset
        rate = stream.codec_context.rate
        wanted = None if stop is None else max(round((stop - start) * rate), 0)
        if first > LEAD_IN_S and stream.time_base:
            container.seek(int((first - LEAD_IN_S) / stream.time_base), stream=stream)
        pieces, begins, reached = [np.empty(0, np.float32)], None, 0
        to_float = av.AudioResampler(format="fltp")
        for frame in chain.from_iterable(map(to_float.resample, container.decode(stream))):
            if begins is None:
                begins = reached = round(((frame.time or 0) - first) * rate)
            pieces.append(frame.to_ndarray().mean(axis=0))
            reached += frame.samples
            if wanted is not None and reached >= wanted:
                break
    samples = np.zeros(max(reached, 0) if wanted is None else wanted, np.float32)
    room = samples[max(begins or 0, 0) :]
    heard = np.concatenate(pieces)[max(-(begins or 0), 0) :][: len(room)]
    room[: len(heard)] = heard
    return Sound(samples, rate, start)


@contextmanager
def _opened(path: Path) -> Iterator[av.container.InputContainer]:
    if not path.is_file():
        raise AtbError(f"{path}: no such file; give a sound file or a video with sound")
    try:
        # Through a Python file, and with no protocols, a playlist cannot lead FFmpeg to other files or the network.
        options = {"protocol_whitelist": "none"}
        with path.open("rb") as file, av.open(file, "r", options=options) as container:
            if not container.streams.audio:
                raise AtbError(f"{path}: has no sound; name the sound file with --audio")
            if container.streams.audio[0].codec_context is None:
                raise AtbError(f"{path}: its sound's codec is unknown to FFmpeg; export it again as plain WAV")
            yield container
    except av.FFmpegError as error:
        raise AtbError(f"{path}: not a sound file, or damaged; export it again as WAV") from error
