"""`atb export`."""

from pathlib import Path

import click

from atb_keras.cli.terminal import say
from atb_keras.cli.training import require_tensorflow


@click.command(short_help="Write a model's network for use in other programs.")
@click.argument("model")
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path), help="The folder or file to write.")
@click.option(
    "--format",
    "kind",
    type=click.Choice(["saved-model", "onnx"]),
    help="[default: onnx if the output ends in .onnx, else saved-model]",
)
def export(model: str, output: Path, kind: str | None) -> None:
    """Write MODEL, a model folder or `bundled`, as a TensorFlow SavedModel or as ONNX.

    \b
    Examples:
      atb export bundled -o compact.onnx
      atb export my-model -o saved/
    """
    require_tensorflow()
    from atb_keras.training.export import export

    difference = export(model, output, kind or ("onnx" if output.suffix.lower() == ".onnx" else "saved-model"))
    say(f"Wrote {output}, and ran it: the largest difference from the Keras network's logits is {difference:.1g}.")
