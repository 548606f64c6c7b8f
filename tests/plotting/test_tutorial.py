"""Run docs/tutorial.md as it is written. With ATB_DOC_IMAGES set, its pictures are copied into that folder."""

import os
import re
import shlex
import shutil
import subprocess
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest

from atb_keras import evaluate

PAGE = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text(encoding="utf-8")


def blocks(language):
    found = re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
    assert found
    return "".join(found)


@pytest.fixture(scope="module")
def folder(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    with chdir(folder):
        for line in blocks("sh").splitlines():
            program, *arguments = shlex.split(line)
            assert program == "atb"
            cli(*arguments)
    return folder


def test_it_makes_every_table_and_picture_that_it_shows(folder):
    assert all((folder / "tables" / name).exists() for name in re.findall(r"`(sample\.\w+\.csv)`", PAGE))
    pictures = {name: folder / name for name in re.findall(r"\(images/(.*?)\)", PAGE)}
    for name, path in (pictures | {"demo.png": folder / "demo" / "sample.overlay.png"}).items():
        assert path.stat().st_size > 10_000
        if os.environ.get("ATB_DOC_IMAGES"):
            shutil.copy(path, Path(os.environ["ATB_DOC_IMAGES"], name))


def test_the_demo_traces_the_sample_within_half_a_pixel(folder):
    frames = evaluate(folder / "demo" / "sample.atb.h5", folder / "demo" / "sample.mat").frames
    assert len(frames) == 96
    assert frames[["dist_C1", "dist_C2", "dist_C3"]].mean(skipna=False).lt(0.5).all()
    assert pd.read_csv(folder / "demo" / "sample.contours.csv")["frame"].nunique() == 96


def test_pandas_shows_what_the_page_says(folder, capsys):
    with chdir(folder):
        exec(blocks("python"), {})
    check_means(line.split() for line in capsys.readouterr().out.splitlines()[-3:])


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_r_shows_what_the_page_says(folder):
    (folder / "read.R").write_text(blocks("r"), encoding="utf-8")
    done = subprocess.run(["Rscript", "read.R"], cwd=folder, capture_output=True, encoding="utf-8", check=True)
    check_means(line.split()[1:] for line in done.stdout.splitlines()[-3:])


def check_means(rows):
    means = pd.DataFrame(rows, columns=["phone", "palatal", "pharyngeal"]).set_index("phone").astype(float)
    assert means.idxmin().to_dict() == {"palatal": "iy", "pharyngeal": "aa"}
