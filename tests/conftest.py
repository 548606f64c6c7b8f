import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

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
