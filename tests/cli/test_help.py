import pytest
from click.testing import CliRunner

from atb_keras.cli.main import main


@pytest.mark.parametrize("command", main.list_commands(None))
def test_every_commands_help_has_an_example(command):
    shown = CliRunner().invoke(main, [command, "--help"]).output
    assert f"atb {command} " in shown.partition("Example")[2]


def test_the_train_command_offers_every_network_loss_and_patch():
    from atb_keras.networks.catalogue import NETWORKS
    from atb_keras.networks.losses import PATCHES, VARIANTS

    choices = {
        option.name: list(getattr(option.type, "choices", ())) for option in main.get_command(None, "train").params
    }
    assert (choices["network"], choices["loss"]) == (list(NETWORKS), list(VARIANTS))
    assert choices["velum_patch"] + choices["tongue_patch"] == list(PATCHES)
