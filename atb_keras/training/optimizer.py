"""The optimizer of the `compact` network."""

from typing import Any

import keras
from keras import ops

MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
# Gives an orthogonal step the size of a typical Adam step, so that one learning rate suits both.
ADAM_RMS = 0.2


class ConvolutionalMuon(keras.optimizers.AdamW):
    """Muon (Jordan and others, 2024) for the hidden kernels, and AdamW for the rest.

    Muon steps along the orthogonal matrix nearest to the momentum, which gets further in each step than Adam does.
    Keras's own `Muon` leaves convolution kernels to Adam.
    """

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        if len(variable.shape) < 4 or "_head" in self._trainable_variables[index].path:
            super().update_step(gradient, variable, learning_rate)
            return
        momentum = self._momentums[index]
        updated = MOMENTUM * momentum + gradient
        self.assign(momentum, updated)
        matrix = ops.reshape(gradient + MOMENTUM * updated, (-1, variable.shape[-1]))
        step = _orthogonal(matrix) * (ADAM_RMS * max(matrix.shape) ** 0.5)
        self.assign_sub(variable, ops.cast(learning_rate, variable.dtype) * ops.reshape(step, variable.shape))


def _orthogonal(matrix: Any) -> Any:
    a, b, c = NEWTON_SCHULZ
    matrix /= ops.sqrt(ops.sum(ops.square(matrix))) + 1e-7
    for _ in range(5):
        gram = ops.transpose(matrix) @ matrix
        matrix = a * matrix + matrix @ (b * gram + c * gram @ gram)
    return matrix
