"""The bundled network: the papers' ideas (one encoder for three masks, temporal context) in a small U-Net."""

import keras
from keras import layers, ops

from atb_keras.anatomy import LANDMARKS, RINGS
from atb_keras.geometry.view import VIEW_SIZE
from atb_keras.segmenting.contract import HEAT_STRIDE, Contract

CONTRACT = Contract(context_s=(-0.043, 0.0, 0.043), clip_mean=True, output_scale=2, landmarks=True)


def compact(width: float = 1.0) -> keras.Model:
    """Return the network. It has no batch norm, which would take nearly half of a training step on a CPU."""
    fine, middle, coarse = (max(8, round(channels * width / 8) * 8) for channels in (32, 48, 96))
    frames = keras.Input((VIEW_SIZE, VIEW_SIZE, CONTRACT.channels), name="frames")
    half = _convolve(_convolve(frames, fine, size=4, stride=2), fine)
    quarter = _convolve(_convolve(half, middle, stride=2), middle)
    x = _convolve(quarter, coarse, stride=2)
    for _ in range(3):
        x = layers.Add()([x, _convolve(x, coarse, gain=0.5)])
    x = _convolve(_merge(x, quarter), middle)
    x = _convolve(_convolve(_merge(x, half), fine), middle, size=1)

    # Each cell gives the logits of its own 4 × 4 mask pixels, so that nothing is computed at the masks' resolution.
    masks = _enlarge(x, HEAT_STRIDE * CONTRACT.output_scale, len(RINGS), name="mask_head")
    heat = layers.Conv2D(len(LANDMARKS), 1, name="heat_head")(x)
    outputs = {"masks": masks, "heat": heat}
    outputs = {name: layers.Activation("linear", dtype="float32", name=name)(x) for name, x in outputs.items()}
    return keras.Model(frames, outputs, name="compact")


def _convolve(x: keras.KerasTensor, filters: int, size: int = 3, stride: int = 1, gain: float = 2) -> keras.KerasTensor:
    start = keras.initializers.VarianceScaling(gain)
    return layers.Conv2D(filters, size, stride, padding="same", activation="relu", kernel_initializer=start)(x)


def _merge(coarse: keras.KerasTensor, skip: keras.KerasTensor) -> keras.KerasTensor:
    return layers.Add()([_enlarge(coarse, 2, skip.shape[-1]), skip])


def _enlarge(x: keras.KerasTensor, factor: int, channels: int, name: str | None = None) -> keras.KerasTensor:
    """A 1 × 1 convolution, then depth to space. In 8 bits this is faster than any resize."""
    cells = x.shape[1]
    x = layers.Conv2D(factor * factor * channels, 1, name=name)(x)
    # A constant shape: the Reshape layer asks for the batch's size, which costs a float copy in an 8-bit graph.
    x = ops.transpose(ops.reshape(x, (-1, cells, cells, factor, factor * channels)), (0, 1, 3, 2, 4))
    return ops.reshape(x, (-1, cells * factor, cells * factor, channels))
