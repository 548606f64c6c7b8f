"""Speed of the whole `atb measure` process beside that of `atb segment`, both with default settings.

    python benchmarks/measures_speed.py [--frames 30000] [--clips 200]

Both run on one long synthetic video and on a folder of four-second ones.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np

from atb_keras.phantom import synthesize

CLIP_FRAMES = 96


def write_video(frames: np.ndarray, count: int, path: Path) -> None:
    path.parent.mkdir()
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 23, width=frames.shape[2], height=frames.shape[1])
        for number in range(count):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frames[number % len(frames)], "gray")))
        container.mux(stream.encode(None))


def seconds(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "atb_keras", *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--frames", type=int, default=30_000)
    parser.add_argument("--clips", type=int, default=200)
    options = parser.parse_args()
    frames = synthesize(CLIP_FRAMES)[0].frames()
    with tempfile.TemporaryDirectory() as scratch:
        long, short = Path(scratch, "long"), Path(scratch, "short")
        write_video(frames, options.frames, long / "0.mp4")
        write_video(frames, CLIP_FRAMES, short / "0.mp4")
        for number in range(1, options.clips):
            shutil.copy(short / "0.mp4", short / f"{number}.mp4")
        for folder, count in ((long, options.frames), (short, options.clips * CLIP_FRAMES)):
            segmenting = seconds("segment", folder, "-o", f"{folder}-results", "--mm-per-pixel", 2.9)
            measuring = seconds("measure", f"{folder}-results", "-o", f"{folder}-tables")
            print(
                f"{folder.name}, {count} frames: segment {count / segmenting:.0f} frames a second, "
                f"measure {count / measuring:.0f} ({segmenting / measuring:.1f}×)"
            )


if __name__ == "__main__":
    main()
