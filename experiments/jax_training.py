"""Train and run a study's networks under `KERAS_BACKEND=jax`, for a GPU that TensorFlow cannot use.

The examples, their order, the training step and the checkpoint are those of `atb_keras.train`. No model folder is
written, since exporting needs TensorFlow: the checkpoint is kept instead, and the network runs in this process.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jax
import keras
import numpy as np

from atb_keras.evaluation.splits import Split
from atb_keras.geometry.curve import Array
from atb_keras.geometry.tracing import to_levels
from atb_keras.networks.catalogue import NETWORKS
from atb_keras.segmenting.contouring import BATCH_FRAMES
from atb_keras.segmenting.model import Model
from atb_keras.training.assembly import assemble, build_network, choose_precision
from atb_keras.training.checkpoints import CHECKPOINT, Checkpoint
from atb_keras.training.clips import gather, synthetic_clips
from atb_keras.training.examples import Examples, prepare
from atb_keras.training.progress import Progress
from atb_keras.training.recipe import Recipe


@dataclass(frozen=True, eq=False)
class LiveModel(Model):
    """A float32 network that JAX runs, wherever `segment` takes a model."""

    weights: list[Any]

    def run(self, frames: Array) -> dict[str, Array]:
        forward = _forward(self.description["network"], self.description["width"])
        if self.contract.lookahead_frames:
            outputs = {name: np.asarray(output)[0] for name, output in forward(self.weights, frames[None]).items()}
        else:  # each new batch size would be compiled again
            outputs = forward(self.weights, np.pad(frames, [(0, -len(frames) % BATCH_FRAMES), *[(0, 0)] * 3]))
        planes = {name: np.asarray(x)[: len(frames)].transpose(0, 3, 1, 2).copy() for name, x in outputs.items()}
        return planes | {"masks": to_levels(planes["masks"])}


@cache
def _forward(name: str, width: float) -> Callable[..., dict[str, Any]]:
    network = build_network(name, width)

    def forward(weights: list[Any], frames: Any) -> dict[str, Any]:
        with keras.StatelessScope(list(zip(network.weights, weights, strict=True))):
            return network(frames)

    # Trying out kernels for each length of run would take longer than all the running.
    return jax.jit(forward, compiler_options={"xla_gpu_autotune_level": 0})


def train(
    paths: Sequence[Path],
    folder: Path,
    start: LiveModel | None,
    split: Split,
    report: Callable[[str], None],
    **settings: Any,
) -> LiveModel:
    """Train by the settings of a `Recipe`, going on from any checkpoint in `folder`."""
    recipe = Recipe(**settings).completed()
    network = NETWORKS[recipe.network]
    training, validation = gather(paths, split, (), report, everything=False)
    checkpoint = Checkpoint(folder / CHECKPOINT, {"settings": recipe.as_json()}, recipe.patience or 0)
    with TemporaryDirectory() as scratch:
        examples = prepare(chain(training, synthetic_clips(recipe.synthetic)), network, Path(scratch, "training"))
        checks = prepare(validation, network, Path(scratch, "validation"))
        _fit(recipe, examples, checks, checkpoint, start and jax.device_get(start.weights), report)
    course = {"history": checkpoint.history, "kept_epoch": checkpoint.best_epoch + 1}
    description = {"network": recipe.network, "width": recipe.width, "training": course}
    identity = {"name": folder.name, "digest": folder.name}
    return LiveModel(folder, description, network.contract, identity, jax.device_put(checkpoint.best_weights))


class _Batches(keras.utils.PyDataset):
    def __init__(self, examples: Examples, batches: list[Array]) -> None:
        super().__init__()
        self.examples, self.batches = examples, batches

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, index: int) -> tuple[dict[str, Array]]:
        return (self.examples.batch(self.batches[index]),)


def _fit(
    recipe: Recipe,
    training: Examples,
    validation: Examples,
    checkpoint: Checkpoint,
    weights: list[Array] | None,
    report: Callable[[str], None],
) -> None:
    assert recipe.batch and recipe.epochs
    steps = recipe.steps or training.steps(recipe.batch)
    policy = choose_precision(recipe.precision, gpu=jax.default_backend() == "gpu")
    trainee = assemble(recipe, policy, steps * recipe.epochs, weights)
    if checkpoint.path.exists():
        checkpoint.restore(trainee)
    report(f"Training {recipe.network}: {steps} steps an epoch, {policy} with JAX on {jax.devices()[0].device_kind}")
    done = len(checkpoint.history)
    if not checkpoint.stalled:
        trainee.fit(
            ((training.batch(rows),) for rows in training.shuffled(recipe.batch, recipe.seed, skip=done * steps)),
            validation_data=_Batches(validation, validation.checked(recipe.batch, steps)),
            epochs=recipe.epochs,
            initial_epoch=done,
            steps_per_epoch=steps,
            shuffle=False,
            verbose=0,
            callbacks=[Progress(report), checkpoint],
        )
