"""Print the CPU seconds that a training step takes on one thread, to size a settings file.

python -m experiments.step_cost segnet:0.125 cnn3d:0.125
"""

import sys
import time

import numpy as np
import tensorflow as tf

from atb_keras.anatomy import LANDMARKS, RINGS
from atb_keras.geometry.view import VIEW_SIZE
from atb_keras.networks.catalogue import NETWORKS
from atb_keras.training.assembly import assemble
from atb_keras.training.recipe import Recipe

STEPS = 5


def step_seconds(name: str, width: float) -> float:
    """Return the mean cost of a step on random frames, after the first, which builds the graph."""
    network, generator = NETWORKS[name], np.random.default_rng(0)
    lead = (network.batch, network.chunk_frames) if network.chunk_frames > 1 else (network.batch,)
    batch = {
        "frames": generator.random((*lead, VIEW_SIZE, VIEW_SIZE, 1), np.float32),
        "masks": 255 * generator.integers(0, 2, (*lead, VIEW_SIZE, VIEW_SIZE, len(RINGS)), np.uint8),
        "landmarks": VIEW_SIZE * generator.random((*lead, len(LANDMARKS), 2), np.float32),
        "labelled": np.ones(lead, np.float32),
    }
    trainee = assemble(Recipe(name, width).completed(), "float32", STEPS)
    trainee.train_on_batch(batch)
    started = time.process_time()
    for _ in range(STEPS):
        trainee.train_on_batch(batch)
    return (time.process_time() - started) / STEPS


if __name__ == "__main__":
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    for argument in sys.argv[1:]:
        name, width = argument.split(":")
        print(f"{argument}: {step_seconds(name, float(width)):.3f} s a step", flush=True)
