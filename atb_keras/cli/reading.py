"""The options that say how to read a recording, shared by every command that opens one."""

import functools
import math
from collections.abc import Callable
from typing import Any

import click

from atb_keras.io.corpora import CORPORA


def _positive(context: click.Context, parameter: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise click.BadParameter("give a number above 0")
    return value


# By the fields of `io.videos.Reading`.
OPTIONS: dict[str, dict[str, Any]] = {
    "corpus": {
        "type": click.Choice(list(CORPORA), case_sensitive=False),
        "help": "A public corpus as downloaded: sets the frame rate, pixel size, speaker and files to take.",
    },
    "fps": {"type": float, "callback": _positive, "help": "Frames a second, over what the file says."},
    "mm_per_pixel": {"type": float, "callback": _positive, "help": "A pixel's size, over what the file says."},
    "time_axis": {"type": int, "metavar": "N", "help": "Which axis of an array is time, from 0; -1 is the last."},
    "slice": {"type": click.IntRange(0), "metavar": "N", "help": "Which of several slices to take, from 0."},
    "series": {"metavar": "NAME", "help": "Which of several series in a folder or file to take."},
    "dataset": {"metavar": "NAME", "help": "Which array of an HDF5, MAT or NPZ file holds the frames."},
    "images": {
        "type": click.Choice(["frames", "stills"]),
        "help": "Whether numbered images are one recording or many.  [default: told from names and content]",
    },
}


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, and hand `command` those that were given as one `reading` dict for `Reading(**reading)`."""

    @functools.wraps(command)
    def gathered(*args: Any, **options: Any) -> Any:
        given = {name: options.pop(name) for name in OPTIONS}
        return command(*args, reading={name: value for name, value in given.items() if value is not None}, **options)

    decorated: Callable[..., Any] = gathered
    for name, settings in reversed(OPTIONS.items()):
        decorated = click.option(f"--{name.replace('_', '-')}", **settings)(decorated)
    return decorated
