"""What one training step computes. It uses only `keras.ops`, so it runs wherever the network runs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops

from atb_keras.anatomy import LL, RINGS, UL
from atb_keras.geometry.view import VIEW_SIZE
from atb_keras.networks.losses import RegionalBCELoss, RegionalDiceLoss, RegionalLoss, pack_targets
from atb_keras.segmenting.contract import cells_to_view
from atb_keras.training.augmentation import augment, block_means
from atb_keras.training.fusing import fused

Tensor = Any

HEAT_WEIGHT = 0.06
HEAT_SIGMA_PX = 1.2
# These add to a weight of 15 that every pixel has in the `compact` network's global cross-entropy.
GAP_WEIGHT, TONGUE_WEIGHT, LIP_WEIGHT = 12.5, 12.5, 22.0
EMPTY_LOGIT = -30.0
RIVALS = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]], np.float32)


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
        if "heat" in outputs:
            halves = keras.random.randint((ops.shape(masks)[0], VIEW_SIZE), 0, 2, seed=self.seeds if training else 0)
            masks, logits = _thinned(masks, halves), _rival_logits(_thinned(logits, halves))
            self.add_loss(HEAT_WEIGHT * _heat_loss(outputs["heat"], landmarks, batch["head"]))
            self.add_loss(_weighted_entropy(masks, logits, *_emphasis(masks, ops.stop_gradient(outputs["heat"]))))
        self.add_loss(self._mask_term(masks, landmarks, logits))
        return outputs


def _mask_term(loss: Callable[..., Any], masks: Tensor, landmarks: Tensor, logits: Tensor) -> Tensor:
    """A `RegionalLoss` gets packed targets, and any other the masks alone. Either gets logits only if it asks."""
    truth = pack_targets(masks, landmarks) if isinstance(loss, RegionalLoss) else masks
    return ops.mean(loss(truth, logits if getattr(loss, "from_logits", False) else ops.sigmoid(logits)))


@fused
def _heat_loss(heat: Tensor, landmarks: Tensor, head: Tensor) -> Tensor:
    """Cross-entropy over the cells, against a blob at each known landmark, or a flat map where there is no head."""
    centres = cells_to_view(np.arange(heat.shape[1], dtype=np.float32))
    offsets = ops.where(ops.isnan(landmarks), -1e3, landmarks)[:, None] - centres[:, None, None]
    bells = ops.exp(-ops.minimum(ops.square(offsets / HEAT_SIGMA_PX) / 2, 30))
    blobs = bells[:, :, None, :, 1] * bells[:, None, :, :, 0]
    blobs /= ops.maximum(ops.sum(blobs, axis=(1, 2), keepdims=True), 0.1)
    targets = blobs + (1 - head[:, None, None, None]) / len(centres) ** 2
    return -ops.mean(ops.sum(targets * (heat - ops.logsumexp(heat, axis=(1, 2), keepdims=True)), axis=(1, 2)))


def _thinned(images: Tensor, halves: Tensor) -> Tensor:
    """Keep one of the 2 × 2 mask pixels in each pixel of the view, which teaches as much at a quarter of the cost.

    `halves`, (batch, 72), picks the rows and columns. It must be random: the network would learn a fixed pattern.
    """
    chosen = ops.one_hot(2 * ops.arange(VIEW_SIZE) + halves, 2 * VIEW_SIZE, dtype="float32")
    for _ in "yx":
        _, length, across, rings = images.shape
        picked = ops.matmul(chosen, ops.reshape(images, (-1, length, across * rings)))
        images = ops.swapaxes(ops.reshape(picked, (-1, VIEW_SIZE, across, rings)), 1, 2)
    return images


@fused
def _rival_logits(logits: Tensor) -> Tensor:
    """Take C1's and C2's logits as a softmax in which air has 0, and return each mask's own log odds.

    Where the lips press together, a pixel is surely tissue though it may be either lip's. Separate sigmoids would
    call it air, and leave a gap in every closure. C3 has no rival, since labels leave a gap at a closed velum.
    """
    return logits - ops.log(1 + ops.matmul(ops.exp(ops.minimum(logits, 20)), RIVALS))


def _emphasis(masks: Tensor, heat: Tensor) -> tuple[Tensor, Tensor]:
    """Return more weight for all pixels, and for tissue alone, each as (batch, cells, cells, 1).

    The first is where two masks come within a cell of each other. The second is at the tongue's constrictions and
    at the lips, since uncertainty rounds off their tips and so widens those gaps.
    """
    cells = block_means(masks, heat.shape[1])
    c1, c2, c3 = ops.split(ops.max_pool(cells, 3, strides=1, padding="same"), len(RINGS), axis=-1)
    by_tongue = ops.minimum(c2 * (c1 + c3), 1)
    # The network's own heat maps find the lips, in clips without landmarks too.
    lips = heat[..., UL : LL + 1]
    lips = ops.max(ops.exp(lips - ops.max(lips, axis=(1, 2), keepdims=True)), axis=-1, keepdims=True)
    lips = ops.max_pool(lips, 3, strides=1, padding="same")
    return GAP_WEIGHT * ops.minimum(by_tongue + c1 * c3, 1), TONGUE_WEIGHT * by_tongue + LIP_WEIGHT * lips


@fused
def _weighted_entropy(masks: Tensor, logits: Tensor, on_all: Tensor, on_tissue: Tensor) -> Tensor:
    cells = on_all.shape[1]
    block = masks.shape[1] // cells
    masks, logits = (ops.reshape(x, (-1, cells, block, cells, block * len(RINGS))) for x in (masks, logits))
    weights = on_all[:, :, None] + on_tissue[:, :, None] * masks
    return ops.mean(weights * ops.binary_crossentropy(masks, logits, from_logits=True))
