"""What the commands that need TensorFlow share."""

import os
from importlib import import_module
from importlib.util import find_spec

from atb_keras.errors import AtbError

STDERR = 2


def require_tensorflow() -> None:
    """Check that TensorFlow is there, and keep its start-up notices off the terminal."""
    if find_spec("tensorflow") is None:
        raise AtbError("this needs TensorFlow; run `pip install tensorflow` in a Python for which it has a wheel")
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "3":
        return  # the user asked for them
    # Its C++ side prints a "WARNING" about oneDNN before it has read that setting.
    terminal, nowhere = os.dup(STDERR), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nowhere, STDERR)
        import_module("tensorflow")
    finally:
        os.dup2(terminal, STDERR)
        os.close(terminal)
        os.close(nowhere)
