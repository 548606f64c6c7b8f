import re
import shlex
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from atb_keras.cli.main import main

ROOT = Path(__file__).parents[2]
COMMAND_LINE = re.compile(r"^(?:\$ | *)atb (\w+ .*)", re.MULTILINE)


@pytest.fixture
def parse(monkeypatch):
    """Check a command line's options and values as its command does, but for whether the files exist."""
    monkeypatch.setattr(click.Path, "convert", lambda self, value, parameter, context: Path(value))

    def check(line):
        name, *arguments = shlex.split(line, comments=True)
        main.get_command(None, name).make_context(name, arguments)
        return name

    return check


@pytest.mark.parametrize("command", main.list_commands(None))
def test_every_commands_help_has_an_example_that_it_accepts(command, parse):
    examples = CliRunner().invoke(main, [command, "--help"]).output.partition("Example")[2]
    lines = COMMAND_LINE.findall(examples)
    assert command in [parse(line) for line in lines]
    assert "'" not in "".join(lines), "Windows' command prompt knows only double quotes"


def test_every_command_line_in_the_manual_is_accepted(parse):
    pages = [page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]]
    blocks = re.findall(r"^```\w*\n(.*?)^```", "".join(pages), re.DOTALL | re.MULTILINE)
    lines = COMMAND_LINE.findall("".join(blocks).replace("\\\n", ""))
    assert {parse(line) for line in lines} >= {"segment", "review", "measure", "plot", "train", "export"}


def test_the_train_command_offers_every_network_loss_and_patch():
    from atb_keras.networks.catalogue import NETWORKS
    from atb_keras.networks.losses import PATCHES, VARIANTS

    choices = {
        option.name: list(getattr(option.type, "choices", ())) for option in main.get_command(None, "train").params
    }
    assert (choices["network"], choices["loss"]) == (list(NETWORKS), list(VARIANTS))
    assert choices["velum_patch"] + choices["tongue_patch"] == list(PATCHES)
