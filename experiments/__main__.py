"""`python -m experiments`."""

import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

import click

from atb_keras.cli.terminal import say
from atb_keras.errors import AtbError
from experiments.dataset import Dataset
from experiments.plots import plot_study
from experiments.running import perform
from experiments.studies import STUDIES
from experiments.tables import read_results, write_tables

HERE = Path(__file__).parent
FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.argument("name", type=click.Choice(list(STUDIES)))
@click.argument("data", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--settings",
    "settings_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    default=HERE / "settings/two-core.toml",
    show_default="experiments/settings/two-core.toml",
)
@click.option("--only", metavar="GLOB", multiple=True, help="Do only the runs so named, as in 'fisher.*'. Repeatable.")
@click.option("--results", type=FOLDER, default=HERE / "results", show_default="experiments/results")
@click.option("--work", type=FOLDER, default="runs/experiments", help="For labels, checkpoints and models.")
def main(
    name: str, data: tuple[Path, ...], settings_file: Path, only: tuple[str, ...], results: Path, work: Path
) -> None:
    """Do the runs of a study that are not yet done, and make its tables and plots.

    \b
    Example:
      python -m experiments speakers data/spire-masks data/spire-contours --only 'maeda.*'
    """
    study, folder = STUDIES[name], results / settings_file.stem / name
    try:
        settings = tomllib.loads(settings_file.read_text(encoding="utf-8"))[name]
    except (ValueError, KeyError) as error:
        raise click.ClickException(f"{settings_file}: has no readable [{name}] table ({error!r})") from error
    try:
        dataset = Dataset(data, work)
        runs = study.plan(settings, dataset.clips)
        wanted = [run for run in runs if not only or any(fnmatchcase(run.name, glob) for glob in only)]
        if not wanted:
            raise click.UsageError(f"--only fits no run; they have names like {runs[0].name}")
        done = set(read_results(runs, folder)["run"])
        left = [run for run in wanted if run.name not in done]
        say(f"{len(done)} of {len(runs)} runs are done; {len(left)} to do now")
        for run in left:
            say(f"Run {run.name}")
            perform(run, study.figures, dataset, work, folder)
    except AtbError as error:
        raise click.ClickException(str(error)) from error
    table = read_results(runs, folder)
    write_tables(study, runs, table, folder / "README.md")
    plot_study(study, table, folder)
    say(f"The tables are in {folder / 'README.md'}")


if __name__ == "__main__":
    main()
