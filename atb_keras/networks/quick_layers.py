"""Faster ways to compute two parts of the papers' networks. Weights and results are those of the plain layers."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

Tensor = Any

# Along one axis, which of a kernel's three taps fall on the same value once every value has been doubled.
_SHARED_TAPS = np.array([[0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]], np.float32)


class UpsampledConv(layers.Layer):
    """Nearest upsampling by 2 on every axis, then a padded convolution whose kernel has 2 or 3 taps an axis.

    It runs as one transposed convolution with the shared taps added up, which takes 4/9 of the products.
    """

    def __init__(self, filters: int, kernel_size: tuple[int, ...], **options: Any) -> None:
        super().__init__(**options)
        self.filters, self.kernel_size = filters, kernel_size

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        self.kernel = self.add_weight((*self.kernel_size, input_shape[-1], self.filters), name="kernel")
        self.bias = self.add_weight((self.filters,), "zeros", name="bias")

    def call(self, x: Tensor) -> Tensor:
        kernel = ops.swapaxes(self.kernel, -1, -2)
        for axis, taps in enumerate(self.kernel_size):
            shares = ops.cast(_SHARED_TAPS[:, -taps:], self.compute_dtype)
            kernel = ops.moveaxis(ops.tensordot(shares, kernel, axes=[[1], [axis]]), 0, axis)
        return ops.conv_transpose(x, kernel, strides=2, padding="same") + self.bias

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (input_shape[0], *(size and 2 * size for size in input_shape[1:-1]), self.filters)


class FusedBatchNorm(layers.BatchNormalization):
    """Batch norm over the last axis that trains by TensorFlow's single kernel, in half the time of Keras's steps."""

    def call(self, x: Tensor, training: bool | None = None) -> Tensor:
        if not (training and self.trainable and keras.backend.backend() == "tensorflow"):
            return super().call(x, training=training)
        import tensorflow as tf

        images = ops.reshape(ops.cast(x, "float32"), (-1, *x.shape[-3:]))
        scale, offset = ops.cast(self.gamma, "float32"), ops.cast(self.beta, "float32")
        normal, mean, variance = tf.compat.v1.nn.fused_batch_norm(images, scale, offset, epsilon=self.epsilon)
        for moving, seen in ((self.moving_mean, mean), (self.moving_variance, variance)):
            moving.assign(self.momentum * ops.cast(moving, "float32") + (1 - self.momentum) * seen)
        return ops.reshape(ops.cast(normal, self.compute_dtype), ops.shape(x))
