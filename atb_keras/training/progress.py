"""The line that a run prints after each epoch."""

import time
from collections.abc import Callable
from typing import Any

import keras


class Progress(keras.callbacks.Callback):
    """Reports each epoch's logs, and adds its `seconds` to them."""

    def __init__(self, report: Callable[[str], None]) -> None:
        super().__init__()
        self.report, self.started = report, time.monotonic()

    def on_epoch_end(self, epoch: int, logs: dict[str, Any]) -> None:
        losses = ", ".join(f"{name} {value:.4f}" for name, value in logs.items())
        logs["seconds"], self.started = time.monotonic() - self.started, time.monotonic()
        self.report(f"Epoch {epoch + 1} of {self.params['epochs']}: {losses}, {logs['seconds']:.0f} s")
