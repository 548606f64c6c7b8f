"""Early stopping, and a checkpoint after every epoch from which a killed run continues."""

import json
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import keras
import numpy as np
from keras import ops

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.atomic import atomic_path

CHECKPOINT = "checkpoint.npz"


class Checkpoint(keras.callbacks.Callback):
    """Holds all that a run needs to go on: weights, optimizer, random state, history and the best weights so far.

    `run` describes the settings and data, so that a checkpoint cannot be continued as another run.
    """

    def __init__(self, path: Path, run: dict[str, Any], patience: int) -> None:
        super().__init__()
        self.path, self.run, self.patience = path, json.loads(json.dumps(run)), patience
        self.history: list[dict[str, float]] = []
        self.best_weights: list[Array] = []

    @property
    def best_epoch(self) -> int:
        """The index of the epoch whose weights are kept: the last, unless early stopping is on."""
        if self.patience and "val_loss" in self.history[0]:
            return int(np.argmin([row["val_loss"] for row in self.history]))
        return len(self.history) - 1

    @property
    def stalled(self) -> bool:
        """Whether early stopping has ended the run."""
        return bool(self.history) and 0 < self.patience <= len(self.history) - 1 - self.best_epoch

    def restore(self, model: keras.Model) -> None:
        """Put the saved state into a compiled model whose optimizer is built."""
        try:
            with np.load(self.path) as saved:
                state = json.loads(str(saved["state"]))
                if changed := [name for name in self.run if self.run[name] != state["run"].get(name)]:
                    raise AtbError(f"{self.path}: its run had other {', '.join(changed)}; repeat the first command")
                for number, variable in enumerate(_variables(model)):
                    variable.assign(saved[f"variable{number}"])
                self.best_weights = [saved[f"best{number}"] for number in range(len(model.network.weights))]
        except (BadZipFile, KeyError, ValueError, EOFError) as error:
            raise AtbError(f"{self.path}: damaged; delete it to train from the start") from error
        self.history = state["history"]

    def on_epoch_end(self, epoch: int, logs: dict[str, Any]) -> None:
        if not np.isfinite(logs["loss"]):
            raise AtbError(
                f"{self.path.parent}: the loss is {logs['loss']} in epoch {epoch + 1}; lower --learning-rate"
            )
        self.history.append({"epoch": epoch + 1} | {name: float(value) for name, value in logs.items()})
        if self.best_epoch == epoch:
            self.best_weights = self.model.network.get_weights()
        arrays = {f"variable{number}": ops.convert_to_numpy(v) for number, v in enumerate(_variables(self.model))}
        arrays |= {f"best{number}": weights for number, weights in enumerate(self.best_weights)}
        with atomic_path(self.path) as partial:
            np.savez(partial, state=json.dumps({"run": self.run, "history": self.history}), **arrays)
        self.model.stop_training = self.stalled


def _variables(model: keras.Model) -> list[keras.Variable]:
    return [*model.network.weights, model.seeds.state, *model.optimizer.variables]
