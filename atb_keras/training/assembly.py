"""Put a network, its loss and its optimizer together. Keras alone is needed, with any backend."""

from collections.abc import Iterator
from contextlib import contextmanager

import keras

from atb_keras.geometry.curve import Array
from atb_keras.networks.catalogue import NETWORKS
from atb_keras.training.optimizer import ConvolutionalMuon
from atb_keras.training.recipe import Recipe
from atb_keras.training.step import Trainee

WEIGHT_DECAY = 0.05


def choose_precision(asked: str, gpu: bool) -> str:
    """Return the Keras policy: mixed on a GPU, unless another is asked for."""
    if asked != "auto":
        return asked
    return "mixed_float16" if gpu else "float32"


@contextmanager
def precision(policy: str) -> Iterator[None]:
    """Build layers under this policy, and leave the caller's own as it was."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(policy)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def build_network(name: str, width: float) -> keras.Model:
    """Return an untrained float32 network, whatever the policy for training is."""
    with precision("float32"):
        return NETWORKS[name].build(width)


def assemble(recipe: Recipe, policy: str, total_steps: int, weights: list[Array] | None = None) -> Trainee:
    """Return the network inside its training step, compiled, with the optimizer's variables made."""
    network = NETWORKS[recipe.network]
    keras.utils.set_random_seed(recipe.seed)
    with precision(policy):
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
    # TensorFlow compiles only the parts in `fusing`. JAX would run uncompiled steps one operation at a time.
    trainee.compile(optimizer, jit_compile=keras.backend.backend() == "jax")
    trainee.optimizer.build(trainee.trainable_variables)
    return trainee
