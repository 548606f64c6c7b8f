"""What the commands that need TensorFlow share."""

import os
from importlib.util import find_spec

from atb_keras.errors import AtbError


def require_tensorflow() -> None:
    """Check that TensorFlow is there, and keep its start-up notices off the terminal."""
    if find_spec("tensorflow") is None:
        raise AtbError("this needs TensorFlow; run `pip install tensorflow` in a Python for which it has a wheel")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
