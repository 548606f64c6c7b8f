"""Video containers (AVI, MP4 and the like), through PyAV."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import av
import numpy as np

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.video import Video


def load_container(path: Path) -> Video:
    """Open a video file. Frames are counted and timed from its packets, since headers can be wrong."""
    try:
        with av.open(str(path)) as container:
            stream = container.streams.video[0]
            stamps = np.sort([packet.pts for packet in container.demux(stream) if packet.size])
            times = (stamps - stamps[0]) * float(stream.time_base or 0)
            size = (stream.width, stream.height)
    except (av.FFmpegError, IndexError) as error:
        raise AtbError(f"{path}: not a video, or damaged; copy or export it again") from error

    def read(start: int, stop: int) -> Iterator[Array]:
        with av.open(str(path)) as container:
            for frame in islice(container.decode(video=0), start, stop):
                yield frame.to_ndarray(format="gray")

    return Video(read, times, size, path=path)
