"""Write pictures as an MP4 with sound, or as a GIF, one at a time and each at its own time."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

from atb_keras.geometry.curve import Array
from atb_keras.io.atomic import atomic_path
from atb_keras.io.audio import Sound

TICK = Fraction(1, 90000)
GIF_TICK = Fraction(1, 100)
# Browsers slow down a GIF whose pictures last less than this.
GIF_LEAST_TICKS = 2
SOUND_RATE = 44100
SOUND_PIECE_S = 20.0


def write_mp4(
    path: Path,
    pictures: Iterable[Array],
    edges: Array,
    sound: Callable[[float, float], Sound] | None = None,
    crf: int = 20,
) -> None:
    """Write RGB pictures of even sides as H.264. Picture `i` lasts from `edges[i]` to `edges[i + 1]` seconds.

    `sound(start, stop)` gives that stretch on the same clock. The lower `crf`, the less is lost.
    """
    with atomic_path(path) as partial, av.open(str(partial), "w", "mp4", options={"movflags": "+faststart"}) as file:
        rate = Fraction((len(edges) - 1) / (edges[-1] - edges[0])).limit_denominator(1000)
        video = file.add_stream("libx264", rate, {"crf": str(crf), "preset": "superfast", "bf": "0"}, time_base=TICK)
        assert isinstance(video, av.VideoStream)
        audio = file.add_stream("aac", SOUND_RATE, layout="mono") if sound else None
        pieces = _sound_frames(sound, edges[0], edges[-1]) if sound else iter(())
        heard = 0.0
        for picture, tick in zip(pictures, _ticks(edges, TICK), strict=False):
            if not tick:
                video.codec_context.height, video.codec_context.width = picture.shape[:2]
            # Left to FFmpeg, this conversion takes nearly as long as the encoding.
            frame = av.VideoFrame.from_ndarray(cv2.cvtColor(picture, cv2.COLOR_RGB2YUV_I420), "yuv420p")
            frame.pts, frame.time_base = int(tick), TICK
            file.mux(video.encode(frame))
            if audio and heard <= tick * TICK and (piece := next(pieces, None)):
                file.mux(audio.encode(piece))
                heard += SOUND_PIECE_S
        file.mux(video.encode())
        if audio:
            for piece in chain(pieces, [None]):
                file.mux(audio.encode(piece))


def write_gif(path: Path, pictures: Iterable[Array], edges: Array, colours: Array) -> None:
    """Write RGB pictures, timed as for `write_mp4`, in up to 256 (colours, 3). At most 50 a second are kept."""
    swatch = Image.new("P", (1, 1))
    swatch.putpalette(colours.tobytes())
    palette = np.full((256, 4), 255, np.uint8)
    palette[: len(colours), 1:] = colours
    ticks = np.round((edges - edges[0]) / float(GIF_TICK)).astype(int).tolist()
    ending = {"final_delay": str(max(ticks[-1] - ticks[-2], GIF_LEAST_TICKS))}
    with atomic_path(path) as partial, av.open(str(partial), "w", "gif", options=ending) as file:
        video = file.add_stream("gif", pix_fmt="pal8", time_base=GIF_TICK)
        assert isinstance(video, av.VideoStream)
        due = 0
        for picture, tick in zip(pictures, ticks, strict=False):
            if tick < due:
                continue
            if not due:
                video.codec_context.height, video.codec_context.width = picture.shape[:2]
            indices = np.asarray(Image.fromarray(picture).quantize(palette=swatch, dither=Image.Dither.NONE))
            frame = av.VideoFrame.from_ndarray((indices, palette), "pal8")
            frame.pts, frame.time_base, due = tick, GIF_TICK, tick + GIF_LEAST_TICKS
            file.mux(video.encode(frame))
        file.mux(video.encode())


def _ticks(edges: Array, tick: Fraction) -> Array:
    """Return whole ticks from the first edge, each later than the one before."""
    counts = np.arange(len(edges))
    return np.maximum.accumulate(np.round((edges - edges[0]) / float(tick)).astype(np.int64) - counts) + counts


def _sound_frames(sound: Callable[[float, float], Sound], start: float, stop: float) -> Iterator[av.AudioFrame]:
    done = 0
    for begin in np.arange(start, stop, SOUND_PIECE_S):
        piece = sound(begin, min(begin + SOUND_PIECE_S, stop))
        if len(piece.samples):
            frame = av.AudioFrame.from_ndarray(piece.samples[None], "fltp", "mono")
            frame.pts, frame.sample_rate, frame.time_base = done, piece.rate, Fraction(1, piece.rate)
            done += frame.samples
            yield frame
