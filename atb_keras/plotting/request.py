"""What a figure is asked to show, and what came of asking."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import TypeVar

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from atb_keras.errors import AtbError
from atb_keras.measures.materials import Gatherer, Materials, Measuring

MOST_PANELS = 24
Item = TypeVar("Item")
Found = TypeVar("Found")


@dataclass(frozen=True)
class Request:
    """The options of `atb plot`. Each kind of figure reads those that apply to it."""

    measuring: Measuring = field(default_factory=Measuring)
    frames: tuple[int, ...] = ()
    phones: tuple[str, ...] = ()
    measures: tuple[str, ...] = ()
    tier: str | None = None
    start: float = -inf
    stop: float = inf
    title: str | None = None


@dataclass
class Remarks:
    """What the user should be told about a figure, and the inputs that had to be left out of it."""

    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def each(self, work: Callable[[Item], Found], items: Iterable[Item]) -> list[Found]:
        """Return `work` of every item for which it succeeds. If there is none, raise the failures."""
        found = []
        for item in items:
            try:
                found.append(work(item))
            except AtbError as error:
                self.failures.append(str(error))
        if not found:
            raise AtbError("\n".join(self.failures))
        return found


def gather(results: Mapping[Path, Path], measuring: Measuring, remarks: Remarks) -> list[Materials]:
    """Open results as `atb measure` does, so that a figure shows the same numbers as the tables."""
    recordings = remarks.each(lambda path: measuring.open(path, results[path]), results)
    return remarks.each(Gatherer(recordings, measuring, remarks.notes.append).gather, recordings)


def check_panels(count: int) -> None:
    """Refuse a figure that would be too crowded to read."""
    if count > MOST_PANELS:
        raise AtbError(f"this figure would have {count} panels, past the limit of {MOST_PANELS}; plot fewer at once")


def panel_grid(count: int, width: float, height: float, across: int = 4) -> tuple[Figure, list[Axes]]:
    """Return a figure with `count` panels of this many inches, and room for a legend."""
    across = min(count, across)
    down = -(-count // across)
    figure = Figure((across * width, down * height + 0.5), layout="constrained")
    return figure, [figure.add_subplot(down, across, number + 1) for number in range(count)]
