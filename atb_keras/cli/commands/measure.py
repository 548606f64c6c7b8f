"""`atb measure`."""

from pathlib import Path
from typing import Any

import click

from atb_keras.cli.reading import OPTIONS
from atb_keras.cli.terminal import progress, say

PATH = click.Path(exists=True, path_type=Path)


@click.command()
@click.argument("results", metavar="RESULT...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder for the tables."
)
@click.option("--mm-per-pixel", **OPTIONS["mm_per_pixel"])
@click.option("--units", type=click.Choice(["mm", "px"]), default="mm", show_default=True, help="Of every length.")
@click.option("--fps", **OPTIONS["fps"])
@click.option("--video", type=PATH, help="The video, or the folder of videos, if it has moved.")
@click.option("--reference", type=PATH, help="A result of the same speaker, whose frame of reference to use.")
@click.option("--shapes/--no-shapes", default=True, help="Write the aperture and articulators too.  [default: yes]")
@click.option("--textgrid", type=PATH, help="A TextGrid or .trans file, or a folder of them matched by name.")
@click.option("--tier", help="The tier whose intervals are the tokens.  [default: the phones]")
@click.option("--any-length", is_flag=True, help="Take a TextGrid that is much longer or shorter than its video.")
@click.option("--audio", type=PATH, help="A sound file, or a folder of them matched by name; adds sound_level.")
@click.option("--audio-offset", default=0.0, help="Seconds by which the sound and its TextGrid start after the video.")
@click.option("--steps", type=click.IntRange(2, 201), default=11, show_default=True, help="Of a token's trajectory.")
@click.option(
    "--reach", type=click.FloatRange(0, 2), default=0.0, help="Extend trajectories by this share of a token, each way."
)
@click.option(
    "--gesture",
    multiple=True,
    metavar="MEASURE[:max][=LABELS]",
    help="Time the dips (or peaks) of a measure: all, or one for each token with these labels. Repeatable.",
)
@click.option(
    "--smoothing",
    type=click.FloatRange(0, 1),
    default=0.015,
    show_default=True,
    help="For gestures: the standard deviation of a Gaussian, in seconds.",
)
@click.option(
    "--window",
    type=click.FloatRange(0, 60, min_open=True),
    default=0.4,
    show_default=True,
    help="Seconds searched on each side of a gesture's extreme.",
)
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.2,
    show_default=True,
    help="The share of peak velocity at which a movement starts and ends.",
)
@click.option(
    "--least-size",
    type=click.FloatRange(0, 1),
    default=0.2,
    show_default=True,
    help="The smallest gesture, as a share of the measure's range.",
)
@click.option("--combine", is_flag=True, help="Also write all recordings as one table, with file and speaker columns.")
@click.option("--z-scores", is_flag=True, help="Combine, and add each measure as a z-score within its speaker.")
def measure(results: tuple[Path, ...], output: Path, gesture: tuple[str, ...], **options: Any) -> None:
    """Turn contours into tables of phonetic measures.

    Each RESULT is an .atb.h5 file or a folder of them, and gives <stem>.measures.csv, one row a frame, with
    .aperture.csv and .articulators.csv. A TextGrid adds .tokens.csv and .trajectories.csv.

    \b
    Examples:
      atb measure out/clip.atb.h5 -o tables/ --mm-per-pixel 2.4
      atb measure out/ -o tables/ --textgrid aligned/ --gesture bilabial=p,b,m --z-scores
    """
    from atb_keras.errors import AtbError
    from atb_keras.io.results import find_results
    from atb_keras.measures.files import Outputs, measure_to_folder
    from atb_keras.measures.gestures import Gesture, Timing
    from atb_keras.measures.materials import Measuring
    from atb_keras.measures.tokens import Tokenising

    def taken(*names: str) -> dict[str, Any]:
        return {name: options.pop(name) for name in names}

    try:
        gestures = tuple(map(Gesture.parse, gesture))
    except AtbError as error:
        raise click.BadParameter(str(error), param_hint="--gesture") from error
    if not options["textgrid"] and (options["tier"] or any(each.labels for each in gestures)):
        raise click.UsageError("--tier, and labels in --gesture, need --textgrid")
    outputs = Outputs(
        tokenising=Tokenising(**taken("tier", "steps", "reach")),
        gestures=gestures,
        timing=Timing(**taken("smoothing", "window", "threshold", "least_size")),
        **taken("shapes", "combine", "z_scores"),
    )
    found = find_results(results)
    with progress("Measuring") as report:
        failed = measure_to_folder(found, output, Measuring(**options), outputs, say, report)
    say(f"Measured {len(found) - failed} of {len(found)} into {output}")
    if failed:
        raise SystemExit(1)
