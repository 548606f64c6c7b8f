"""`atb overlay`."""

import re
from pathlib import Path

import click

from atb_keras.cli.terminal import progress, say


def _frames(context: click.Context, parameter: click.Parameter, text: str | None) -> slice:
    if text is None:
        return slice(None)
    found = re.fullmatch(r"([0-9]+)|([0-9]*)[-:]([0-9]*)", text)
    first, last = (found[1] or found[2], found[1] or found[3]) if found else ("", "")
    if not found or (first and last and int(last) < int(first)):
        raise click.BadParameter("give a frame such as 40, or the first and the last such as 100-250")
    return slice(int(first or 0), int(last) + 1 if last else None)


@click.command()
@click.argument("result", type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), required=True, help="An .mp4, .gif or .png file."
)
@click.option(
    "--frames",
    "--frame",
    metavar="N|FIRST-LAST",
    callback=_frames,
    help="One frame or a range, counted from 0. A PNG shows its middle.  [default: all]",
)
@click.option("--video", type=click.Path(path_type=Path), help="Where the video is now, if it has moved.")
@click.option("--audio", type=click.Path(path_type=Path), help="Sound kept in a file of its own.")
@click.option("--audio-offset", type=float, default=0.0, metavar="SECONDS", help="Make the sound this much later.")
def overlay(
    result: Path, output: Path, frames: slice, video: Path | None, audio: Path | None, audio_offset: float
) -> None:
    """Draw a result's contours over its video: an MP4 with sound, a GIF or a PNG.

    \b
    Examples:
      atb overlay out/video.atb.h5 -o out/video.overlay.mp4
      atb overlay out/video.atb.h5 -o closure.png --frame 40
    """
    from atb_keras.plotting.overlay import SIDES, write_overlay

    if output.suffix.lower() not in SIDES:
        raise click.BadParameter(f"end its name in {', '.join(SIDES)}", param_hint="-o")
    with progress("Drawing") as report:
        notes = write_overlay(
            result, output, frames, video=video, audio=audio, audio_offset=audio_offset, progress=report
        )
    for line in [*notes, f"Wrote {output}"]:
        say(line)
