"""Contours on chosen frames."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.hdf5 import read_column
from atb_keras.io.results import correction_notes, load_tracks
from atb_keras.plotting.recordings import matching_video
from atb_keras.plotting.request import Remarks, Request, check_panels, panel_grid
from atb_keras.plotting.style import CONTOUR_COLOURS, CONTOUR_NAMES, boundary_lines, caption, grey_range, to_grey
from atb_keras.tracks import Tracks

LANDMARK_STYLE = {"linestyle": "", "marker": "o", "markersize": 3.5, "color": "white", "mec": "black", "mew": 0.4}


@dataclass(frozen=True, eq=False)
class Still:
    """One panel."""

    title: str
    grey: Array
    tracks: Tracks  # of this frame alone


def frame_figure(results: Mapping[Path, Path], request: Request, remarks: Remarks) -> Figure:
    """Return a panel for each chosen frame of each result; without a choice, for its middle frame."""
    check_panels(len(results) * max(len(request.frames), 1))

    def stills(result: Path) -> list[Still]:
        origin, count = load_tracks(result, slice(0)).origin, len(read_column(result, "times"))
        video = matching_video(result, origin, count, request.measuring.moved_video(results[result], origin))
        numbers = request.frames or (count // 2,)
        if not all(0 <= number < count for number in numbers):
            raise AtbError(f"{result}: has only frames 0 to {count - 1}; choose among those")
        tracks = [load_tracks(result, slice(number, number + 1)) for number in numbers]
        frames = [video.frames(number, number + 1)[0] for number in numbers]
        remarks.notes += correction_notes(result)
        greys = grey_range(frames)
        name = f"{results[result].as_posix()}\n" if len(results) > 1 else ""
        return [
            Still(name + caption(one, 0, number), to_grey(frame, *greys), one)
            for number, frame, one in zip(numbers, frames, tracks, strict=True)
        ]

    panels = [still for found in remarks.each(stills, results) for still in found]
    side = 4.0 if len(panels) == 1 else 2.6
    figure, grid = panel_grid(len(panels), side, side)
    for axes, still in zip(grid, panels, strict=True):
        _draw(axes, still, request)
    keys = [
        Line2D([], [], color=CONTOUR_COLOURS[name], label=f"{name}: {text}") for name, text in CONTOUR_NAMES.items()
    ]
    keys.append(Line2D([], [], label="landmarks", **LANDMARK_STYLE))  # type: ignore[arg-type]
    figure.legend(handles=keys, loc="outside lower center", ncols=4 if len(panels) > 2 else 2)
    return figure


def _draw(axes: Axes, still: Still, request: Request) -> None:
    """Draw in millimetres if the pixel size is known, and else in pixels."""
    given, origin = request.measuring.mm_per_pixel, still.tracks.origin
    spacing = (given, given) if given else origin.mm_per_pixel
    units = request.measuring.units if spacing else "px"
    scale = np.array(spacing if spacing and units == "mm" else (1, 1))
    (left, top), (right, bottom) = -0.5 * scale, (np.array(origin.size) - 0.5) * scale
    axes.imshow(still.grey, cmap="gray", vmin=0, vmax=255, extent=(left, right, bottom, top), interpolation="bicubic")
    for name, colour in CONTOUR_COLOURS.items():
        for line in boundary_lines(still.tracks, name, 0):
            axes.plot(*(line * scale).T, color=colour)
    axes.plot(*(still.tracks.landmarks[0] * scale).T, **LANDMARK_STYLE)  # type: ignore[arg-type]
    axes.set(xlim=(left, right), ylim=(bottom, top), xlabel=f"x ({units})", ylabel=f"y ({units})", title=still.title)
    axes.set_aspect(spacing[1] / spacing[0] if spacing and units == "px" else 1)
