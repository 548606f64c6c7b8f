"""`atb train`."""

from pathlib import Path
from typing import Any

import click

from atb_keras.cli.terminal import quoted, say
from atb_keras.cli.training import require_tensorflow

COUNT, WEIGHT, POSITIVE = click.IntRange(1), click.FloatRange(0), click.FloatRange(0, min_open=True)


@click.command(short_help="Train a network, or fine-tune one on corrections.")
@click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path), help="The model folder."
)
@click.option("--from", "start", metavar="MODEL", help="Fine-tune this model; `bundled` names the one that ships.")
@click.option("--resume", is_flag=True, help="Go on from the last finished epoch of the same command.")
@click.option(
    "--network", type=click.Choice(["compact", "segnet", "segnet-separate", "cnn3d"]), help="[default: compact]"
)
@click.option("--width", type=POSITIVE, help="Multiplies every layer's channels.  [default: 1, the papers' size]")
@click.option("--epochs", type=COUNT, help="The most epochs to train.")
@click.option("--steps", type=COUNT, help="Steps an epoch.  [default: one pass over the frames]")
@click.option("--batch", type=COUNT, help="Samples a step on each device.")
@click.option("--patience", type=click.IntRange(0), help="Stop after this many epochs without gain; 0 never stops.")
@click.option("--learning-rate", type=POSITIVE, help="The optimizer's highest rate.")
@click.option(
    "--loss",
    type=click.Choice(["global", "c1bce", "c2bce", "c12bce", "c1dice", "c2dice", "c12dice"]),
    help="The regional-loss paper's seven variants.",
)
@click.option("--velum-patch", type=click.Choice(["c1_patch1", "c1_patch2"]), help="[default: c1_patch1]")
@click.option("--tongue-patch", type=click.Choice(["c2_patch1", "c2_patch2", "c2_patch3"]), help="[default: c2_patch3]")
@click.option("--velum-weight", type=WEIGHT, help="The paper's w1.  [default: 0.8]")
@click.option("--tongue-weight", type=WEIGHT, help="The paper's w2.  [default: 0.6]")
@click.option("--synthetic", type=click.IntRange(0), metavar="N", help="Also train on N random synthetic heads.")
@click.option("--exclude", multiple=True, metavar="GLOB", help='Leave out the clips of this name, such as "F2_*".')
@click.option(
    "--precision",
    type=click.Choice(["auto", "float32", "mixed_float16", "mixed_bfloat16"]),
    help="[default: auto, which is mixed on a GPU]",
)
@click.option("--seed", type=click.IntRange(0), help="Of the random numbers.  [default: 0]")
def train(data: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Train on DATA: folders of videos with their labels, or results with corrected frames.

    docs/training.md lists each network's defaults.

    \b
    Examples:
      atb train out/ --from bundled -o my-model
      atb train labelled/ -o new-model
    """
    require_tensorflow()
    from atb_keras.training.fitting import train

    train(data, output, report=say, **{name: value for name, value in options.items() if value is not None})
    say(f"Wrote {output}. `atb segment` uses it if you add `--model {quoted(output)}`.")
    if options["start"]:
        say("Segment into the same -o folder as before: your corrections lie there, and stay in force.")
