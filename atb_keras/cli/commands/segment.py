"""`atb segment`."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from atb_keras.cli.reading import reading_options
from atb_keras.cli.terminal import counted, progress, quoted, say
from atb_keras.io.writers import WRITERS

if TYPE_CHECKING:
    from atb_keras.segmenting.summary import Outcome

MOST_NAMED = 10


@click.command(short_help="Trace the air-tissue boundaries in every frame.")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the results.",
)
@click.option(
    "--format", "formats", multiple=True, type=click.Choice(list(WRITERS)), help="Also write this; repeatable."
)
@click.option("--model", default="bundled", metavar="FOLDER", show_default=True, help="A model that `atb train` wrote.")
@click.option("--include", multiple=True, metavar="GLOB", help="In folders, take only the files that match.")
@click.option(
    "--speaker", metavar="PATTERN", help="The speaker's name, or a regular expression that finds it in a path."
)
@click.option(
    "--tracing",
    type=click.Choice(["subpixel", "canny"]),
    default="subpixel",
    show_default=True,
    help="Canny is the papers' way, in whole pixels.",
)
@click.option("--jobs", type=click.IntRange(1), help="How many cores to use.  [default: all]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
@reading_options
def segment(
    inputs: tuple[Path, ...],
    output: Path,
    formats: tuple[str, ...],
    model: str,
    include: tuple[str, ...],
    speaker: str | None,
    tracing: str,
    jobs: int | None,
    scheduler: str | None,
    reading: dict[str, Any],
) -> None:
    """Write <name>.atb.h5 for each recording, and summary.csv. INPUT is a file or a folder.

    Running it again skips what was finished with the same input, model and settings.

    \b
    Examples:
      atb segment video.avi -o out/
      atb segment corpus/ -o out/ --format csv --mm-per-pixel 2.4
    """
    started = time.monotonic()
    # Each core gets a window or a file of its own, so the libraries' thread pools would only be in the way.
    for pool in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(pool, "1")
    from atb_keras.io.discovery import find_recordings
    from atb_keras.io.reading import Reading
    from atb_keras.segmenting.corpus import run_jobs
    from atb_keras.segmenting.jobs import Job
    from atb_keras.segmenting.model import load_model
    from atb_keras.segmenting.recording import Segmenter
    from atb_keras.segmenting.summary import write_summary
    from atb_keras.segmenting.workers import cores

    segmenter = Segmenter(load_model(model), tracing)
    recordings = find_recordings(inputs, Reading(**reading), include, speaker)
    work = [Job(recording, output, segmenter, formats) for recording in recordings]
    ended = {}
    with progress(f"Segmenting {counted(len(work), 'recording')}") as advance:
        for outcome in run_jobs(work, jobs or cores(), scheduler, advance):
            ended[outcome.recording] = outcome
            if outcome.error:
                say(f"Error: {outcome.error}")
    outcomes = [ended[recording] for recording in recordings]
    _report(outcomes, write_summary(outcomes, output), formats, time.monotonic() - started)
    if any(outcome.error for outcome in outcomes):
        raise SystemExit(1)


def _report(outcomes: list["Outcome"], summary: Path, formats: tuple[str, ...], seconds: float) -> None:
    from atb_keras.io.results import correction_notes

    done = [outcome for outcome in outcomes if outcome.result]
    results = [outcome.result for outcome in outcomes if outcome.result]
    if not done:
        return
    remarks = [f"{outcome.recording.path}: {note}" for outcome in done for note in outcome.notes]
    doubts = [
        f"{outcome.recording.path}: {outcome.doubtful_frames} of {outcome.frames} are doubtful: {outcome.stretches(5)}"
        for outcome in sorted(done, key=lambda outcome: -outcome.doubtful_frames / outcome.frames)
        if outcome.doubtful
    ]
    set_aside = [note for result in results for note in correction_notes(result)]
    for lines in (remarks, doubts, set_aside):
        for line in lines[:MOST_NAMED] + [f"... and {len(lines) - MOST_NAMED} more"] * (len(lines) > MOST_NAMED):
            say(line)
    if fresh := [outcome for outcome in done if not outcome.skipped]:
        written = str(fresh[0].result) if len(fresh) == 1 else f"{len(fresh)} results in {summary.parent}"
        also = f", also as {', '.join(formats)}" if formats else ""
        say(f"Wrote {written}{also}: {counted(sum(outcome.frames for outcome in fresh), 'frame')} in {seconds:.1f} s.")
    if len(fresh) < len(done):
        say(f"Skipped {counted(len(done) - len(fresh), 'recording')} finished before with the same model and settings.")
    if len(outcomes) > 1:
        failed = f"{len(outcomes) - len(done)} of {len(outcomes)} failed. " if len(done) < len(outcomes) else ""
        say(f"{failed}{summary} has a row for each recording.")
    say("To look at the contours, run either of:")
    say(f"  atb review {quoted(results[0] if len(results) == 1 else summary.parent)}")
    say(f"  atb overlay {quoted(results[0])} -o overlay.mp4")
