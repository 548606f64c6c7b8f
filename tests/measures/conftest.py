from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from atb_keras.cli.main import main
from atb_keras.geometry.view import compose, invert, transform
from atb_keras.io.hdf5 import save_result
from atb_keras.io.textgrid import Tier, save_textgrid
from atb_keras.phantom import sample_transcript, synthesize


@pytest.fixture(scope="session")
def sample():
    """The synthetic head's video and true contours."""
    return synthesize()


@pytest.fixture(scope="session")
def moved():
    """Move tracks by one (2, 3) transform, or one a frame. Their views follow, unless `views` replaces them."""

    def move(tracks, affine, views=None, **origin):
        affine = np.broadcast_to(affine, tracks.views.shape)
        return replace(
            tracks,
            contours={name: curves.transformed(affine) for name, curves in tracks.contours.items()},
            landmarks=transform(affine, tracks.landmarks).astype(np.float32),
            views=compose(tracks.views, invert(affine)) if views is None else np.broadcast_to(views, affine.shape),
            origin=replace(tracks.origin, **origin),
        )

    return move


@pytest.fixture
def corpus(sample, tmp_path):
    """Write a result under `results/`, with its video, and return a function that adds more."""
    video, truth = sample
    np.save(tmp_path / "frames.npy", video.frames())

    def add(stem, tracks=truth, **origin):
        path = tmp_path / "results" / f"{stem}.atb.h5"
        origin = {"source": tmp_path / "frames.npy", "settings": {"reading": {"time_axis": 0}}} | origin
        save_result(replace(tracks, origin=replace(tracks.origin, **origin)), path)
        return path

    return add


@pytest.fixture
def textgrid(tmp_path):
    """Write the sample's TextGrid under `grids/`, or one with these tiers."""

    def write(stem, tiers=None, end=96 / 23.18):
        tiers = tiers or [Tier.from_entries(*tier) for tier in sample_transcript(end).items()]
        save_textgrid(tiers, 0, end, tmp_path / "grids" / f"{stem}.TextGrid")
        return tmp_path / "grids" / f"{stem}.TextGrid"

    return write


@pytest.fixture
def run(tmp_path):
    """Run `atb measure` into `tables/`, check its status, and return what it said."""

    def invoke(*arguments, status=0):
        arguments = ["measure", *map(str, arguments), "-o", str(tmp_path / "tables")]
        done = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert done.exit_code == status, done.stderr
        return done.stderr

    return invoke
