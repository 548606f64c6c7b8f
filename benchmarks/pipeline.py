"""Training speed when fed by the input pipeline, as a share of its speed on one cached batch.

python benchmarks/pipeline.py DATA
"""

import sys
import tempfile
import time
from pathlib import Path

import keras

from atb_keras.networks.catalogue import NETWORKS
from atb_keras.training.clips import gather
from atb_keras.training.examples import prepare
from atb_keras.training.loop import assemble
from atb_keras.training.recipe import Recipe

# The narrower a network, the harder its pipeline must work.
RUNS = {"compact": (1.0, 40), "segnet": (0.125, 40), "cnn3d": (0.0625, 8)}


def epoch_seconds(trainee: keras.Model, dataset: object, steps: int) -> float:
    ends = []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    trainee.fit(dataset, epochs=3, steps_per_epoch=steps, shuffle=False, verbose=0, callbacks=[clock])
    return (ends[-1] - ends[0]) / 2


def main(data: str) -> None:
    clips, _ = gather([Path(data, "spire-contours")], None, (), lambda line: None, everything=False)
    for name, (width, steps) in RUNS.items():
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            recipe = Recipe(name, width).completed()
            dataset = prepare(clips, NETWORKS[name], Path(scratch, "examples")).shuffled(recipe.batch, seed=0)
            trainee = assemble(recipe, 1000)
            cached = epoch_seconds(trainee, dataset.take(1).cache().repeat(), steps)
            print(f"{name} at width {width}: {cached / epoch_seconds(trainee, dataset, steps):.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
