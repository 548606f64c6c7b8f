import numpy as np
import pytest

from atb_keras.io.writers import WRITERS
from atb_keras.phantom import synthesize


@pytest.fixture(scope="session")
def write_clip():
    """Write frames as .npy, and their labels beside them as SPIRE's MAT."""

    def write(stem, frames, labels):
        stem.parent.mkdir(parents=True, exist_ok=True)
        np.save(stem.with_suffix(".npy"), frames)
        with WRITERS["spire"].write(stem) as append:
            append(labels)

    return write


@pytest.fixture(scope="session")
def labelled(tmp_path_factory, write_clip):
    """A folder with the synthetic sample cut into two labelled clips."""
    folder = tmp_path_factory.mktemp("labelled")
    video, truth = synthesize(frames=72)
    for name, frames in (("a", slice(48)), ("b", slice(48, 72))):
        write_clip(folder / name, video.frames()[frames], truth.take(frames))
    return folder
