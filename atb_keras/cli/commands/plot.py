"""`atb plot`."""

import math
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from atb_keras.cli.reading import OPTIONS
from atb_keras.cli.terminal import say

PATH = click.Path(path_type=Path)
_BY_TIME = {"textgrid", "tier", "any_length", "start", "stop", "audio_offset", "fps"}
# The options that not every kind of figure takes.
OPTIONS_OF_KIND = {
    "frame": {"frames"},
    "measures": _BY_TIME | {"measures", "audio"},
    "shapes": _BY_TIME | {"phones"},
    "aperture": _BY_TIME | {"audio"},
}


@click.command(short_help="Draw a figure for a paper.")
@click.argument("results", metavar="RESULT...", nargs=-1, required=True, type=PATH)
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), required=True, help="A .png, .svg or .pdf file."
)
@click.option(
    "--kind", type=click.Choice(list(OPTIONS_OF_KIND)), help="[default: the first that takes the options given]"
)
@click.option(
    "--frame",
    "frames",
    type=click.IntRange(0),
    multiple=True,
    metavar="N",
    help="A frame to show; repeatable.  [default: the middle one]",
)
@click.option(
    "--phone",
    "phones",
    multiple=True,
    metavar="LABEL",
    help="A phone whose shape to show; repeatable.  [default: the commonest four]",
)
@click.option(
    "--measure",
    "measures",
    multiple=True,
    metavar="COLUMN",
    help="A column of `atb measure`; repeatable.  [default: four constrictions]",
)
@click.option("--textgrid", type=PATH, help="A TextGrid or .trans file, or a folder of them matched by name.")
@click.option("--tier", metavar="NAME", help="The tier of labels.  [default: the phones]")
@click.option("--any-length", is_flag=True, help="Take a TextGrid that is much longer or shorter than its video.")
@click.option("--start", type=float, default=-math.inf, metavar="SECONDS", help="Leave out what comes before.")
@click.option("--stop", type=float, default=math.inf, metavar="SECONDS", help="Leave out what comes after.")
@click.option("--video", type=PATH, help="The video, or the folder of videos, if it has moved.")
@click.option("--audio", type=PATH, help="Sound kept apart from the video: a file, or a folder matched by name.")
@click.option(
    "--audio-offset",
    type=float,
    default=0.0,
    metavar="SECONDS",
    help="Make the sound and its TextGrid this much later.",
)
@click.option("--mm-per-pixel", **OPTIONS["mm_per_pixel"])
@click.option("--units", type=click.Choice(["mm", "px"]), default="mm", show_default=True)
@click.option("--fps", **OPTIONS["fps"])
@click.option("--title", help="A heading above the figure.")
@click.option("--dpi", type=click.IntRange(50, 1200), default=300, show_default=True, help="Pixels an inch.")
def plot(results: tuple[Path, ...], output: Path, kind: str | None, dpi: int, **options: Any) -> None:
    """Draw a figure for a paper. RESULT is a result file, or a folder of them.

    \b
    Kinds:
      frame     contours on chosen frames
      measures  measures over time, under the spectrogram and the phones
      shapes    each phone's mean shape and spread, a panel a speaker
      aperture  the airway's width as a map of time by place

    \b
    Examples:
      atb plot out/video.atb.h5 -o frames.pdf --frame 14 --frame 27
      atb plot out/ -o vowels.pdf --kind shapes --textgrid grids/ --phone aa --phone iy
      atb plot out/video.atb.h5 -o lips.svg --kind measures --measure bilabial --start 1 --stop 3
    """
    kind = _kind(kind, click.get_current_context())
    from atb_keras.measures.materials import Measuring
    from atb_keras.plotting.figures import SUFFIXES, write_figure
    from atb_keras.plotting.request import Request

    if output.suffix.lower() not in SUFFIXES:
        raise click.BadParameter(f"end its name in {', '.join(SUFFIXES)}", param_hint="-o")
    shown = {name: options.pop(name) for name in ("frames", "phones", "measures", "tier", "start", "stop", "title")}
    remarks = write_figure(results, output, kind, Request(Measuring(**options), **shown), dpi)
    for line in [
        *remarks.notes,
        *(f"Error: {failure}" for failure in remarks.failures),
        f"Wrote {output} (--kind {kind})",
    ]:
        say(line)
    if remarks.failures:
        raise SystemExit(1)


def _kind(named: str | None, context: click.Context) -> str:
    """Return the kind named, or the first that fits the options. An option that it would ignore is a wrong call."""
    flags = {str(option.name): option.opts[0] for option in context.command.params}
    special = set().union(*OPTIONS_OF_KIND.values())
    given = {name for name in special if context.get_parameter_source(name) != ParameterSource.DEFAULT}
    kind = named or min(OPTIONS_OF_KIND, key=lambda kind: len(given - OPTIONS_OF_KIND[kind]))
    if unused := sorted(given - OPTIONS_OF_KIND[kind]):
        raise click.UsageError(f"--kind {kind} does not take {flags[unused[0]]}")
    if (kind == "shapes" or "tier" in given) and "textgrid" not in given:
        raise click.UsageError("the labels come from a TextGrid; give --textgrid")
    return kind
