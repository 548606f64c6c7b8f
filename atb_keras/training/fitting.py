"""`train`: from folders of recordings and labels to a model folder."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from atb_keras.errors import AtbError
from atb_keras.evaluation.splits import Split
from atb_keras.geometry.curve import Array
from atb_keras.networks.catalogue import NETWORKS
from atb_keras.segmenting.marking import with_landmarks
from atb_keras.segmenting.model import CARD, DESCRIPTION, Model, load_model
from atb_keras.training import tuning
from atb_keras.training.checkpoints import CHECKPOINT, Checkpoint
from atb_keras.training.clips import SYNTHETIC_FRAMES, Clip, gather, synthetic_clips
from atb_keras.training.examples import prepare
from atb_keras.training.export import load_network
from atb_keras.training.loop import fit
from atb_keras.training.recipe import Recipe
from atb_keras.training.saving import publish, write_network

CACHE = "examples.tmp"
CALIBRATION_FRAMES = 256

Paths = str | PathLike[str] | Sequence[str | PathLike[str]]
Report = Callable[[str], None]


def train(
    data: Paths,
    output: str | PathLike[str],
    *,
    start: str | PathLike[str] | None = None,
    split: Split | None = None,
    exclude: Sequence[str] = (),
    resume: bool = False,
    report: Report = print,
    **settings: Any,
) -> Model:
    """Train a network, write the model folder `output`, and return it.

    `settings` are the fields of `Recipe`. `split` names the clips to train and validate on, and `exclude` holds
    patterns of clips to leave out. `start` is a model to fine-tune; with a `split`, it only gives the first weights.
    `report` is given each line of progress.
    """
    folder = Path(output)
    old = load_model(start) if start else None
    fine_tuning = old is not None and split is None
    recipe = _recipe(settings, old, fine_tuning)
    if (folder / DESCRIPTION).exists():
        if not resume:
            raise AtbError(f"{folder}: already holds a model; choose another folder, or delete this one")
        report(f"{folder} is already finished")
        return load_model(folder)
    if (folder / CHECKPOINT).exists() and not resume:
        raise AtbError(f"{folder}: holds an unfinished run; go on with --resume, or delete the folder")
    if (folder / CARD).exists() and not (folder / CHECKPOINT).exists():
        raise AtbError(f"{folder}: holds a {CARD}, which the model's own would replace; choose a new folder")
    old_weights = load_network(old).get_weights() if old else None

    paths = [Path(data)] if isinstance(data, str | PathLike) else [Path(path) for path in data]
    training, validation = gather(paths, split, exclude, report, everything=fine_tuning)
    if fine_tuning:
        training, validation = tuning.hold_back(training, recipe.synthetic * SYNTHETIC_FRAMES)
    facts = _facts(training, validation, old)
    run = {"settings": recipe.as_json(), "data": facts, "starting model": old and old.digest}
    checkpoint = Checkpoint(folder / CHECKPOINT, run, recipe.patience or 0)
    (folder / CACHE).mkdir(parents=True, exist_ok=True)
    try:
        setup, calibration = _learn(recipe, training, validation, checkpoint, old_weights, report)
    finally:
        shutil.rmtree(folder / CACHE, ignore_errors=True)

    weights = checkpoint.best_weights
    if fine_tuning and old_weights:
        weights = tuning.held_to(old_weights, weights)
    course = {"started_from": old and old.identity["name"], "kept_epoch": checkpoint.best_epoch + 1}
    model = write_network(folder, recipe, weights, calibration, facts, setup | course | {"history": checkpoint.history})
    if fine_tuning and old:
        verdict = tuning.judge(old, model, validation)
        model.description["verdict"] = str(verdict)
        report(str(verdict))
    publish(model)
    checkpoint.path.unlink()
    return model


def _recipe(settings: dict[str, Any], old: Model | None, fine_tuning: bool) -> Recipe:
    if old:
        inherited = {name: old.description[name] for name in ("network", "width")}
        if any(settings.get(name, value) != value for name, value in inherited.items()):
            raise AtbError("{}: is {network} at width {width}; ask for no other".format(old.folder, **inherited))
        settings = (tuning.SETTINGS if fine_tuning else {}) | settings | inherited
    return Recipe(**settings).completed()


def _facts(training: Sequence[Clip], validation: Sequence[Clip], old: Model | None) -> dict[str, Any]:
    """Return what the model learnt from, counting what the starting model had."""
    earlier = old.identity if old else {"clips": [], "speakers": []}
    return {
        "clips": sorted({*earlier["clips"], *(clip.name for clip in training)}),
        "speakers": sorted({*earlier["speakers"], *(clip.speaker for clip in training if clip.speaker)}),
        "validation": [clip.name for clip in validation],
        "frames": sum(int(clip.labels.vouched.sum()) for clip in training),
    }


def _learn(
    recipe: Recipe,
    training: Sequence[Clip],
    validation: Sequence[Clip],
    checkpoint: Checkpoint,
    weights: list[Array] | None,
    report: Report,
) -> tuple[dict[str, Any], Array | None]:
    """Prepare the examples and fit. Return the run's setup, and frames to calibrate an 8-bit copy on."""
    network, folder = NETWORKS[recipe.network], checkpoint.path.parent
    unmarked = sum(np.isnan(clip.labels.landmarks).all() for clip in (*training, *validation))
    if unmarked and not network.contract.landmarks and recipe.loss != "global":
        report(f"  clips given model-labelled landmarks for the regional loss: {unmarked}")
        training, validation = (
            [replace(clip, labels=with_landmarks(clip.labels, clip.video)) for clip in clips]
            for clips in (training, validation)
        )
    examples = prepare(chain(training, synthetic_clips(recipe.synthetic)), network, folder / CACHE / "training")
    checks = prepare(validation, network, folder / CACHE / "validation") if validation else None
    setup = fit(recipe, examples, checks, checkpoint, folder / "logs", report, weights)
    if not network.augmented:
        return setup, None
    return setup, examples.records["frames"][examples.spread(CALIBRATION_FRAMES)].astype(np.float32)
