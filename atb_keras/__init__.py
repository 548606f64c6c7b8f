"""Air-tissue boundaries and phonetic measures from real-time MRI of speech."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["AtbError", "Tracks", "Video", "evaluate", "load_tracks", "measure", "open_video", "segment", "train"]

if TYPE_CHECKING:
    from atb_keras.errors import AtbError
    from atb_keras.evaluation.report import evaluate
    from atb_keras.io.results import load_tracks
    from atb_keras.io.videos import open_video
    from atb_keras.measures.table import measure
    from atb_keras.segmenting.recording import segment
    from atb_keras.tracks import Tracks
    from atb_keras.training.fitting import train
    from atb_keras.video import Video

# Imported on first use, so that `atb --help` loads no NumPy and segmenting loads no TensorFlow.
_HOMES = {
    "AtbError": "errors",
    "Tracks": "tracks",
    "Video": "video",
    "evaluate": "evaluation.report",
    "load_tracks": "io.results",
    "measure": "measures.table",
    "open_video": "io.videos",
    "segment": "segmenting.recording",
    "train": "training.fitting",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
