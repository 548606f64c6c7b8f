import pytest

import atb_keras
from atb_keras.phantom import synthesize


@pytest.fixture(scope="session")
def sample():
    """The synthetic sample's frames and true contours."""
    video, truth = synthesize(frames=32)
    return video.frames(), truth


@pytest.fixture(scope="session")
def plain(sample):
    return atb_keras.segment(sample[0], fps=23.18)
