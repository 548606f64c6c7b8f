"""Seconds that every command but `segment` and `review` takes, as a process and as a Python call, on an idle machine.

    python benchmarks/commands.py DATA [--only WORD]

DATA is the folder that data/README.md describes. The small input is one clip of about four seconds. A Python call is
timed once its modules are loaded. Each figure is one run.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import atb_keras
from atb_keras.io.conversion import convert
from atb_keras.io.hdf5 import read_column
from atb_keras.io.reading import Reading
from atb_keras.io.results import find_results
from atb_keras.io.textgrid import Tier, save_textgrid
from atb_keras.measures.materials import Measuring
from atb_keras.phantom import sample_transcript
from atb_keras.plotting.figures import KINDS, write_figure
from atb_keras.plotting.overlay import SIDES, write_overlay
from atb_keras.plotting.request import Request

CLIP = "M4_006"
OVERLAY_FRAMES = 1000
SMALL_STEPS, LARGE_STEPS = 2, 20


class Case(NamedTuple):
    """One job, as a command's arguments and as a call."""

    title: str
    input: str
    arguments: list[object]
    call: Callable[[], object] | None


def atb(*arguments: object) -> None:
    done = subprocess.run([sys.executable, "-m", "atb_keras", *map(str, arguments)], capture_output=True, check=False)
    # `atb evaluate` ends with 1 if a labelled frame has no prediction, but has then done its work.
    if done.returncode and not done.stdout:
        raise SystemExit(done.stderr.decode())


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def prepare(data: Path, scratch: Path) -> None:
    """Segment the inputs, and give each result a TextGrid of its length."""
    atb("segment", data / "spire-contours", "-o", scratch / "clips", "--fps", 23.18, "--mm-per-pixel", 2.9)
    atb("segment", data / "usc75", "-o", scratch / "long", "--mm-per-pixel", 2.4)
    for result, stem in find_results([scratch / "clips", scratch / "long"]).items():
        end = float(read_column(result, "times")[-1])
        tiers = [Tier.from_entries(*tier) for tier in sample_transcript(end).items()]
        save_textgrid(tiers, 0, end, scratch / "grids" / f"{stem}.TextGrid")


def cases(data: Path, scratch: Path) -> Iterator[Case]:
    labels, clips, grids, out = data / "spire-contours", scratch / "clips", scratch / "grids", scratch / "out"
    clip, label = clips / f"{CLIP}.atb.h5", labels / f"{CLIP}.mat"
    (long,) = find_results([scratch / "long"])
    many = f"{len(find_results([clips]))} clips"
    results = {"one clip": clip, f"{len(read_column(long, 'times')):,} frames": long}

    for size, pair in {"one clip": (clip, label), many: (clips, labels)}.items():
        yield Case("evaluate", size, ["evaluate", *pair], partial(atb_keras.evaluate, *pair))
    for title, grid in (("measure", None), ("measure --textgrid", grids)):
        for size, result in (results | {many: clips}).items():
            arguments = ["measure", result, "-o", out, *(["--textgrid", grid] if grid else [])]
            call = partial(atb_keras.measure, result, textgrid=grid, profiles=True, articulators=True)
            yield Case(title, size, arguments, call)
    for suffix in SIDES:
        for size, result in {"one clip": clip, f"{OVERLAY_FRAMES:,} frames": long}.items():
            output = out / f"overlay{suffix}"
            arguments = ["overlay", result, "-o", output, "--frames", f"0-{OVERLAY_FRAMES - 1}"]
            yield Case(
                f"overlay {suffix}", size, arguments, partial(write_overlay, result, output, slice(OVERLAY_FRAMES))
            )
    for name in ("csv", "spire", "masks"):
        for size, result in results.items():
            call = partial(convert, result, out / "called", [name], Reading())
            yield Case(f"convert to {name}", size, ["convert", result, "-o", out, "--format", name], call)
    for kind in KINDS:
        grid, output = None if kind == "frame" else grids, out / "figure.png"
        for size, result in results.items():
            arguments = ["plot", result, "-o", output, "--kind", kind, *(["--textgrid", grid] if grid else [])]
            call = partial(write_figure, [result], output, kind, Request(Measuring(textgrid=grid)))
            yield Case(f"plot {kind}", size, arguments, call)
    # Most of a tiny training is the export, whatever the input, so only the small one is run twice.
    call = partial(atb_keras.train, label, out / "called", epochs=1, steps=SMALL_STEPS, report=lambda line: None)
    for size, source, steps in (("one clip", label, SMALL_STEPS), (many, labels, LARGE_STEPS)):
        arguments = ["train", source, "-o", out / f"model{steps}", "--epochs", 1, "--steps", steps]
        yield Case(f"train {steps} steps", size, arguments, call if source == label else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", metavar="WORD", default="", help="only the rows that hold this, such as 'one clip'")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        prepare(options.data, Path(name))
        print("| Command | Input | Process, s | Python call, s |\n|---|---|---|---|")
        for case in cases(options.data, Path(name)):
            if options.only not in f"{case.title} {case.input}":
                continue
            if case.call and case.input == "one clip" and case.arguments[0] != "train":
                case.call()  # loads what it imports late
            process, call = seconds(partial(atb, *case.arguments)), f"{seconds(case.call):.2f}" if case.call else ""
            print(f"| {case.title} | {case.input} | {process:.2f} | {call} |", flush=True)


if __name__ == "__main__":
    main()
