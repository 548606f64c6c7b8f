"""`atb demo`."""

from pathlib import Path

import click

from atb_keras.cli.terminal import quoted, say


@click.command()
@click.option(
    "-o", "--output", type=click.Path(file_okay=False, path_type=Path), required=True, help="The folder to write into."
)
def demo(output: Path) -> None:
    """Make a synthetic talking head, segment it, and draw the result.

    \b
    Example:
      atb demo -o demo/
    """
    say("Making the synthetic sample and segmenting it ...")
    from atb_keras.plotting.demo import run_demo

    written = run_demo(output)
    width = max(len(path.name) for path in written)
    say(f"Wrote into {output}:")
    for path, meaning in written.items():
        say(f"  {path.name:{width}}  {meaning}")
    result, grid, truth, folder = (
        quoted(output / name) for name in ("sample.atb.h5", "sample.TextGrid", "sample.mat", "")
    )
    say("Play sample.overlay.mp4, then try:")
    say("  atb segment your_video.avi -o out/")
    say(f"  atb measure {result} --textgrid {grid} -o {folder}")
    say(f"  atb evaluate {result} {truth}")
    say(f"  atb review {result}")
