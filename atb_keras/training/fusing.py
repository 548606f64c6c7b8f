"""XLA for the pixel arithmetic around the network."""

from collections.abc import Callable
from typing import Any

import keras


def fused(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on its own under TensorFlow. JAX compiles the whole step anyway.

    On a CPU, XLA runs a chain of pixel arithmetic several times faster, but convolutions slower. It also computes
    shared values again for each use, so several short functions beat one long one.
    """
    if keras.backend.backend() != "tensorflow":
        return function
    import tensorflow as tf

    return tf.function(function, jit_compile=True, autograph=False)
