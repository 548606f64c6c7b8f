"""Time reading recordings and writing contours, by CPU time on one core.

    python benchmarks/reading.py SCRATCH_FOLDER [MINUTES]

It makes an H.264 video and a NumPy file of that many minutes (30 by default) at 83 fps, and keeps them for next time.
"""

import sys
import time
from pathlib import Path

import av
import numpy as np

from atb_keras import open_video
from atb_keras.io.writers import WRITERS
from atb_keras.phantom import synthesize

FPS = 83


def encode(path, frames, count, codec, pix_fmt, **options):
    pictures = [av.VideoFrame.from_ndarray(frame, "gray").reformat(format=pix_fmt) for frame in frames]
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, FPS, options=options, pix_fmt=pix_fmt)
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:]
        for number in range(count):
            picture = pictures[number % len(pictures)]
            picture.pts = number
            container.mux(stream.encode(picture))
        container.mux(stream.encode())


def cpu_ms(work):
    start = time.process_time()
    work()
    return 1000 * (time.process_time() - start)


def time_reading(path):
    video = open_video(path)
    opening = cpu_ms(lambda: open_video(path))
    starts = np.random.default_rng(0).integers(0, len(video), 30)
    jumps = [cpu_ms(lambda start=start: video.frames(start, start + 1)) for start in starts]
    count = min(len(video), 5000)
    each = cpu_ms(lambda: sum(1 for _ in video.read(0, count))) / count
    print(
        f"{path.name}: {len(video)} frames; open {opening:.1f} ms, "
        f"jump {np.median(jumps):.1f} ms (worst {max(jumps):.1f}), {each:.3f} ms a frame"
    )


def time_writing(name, stem, tracks, repeats=10):
    def write():
        with WRITERS[name].write(stem) as append:
            for _ in range(repeats):
                append(tracks)

    print(f"--format {name}: {cpu_ms(write) / repeats / len(tracks):.3f} ms a frame")


def main(folder, minutes=30):
    folder, count = Path(folder), round(float(minutes) * 60 * FPS)
    folder.mkdir(parents=True, exist_ok=True)
    video, truth = synthesize(frames=100, size=84, fps=FPS)
    frames = video.frames()
    short, long, array = folder / "short.avi", folder / f"{count}.mp4", folder / f"{count}.npy"
    encode(short, frames, len(frames), "rawvideo", "bgr24")
    if not long.exists():
        encode(long, frames, count, "libx264", "yuv420p", preset="veryfast")
    if not array.exists():
        stored = np.lib.format.open_memmap(array, "w+", frames.dtype, (count, *frames.shape[1:]))
        for start in range(0, count, len(frames)):
            stored[start : start + len(frames)] = frames[: count - start]
        del stored
    for path in (short, long, array):
        time_reading(path)
    print(f"{sum(len(curves.points) for curves in truth.contours.values()) / len(truth):.0f} points a frame")
    for name in WRITERS:
        time_writing(name, folder / "contours", truth)


if __name__ == "__main__":
    main(*sys.argv[1:])
