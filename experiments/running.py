"""Do one run, and write its CSV file."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from atb_keras import AtbError, Tracks, Video, segment
from atb_keras.baselines.fisher import Fisher
from atb_keras.baselines.maeda_grid import MaedaGrid
from atb_keras.baselines.method import Method, run_baseline
from atb_keras.cli.terminal import say
from atb_keras.evaluation.metrics import ACCURACY_FIGURES, score_frames
from atb_keras.evaluation.splits import Split, speaker_of
from atb_keras.io.tables import write_table
from atb_keras.segmenting.model import Model
from experiments.dataset import DRAWN, Dataset
from experiments.studies import REGIONAL_FIGURES, Run, Settings, digest

Scorer = Callable[[Video, Tracks], pd.DataFrame]


def perform(run: Run, figures: Sequence[str], dataset: Dataset, work: Path, results: Path) -> None:
    """Write each figure's count, mean and deviation by role, speaker and kind of labels, and any learning curve."""
    if "baseline" in run.settings:
        score, chosen = _baseline(run, dataset)
    else:
        start = _train(run.start, run.split, dataset, work) if run.start else None
        model = _train(run.settings, run.split, dataset, work, start)
        training = model.description["training"]
        write_table(pd.DataFrame(training["history"]).round(4), results / "curves" / f"{run.name}.csv")
        score, chosen = _network_scorer(model, figures), f"epoch {training['kept_epoch']}"
    tables = [
        score(dataset.video(clip), dataset.labels(clip)).assign(
            role=role, speaker=speaker_of(clip), labels=dataset.kind(clip)
        )
        for role in run.roles
        for clip in getattr(run.split, role)
    ]
    keys = ["role", "speaker", "labels"]
    kept = list(dict.fromkeys(("missing", *figures, *REGIONAL_FIGURES)))
    values = pd.concat(tables).astype({"missing": float}).melt(keys, kept, var_name="figure").dropna()
    summary = values.groupby([*keys, "figure"])["value"].agg(["count", "mean", "std"]).round(4).reset_index()
    facts = {"chosen": chosen, "guide": dataset.guide.digest, "fingerprint": run.fingerprint}
    write_table(summary.assign(**facts), results / f"{run.name}.csv")


def _train(settings: Settings, split: Split, dataset: Dataset, work: Path, start: Model | None = None) -> Model:
    """Return the model of these settings: trained now, continued from its checkpoint, or already there."""
    import keras

    from atb_keras.networks.catalogue import NETWORKS

    clips = split.train + split.validation
    # A network that predicts landmarks must not learn the bundled model's, which has seen every speaker.
    own_landmarks = NETWORKS[settings["network"]].contract.landmarks
    paths = [dataset.files[clip].path for clip in clips] if own_landmarks else dataset.paths(clips)
    key = digest([settings, [path.parts[-3:] for path in paths], split.validation, start and start.digest])
    keras.utils.clear_session()  # or a long study keeps the graphs of all its runs
    folder = work / "models" / key
    if keras.backend.backend() == "jax":
        from experiments import jax_training

        return jax_training.train(paths, folder, start, split, say, **settings)
    from atb_keras import train

    return train(paths, folder, start=start and start.folder, split=split, resume=True, report=say, **settings)


def _network_scorer(model: Model, figures: Sequence[str]) -> Scorer:
    def traced(video: Video, tracing: str) -> Tracks | None:
        try:
            return segment(video, model, tracing=tracing)
        except AtbError as error:  # a network that finds nothing is a result too: its frames count as missing
            say(str(error))
            return None

    def score(video: Video, truth: Tracks) -> pd.DataFrame:
        if model.contract.landmarks:  # it is no paper's network, so it is used as the product uses it
            return score_frames(traced(video, "subpixel"), truth)
        canny = score_frames(traced(video, "canny"), truth)
        if set(figures).isdisjoint(ACCURACY_FIGURES):
            return canny
        # Pixel accuracy is that of the masks, which the sub-pixel rings enclose and Canny's do not.
        exact = score_frames(traced(video, "subpixel"), truth)
        return canny.assign(**{name: exact[name] for name in ACCURACY_FIGURES})

    return score


def _baseline(run: Run, dataset: Dataset) -> tuple[Scorer, str]:
    method: Method
    if run.settings["baseline"] == "maeda":
        clip = min(run.split.test, key=lambda clip: (dataset.kind(clip) != DRAWN, clip))
        method, chosen = MaedaGrid.from_labels(dataset.labels(clip)), f"line of {clip}"
    elif run.settings["baseline"] == "fisher":
        method = _tuned_fisher(run, dataset)
        chosen = f"offset {method.offset_px} smoothness {method.smoothness}"
    else:
        raise AtbError(f"there is no baseline {run.settings['baseline']!r}; choose maeda or fisher")
    return lambda video, truth: score_frames(run_baseline(video, method), truth), chosen


def _tuned_fisher(run: Run, dataset: Dataset) -> Fisher:
    """Choose the offset at λ = 1, and then λ, by the DTW of C1 and C2 on the first frames of the validation clips."""
    training = {clip: dataset.labels(clip) for clip in run.split.train}
    count = run.settings["tuning_frames"]
    checks = [
        (Video.from_array(dataset.video(clip).frames(0, count)), dataset.labels(clip).take(slice(count)))
        for clip in run.split.validation
    ]
    errors: dict[tuple[float, float], float] = {}

    def error(method: Fisher) -> float:
        key = method.offset_px, method.smoothness
        if key not in errors:
            frames = pd.concat([score_frames(run_baseline(video, method), truth) for video, truth in checks])
            errors[key] = frames[["dtw_C1", "dtw_C2"]].mean().sum()
        return errors[key]

    best = min((Fisher.fit(training, offset, smoothness=1.0) for offset in run.settings["offsets"]), key=error)
    return min((replace(best, smoothness=value) for value in run.settings["smoothness"]), key=error)
