"""Frames a second of the whole `atb segment` process, beside the baseline U-Net, in one run on an idle machine.

    python benchmarks/speed.py DATA [--papers] [--long]

DATA is the folder that data/README.md describes. --papers adds both papers' networks at full width, and --long adds
the time and memory of a 3-minute and a 30-minute video.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import psutil
from unet import baseline_fps, network_fps

from atb_keras import open_video
from atb_keras.io.hdf5 import read_column

ATB = str(Path(sys.executable).with_name("atb"))
REPEATS = 3


def timed(*command: object, watch_memory: bool = False) -> tuple[float, float]:
    """Return a command's seconds and, if asked, the most megabytes that one of its processes held."""
    started, peak = time.perf_counter(), 0
    with psutil.Popen([str(part) for part in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while watch_memory and process.poll() is None:
            try:
                peak = max(peak, *(member.memory_info().rss for member in (process, *process.children())))
            except psutil.NoSuchProcess:
                break
            time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - started, peak / 1e6


def encode(frames: np.ndarray, path: Path, fps: float, loops: int = 1) -> Path:
    """Write an MP4 in the codec of the USC 75-speaker corpus."""
    path.parent.mkdir(exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", Fraction(fps).limit_denominator(700))
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:]
        stream.codec_context.bit_rate = round(0.45 * frames[0].size * fps)
        for _ in range(loops):
            for frame in frames:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "gray")))
        container.mux(stream.encode())
    return path


def paper_fps(network: str, scratch: Path) -> float:
    """Time one of the papers' networks at full width, with random weights, as the baseline is timed."""
    from atb_keras.training.assembly import build_network
    from atb_keras.training.export import write_onnx

    write_onnx(build_network(network, 1.0), scratch / "paper.onnx")
    return network_fps(scratch / "paper.onnx", (8, 72, 72, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--papers", action="store_true")
    parser.add_argument("--long", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        run(options.data, Path(name), options.papers, options.long)


def run(data: Path, scratch: Path, papers: bool, long: bool) -> None:
    recording = next((data / "usc75").glob("*.mp4"))
    video = open_video(recording)
    frames, fps = video.frames(0, 3200), video.fps
    for number in range(10):
        encode(
            np.roll(frames, (300 * number, number % 3 - 1, number // 3 - 2), (0, 1, 2)),
            scratch / f"ten/{number}.mp4",
            fps,
        )
    large = encode(np.stack([cv2.resize(frame, None, fx=2, fy=2) for frame in frames]), scratch / "large.mp4", fps)
    work = {
        "ten 3,200-frame videos": [scratch / "ten"],
        "the same with --format csv": [scratch / "ten", "--format", "csv"],
        "110 short clips": [data / "spire-masks/Videos"],
        "one four-second clip": [data / "spire-contours/F1_360.avi"],
        "the usc75 recording": [recording],
        "four times its pixels": [large],
        "ten times its frames": [encode(frames, scratch / "longer.mp4", fps, 10)],
    }
    print(f"atb --help: {statistics.median(timed(ATB, '--help')[0] for _ in range(9)):.2f} s")
    out = scratch / "out"
    # Every round times the baseline too, so that a slow spell of the machine falls on both.
    baselines, times, counts = [], {title: [] for title in work}, {}
    for _ in range(REPEATS):
        baselines.append(baseline_fps(scratch))
        for title, arguments in work.items():
            shutil.rmtree(out, ignore_errors=True)
            times[title].append(timed(ATB, "segment", *arguments, "-o", out)[0])
            counts[title] = sum(len(read_column(path, "times")) for path in out.rglob("*.atb.h5"))
    baseline = statistics.median(baselines)
    print(f"baseline U-Net, network alone: {baseline:.1f} frames/s ({min(baselines):.1f} to {max(baselines):.1f})")
    for title, count in counts.items():
        seconds = statistics.median(times[title])
        rate = count / seconds
        print(f"{title:28} {count:7,} frames {seconds:6.2f} s {rate:6.0f} frames/s {rate / baseline:5.1f}×", flush=True)
    for minutes in (3, 30) if long else ():
        path = encode(frames[:2998], scratch / f"{minutes}.mp4", fps, 5 * minutes // 3)
        seconds, megabytes = timed(ATB, "segment", path, "-o", out, watch_memory=True)
        print(f"{minutes} minutes at {fps:.0f} fps: {seconds:.1f} s, {megabytes:.0f} MB")
    for network in ("segnet", "cnn3d") if papers else ():
        print(f"{network} at full width, network alone: {paper_fps(network, scratch):.1f} frames/s")


if __name__ == "__main__":
    main()
