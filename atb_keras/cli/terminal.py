"""What commands print on standard error."""

import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

LOG_EVERY_S = 5


def say(message: str) -> None:
    """Print one line for the user, apart from any data on standard output."""
    click.echo(message, err=True)


def counted(number: int, noun: str) -> str:
    """Return `1 frame` or `3,216 frames`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def quoted(path: Path) -> str:
    """Return a path as it is typed in a command. Windows' command prompt knows only double quotes."""
    return subprocess.list2cmdline([path]) if sys.platform == "win32" else shlex.quote(str(path))


@contextmanager
def progress(description: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share of the work done, from 0 to 1: a bar on a terminal, lines in a log."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(description, total=1)
            yield lambda share: bar.update(task, completed=share)
        return
    say(f"{description} ...")
    last = time.monotonic()

    def log(share: float) -> None:
        nonlocal last
        if time.monotonic() - last > LOG_EVERY_S:
            last = time.monotonic()
            say(f"{description}: {share:.0%}")

    yield log
