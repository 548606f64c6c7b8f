"""The faster layers compute what the plain Keras layers do."""

import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from atb_keras.networks.quick_layers import FusedBatchNorm, UpsampledConv


@pytest.mark.parametrize(
    ("shape", "taps", "upsampling", "convolution"),
    [
        ((2, 5, 7, 3), (3, 3), layers.UpSampling2D, layers.Conv2D),
        ((2, 3, 5, 4, 3), (2, 3, 3), layers.UpSampling3D, layers.Conv3D),
    ],
)
def test_upsampled_convolution_equals_upsampling_and_then_convolving(shape, taps, upsampling, convolution):
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    plain, quick = convolution(4, taps, padding="same", bias_initializer="random_normal"), UpsampledConv(4, taps)
    expected = plain(upsampling(2)(x))
    quick.build(shape)
    quick.set_weights(plain.get_weights())
    np.testing.assert_allclose(quick(x), expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(4, 18, 18, 3), (2, 4, 18, 18, 3)])
def test_fused_batch_norm_trains_as_keras_does(shape):
    generator = np.random.default_rng(0)
    x, pull = (tf.constant(generator.normal(1, 2, shape), tf.float32) for _ in range(2))
    found = []
    for layer in (layers.BatchNormalization(momentum=0.9), FusedBatchNorm(momentum=0.9)):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = layer(x, training=True)
        found.append([y, *tape.gradient(y, [x, *layer.trainable_weights], pull), *layer.get_weights(), layer(x)])
    for expected, value in zip(*found, strict=True):
        np.testing.assert_allclose(value, expected, rtol=1e-3, atol=1e-3)
