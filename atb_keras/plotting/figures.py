"""Figures for a paper, as PNG, SVG or PDF."""

from collections.abc import Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path

from matplotlib import style

from atb_keras.errors import AtbError
from atb_keras.io.atomic import atomic_path
from atb_keras.io.results import find_results, load_tracks
from atb_keras.plotting.recordings import refuse_to_overwrite
from atb_keras.plotting.request import Remarks, Request
from atb_keras.plotting.shapes import shapes_figure
from atb_keras.plotting.stills import frame_figure
from atb_keras.plotting.timelines import aperture_figure, measures_figure

KINDS = {"frame": frame_figure, "shapes": shapes_figure, "measures": measures_figure, "aperture": aperture_figure}
SUFFIXES = (".png", ".svg", ".pdf")
PAPER_STYLE = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.2,
    "legend.frameon": False,
    # Text stays text, which journals ask for; and a label such as `$` is no formula.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "text.parse_math": False,
}


def write_figure(
    results: Iterable[str | PathLike[str]],
    output: Path,
    kind: str = "frame",
    request: Request | None = None,
    dpi: int = 300,
) -> Remarks:
    """Draw one of `KINDS` from results, or folders of them. A result that fails is left out and named."""
    if output.suffix.lower() not in SUFFIXES:
        raise AtbError(f"{output}: cannot write this kind of file; end its name in {', '.join(SUFFIXES)}")
    if kind not in KINDS:
        raise AtbError(f"there is no figure {kind!r}; choose among {', '.join(KINDS)}")
    found, request, remarks = find_results(map(Path, results)), request or Request(), Remarks()
    recordings = []
    for result, stem in found.items() if output.exists() else ():
        with suppress(AtbError):  # a result that cannot be read is named below
            origin = load_tracks(result, slice(0)).origin
            recordings += [origin.source, request.measuring.moved_video(stem, origin)]
    refuse_to_overwrite(output, *recordings)
    with style.context(["default", PAPER_STYLE]):
        figure = KINDS[kind](found, request, remarks)
        if request.title:
            figure.suptitle(request.title, fontsize=10)
        with atomic_path(output) as partial:
            figure.savefig(partial, dpi=dpi)
    return remarks
