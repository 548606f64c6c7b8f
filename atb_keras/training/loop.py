"""Fit a network to prepared examples, on whatever devices there are."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import tensorflow as tf

from atb_keras.geometry.curve import Array
from atb_keras.training.assembly import assemble, choose_precision
from atb_keras.training.checkpoints import Checkpoint
from atb_keras.training.examples import Examples
from atb_keras.training.monitoring import Monitor
from atb_keras.training.progress import Progress
from atb_keras.training.recipe import Recipe


def choose_strategy() -> tf.distribute.Strategy:
    """Mirror the network over several GPUs, or over several logical CPUs where someone has set those up."""
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return tf.distribute.MirroredStrategy(devices) if len(devices) > 1 else tf.distribute.get_strategy()


def stream(examples: Examples, batches: Iterable[Array]) -> tf.data.Dataset:
    """Return the records of these batches of rows, read ahead of the training step."""
    signature = {
        name: tf.TensorSpec((None, *values.shape[1:]), values.dtype)
        for name, values in examples.batch(examples.samples[:1]).items()
    }
    dataset = tf.data.Dataset.from_generator(lambda: map(examples.batch, batches), output_signature=signature)
    options = tf.data.Options()
    options.autotune.enabled = False  # there is nothing to tune, and its thread takes seconds to stop
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    return dataset.prefetch(4).with_options(options)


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
    policy = choose_precision(recipe.precision, gpu=bool(tf.config.list_logical_devices("GPU")))
    batch = recipe.batch * strategy.num_replicas_in_sync
    steps = recipe.steps or training.steps(batch)
    with strategy.scope():
        trainee = assemble(recipe, policy, steps * recipe.epochs, weights)
        if checkpoint.path.exists():
            checkpoint.restore(trainee)
            report(f"Resuming after epoch {len(checkpoint.history)}")
    setup = {"precision": policy, "devices": strategy.num_replicas_in_sync, "steps": steps}
    report(
        f"Training {recipe.network}: {trainee.network.count_params():,} parameters, {steps} steps an epoch, "
        f"{setup['precision']} on {setup['devices']} device(s). Watch it with: tensorboard --logdir {logs}"
    )
    checks = None
    if validation:
        rows = validation.checked(batch, steps)
        checks = stream(validation, rows).apply(tf.data.experimental.assert_cardinality(len(rows)))
    done = len(checkpoint.history)
    if not checkpoint.stalled:
        trainee.fit(
            stream(training, training.shuffled(batch, recipe.seed, skip=done * steps)),
            validation_data=checks,
            epochs=recipe.epochs,
            initial_epoch=done,
            steps_per_epoch=steps,
            shuffle=False,
            verbose=0,
            callbacks=[Progress(report), Monitor(logs, validation or training), checkpoint],
        )
    return setup
