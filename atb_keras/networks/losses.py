"""The regional-loss paper's losses (its section 3.2), for any Keras model that predicts the three masks.

A Keras loss sees only `y_true` and `y_pred`, so the landmarks travel in `y_true`: make it with `pack_targets`.
"""

from typing import Any

import keras
from keras import ops

from atb_keras.anatomy import LANDMARKS, LL, RINGS, TB, VEL

Tensor = Any

# Two opposite corners, each a landmark and an offset along both axes in pixels of a 68 × 68 frame (section 4.1.2).
PATCHES = {
    "c1_patch1": ((VEL, -10), (VEL, 0)),
    "c1_patch2": ((VEL, -10), (VEL, 5)),
    "c2_patch1": ((LL, 2), (TB, -2)),
    "c2_patch2": ((LL, 0), (TB, 0)),
    "c2_patch3": ((LL, -5), (TB, 5)),
}
_PACKED = 2 * len(LANDMARKS)


def pack_targets(masks: Tensor, landmarks: Tensor) -> Tensor:
    """Return `y_true`: masks (..., height, width, 3) with a fourth channel whose first row starts with the landmarks.

    `landmarks` is (..., 5, 2): UL, LL, TB, VEL and GLTB as (x, y) in the masks' pixels, NaN where unknown.
    The leading axes are (batch,) for frames and (batch, frames) for chunks.
    """
    masks, landmarks = ops.cast(masks, "float32"), ops.cast(landmarks, "float32")
    height, width = masks.shape[-3:-1]
    row = ops.concatenate(ops.unstack(landmarks, len(LANDMARKS), axis=-2), axis=-1)[..., None, :, None]
    channel = ops.pad(row, [(0, 0)] * (len(masks.shape) - 3) + [(0, height - 1), (0, width - _PACKED), (0, 0)])
    return ops.concatenate([masks, channel], axis=-1)


class RegionalLoss(keras.losses.Loss):
    """Each mask's cross-entropy (equation 1), plus a weighted loss in a patch of C1 and in a patch of C2.

    `scale` is the number of mask pixels in 2.9 mm. A frame that lacks a patch's landmarks adds nothing for that
    patch. Set `global_weight` to 0 for the regional terms alone. Subclasses define `patch_loss`.
    """

    def __init__(
        self,
        velum_weight: float = 0.8,
        tongue_weight: float = 0.6,
        velum_patch: str = "c1_patch1",
        tongue_patch: str = "c2_patch3",
        scale: float = 1.0,
        global_weight: float = 1.0,
        from_logits: bool = False,
        name: str | None = None,
        reduction: str | None = "sum_over_batch_size",
    ) -> None:
        # Sums over a patch overflow or lose their small terms in half precision.
        super().__init__(name=name, reduction=reduction, dtype="float32")
        for patch, ring in ((velum_patch, "c1"), (tongue_patch, "c2")):
            if patch not in PATCHES or not patch.startswith(ring):
                raise ValueError(f"{patch!r} is not one of {[name for name in PATCHES if name.startswith(ring)]}")
        self.velum_weight, self.tongue_weight, self.global_weight = velum_weight, tongue_weight, global_weight
        self.velum_patch, self.tongue_patch = velum_patch, tongue_patch
        self.scale, self.from_logits = scale, from_logits

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        """Return one loss a frame."""
        if y_true.shape[-1] != len(RINGS) + 1:
            raise ValueError("y_true holds no landmarks; make it with pack_targets(masks, landmarks)")
        masks, landmarks = y_true[..., :-1], y_true[..., 0, :_PACKED, -1]
        entropy = ops.binary_crossentropy(masks, y_pred, from_logits=self.from_logits)
        predicted = ops.sigmoid(y_pred) if self.from_logits else y_pred
        total = self.global_weight * len(RINGS) * ops.mean(entropy, axis=(-3, -2, -1))
        regions = ((self.velum_patch, self.velum_weight), (self.tongue_patch, self.tongue_weight))
        for ring, (name, weight) in enumerate(regions):
            if weight:
                patch = self._patch(name, landmarks, masks.shape[-3:-1])
                total += weight * self.patch_loss(masks[..., ring], predicted[..., ring], entropy[..., ring], patch)
        return total

    def patch_loss(self, truth: Tensor, predicted: Tensor, entropy: Tensor, patch: Tensor) -> Tensor:
        """Return one loss a frame, zero for an empty patch. All four are (..., height, width); `patch` is 0 or 1."""
        raise NotImplementedError

    def _patch(self, name: str, landmarks: Tensor, shape: tuple[int, int]) -> Tensor:
        """Mark the pixels whose centres lie between the corners. Comparisons with a missing landmark mark none."""
        spans = []
        for axis, length in enumerate(shape[::-1]):
            one, other = (landmarks[..., 2 * mark + axis, None] + step * self.scale for mark, step in PATCHES[name])
            centres = ops.arange(length, dtype="float32")
            spans.append(ops.cast((centres - one) * (other - centres) >= 0, "float32"))
        return spans[1][..., :, None] * spans[0][..., None, :]

    def get_config(self) -> dict[str, Any]:
        """Return the arguments that make this loss again."""
        names = ("velum_weight", "tongue_weight", "velum_patch", "tongue_patch", "scale", "global_weight")
        return {name: getattr(self, name) for name in (*names, "from_logits", "name", "reduction")}


@keras.saving.register_keras_serializable("atb_keras")
class RegionalDiceLoss(RegionalLoss):
    """Global cross-entropy plus Dice loss in the patches (equation 2). The defaults are the paper's best setting."""

    def patch_loss(self, truth: Tensor, predicted: Tensor, entropy: Tensor, patch: Tensor) -> Tensor:
        total = _sum(patch * (truth + predicted))
        return (total - 2 * _sum(patch * truth * predicted)) / ops.maximum(total, 1e-6)


@keras.saving.register_keras_serializable("atb_keras")
class RegionalBCELoss(RegionalLoss):
    """Global cross-entropy plus the mean cross-entropy in the patches."""

    def patch_loss(self, truth: Tensor, predicted: Tensor, entropy: Tensor, patch: Tensor) -> Tensor:
        return _sum(patch * entropy) / ops.maximum(_sum(patch), 1)


def _sum(images: Tensor) -> Tensor:
    return ops.sum(images, axis=(-2, -1))


# The seven columns of the paper's table 2: the kind of loss, and whether C1 and C2 have a patch.
VARIANTS = {
    "global": (RegionalDiceLoss, False, False),
    "c1bce": (RegionalBCELoss, True, False),
    "c2bce": (RegionalBCELoss, False, True),
    "c12bce": (RegionalBCELoss, True, True),
    "c1dice": (RegionalDiceLoss, True, False),
    "c2dice": (RegionalDiceLoss, False, True),
    "c12dice": (RegionalDiceLoss, True, True),
}
