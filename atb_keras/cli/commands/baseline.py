"""`atb baseline`."""

from pathlib import Path
from typing import Any

import click

from atb_keras.cli.reading import reading_options
from atb_keras.cli.terminal import counted, progress, say


def _points(context: click.Context, parameter: click.Parameter, text: str | None) -> list[tuple[float, float]] | None:
    if text is None:
        return None
    try:
        points = [(float(x), float(y)) for x, y in (pair.split(",") for pair in text.split())]
    except ValueError:
        points = []
    if len(points) < 2:
        raise click.BadParameter('give two points or more, as in "16,27 32,23 47,30 49,44"')
    return points


@click.command()
@click.argument("method", type=click.Choice(["maeda", "fisher"]))
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path), help="Results go here."
)
@click.option("--labels", multiple=True, type=click.Path(path_type=Path), help="Contours with landmarks. Repeatable.")
@click.option("--line", metavar='"X,Y X,Y ..."', callback=_points, help="maeda: the airway, from lips to larynx.")
@click.option("--offset", type=click.FloatRange(0.1, 5), help="fisher: how far from a contour to sample, in pixels.")
@click.option("--smoothness", type=click.FloatRange(0, 1000), help="fisher: λ, the weight of continuity in time.")
@click.option("--include", metavar="GLOB", multiple=True, help="Take only such files from folders. Repeatable.")
@reading_options
def baseline(
    method: str,
    inputs: tuple[Path, ...],
    output: Path,
    labels: tuple[Path, ...],
    line: list[tuple[float, float]] | None,
    offset: float | None,
    smoothness: float | None,
    include: tuple[str, ...],
    reading: dict[str, Any],
) -> None:
    """Trace recordings by a method that the papers compare with.

    maeda lays a grid across the tract and finds the airway's two sides. It follows --line, or the airway in one
    frame of the speaker's --labels. fisher puts C1 and C2 together from parts of the contours in --labels.

    \b
    Examples:
      atb baseline maeda F1_359.avi --line "16,28 30,26 43,31 45,45" -o maeda/
      atb baseline fisher videos/ --labels training/ -o fisher/
    """
    given = {"offset_px": offset, "smoothness": smoothness}
    settings = {name: value for name, value in given.items() if value is not None}
    if method == "maeda" and (bool(labels) == bool(line) or settings):
        raise click.UsageError("maeda takes either --line or --labels, and neither --offset nor --smoothness")
    if method == "fisher" and (line or not labels):
        raise click.UsageError("fisher needs --labels, and takes no --line")

    from atb_keras.baselines import batch
    from atb_keras.errors import AtbError
    from atb_keras.io.discovery import find_recordings
    from atb_keras.io.videos import Reading

    recordings = find_recordings(inputs, Reading(**reading), include)
    if method == "fisher":
        choose = batch.fisher_from(labels, **settings)
    else:
        choose = batch.grid_along(line) if line else batch.grid_of_speaker(labels)
    failed = 0
    with progress("Tracing") as advance:
        for done, recording in enumerate(recordings, 1):
            try:
                batch.write_baseline(recording, choose, output)
            except AtbError as error:
                failed += 1
                say(f"Error: {error}")
            advance(done / len(recordings))
    say(f"Wrote {len(recordings) - failed} of {counted(len(recordings), 'result')} to {output}.")
    if failed:
        raise SystemExit(1)
