"""`atb evaluate`."""

from pathlib import Path

import click

from atb_keras.cli.reading import OPTIONS
from atb_keras.cli.terminal import progress, say


@click.command()
@click.argument("predictions", type=click.Path(path_type=Path))
@click.argument("labels", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print the means of the arcs and landmarks as JSON, in pixels.")
@click.option("--csv", "table", type=click.Path(dir_okay=False, path_type=Path), help="Write every frame's figures.")
@click.option("--include", metavar="GLOB", multiple=True, help="Score only the clips so named. Repeatable.")
@click.option("--mm-per-pixel", **OPTIONS["mm_per_pixel"])
def evaluate(
    predictions: Path,
    labels: Path,
    as_json: bool,
    table: Path | None,
    include: tuple[str, ...],
    mm_per_pixel: float | None,
) -> None:
    """Score predicted contours against labels, by the papers' metrics.

    PREDICTIONS and LABELS are files or folders, paired by clip name. A result counts as the model wrote it in
    PREDICTIONS, and with its corrections in LABELS. The exit status is 1 if a labelled frame has no prediction.

    \b
    Example:
      atb evaluate out/ data/spire-contours --include "*_359"
    """
    import json

    from atb_keras.evaluation import report as scoring
    from atb_keras.io.tables import write_table

    with progress("Scoring") as advance:
        report = scoring.evaluate(predictions, labels, include=include, mm_per_pixel=mm_per_pixel, progress=advance)
    click.echo(json.dumps(report.as_json()) if as_json else report)
    for line in (*report.notes, *(f"Error: {failure}" for failure in report.failures)):
        say(line)
    if table:
        write_table(report.frames.round(4), table)
    if report.missing or report.failures:
        raise SystemExit(1)
