"""Video containers (AVI, MP4 and the like), through PyAV."""

from collections.abc import Callable, Iterator
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.packets import Damaged, Decoder, Index, open_container, prepared
from atb_keras.io.pixels import stretched, turned
from atb_keras.io.reading import MAX_SIDE, Reading, check_limits, choose_name
from atb_keras.io.truncation import is_cut_short
from atb_keras.video import Video, frame_times

# Opening a file costs more the longer it is, so from this many frames on it is kept open between reads.
KEEP_OPEN_FRAMES = 2000
FULL_RANGE = np.clip(np.rint((np.arange(256) - 16) * 255 / 219), 0, 255).astype(np.uint8)
LUMA_FIRST = {"nv12", *(f"yuv{kind}{chroma}p" for kind in ("", "j") for chroma in (410, 411, 420, 422, 440, 444))}


def load_container(path: Path, reading: Reading) -> Video:
    """Open a video file. Frames are counted and timed from its packets, since headers can be wrong."""
    with open_container(path) as container:
        if is_cut_short(path, container.format.name.split(",")[0]):
            raise AtbError(f"{path}: truncated: the file ends before the video does; copy or export it again")
        stream = _stream(path, container, reading)
        index, first = Index.scan(path, container, stream)
        times = _times(index.show_stamps, stream)
        aspect = float(stream.sample_aspect_ratio or 1)
        display = bytes(first.side_data.get("DISPLAYMATRIX") or b"")
    size = (first.width, first.height)
    check_limits(path, len(times), *size)
    idle: list[Decoder] = []

    def read(start: int, stop: int) -> Iterator[Array]:
        stop = min(stop, len(times))
        if start >= stop:
            return
        try:
            decoder = idle.pop()
        except IndexError:
            decoder = Decoder(path, index)
        keep, to_grey = False, _grey_converter()
        try:
            for frame in decoder.frames(start, stop):
                if (frame.width, frame.height) != size:
                    raise AtbError(f"{path}: the frames change size part way; split it there")
                yield to_grey(frame)
            keep = len(times) >= KEEP_OPEN_FRAMES
        except Damaged as error:
            raise AtbError(f"{path}: some frames are damaged or missing; copy or export it again") from error
        finally:
            if keep:
                idle.append(decoder)
            else:
                decoder.close()

    video = stretched(Video(read, times, size, path=path), aspect)
    return turned(video, np.frombuffer(display, np.int32).reshape(3, 3)[:2, :2].T) if display else video


def _stream(path: Path, container: av.container.InputContainer, reading: Reading) -> av.VideoStream:
    streams = [
        stream for stream in container.streams.video if not stream.disposition & av.stream.Disposition.attached_pic
    ]
    if not streams:
        raise AtbError(f"{path}: has no picture; give a video")
    names = [str(number) for number in range(len(streams))]
    stream = streams[int(choose_name(path, names, reading.series, "video streams", "--series")) if streams[1:] else 0]
    codec = stream.codec_context
    if codec is None:
        raise AtbError(f"{path}: its codec is unknown to FFmpeg; export it again as H.264 or uncompressed")
    if not codec.width:  # FFmpeg forgets a size that is past its `max_pixels`
        raise AtbError(f"{path}: truncated or damaged, or past the limit of {MAX_SIDE} pixels a side; export it again")
    check_limits(path, 0, codec.width, codec.height)
    return prepared(stream)


def _times(stamps: Array, stream: av.VideoStream) -> Array:
    """Return the frames' times: evenly spaced where the stamps differ from that only by rounding, or make no sense."""
    tick, rate = float(stream.time_base or 0), stream.average_rate or stream.guessed_rate
    times, even = (stamps - stamps[0]) * tick, frame_times(len(stamps), float(rate or 0))
    rounded = np.abs(times - even).max() <= tick < 0.25 / (rate or 1)
    return even if rounded or (np.diff(times) <= 0).any() else times


def _grey_converter() -> Callable[[av.VideoFrame], Array]:
    """Return a function from a decoded frame to its brightness, with black at zero."""
    reformatter = VideoReformatter()

    def convert(frame: av.VideoFrame) -> Array:
        name = frame.format.name
        if name in LUMA_FIRST:
            plane = frame.planes[0]
            luma = np.ndarray((frame.height, frame.width), np.uint8, plane, strides=(plane.line_size, 1))  # type: ignore[arg-type]
            return luma.copy() if "j" in name or frame.color_range == ColorRange.JPEG else cv2.LUT(luma, FULL_RANGE)
        if name == "bgr24":
            return cv2.cvtColor(frame.to_ndarray(), cv2.COLOR_BGR2GRAY)
        if frame.format.components[0].bits > 8:
            return reformatter.reformat(frame, format="gray16le", threads=1).to_ndarray().copy()
        if name == "gray":
            return frame.to_ndarray().copy()
        return cv2.cvtColor(reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray(), cv2.COLOR_RGB2GRAY)

    return convert
