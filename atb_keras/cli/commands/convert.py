"""`atb convert`."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from atb_keras.cli.reading import reading_options
from atb_keras.cli.terminal import progress, say
from atb_keras.errors import AtbError
from atb_keras.io.writers import WRITERS


@click.command()
@click.argument("inputs", metavar="RESULT...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to write to."
)
@click.option(
    "--format",
    "formats",
    multiple=True,
    type=click.Choice(list(WRITERS)),
    help="What to write; repeatable.  [default: csv for a result, h5 for labels]",
)
@click.option("--video", type=click.Path(path_type=Path), help="The labels' video, if it does not lie beside them.")
@reading_options
def convert(
    inputs: tuple[Path, ...], output: Path, formats: tuple[str, ...], video: Path | None, reading: dict[str, Any]
) -> None:
    """Convert contours to and from other tools' formats.

    RESULT is a result, whose corrections are included, a label file in any of these formats, or a folder of them.

    \b
      h5           <stem>.atb.h5, which every other command reads
      csv          <stem>.contours.csv and <stem>.landmarks.csv
      spire        <stem>.mat, SPIRE Lab's contours and landmarks
      spire-masks  <stem>.masks.mat, SPIRE Lab's three masks a frame
      trackdata    <stem>_track.mat, as USC's region-based tracker writes it
      imagej       <stem>.rois.zip, for ImageJ's ROI Manager
      masks        <stem>.masks.tif, a stack with 1, 2 and 3 inside C1, C2 and C3

    \b
    Examples:
      atb convert out/ -o matlab/ --format spire --format trackdata
      atb convert F1_001.mat -o labels/ --corpus usc-timit
    """
    from atb_keras.io.conversion import convert as convert_file
    from atb_keras.io.discovery import stems_apart
    from atb_keras.io.labels import label_files, without_copies
    from atb_keras.io.reading import Reading

    failed, found = False, []
    for path in inputs:
        try:
            found += label_files([path])
        except AtbError as error:
            failed = True
            say(f"Error: {error}")
    labels = without_copies(found)
    if not labels:
        raise SystemExit(1)
    if video and len(labels) > 1:
        raise click.UsageError("--video goes with one label file")
    stems = stems_apart([label.stem for label in labels], [label.path for label in labels])
    written: list[Path] = []
    faults: Counter[str] = Counter()
    with progress("Converting") as show:
        for done, (label, stem) in enumerate(zip(labels, stems, strict=True), 1):
            try:
                chosen = formats or ["csv" if label.kind == "h5" else "h5"]
                files, mended = convert_file(label.path, output / stem, chosen, Reading(**reading), video)
                written += files
                faults.update(mended)
            except (AtbError, OSError) as error:
                failed = True
                say(f"Error: {error}" if isinstance(error, AtbError) else f"Error: {label.path}: {error}")
            show(done / len(labels))
    if faults:
        say("In the labels: " + ", ".join(f"{count} {fault}" for fault, count in faults.items()) + ".")
    if written:
        say(
            f"Wrote {', '.join(map(str, written))}." if len(written) < 4 else f"Wrote {len(written)} files to {output}."
        )
    if failed:
        raise SystemExit(1)
