"""Stills, and runs of numbered images, through OpenCV."""

import re
from collections.abc import Sequence
from pathlib import Path

from atb_keras.io.reading import Reading


def image_runs(files: Sequence[Path], reading: Reading) -> dict[str, list[Path]]:
    """Return the runs of images whose names differ in one number, by that name with `#` for the number."""
    runs: dict[str, list[Path]] = {}
    for file in files:
        runs.setdefault(re.sub(r"[0-9]+(?=[^0-9]*$)", "#", file.name), []).append(file)
    return {name: run for name, run in runs.items() if len(run) > 2}
