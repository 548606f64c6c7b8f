"""The bundled network: the papers' ideas (one encoder for three masks, temporal context) in a small U-Net."""

import keras
from keras import layers, ops

from atb_keras.anatomy import LANDMARKS, RINGS
from atb_keras.geometry.view import VIEW_SIZE
from atb_keras.segmenting.contract import HEAT_STRIDE, Contract

CONTRACT = Contract(context_s=(-0.043, 0.0, 0.043), clip_mean=True, output_scale=2, landmarks=True)


def compact(width: float = 1.0) -> keras.Model:
    """Return the network. It has no batch norm, which would take nearly half of a training step on a CPU."""
    fine, middle, coarse = (max(8, round(channels * width / 8) * 8) for channels in (32, 48, 64))
    frames = keras.Input((VIEW_SIZE, VIEW_SIZE, CONTRACT.channels), name="frames")
    half = _convolve(_fold(frames), fine)
    quarter = _convolve(_convolve(half, middle, stride=2), middle)
    x = _convolve(quarter, coarse, stride=2)
    for _ in range(3):
        x = layers.Add()([x, _convolve(x, coarse, gain=0.5)])
    x = _convolve(_merge(x, quarter), middle)
    x = _convolve(_convolve(_merge(x, half), fine), middle, size=1)

    # Each cell gives the logits of its own 4 × 4 mask pixels, so that nothing is computed at the masks' resolution.
    masks = _mask_head(x, HEAT_STRIDE * CONTRACT.output_scale)
    heat = layers.Conv2D(len(LANDMARKS), 1, name="heat_head")(x)
    outputs = {"masks": masks, "heat": heat}
    outputs = {name: layers.Activation("linear", dtype="float32", name=name)(x) for name, x in outputs.items()}
    return keras.Model(frames, outputs, name="compact")


def _convolve(x: keras.KerasTensor, filters: int, size: int = 3, stride: int = 1, gain: float = 2) -> keras.KerasTensor:
    start = keras.initializers.VarianceScaling(gain)
    return layers.Conv2D(filters, size, stride, padding="same", activation="relu", kernel_initializer=start)(x)


# The rest moves values about in the ways that ONNX Runtime does fastest in 8 bits. The shapes are constants,
# since the Reshape layer asks for the batch's size, which costs a float copy there.


def _fold(x: keras.KerasTensor) -> keras.KerasTensor:
    """Make each 2 × 2 block one cell. A strided convolution over so few channels would be slower."""
    cells, channels = x.shape[1] // 2, x.shape[-1]
    x = ops.transpose(ops.reshape(x, (-1, 2, cells, 2 * channels)), (0, 2, 1, 3))
    return ops.reshape(x, (-1, cells, cells, 4 * channels))


def _merge(coarse: keras.KerasTensor, skip: keras.KerasTensor) -> keras.KerasTensor:
    """Enlarge by a 1 × 1 convolution and depth to space, which is faster than any resize, and add the skip."""
    cells, channels = coarse.shape[1], skip.shape[-1]
    x = ops.reshape(layers.Conv2D(4 * channels, 1)(coarse), (-1, cells, 2, 2 * channels))
    return layers.Add()([ops.reshape(ops.transpose(x, (0, 2, 1, 3)), (-1, *skip.shape[1:])), skip])


def _mask_head(x: keras.KerasTensor, factor: int) -> keras.KerasTensor:
    """Depth to space into one plane a mask. The last step puts the masks last, and the runner's ONNX file omits it."""
    cells, rings = x.shape[1], len(RINGS)
    x = layers.Conv2D(rings * factor * factor, 1, name="mask_head")(x)
    x = ops.transpose(ops.reshape(x, (-1, cells, rings * factor, factor)), (0, 2, 1, 3))
    x = ops.transpose(ops.reshape(x, (-1, cells, rings, factor * cells * factor)), (0, 2, 1, 3))
    return ops.transpose(ops.reshape(x, (-1, rings, cells * factor, cells * factor)), (0, 2, 3, 1))
