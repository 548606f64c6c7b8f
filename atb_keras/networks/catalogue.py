"""The networks by the names that `atb train --network` takes, each with the way that it is trained."""

from collections.abc import Callable
from dataclasses import dataclass

import keras

from atb_keras.networks.compact import CONTRACT, compact
from atb_keras.networks.segnet import CNN3D_CONTRACT, SEGNET_CONTRACT, cnn3d, segnet, separate_segnets
from atb_keras.segmenting.contract import Contract


@dataclass(frozen=True)
class Network:
    """How to build a network, and its default training settings."""

    build: Callable[[float], keras.Model]
    contract: Contract
    batch: int
    epochs: int
    patience: int
    loss: str
    learning_rate: float = 1e-3
    global_weight: float = 1.0  # of the cross-entropy over whole masks, against the regional terms
    augmented: bool = False  # the papers train on the frames as they are
    chunk_frames: int = 1  # a network that convolves over time trains on runs this long, which overlap by half


NETWORKS = {
    "compact": Network(
        compact,
        CONTRACT,
        batch=16,
        epochs=20,
        patience=10,
        loss="c12dice",
        learning_rate=2e-3,
        global_weight=5.0,
        augmented=True,
    ),
    "segnet": Network(segnet, SEGNET_CONTRACT, batch=4, epochs=500, patience=5, loss="c12dice"),
    "segnet-separate": Network(separate_segnets, SEGNET_CONTRACT, batch=4, epochs=30, patience=5, loss="global"),
    "cnn3d": Network(cnn3d, CNN3D_CONTRACT, batch=1, epochs=30, patience=5, loss="global", chunk_frames=24),
}
