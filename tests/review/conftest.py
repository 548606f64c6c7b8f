import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from atb_keras import Tracks
from atb_keras.anatomy import RINGS
from atb_keras.io.hdf5 import save_result
from atb_keras.io.sources import source_hash
from atb_keras.phantom import synthesize
from atb_keras.plotting.sample import write_sample
from atb_keras.tracks import Status

CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="session")
def sample_folder(tmp_path_factory):
    """The synthetic sample and a result of its true contours, with frames 20 and 60 doubtful and frame 70 empty."""
    folder = tmp_path_factory.mktemp("sample")
    video = write_sample(folder)
    _, truth = synthesize()
    rings = {name: [truth.contour(name, frame) for frame in range(len(truth))] for name in RINGS}
    landmarks, confidence = truth.landmarks.copy(), np.full(len(truth), 0.9, np.float32)
    for ring in rings.values():
        ring[70] = np.empty((0, 2))
    landmarks[70], confidence[[20, 60, 70]] = np.nan, [0.3, 0.4, 0]
    origin = replace(truth.origin, source=video, source_hash=source_hash(video))
    tracks = Tracks.from_rings(rings, landmarks, truth.times, truth.views, origin, Status.PREDICTED)
    save_result(replace(tracks, confidence=confidence), folder / "sample.atb.h5")
    return folder


@pytest.fixture
def result(sample_folder, tmp_path):
    return shutil.copytree(sample_folder, tmp_path / "out") / "sample.atb.h5"


@pytest.fixture
def serve(tmp_path):
    """Start `atb review` in a process of its own, and return the process and the address that it prints."""
    servers = []
    settings = dict.fromkeys(["XDG_CONFIG_HOME", "APPDATA"], str(tmp_path / "settings"))

    def start(*arguments, port=0):
        command = [sys.executable, "-m", "atb_keras", "review", *map(str, arguments), "--no-browser", f"--port={port}"]
        servers.append(subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8", env=os.environ | settings))
        return servers[-1], servers[-1].stdout.readline().strip()

    yield start
    for server in servers:
        server.kill()
        server.communicate()


@pytest.fixture(scope="module")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("ATB_REQUIRE_BROWSER") else pytest.skip)("chromium is not on the PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture
def browser(chromium):
    """A laptop's browser window. A script error, or a request to another host, fails the test."""
    faults = []
    with chromium.new_context(viewport={"width": 1366, "height": 680}) as context:
        context.on("weberror", lambda failure: faults.append(failure.error))
        context.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request))
        yield context
    assert not faults
