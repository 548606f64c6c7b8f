"""Fit a network to prepared examples, on whatever devices there are."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import ceil
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from atb_keras.geometry.curve import Array
from atb_keras.networks.catalogue import NETWORKS
from atb_keras.training.checkpoints import Checkpoint
from atb_keras.training.examples import Examples
from atb_keras.training.monitoring import Monitor
from atb_keras.training.optimizer import ConvolutionalMuon
from atb_keras.training.recipe import Recipe
from atb_keras.training.step import Trainee

WEIGHT_DECAY = 0.05


def choose_precision(asked: str) -> str:
    """Return the Keras policy: mixed on a GPU, where Keras then scales the loss by itself."""
    if asked != "auto":
        return asked
    return "mixed_float16" if tf.config.list_logical_devices("GPU") else "float32"


def choose_strategy() -> tf.distribute.Strategy:
    """Mirror the network over several GPUs, or over several logical CPUs where someone has set those up."""
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return tf.distribute.MirroredStrategy(devices) if len(devices) > 1 else tf.distribute.get_strategy()


@contextmanager
def precision(policy: str) -> Iterator[None]:
    """Build layers under this policy, and leave the caller's own as it was."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(policy)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def assemble(recipe: Recipe, total_steps: int, weights: list[Array] | None = None) -> Trainee:
    """Return the network inside its training step, compiled, with the optimizer's variables made."""
    network = NETWORKS[recipe.network]
    keras.utils.set_random_seed(recipe.seed)
    with precision(policy := choose_precision(recipe.precision)):
        trainee = Trainee(network.build(recipe.width), recipe.mask_loss(), network.augmented, recipe.seed)
    if weights is not None:
        trainee.network.set_weights(weights)
    optimizer = keras.optimizers.Adam(recipe.learning_rate)
    if network.augmented:
        warmup = min(100, total_steps // 10)
        schedule = keras.optimizers.schedules.CosineDecay(
            0.0, total_steps - warmup, alpha=0.01, warmup_target=recipe.learning_rate, warmup_steps=warmup
        )
        optimizer = ConvolutionalMuon(schedule, weight_decay=WEIGHT_DECAY)
    if policy == "mixed_float16":
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    trainee.compile(optimizer, jit_compile=False)
    trainee.optimizer.build(trainee.trainable_variables)
    return trainee


def fit(
    recipe: Recipe,
    training: Examples,
    validation: Examples | None,
    checkpoint: Checkpoint,
    logs: Path,
    report: Callable[[str], None],
    weights: list[Array] | None = None,
) -> dict[str, Any]:
    """Train by a completed recipe, going on from `checkpoint` if its file exists. Return how the run was set up."""
    assert recipe.batch and recipe.epochs
    strategy = choose_strategy()
    batch = recipe.batch * strategy.num_replicas_in_sync
    steps = recipe.steps or ceil(len(training.samples) / batch)
    with strategy.scope():
        trainee = assemble(recipe, steps * recipe.epochs, weights)
        if checkpoint.path.exists():
            checkpoint.restore(trainee)
            report(f"Resuming after epoch {len(checkpoint.history)}")
    setup = {"precision": choose_precision(recipe.precision), "devices": strategy.num_replicas_in_sync, "steps": steps}
    report(
        f"Training {recipe.network}: {trainee.network.count_params():,} parameters, {steps} steps an epoch, "
        f"{setup['precision']} on {setup['devices']} device(s). Watch it with: tensorboard --logdir {logs}"
    )
    checks = None
    if validation:
        # A short epoch is not followed by a validation that takes longer than it did.
        count = min(ceil(len(validation.samples) / batch), steps)
        checks = validation.dataset(np.split(validation.spread(count * batch), count))
        checks = checks.apply(tf.data.experimental.assert_cardinality(count))
    done = len(checkpoint.history)
    if not checkpoint.stalled:
        trainee.fit(
            training.shuffled(batch, recipe.seed, skip=done * steps),
            validation_data=checks,
            epochs=recipe.epochs,
            initial_epoch=done,
            steps_per_epoch=steps,
            shuffle=False,
            verbose=0,
            callbacks=[Monitor(logs, validation or training, report), checkpoint],
        )
    return setup
