"""The papers' encoder and decoders (figure 2b of the regional-loss paper, figure 1b of the 3D-CNN paper).

The 3D-CNN is the same design with time as a third axis, so one builder makes both.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import keras
from keras import layers

from atb_keras.anatomy import RINGS
from atb_keras.geometry.view import VIEW_SIZE
from atb_keras.networks.quick_layers import FusedBatchNorm, UpsampledConv
from atb_keras.segmenting.contract import Contract

SEGNET_CONTRACT = Contract()
# Each convolution looks one step ahead at its own level: 18 frames in the encoder, 7 in a decoder, and 7 by pooling.
CNN3D_CONTRACT = Contract(length_multiple=8, lookahead_frames=32)
ENCODER = ((64, 64), (128, 128), (256, 256, 256))


def segnet(width: float = 1.0) -> keras.Model:
    """Return SegNet with one encoder and three decoders, as in the regional-loss paper."""
    return _Builder(width, over_time=False).network("segnet", shared=True)


def separate_segnets(width: float = 1.0) -> keras.Model:
    """Return three SegNets side by side, one a mask, that share nothing: the 3D-CNN paper's baseline."""
    return _Builder(width, over_time=False).network("segnet_separate", shared=False)


def cnn3d(width: float = 1.0) -> keras.Model:
    """Return the 3D-CNN, which takes (batch, frames, 72, 72, 1) with a multiple of 8 frames."""
    return _Builder(width, over_time=True).network("cnn3d", shared=True)


@dataclass(frozen=True)
class _Builder:
    width: float
    over_time: bool

    def network(self, name: str, shared: bool) -> keras.Model:
        frames = keras.Input((None,) * self.over_time + (VIEW_SIZE, VIEW_SIZE, 1), name="frames")
        codes = [self.encode(frames)] * len(RINGS) if shared else [self.encode(frames) for _ in RINGS]
        masks = layers.Concatenate(dtype="float32", name="masks")([self.decode(code) for code in codes])
        return keras.Model(frames, {"masks": masks}, name=name)

    def encode(self, x: keras.KerasTensor) -> keras.KerasTensor:
        for level in ENCODER:
            for filters in level:
                x = self.convolve(x, filters)
            x = (layers.MaxPooling3D if self.over_time else layers.MaxPooling2D)(2)(x)
        return x

    def decode(self, x: keras.KerasTensor) -> keras.KerasTensor:
        transposed = layers.Conv3DTranspose if self.over_time else layers.Conv2DTranspose
        x = self.block(x, 512, partial(transposed, strides=2, padding="same"))
        x = self.convolve(x, 512)
        for filters in (256, 128):
            x = self.block(x, filters, UpsampledConv)
        # One logit is the difference of the two that the 3D-CNN paper feeds to a softmax.
        return (layers.Conv3D if self.over_time else layers.Conv2D)(1, 1)(x)

    def convolve(self, x: keras.KerasTensor, filters: int) -> keras.KerasTensor:
        return self.block(x, filters, partial(layers.Conv3D if self.over_time else layers.Conv2D, padding="same"))

    def block(self, x: keras.KerasTensor, filters: int, layer: Callable[..., layers.Layer]) -> keras.KerasTensor:
        x = layer(max(1, round(filters * self.width)), (2, 3, 3) if self.over_time else (3, 3))(x)
        # Keras's default momentum needs about 500 steps to settle, which is more than a short run has.
        return layers.ReLU()(FusedBatchNorm(momentum=0.9)(x))
