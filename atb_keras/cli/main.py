"""The `atb` command group, and how failures reach the user."""

import pkgutil
from importlib import import_module
from typing import Any

import click

from atb_keras import __version__
from atb_keras.cli import commands
from atb_keras.errors import AtbError


class Commands(click.Group):
    """Finds each command in its own module, and turns a failure into one line and exit status 1."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return getattr(import_module(f"{commands.__name__}.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on it
        except (AtbError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="atb")
def main() -> None:
    """Air-tissue boundaries and phonetic measures from real-time MRI of speech.

    \b
    Example:
      atb segment video.avi -o out/
    """
