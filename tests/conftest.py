import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from atb_keras.cli.main import main

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public recordings that data/README.md describes."""
    if not os.environ.get("ATB_TEST_DATA"):
        pytest.skip("ATB_TEST_DATA does not name the folder of real data")
    return Path(os.environ["ATB_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def atb():
    """Run the command in a process of its own, and check its exit status."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "atb_keras", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def cli():
    """Run the command in this process, check its exit status, and return what it printed."""

    def run(*arguments, status=0):
        done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done.output

    return run
