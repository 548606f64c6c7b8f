"""Training speed when fed by the input pipeline, as a share of its speed on one cached batch.

python benchmarks/pipeline.py DATA
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import keras

from atb_keras.networks.catalogue import NETWORKS
from atb_keras.training.assembly import assemble
from atb_keras.training.clips import gather
from atb_keras.training.examples import prepare
from atb_keras.training.loop import stream
from atb_keras.training.recipe import Recipe

# The narrower a network, the harder its pipeline must work.
RUNS = {"compact": (1.0, 40), "segnet": (0.125, 40), "cnn3d": (0.0625, 8)}
# The two feeds take turns, so that a change in the machine's speed touches both.
ROUNDS = 7


def step_seconds(trainee: keras.Model, dataset: object, steps: int) -> float:
    """Return the mean time from one step's end to the next, once the first few have filled the pipeline."""
    ends = []
    clock = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: ends.append(time.perf_counter()))
    trainee.fit(dataset, steps_per_epoch=steps + 5, shuffle=False, verbose=0, callbacks=[clock])
    return (ends[-1] - ends[4]) / steps


def main(data: str) -> None:
    clips, _ = gather([Path(data, "spire-contours")], None, (), lambda line: None, everything=False)
    for name, (width, steps) in RUNS.items():
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            recipe = Recipe(name, width).completed()
            examples = prepare(clips, NETWORKS[name], Path(scratch, "examples"))
            dataset = stream(examples, examples.shuffled(recipe.batch, seed=0))
            trainee = assemble(recipe, "float32", 1000)
            feeds = dataset.take(1).cache().repeat(), dataset
            rounds = [[step_seconds(trainee, feed, steps) for feed in feeds] for _ in range(ROUNDS)]
            print(f"{name} at width {width}: {statistics.median(cached / fed for cached, fed in rounds):.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
