from dataclasses import replace

import pytest

from atb_keras.io.hdf5 import save_result
from atb_keras.io.sources import source_hash
from atb_keras.phantom import synthesize
from atb_keras.plotting.sample import write_sample


@pytest.fixture(scope="session")
def true_result(tmp_path_factory):
    """A result that holds the sample's true contours, beside the sample's files."""
    video = write_sample(tmp_path_factory.mktemp("sample"))
    tracks = synthesize()[1]
    origin = replace(tracks.origin, source=video, source_hash=source_hash(video))
    save_result(replace(tracks, origin=origin), video.with_name("sample.atb.h5"))
    return video.with_name("sample.atb.h5")
