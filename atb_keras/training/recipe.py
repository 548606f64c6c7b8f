"""The settings of a training run."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import keras

from atb_keras.errors import AtbError
from atb_keras.networks.catalogue import NETWORKS
from atb_keras.networks.losses import PATCHES, VARIANTS

PRECISIONS = ("auto", "float32", "mixed_float16", "mixed_bfloat16")


@dataclass(frozen=True)
class Recipe:
    """`None` means the network's own default, from `networks.catalogue`."""

    network: str = "compact"
    width: float = 1.0
    epochs: int | None = None
    steps: int | None = None  # steps an epoch; one pass over the frames by default
    batch: int | None = None
    patience: int | None = None  # stop after this many epochs without a better validation loss; 0 keeps the last
    learning_rate: float | None = None
    loss: str | Callable[..., Any] | None = None  # a name in `losses.VARIANTS`, or any Keras loss
    velum_patch: str = "c1_patch1"
    tongue_patch: str = "c2_patch3"
    velum_weight: float = 0.8
    tongue_weight: float = 0.6
    synthetic: int = 0  # random synthetic heads to add to the training clips
    precision: str = "auto"
    seed: int = 0

    def completed(self) -> Self:
        """Return the recipe checked, with the network's defaults filled in."""
        known: dict[str, Collection[str]] = {"network": NETWORKS, "precision": PRECISIONS, "loss": VARIANTS}
        known |= {
            f"{name}_patch": [patch for patch in PATCHES if patch.startswith(ring)]
            for name, ring in (("velum", "c1"), ("tongue", "c2"))
        }
        for name, choices in known.items():
            if isinstance(value := getattr(self, name), str) and value not in choices:
                raise AtbError(f"there is no {name} {value!r}; choose one of {', '.join(choices)}")
        unset = [
            name for name in ("epochs", "batch", "patience", "learning_rate", "loss") if getattr(self, name) is None
        ]
        return replace(self, **{name: getattr(NETWORKS[self.network], name) for name in unset})

    def mask_loss(self) -> Callable[..., Any]:
        """Return the loss on the masks."""
        if callable(self.loss):
            return self.loss
        network = NETWORKS[self.network]
        kind, velum, tongue = VARIANTS[self.loss or network.loss]
        return kind(
            velum * self.velum_weight,
            tongue * self.tongue_weight,
            self.velum_patch,
            self.tongue_patch,
            global_weight=network.global_weight,
            from_logits=True,
        )

    def as_json(self) -> dict[str, Any]:
        """Return the settings as `model.json` keeps them, with a researcher's own loss by its name."""
        settings = {field.name: getattr(self, field.name) for field in fields(self)}
        if callable(self.loss):
            settings["loss"] = self.loss.name if isinstance(self.loss, keras.Loss) else repr(self.loss).split(" at ")[0]
        return settings
