"""Measures, or the aperture function, over time: under the spectrogram, with the phones' boundaries."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.textgrid import Tier
from atb_keras.measures.columns import APERTURES, CLOSED, INTENSITIES, MEASURES, SCALARS
from atb_keras.measures.csv_tables import Table, stacked, taken
from atb_keras.measures.frames import measure_blocks
from atb_keras.measures.materials import Materials
from atb_keras.plotting.recordings import sound_file
from atb_keras.plotting.request import Remarks, Request, check_panels, gather
from atb_keras.plotting.spectrogram import TOP_HZ, spectrogram
from atb_keras.plotting.style import BLUE, VERMILION

USUAL_MEASURES = ("bilabial", "alveolar", "velar", "velopharyngeal")
OTHER_UNITS = {"head_pitch": "°", "sound_level": "dB", "confidence": "0 to 1"} | dict.fromkeys(
    INTENSITIES, "grey value"
)
WIDTH_INCHES = 7.2
LABEL_INCHES, SOUND_INCHES, MEASURE_INCHES, MAP_INCHES = 0.22, 1.1, 0.85, 2.6
# More labels than this cannot be read, and more columns than this cannot be seen.
MOST_LABELS, MOST_COLUMNS = 120, 4000


@dataclass(frozen=True, eq=False)
class Stretch:
    """The part of one recording that is shown."""

    title: str
    rows: Table
    span: tuple[float, float]
    tier: Tier | None
    levels: Array | None  # the spectrogram


def measures_figure(results: Mapping[Path, Path], request: Request, remarks: Remarks) -> Figure:
    """Return a row for each measure. Frames in which the image shows contact are marked."""
    names = list(dict.fromkeys(request.measures or USUAL_MEASURES))
    check_panels(len(results) * len(names))
    for name in names:
        if name not in (*MEASURES, "confidence"):
            similar = get_close_matches(name, MEASURES, 5, 0.5) or SCALARS[:8]
            raise AtbError(
                f"there is no measure {name!r}; try {', '.join(similar)}, or another that `atb measure` writes"
            )
    flags = [f"{name}_closed" for name in names if f"{name}_closed" in CLOSED]

    def draw(panels: Sequence[Axes], stretch: Stretch) -> None:
        rows = stretch.rows
        for axes, name in zip(panels, names, strict=True):
            axes.plot(rows["time"], rows[name], color=BLUE, marker="." if len(rows["time"]) < 40 else "")
            if f"{name}_closed" in rows:
                closed = taken(rows, rows[f"{name}_closed"] == 1)
                if len(closed["time"]):  # the layout would make room for an empty line, at the figure's corner
                    axes.plot(
                        closed["time"], closed[name], ".", color=VERMILION, label="contact", clip_on=False, zorder=3
                    )
                axes.set_ylim(bottom=0)
            units = OTHER_UNITS.get(name, request.measuring.units)
            axes.set_ylabel(f"{name.replace('_', ' ')}\n({units})", rotation=0, ha="right", va="center")

    image = bool(flags) or any(name in INTENSITIES for name in names)
    stretches = _stretches(results, request, remarks, names + flags, image)
    figure = _timeline_figure(stretches, [MEASURE_INCHES] * len(names), draw, remarks)
    marks = [line for axes in figure.axes for line in axes.lines if line.get_label() == "contact"]
    if marks:
        figure.legend(marks[:1], ["contact, as read from the image"], loc="outside lower right")
    return figure


def aperture_figure(results: Mapping[Path, Path], request: Request, remarks: Remarks) -> Figure:
    """Return the airway's width as a map of time by place. All recordings share one colour scale."""
    check_panels(len(results))
    stretches = _stretches(results, request, remarks, APERTURES, image=False)
    widest = max(np.nanpercentile([stretch.rows[name] for name in APERTURES], 99) for stretch in stretches)

    def draw(panels: Sequence[Axes], stretch: Stretch) -> None:
        (axes,) = panels
        rows = taken(stretch.rows, slice(None, None, len(stretch.rows["time"]) // MOST_COLUMNS + 1))
        times = rows["time"]
        edges = np.concatenate([stretch.span[:1], (times[1:] + times[:-1]) / 2, stretch.span[1:]])
        places = np.linspace(0, 100, len(APERTURES) + 1)
        mesh = axes.pcolormesh(
            edges, places, [rows[name] for name in APERTURES], cmap="viridis", vmin=0, vmax=widest, rasterized=True
        )
        axes.set_ylim(100, 0)
        axes.set_yticks([0, 25, 50, 75, 100], ["lips 0", "25", "50", "75", "glottis 100"])
        axes.set_ylabel("place (% of tract length)")
        bar = axes.inset_axes((1.015, 0, 0.02, 1))
        axes.figure.colorbar(mesh, bar, label=f"aperture ({request.measuring.units})", extend="max")

    return _timeline_figure(stretches, [MAP_INCHES], draw, remarks)


def _stretches(
    results: Mapping[Path, Path], request: Request, remarks: Remarks, columns: Sequence[str], image: bool
) -> list[Stretch]:
    def cut(materials: Materials) -> Stretch:
        recording = materials.recording
        if len(recording.times) < 2:
            raise AtbError(f"{recording.name}: is a single frame; draw it with --kind frame")
        recording.need_times("a figure over time")
        shown = np.flatnonzero((recording.times >= request.start) & (recording.times <= request.stop))
        if not len(shown):
            raise AtbError(f"{recording.name}: has no frame in that time; it ends at {recording.times[-1]:.2f} s")
        video = request.measuring.moved_video(recording.stem, recording.origin) or recording.origin.source
        sound = sound_file(materials.video.path if materials.video else video, materials.audio)
        if "sound_level" in columns and not sound:
            raise AtbError(f"{recording.name}: its video has no sound; name the sound file with --audio")
        wanted = range(shown[0], shown[-1] + 1)
        rows = _rows(replace(materials, audio=sound if "sound_level" in columns else None), wanted, columns)
        if all(np.isnan(rows[name]).all() for name in columns):
            raise AtbError(f"{recording.name}: nothing could be measured in that time; look at it with `atb overlay`")
        span = (recording.times[shown[0]] - recording.period / 2, recording.times[shown[-1]] + recording.period / 2)
        tier = materials.grid.phones(request.tier) if materials.grid else None
        levels = spectrogram(sound, *span, materials.audio_offset) if sound else None
        return Stretch(recording.stem.as_posix() if len(results) > 1 else "", rows, span, tier, levels)

    return remarks.each(cut, gather(results, replace(request.measuring, image=image), remarks))


def _rows(materials: Materials, wanted: range, columns: Sequence[str]) -> Table:
    """Return the times and these columns of the wanted frames."""
    pieces = []
    for block in measure_blocks(materials, wanted=wanted):
        table, begin = block.measures | block.profile_table(), block.frames.start
        part = slice(max(wanted.start - begin, 0), wanted.stop - begin)
        pieces.append({name: table[name][part].copy() for name in ("time", *columns)})
    return stacked(pieces)


def _timeline_figure(
    stretches: list[Stretch], heights: list[float], draw: Callable[[Sequence[Axes], Stretch], None], remarks: Remarks
) -> Figure:
    """Stack, for each recording, its labels, its spectrogram and the panels that `draw` fills."""
    stacks = [
        [LABEL_INCHES] * (s.tier is not None) + [SOUND_INCHES] * (s.levels is not None) + heights for s in stretches
    ]
    totals = [sum(stack) + 0.7 for stack in stacks]
    figure = Figure((WIDTH_INCHES, sum(totals)), layout="constrained")
    parts: list[SubFigure] = list(figure.subfigures(len(stacks), squeeze=False, height_ratios=totals).flat)
    for part, stack, stretch in zip(parts, stacks, stretches, strict=True):
        panels = list(part.subplots(len(stack), sharex=True, squeeze=False, height_ratios=stack).flat)
        draw(panels[-len(heights) :], stretch)
        if stretch.levels is not None:
            axes = panels[-len(heights) - 1]
            axes.imshow(
                stretch.levels, cmap="gray_r", origin="lower", aspect="auto", extent=(*stretch.span, 0, TOP_HZ / 1000)
            )
            upright = len(heights) == 1 and heights[0] == MAP_INCHES
            axes.set_ylabel("frequency\n(kHz)", **({} if upright else {"rotation": 0, "ha": "right", "va": "center"}))
        if stretch.tier is not None:
            _draw_labels(panels, stretch.tier, stretch.span, remarks)
        panels[0].set_title(stretch.title, loc="left")
        panels[-1].set(xlim=stretch.span, xlabel="time (s)")
        part.align_ylabels()
    return figure


def _draw_labels(panels: Sequence[Axes], tier: Tier, span: tuple[float, float], remarks: Remarks) -> None:
    """Write the labels in the first panel, and draw their boundaries through all."""
    panels[0].set_axis_off()
    shown = np.flatnonzero((tier.ends >= span[0]) & (tier.starts <= span[1]))
    if len(shown) > MOST_LABELS:
        remarks.notes.append(f"{len(shown)} labels are too many to draw; choose a stretch with --start and --stop")
        return
    starts, ends = np.clip(tier.starts[shown], *span), np.clip(tier.ends[shown], *span)
    for index, middle in zip(shown, (starts + ends) / 2, strict=True):
        panels[0].text(
            middle, 0.4, tier.labels[index], ha="center", va="center", transform=panels[0].get_xaxis_transform()
        )
    for axes in panels:
        axes.vlines(np.union1d(starts, ends), 0, 1, transform=axes.get_xaxis_transform(), color="0.65", linewidth=0.5)
