"""The articulators' mean shape and spread in each phone."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.textgrid import Tier
from atb_keras.measures.columns import COORDINATES
from atb_keras.measures.frames import measure_blocks
from atb_keras.measures.materials import Materials
from atb_keras.measures.recording import Reference
from atb_keras.plotting.request import Remarks, Request, check_panels, gather, panel_grid
from atb_keras.plotting.style import series_style

PAUSES = ("", "sil", "sp", "spn", "<p:>")
USUAL_PHONES = 4
ARTICULATOR_OF_POINT = np.array([name.rsplit("_", 2)[0] for name in COORDINATES[::2]])


@dataclass(eq=False)
class Cloud:
    """Running sums over the frames of one phone, for each point x + iy of the articulators."""

    tokens: int = 0
    sums: Array = field(default_factory=lambda: np.zeros((4, len(ARTICULATOR_OF_POINT)), complex))

    def add(self, points: Array) -> None:
        """Count more (frames, points)."""
        self.sums += np.nansum([np.isfinite(points), points, points**2, np.abs(points) ** 2], axis=1)

    def outline(self, articulator: str) -> tuple[Array, Array]:
        """Return the mean points, and one standard deviation along the normal at each. Empty if it seldom shows."""
        count, *sums = self.sums[:, articulator == ARTICULATOR_OF_POINT]
        if count.real.min() <= self.sums[0].real.max() / 2:
            return np.empty(0), np.empty(0)
        mean, square, size = sums / count
        normals = 1j * np.sign(np.gradient(mean))
        variance = (size - np.abs(mean) ** 2 + (square - mean**2) * normals.conj() ** 2).real / 2
        return mean, normals * np.sqrt(np.maximum(variance, 0))


def shapes_figure(results: Mapping[Path, Path], request: Request, remarks: Remarks) -> Figure:
    """Return a panel for each speaker, pooling the recordings that share a frame of reference."""
    if request.measuring.textgrid is None:
        raise AtbError("shapes are grouped by phone; give --textgrid")
    gathered = gather(results, replace(request.measuring, image=False, audio=None), remarks)
    titles = {each.reference: each.recording.origin.speaker or each.recording.stem.as_posix() for each in gathered}
    check_panels(len(titles))
    speakers: dict[Reference | None, dict[str, Cloud]] = {}

    def add(materials: Materials) -> None:
        if materials.grid is None:
            raise AtbError(f"{materials.recording.name}: left out for want of a TextGrid; name one after it")
        if materials.reference is None:
            raise AtbError(f"{materials.recording.name}: has no contours to draw; look at it with `atb overlay`")
        tier = materials.grid.phones(request.tier)
        _add(speakers.setdefault(materials.reference, defaultdict(Cloud)), materials, tier, request)

    remarks.each(add, gathered)
    phones = _chosen(list(speakers.values()), request, remarks)
    figure, grid = panel_grid(len(speakers), *((5.6, 3.3) if len(speakers) == 1 else (4.4, 2.7)), across=2)
    for axes, (speaker, clouds) in zip(grid, speakers.items(), strict=True):
        keys = [_draw(axes, phone, clouds[phone], number) for number, phone in enumerate(phones) if phone in clouds]
        labels = [str(key.get_label()) for key in keys]
        axes.legend(keys, labels, title="mean ± SD (tokens)", loc="upper left", bbox_to_anchor=(1, 1), alignment="left")
        units = request.measuring.units
        axes.set(xlabel=f"front to back ({units})", ylabel=f"height ({units})", title=titles[speaker], aspect=1)
        if axes is not grid[0]:
            axes.sharex(grid[0])
            axes.sharey(grid[0])
    grid[0].autoscale()
    return figure


def _add(clouds: dict[str, Cloud], materials: Materials, tier: Tier, request: Request) -> None:
    """Count the frames in the middle half of each token, and always the one nearest to its midpoint."""
    times, labels = materials.recording.times, np.array(tier.labels, object)
    middles = (tier.starts + tier.ends) / 2
    inside = (middles >= max(request.start, times[0] - materials.recording.period)) & (
        middles <= min(request.stop, times[-1] + materials.recording.period)
    )
    nearest = np.searchsorted((times[1:] + times[:-1]) / 2, middles)
    quarter = (tier.ends - tier.starts) / 4
    firsts = np.minimum(np.searchsorted(times, middles - quarter), nearest)
    stops = np.maximum(np.searchsorted(times, middles + quarter), nearest + 1)
    counted = np.zeros(len(tier), bool)
    if not inside.any():
        return
    for block in measure_blocks(materials, wanted=range(firsts[inside].min(), stops[inside].max())):
        points, begin = block.coordinates.astype(float).view(complex), block.frames.start
        for token in np.flatnonzero(inside & (stops > begin) & (firsts < begin + len(points))):
            rows = points[max(firsts[token] - begin, 0) : stops[token] - begin]
            if np.isfinite(rows).any():
                clouds[labels[token]].add(rows)
                clouds[labels[token]].tokens += not counted[token]
                counted[token] = True


def _chosen(speakers: list[dict[str, Cloud]], request: Request, remarks: Remarks) -> list[str]:
    frames: Counter[str] = Counter()
    for clouds in speakers:
        frames.update({phone: int(cloud.sums[0].real.max()) for phone, cloud in clouds.items()})
    spoken = [phone for phone, _ in frames.most_common() if phone not in PAUSES]
    if not spoken:
        raise AtbError(
            f"{request.measuring.textgrid}: no labelled stretch has contours; check --tier, --start and --stop"
        )
    for phone in request.phones:
        if phone not in frames:
            raise AtbError(
                f"{request.measuring.textgrid}: no {phone!r} has contours; choose among {' '.join(sorted(spoken)[:60])}"
            )
    if not request.phones and len(spoken) > USUAL_PHONES:
        remarks.notes.append(
            f"Showing the {USUAL_PHONES} of {len(spoken)} labels with most frames; choose with --phone"
        )
    return list(dict.fromkeys(request.phones)) or spoken[:USUAL_PHONES]


def _draw(axes: Axes, phone: str, cloud: Cloud, number: int) -> Line2D:
    """Draw one phone, and return its key for the legend."""
    colour, dashes = series_style(number)
    for articulator in dict.fromkeys(ARTICULATOR_OF_POINT):
        mean, spread = cloud.outline(articulator)
        if len(mean):
            band = np.concatenate([mean + spread, (mean - spread)[::-1]])
            axes.fill(band.real, band.imag, color=colour, alpha=0.22, linewidth=0)
            axes.plot(mean.real, mean.imag, color=colour, linestyle=dashes)
    return axes.plot([], [], color=colour, linestyle=dashes, label=f"{phone} ({cloud.tokens})")[0]
