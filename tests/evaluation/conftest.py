import pytest

from atb_keras.phantom import synthesize


@pytest.fixture(scope="session")
def truth():
    return synthesize(frames=6)[1]
