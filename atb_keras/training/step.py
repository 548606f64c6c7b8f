"""What one training step computes. It uses only `keras.ops`, so it runs wherever the network runs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops

from atb_keras.geometry.view import VIEW_SIZE
from atb_keras.networks.losses import RegionalBCELoss, RegionalDiceLoss, RegionalLoss, pack_targets
from atb_keras.segmenting.contract import HEAT_STRIDE
from atb_keras.training.augmentation import augment
from atb_keras.training.fusing import fused

Tensor = Any

HEAT_WEIGHT = 0.06
HEAT_SIGMA_PX = 1.2
GAP_WEIGHT = 25.0
EMPTY_LOGIT = -30.0


class Trainee(keras.Model):
    """Takes a batch of `examples.Examples`, augments it, runs the network and adds the loss."""

    def __init__(self, network: keras.Model, mask_loss: Callable[..., Any], augmented: bool, seed: int) -> None:
        super().__init__(dtype="float32")
        self.network, self.augmented = network, augmented
        self.seeds = keras.random.SeedGenerator(seed)
        mask_term = partial(_mask_term, mask_loss)
        # A researcher's own loss may use operations that XLA lacks.
        self._mask_term = fused(mask_term) if type(mask_loss) in (RegionalDiceLoss, RegionalBCELoss) else mask_term
        self.built = True

    def call(self, batch: dict[str, Tensor], training: bool = False) -> dict[str, Tensor]:
        batch = {name: ops.cast(values, "float32") for name, values in batch.items()}
        batch |= {"masks": batch["masks"] / 255, "head": ops.ones_like(batch["labelled"])}
        if training and self.augmented:
            batch = augment(batch, self.seeds)
        outputs = self.network(batch["frames"], training=training)
        masks, logits = batch["masks"], outputs["masks"]
        landmarks = ops.where(batch["head"][..., None, None] > 0, batch["landmarks"], np.nan)
        if len(logits.shape) == 5:
            # A chunk can hold frames without labels. Their masks are empty, so their predictions are made so too.
            logits = ops.where(batch["labelled"][..., None, None, None] > 0, logits, EMPTY_LOGIT)
        self.add_loss(self._mask_term(masks, landmarks, logits))
        if "heat" in outputs:
            self.add_loss(HEAT_WEIGHT * _heat_loss(outputs["heat"], landmarks, batch["head"]))
            self.add_loss(GAP_WEIGHT * _gap_loss(masks, logits, _narrowness(masks)))
        return outputs


def _mask_term(loss: Callable[..., Any], masks: Tensor, landmarks: Tensor, logits: Tensor) -> Tensor:
    """A `RegionalLoss` gets packed targets, and any other the masks alone. Either gets logits only if it asks."""
    scale = masks.shape[-2] // VIEW_SIZE
    truth = pack_targets(masks, (landmarks + 0.5) * scale - 0.5) if isinstance(loss, RegionalLoss) else masks
    return ops.mean(loss(truth, logits if getattr(loss, "from_logits", False) else ops.sigmoid(logits)))


@fused
def _heat_loss(heat: Tensor, landmarks: Tensor, head: Tensor) -> Tensor:
    """Cross-entropy over the cells, against a blob at each known landmark, or a flat map where there is no head."""
    centres = (np.arange(heat.shape[1], dtype=np.float32) + 0.5) * HEAT_STRIDE - 0.5
    offsets = ops.where(ops.isnan(landmarks), -1e3, landmarks)[:, None] - centres[:, None, None]
    bells = ops.exp(-ops.minimum(ops.square(offsets / HEAT_SIGMA_PX) / 2, 30))
    blobs = bells[:, :, None, :, 1] * bells[:, None, :, :, 0]
    blobs /= ops.maximum(ops.sum(blobs, axis=(1, 2), keepdims=True), 0.1)
    targets = blobs + (1 - head[:, None, None, None]) / len(centres) ** 2
    return -ops.mean(ops.sum(targets * (heat - ops.logsumexp(heat, axis=(1, 2), keepdims=True)), axis=(1, 2)))


def _narrowness(masks: Tensor) -> Tensor:
    """Return (batch, cells, cells, 1): near 1 where two of the masks come within a cell of each other."""
    cells = ops.average_pool(masks, masks.shape[1] // VIEW_SIZE * HEAT_STRIDE)
    near = ops.max_pool(cells, 3, strides=1, padding="same")
    return ops.minimum(near[..., :1] * near[..., 1:2] + (near[..., :1] + near[..., 1:2]) * near[..., 2:], 1)


@fused
def _gap_loss(masks: Tensor, logits: Tensor, narrowness: Tensor) -> Tensor:
    """More cross-entropy at constrictions, most on tissue: uncertainty rounds off lips and tips, and so widens gaps."""
    cells = narrowness.shape[1]
    block = masks.shape[1] // cells
    entropy = (1 + masks) / 2 * ops.binary_crossentropy(masks, logits, from_logits=True)
    by_cell = ops.reshape(entropy, (-1, cells, block, cells, block * masks.shape[-1]))
    return ops.mean(by_cell * narrowness[:, :, None])
