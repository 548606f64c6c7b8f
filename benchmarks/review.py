"""How quickly `atb review` shows a long recording, in headless Chromium.

    python benchmarks/review.py [--minutes 30] [--container mp4|avi] [--folder DIR] [--screenshot PNG]

The recording is the synthetic head at USC-75's size and rate (84 × 84, 83.28 frames a second), repeated, with sound
and phones: H.264 and AAC in an MP4, or uncompressed in an AVI. Thirty minutes need about 3 GB of disk. With `--folder`
the files are kept there and used again. Needs Playwright, and `chromium` on the PATH.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from playwright.sync_api import sync_playwright

from atb_keras.io.hdf5 import read_column, result_writer
from atb_keras.io.sources import source_hash
from atb_keras.io.textgrid import Tier, save_textgrid
from atb_keras.phantom import sample_transcript, synthesize
from atb_keras.phantom.voice import RATE, voice
from atb_keras.tracks import Status

FPS, SIZE, LOOP_FRAMES = Fraction(8328, 100), 84, 250
JUMPS, PLAY_S = 40, 10
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

# Milliseconds from typing a frame's number until that frame has been drawn.
JUMP = """frame => new Promise(done => {
  const [picture, field] = [document.getElementById("picture"), document.getElementById("frame")];
  const start = performance.now();
  const check = () => picture.dataset.frame == frame ? done(performance.now() - start) : requestAnimationFrame(check);
  field.value = frame;
  field.dispatchEvent(new Event("change"));
  check();
})"""
# For each refresh of the screen: the time, the frame on it, and the sound's clock.
WATCH = """seconds => new Promise(done => {
  const [picture, sound, rows] = [document.getElementById("picture"), document.getElementById("sound"), []];
  const look = now => {
    rows.push([now / 1000, Number(picture.dataset.frame), sound.currentTime]);
    now / 1000 - rows[0][0] < seconds ? requestAnimationFrame(look) : done(rows);
  };
  requestAnimationFrame(look);
})"""


def make_recording(path: Path, result: Path, minutes: float) -> None:
    video, truth = synthesize(LOOP_FRAMES, SIZE, float(FPS))
    loops, loop_s = round(minutes * 60 * FPS / LOOP_FRAMES), float(LOOP_FRAMES / FPS)
    phones = [(start, min(end, loop_s), label) for start, end, label in sample_transcript(loop_s)["phones"]]
    sound = np.resize(voice(phones), round(loop_s * RATE)).astype(np.float32)
    compressed = path.suffix == ".mp4"
    with av.open(str(path), "w") as file:
        pictures = file.add_stream("libx264" if compressed else "rawvideo", FPS, width=SIZE, height=SIZE)
        codec = pictures.codec_context
        codec.pix_fmt = "yuv420p" if compressed else "gray"
        codec.options = {"preset": "veryfast", "crf": "18"} if compressed else {}
        audio = file.add_stream("aac" if compressed else "pcm_s16le", RATE, layout="mono")
        frames = [av.VideoFrame.from_ndarray(frame, "gray").reformat(format=codec.pix_fmt) for frame in video]
        for loop in range(loops):
            for number, frame in enumerate(frames, loop * LOOP_FRAMES):
                frame.pts, frame.time_base = number, 1 / FPS
                file.mux(pictures.encode(frame))
            piece = av.AudioFrame.from_ndarray(sound[None], "flt", "mono")
            piece.rate, piece.pts, piece.time_base = RATE, loop * len(sound), Fraction(1, RATE)
            file.mux(audio.encode(piece))
        file.mux([*pictures.encode(), *audio.encode()])
    entries = [(a + n * loop_s, b + n * loop_s - 1e-6, label) for n in range(loops) for a, b, label in phones if a < b]
    save_textgrid([Tier.from_entries("phones", entries)], 0, loops * loop_s, path.with_suffix(".TextGrid"))

    origin, rng = replace(truth.origin, source=path, source_hash=source_hash(path)), np.random.default_rng(0)
    predicted = replace(truth, origin=origin, status=np.full(LOOP_FRAMES, Status.PREDICTED, np.uint8))
    with result_writer(result) as append:
        for loop in range(loops):
            confidence = rng.beta(9, 1, LOOP_FRAMES).astype(np.float32)
            append(replace(predicted, times=truth.times + loop * loop_s, confidence=confidence))


def measure_page(result: Path, screenshot: Path | None) -> None:
    times = read_column(result, "times")
    print(f"{len(times)} frames, {times[-1] / 60:.1f} minutes")
    command = [sys.executable, "-m", "atb_keras", "review", result, "--no-browser", "--port=0"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": 1366, "height": 680})
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as server:
            try:
                address = server.stdout.readline().strip()
                printed = time.perf_counter() - started
                page.goto(address, wait_until="commit")
                page.wait_for_function("() => document.getElementById('picture')?.dataset.frame")
                shown = time.perf_counter() - started
                print(f"first picture: {shown:.2f} s after the command, {shown - printed:.2f} s after opening the page")
                measure_jumps(page, len(times))
                measure_playback(page, times)
                if screenshot:
                    page.screenshot(path=screenshot)
            finally:
                server.kill()


def measure_jumps(page, frames: int) -> None:
    """Jump at once, while the server still works in the background, and pause as a person does."""
    rng, waits = np.random.default_rng(0), []
    for frame in rng.integers(frames, size=JUMPS).tolist():
        waits.append(page.evaluate(JUMP, frame))
        time.sleep(rng.uniform(0, 0.8))
    print(f"{JUMPS} jumps: median {np.median(waits):.0f} ms, slowest {max(waits):.0f} ms")


def measure_playback(page, times) -> None:
    idle = np.array(page.evaluate(WATCH, 2))[:, 0]
    page.evaluate(JUMP, int(0.9 * len(times)))
    page.keyboard.press("Space")
    wall, frame, heard = np.array(page.evaluate(WATCH, PLAY_S)).T
    page.keyboard.press("Space")
    begun = np.flatnonzero(frame != frame[0])[0]
    rate = np.count_nonzero(np.diff(frame[begun:])) / (wall[-1] - wall[begun])
    print(f"playback: {rate:.1f} new pictures a second, on a screen of {1 / np.median(np.diff(idle)):.0f} Hz")
    print(f"  it began after {1000 * (wall[begun] - wall[0]):.0f} ms")
    print(f"  the sound ran at {(heard[-1] - heard[begun]) / (wall[-1] - wall[begun]):.3f} of real time")
    lag = 1000 * np.abs(heard - times[frame.astype(int)])[begun:]
    print(f"  picture from the sound's clock: median {np.median(lag):.0f} ms, at most {lag.max():.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--container", choices=["mp4", "avi"], default="mp4")
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--screenshot", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        name = f"{options.minutes:g}-minutes-{options.container}"
        result = folder / f"{name}.atb.h5"
        if not result.exists():
            make_recording(folder / f"{name}.{options.container}", result, options.minutes)
        measure_page(result, options.screenshot)


if __name__ == "__main__":
    main()
