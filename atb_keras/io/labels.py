"""The front door for contours of any format."""

from pathlib import Path

from atb_keras.io.hdf5 import SUFFIX
from atb_keras.io.results import load_tracks
from atb_keras.io.spire import load_spire
from atb_keras.tracks import Tracks


def load_labels(path: Path) -> Tracks:
    """Read a result or a label file. What was mended on the way is counted in `origin.settings["faults"]`."""
    return load_tracks(path) if path.name.endswith(SUFFIX) else load_spire(path)
