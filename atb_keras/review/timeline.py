"""The measures that the timeline can show, worked out only for the frames in sight."""

from pathlib import Path

import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.io.results import load_tracks

MEASURES = ("bilabial", "alveolar", "palatal", "velar", "pharyngeal", "velopharyngeal", "tract_length")
MEASURE_FRAMES = 512


def measure_block(result: Path, start: int) -> tuple[str, dict[str, Array]]:
    """Return the unit and each measure's values for the block of frames that begins at `start`."""
    # pandas and SciPy are slow to import, and the first picture must not wait for them.
    from atb_keras.measures.table import measure

    tracks = load_tracks(result, slice(start, start + MEASURE_FRAMES))
    unit = "mm" if tracks.origin.mm_per_pixel else "px"
    if not (tracks.traced & np.isfinite(tracks.landmarks).all(axis=(1, 2))).any():
        return unit, {}
    table = measure(tracks, units=unit, image=False, reference=result)
    return unit, {name: table[name].to_numpy(np.float32) for name in MEASURES}
