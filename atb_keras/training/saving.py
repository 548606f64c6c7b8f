"""Write a model folder: weights, ONNX, the model card and, last of all, `model.json`."""

import json
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from atb_keras import __version__
from atb_keras.geometry.curve import Array
from atb_keras.geometry.view import VIEW_SIZE
from atb_keras.io.atomic import atomic_path
from atb_keras.io.hashing import file_hash
from atb_keras.networks.catalogue import NETWORKS
from atb_keras.segmenting import framing
from atb_keras.segmenting.model import (
    CARD,
    DESCRIPTION,
    FORMAT_VERSION,
    ONNX,
    ONNX_INT8,
    WEIGHTS,
    Model,
    described_model,
)
from atb_keras.training.assembly import build_network
from atb_keras.training.export import write_int8, write_onnx
from atb_keras.training.recipe import Recipe

# The 8-bit copy is kept only if it flips less than this share of the mask pixels.
MOST_FLIPPED = 0.005


def write_network(
    folder: Path,
    recipe: Recipe,
    weights: list[Array],
    calibration: Array | None,
    data: dict[str, Any],
    training: dict[str, Any],
) -> Model:
    """Write the weights and the ONNX files. The model can be run, but others cannot load it until `publish`."""
    network = build_network(recipe.network, recipe.width)
    network.set_weights(weights)
    with atomic_path(folder / WEIGHTS) as partial:
        named = partial.with_suffix(".weights.h5")  # Keras insists on this ending
        network.save_weights(named)
        named.replace(partial)
    write_onnx(network, folder / ONNX, planes=True)
    files = [WEIGHTS, ONNX]
    if calibration is not None and write_int8(folder / ONNX, folder / ONNX_INT8, calibration) < MOST_FLIPPED:
        files.append(ONNX_INT8)
    else:
        (folder / ONNX_INT8).unlink(missing_ok=True)
    description = {
        "format_version": FORMAT_VERSION,
        "network": recipe.network,
        "width": recipe.width,
        "parameters": network.count_params(),
        "contract": asdict(NETWORKS[recipe.network].contract),
        "preprocessing": {
            "view_size": VIEW_SIZE,
            "percentiles": [framing.BLACK_PERCENTILE, framing.WHITE_PERCENTILE],
            "brightest": framing.BRIGHTEST,
        },
        "recipe": recipe.as_json(),
        "data": data,
        "training": training,
        "versions": {"atb-keras": __version__, "keras": keras.__version__, "tensorflow": tf.__version__}
        | {name: version(name) for name in ("onnx", "tf2onnx")},
        "files": {name: file_hash(folder / name) for name in files},
    }
    return described_model(folder.resolve(), json.loads(json.dumps(description)))


def publish(model: Model) -> None:
    """Write the model card and `model.json`, which makes the folder a model."""
    folder, description = model.folder, model.description
    for name, text in ((CARD, _card(description)), (DESCRIPTION, json.dumps(description, indent=1) + "\n")):
        with atomic_path(folder / name) as partial:
            partial.write_text(text, encoding="utf-8")


def _card(description: dict[str, Any]) -> str:
    data, training = description["data"], description["training"]
    kept = training["history"][training["kept_epoch"] - 1]
    lines = [
        f"# An atb-keras model: {description['network']}",
        "",
        "For research, not for diagnosis. Use it with `atb segment VIDEO --model THIS_FOLDER -o DIR`.",
        "",
        "- Network: {network} at width {width}, {parameters:,} parameters.".format(**description),
        f"- Started from: {training['started_from'] or 'random weights'}.",
        f"- Trained on {len(data['clips'])} clips of {len(data['speakers'])} named speakers; `model.json` lists them.",
        f"- Kept: epoch {kept['epoch']} of {len(training['history'])}, with a training loss of {kept['loss']:.4f}"
        + (f" and a validation loss of {kept['val_loss']:.4f}." if "val_loss" in kept else ", without validation."),
        *([f"- {description['verdict']}"] if "verdict" in description else []),
        "",
        "Before you share it, add whose recordings and labels it learnt from, and its scores from `atb evaluate`.",
    ]
    return "\n".join(lines) + "\n"
