"""Random shapes and scanners, made from the few that have labels. Pure `keras.ops`, run in the training step."""

from typing import Any

import keras
import numpy as np
from keras import ops

from atb_keras.geometry.view import TURNS, VIEW_SIZE
from atb_keras.segmenting.framing import BRIGHTEST
from atb_keras.training.fusing import fused

Tensor = Any

DICE = 160  # enough random numbers for one sample in any one stage
MIDDLE = (VIEW_SIZE - 1) / 2
BUMPS = 7  # a smooth field is a sum of BUMPS × BUMPS Gaussians
WRONG_WAYS = TURNS[1:].astype(np.float32)


class Dice:
    """Hands out a batch's random numbers, each once, shaped (batch, 1, 1, 1) to go with images."""

    def __init__(self, numbers: Tensor) -> None:
        self.numbers, self.used = numbers, 0

    def take(self, count: int) -> Tensor:
        self.used += count
        return self.numbers[:, self.used - count : self.used]

    def uniform(self, low: float = 0.0, high: float = 1.0) -> Tensor:
        return low + (high - low) * self.take(1)[:, :, None, None]

    def around_zero(self, reach: float) -> Tensor:
        """Triangular, so that the extremes are rare."""
        return reach * (self.uniform() - self.uniform())

    def chance(self, probability: float) -> Tensor:
        return ops.cast(self.uniform() < probability, "float32")

    def bumps(self) -> Tensor:
        return ops.reshape(2 * self.take(BUMPS * BUMPS) - 1, (-1, BUMPS, BUMPS))


def augment(batch: dict[str, Tensor], seeds: keras.random.SeedGenerator) -> dict[str, Tensor]:
    """Return `batch` changed at random, and `head`, which is 0 for samples that show no upright head.

    Those have empty masks: they teach the network to tell which way up a head is, and when there is none.
    """
    numbers = [keras.random.uniform((ops.shape(batch["frames"])[0], DICE), seed=seeds) for _ in range(4)]
    # A batch shares one field of noise, since drawing one a sample would take a tenth of the step.
    noise = keras.random.normal((1, VIEW_SIZE, VIEW_SIZE, 6), seed=seeds)
    dice = Dice(numbers[0])
    # The mild samples keep the accuracy on the labelled scanner while the wild ones teach the others.
    wild = dice.chance(0.6)
    turned, junk, still = dice.chance(0.05), dice.chance(0.015), ops.cast(dice.uniform() < 0.1 + 0.2 * wild, "float32")
    head = (1 - turned) * (1 - junk)
    frames, masks, landmarks = _move(batch, numbers[1], wild, turned, head)
    frames = _mix(frames, ops.abs(_blur(noise[..., 4:5], 2.5)) * 5 * dice.uniform() + dice.uniform() ** 2, junk)
    coarse = block_means(masks, VIEW_SIZE)
    frames, brightness, inside = _relight(frames, coarse, numbers[2], wild, still, _blur(noise[..., 5:], 1.7))
    frames = _degrade(frames, brightness, inside, numbers[3], wild, still, noise)
    return batch | {"frames": frames, "masks": masks, "landmarks": landmarks, "head": head[:, 0, 0, 0]}


@fused
def _move(batch: dict[str, Tensor], numbers: Tensor, wild: Tensor, turned: Tensor, head: Tensor) -> tuple[Tensor, ...]:
    """Turn, zoom, shift, bend and crop the frames, with their masks and landmarks."""
    dice = Dice(numbers)
    # Some samples move by whole pixels only, as frames in the plain view do: interpolation would blur them.
    strength = wild + (1 - wild) * 0.5 * dice.chance(0.5)
    angle = strength * dice.around_zero(np.radians(35))
    zoom = ops.exp(strength * dice.around_zero(0.3))
    stretch, shear = ops.exp(strength * dice.around_zero(0.16)), strength * dice.around_zero(0.15)
    cos, sin = zoom * ops.cos(angle), zoom * ops.sin(angle)
    rows = [cos * stretch, shear - sin / stretch, sin * stretch, cos / stretch]
    linear = ops.reshape(ops.concatenate(rows, axis=-1), (-1, 2, 2))
    wrong = ops.take(WRONG_WAYS, ops.cast(dice.take(1)[:, 0] * 6.999, "int32"), axis=0)
    linear = _mix(linear, ops.matmul(linear, wrong), turned[:, 0])
    shift = ops.concatenate([ops.round((0.5 + 0.5 * wild) * dice.around_zero(11)) for _ in "xy"], axis=-1)
    bends = [1.9 * strength[:, 0] * dice.uniform()[:, 0] * dice.bumps() for _ in "xy"]
    cropped = wild * dice.chance(0.25)
    box = [cropped * dice.uniform(0, reach) for reach in (11, 16, 14, 22)]  # from the left, top, right and bottom

    def warp(images: Tensor) -> Tensor:
        scale = images.shape[1] // VIEW_SIZE
        grid = (np.arange(images.shape[1], dtype=np.float32) + 0.5) / scale - 0.5
        across, down = grid[None, None, :] - MIDDLE, grid[None, :, None] - MIDDLE
        x, y = (
            linear[:, axis, :1, None] * across
            + linear[:, axis, 1:, None] * down
            + (MIDDLE + shift[..., axis])
            + _field(bends[axis], grid)
            for axis in (0, 1)
        )
        left, top, right, bottom = (side[..., 0] for side in box)
        kept = (x >= left - 1) & (y >= top - 1) & (x <= VIEW_SIZE - right) & (y <= VIEW_SIZE - bottom)
        return _sample(images, (x + 0.5) * scale - 0.5, (y + 0.5) * scale - 0.5) * ops.cast(kept, "float32")[..., None]

    # The warp says where each new pixel comes from, so a landmark's new place is found by iterating its inverse.
    inverse = ops.reshape(
        ops.stack([linear[:, 1, 1], -linear[:, 0, 1], -linear[:, 1, 0], linear[:, 0, 0]], -1), (-1, 2, 2)
    )
    inverse /= (linear[:, 0, 0] * linear[:, 1, 1] - linear[:, 0, 1] * linear[:, 1, 0])[:, None, None]
    bent = ops.zeros_like(batch["landmarks"])
    for _ in range(4):
        landmarks = ops.einsum("bij,bkj->bki", inverse, batch["landmarks"] - MIDDLE - shift[:, 0] - bent) + MIDDLE
        across, down = _bump_heights(landmarks[..., 0]), _bump_heights(landmarks[..., 1])
        bent = ops.stack([ops.sum(ops.matmul(down, bend) * across, axis=-1) for bend in bends], axis=-1)
    return warp(batch["frames"]), warp(batch["masks"]) * head, landmarks


@fused
def _relight(
    frames: Tensor, masks: Tensor, numbers: Tensor, wild: Tensor, still: Tensor, texture: Tensor
) -> tuple[Tensor, ...]:
    """Change the coil and the tissues' contrast. Also return the brightness before, and where the image is."""
    dice = Dice(numbers)
    # The channels are before, now, after and the mean. A slow video has no near neighbours, and a still no mean.
    now, mean = frames[..., 1:2], _mix(frames[..., 3:], frames[..., 1:2], still)
    around = _mix(frames, now, ops.maximum(still, dice.chance(0.04)))
    frames = _mix(around, mean, np.array([0, 0, 0, 1], np.float32))

    # A head coil lights the spine as well as the lips, and leaves the air black.
    tissue = ops.minimum(ops.sum(masks, axis=-1, keepdims=True), 1)
    lighting = (_blur(mean * tissue, 6) + 0.005) / (_blur(tissue, 6) + 0.01)
    log_gain = -wild * dice.chance(0.6) * dice.uniform(0.2, 1) * ops.log(lighting + 0.05)
    log_gain += (
        (0.2 + 0.5 * wild) * dice.uniform() * _field(dice.bumps(), np.arange(VIEW_SIZE, dtype="float32"))[..., None]
    )
    # Other sequences show other things deep inside the nose and behind the pharynx.
    deep = ops.square(ops.square(_blur(masks[..., :1] + masks[..., 2:], 1.5)))
    patchiness = wild * dice.chance(0.6) * (dice.uniform(0, 1.2) + dice.uniform(0, 6) * deep)
    log_gain += ops.clip(patchiness * texture, -1.5, 0.5)
    gain = ops.exp(log_gain) * (1 - wild * still * dice.chance(0.6) * dice.uniform(0.3, 0.95) * (1 - tissue))
    return frames * gain, _brightness(frames), ops.cast(mean > 0, "float32")


@fused
def _degrade(
    frames: Tensor, brightness: Tensor, inside: Tensor, numbers: Tensor, wild: Tensor, still: Tensor, noise: Tensor
) -> Tensor:
    """Change sharpness, gamma, gain and black level, and add noise and a few very bright pixels."""
    dice = Dice(numbers)
    frames *= brightness / _brightness(frames)
    frames += wild * dice.chance(0.6) * dice.uniform(-0.9, 1.2) * (frames - _blur(frames, 0.8))
    gamma = ops.exp((0.3 + 0.7 * wild) * dice.around_zero(0.85))
    frames = ops.exp(gamma * ops.log(ops.maximum(frames, 1e-5)) + (0.5 + 0.5 * wild) * dice.around_zero(0.3))
    grain = _mix(noise[..., :4] * np.array([1, 1, 1, 0.15], np.float32), noise[..., 1:2], still)
    frames += dice.chance(0.5) * dice.uniform(0, 0.11) * grain + wild * dice.around_zero(0.08)
    frames += dice.chance(0.05) * BRIGHTEST * ops.cast(noise[..., 4:5] > 3, "float32")
    return ops.clip(frames, 0, BRIGHTEST) * ops.maximum(inside, wild * dice.chance(0.3))


def block_means(images: Tensor, side: int) -> Tensor:
    """Shrink square images to `side`. The stride is spelled out, since Keras's default for it fails under JAX."""
    block = images.shape[1] // side
    return ops.average_pool(images, block, strides=block)


def _mix(first: Tensor, second: Tensor, share: Tensor) -> Tensor:
    return first * (1 - share) + second * share


def _brightness(frames: Tensor) -> Tensor:
    """A smooth stand-in for the high percentile that segmenting divides by."""
    return ops.power(ops.mean(ops.square(ops.square(frames[..., 3:])), axis=(1, 2, 3), keepdims=True) + 1e-8, 0.25)


def _blur(images: Tensor, sigma: float) -> Tensor:
    distances = np.subtract.outer(np.arange(VIEW_SIZE), np.arange(VIEW_SIZE))
    kernel = np.exp(-0.5 * (distances / sigma) ** 2)
    kernel = np.where(kernel > 1e-4, kernel / kernel.sum(axis=0), 0).astype(np.float32)
    planes = ops.matmul(ops.transpose(images, (0, 3, 1, 2)), kernel)
    return ops.transpose(ops.matmul(ops.swapaxes(planes, 2, 3), kernel), (0, 3, 2, 1))


def _bump_heights(positions: Tensor) -> Tensor:
    centres = np.linspace(0, VIEW_SIZE - 1, BUMPS, dtype=np.float32)
    return ops.exp(-ops.minimum(ops.square((positions[..., None] - centres) / centres[1]), 20))


def _field(bumps: Tensor, grid: Tensor) -> Tensor:
    """Return a smooth (batch, grid, grid) field from (batch, BUMPS, BUMPS) heights."""
    heights = _bump_heights(grid)
    return ops.einsum("yi,bix->byx", heights, ops.einsum("bij,xj->bix", bumps, heights))


def _sample(images: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Read square (batch, size, size, channels) at (batch, rows, columns) places, bilinearly, with zero outside."""
    size = images.shape[1] + 2
    pixels = ops.reshape(ops.pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)]), (-1, images.shape[-1]))
    x, y = ops.clip(x + 1, 0, size - 1.001), ops.clip(y + 1, 0, size - 1.001)
    left, top = ops.floor(x), ops.floor(y)
    first = ops.arange(ops.shape(images)[0], dtype="int32")[:, None, None] * size * size
    corner = first + ops.cast(top * size + left, "int32")
    upper, lower = (
        _mix(ops.take(pixels, corner + row, axis=0), ops.take(pixels, corner + row + 1, axis=0), (x - left)[..., None])
        for row in (0, size)
    )
    return _mix(upper, lower, (y - top)[..., None])
