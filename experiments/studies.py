"""What each study runs and compares."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import combinations, product
from typing import Any

from atb_keras.evaluation.splits import Split, four_folds, leave_one_speaker_out

Settings = Mapping[str, Any]

# Table 2 of the regional-loss paper adds its terms unweighted.
UNWEIGHTED = {"velum_weight": 1.0, "tongue_weight": 1.0}
LOSSES = ("global", "c1bce", "c2bce", "c12bce", "c1dice", "c2dice", "c12dice")
VARIANTS = {loss: {"loss": loss} | UNWEIGHTED for loss in LOSSES}
PATCHES = {f"c1_patch{n}": VARIANTS["c1dice"] | {"velum_patch": f"c1_patch{n}"} for n in (1, 2)}
PATCHES |= {f"c2_patch{n}": VARIANTS["c2dice"] | {"tongue_patch": f"c2_patch{n}"} for n in (1, 2, 3)}
WEIGHTS = (0.4, 0.6, 0.8, 1.0, 1.2)
GRID = {f"{a}-{b}": {"loss": "c12dice", "velum_weight": a, "tongue_weight": b} for a, b in product(WEIGHTS, repeat=2)}

REGIONAL_FIGURES = ("dtw_C1", "dtw_C2", "error_VEL", "dtw_VELr", "error_TB", "dtw_TBr")
SPEAKER_FIGURES = ("dtw_C1", "dtw_C2", "dtw_C3", "dtw_upper", "dtw_lower", "accuracy_C1", "accuracy_C2", "accuracy_C3")


@dataclass(frozen=True)
class Run:
    """One method in one fold. `settings` go to `train`, unless they name a `baseline`."""

    row: str
    fold: str
    split: Split
    settings: Settings
    roles: tuple[str, ...]  # which of the split's sets are scored
    start: Settings = field(default_factory=dict)  # how to train a model to start from, which runs then share

    @property
    def name(self) -> str:
        """The stem of the run's file."""
        return f"{self.row}.{self.fold}"

    @property
    def fingerprint(self) -> str:
        """Changes when the settings or the clips do, so that an old result is not taken for this run's."""
        return digest(asdict(self))


def digest(content: Any) -> str:
    """Return a short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:8]


@dataclass(frozen=True)
class Study:
    """`plan` lists the runs, given the study's settings and the clips. `pairs` lists (row, row it is set against)."""

    title: str
    plan: Callable[[Settings, Sequence[str]], list[Run]]
    pairs: Callable[[Sequence[str]], list[tuple[str, str]]]
    figures: tuple[str, ...] = REGIONAL_FIGURES
    grid: bool = False


def _in_folds(rows: Mapping[str, Settings], role: str) -> Callable[[Settings, Sequence[str]], list[Run]]:
    def plan(settings: Settings, clips: Sequence[str]) -> list[Run]:
        common = {"network": "segnet", **settings.get("train", {})}
        start = common | {"loss": "global"} | settings["start"] if "start" in settings else {}
        return [
            Run(row, f"fold{fold}", split, {**common, **own}, (role,), start)
            for fold, split in four_folds(clips).items()
            if fold in settings.get("folds", [fold])
            for row, own in rows.items()
        ]

    return plan


def _by_speaker(settings: Settings, clips: Sequence[str]) -> list[Run]:
    return [
        Run(row, speaker, split, own, ("test",) if "baseline" in own else ("test", "validation"))
        for speaker, split in leave_one_speaker_out(clips).items()
        for row, own in settings.items()
    ]


STUDIES = {
    "patches": Study(
        "The choice of patch (table 1 of the regional-loss paper)",
        _in_folds(PATCHES, "validation"),
        lambda rows: [(later, first) for first, later in combinations(rows, 2) if first[:2] == later[:2]],
    ),
    "losses": Study(
        "The loss variants (table 2 of the regional-loss paper)",
        _in_folds(VARIANTS, "test"),
        lambda rows: (
            [(row, "global") for row in rows if row != "global"]
            + [(row, row.replace("dice", "bce")) for row in rows if "dice" in row]
        ),
    ),
    "weights": Study(
        "The weights of the velum's and the tongue base's Dice loss (section 4.2 of the regional-loss paper)",
        _in_folds(GRID, "validation"),
        lambda rows: [(row, "1.0-1.0") for row in rows if row != "1.0-1.0"],
        grid=True,
    ),
    "speakers": Study(
        "Leave one speaker out (tables 1 to 3 of the 3D-CNN paper)",
        _by_speaker,
        lambda rows: [(later, first) for first, later in combinations(rows, 2)],
        SPEAKER_FIGURES,
    ),
}
