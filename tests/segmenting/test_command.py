"""`atb segment` in a process of its own, on a corpus."""

import os
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import atb_keras
from atb_keras.io.corrections import Corrections
from atb_keras.plotting.sample import write_sample
from atb_keras.tracks import Status

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_sample(tmp_path_factory.mktemp("sample"))


@pytest.fixture
def corpus(tmp_path, sample):
    for name in ("a/one", "b/one", "two"):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / "in" / name, sample[0])
    return tmp_path / "in"


@pytest.fixture
def long_corpus(tmp_path, sample):
    (tmp_path / "long").mkdir()
    for name in "abcd":
        np.save(tmp_path / "long" / name, np.tile(sample[0], (40, 1, 1)))
    return tmp_path / "long"


def start(*arguments, **options):
    return subprocess.Popen([sys.executable, "-m", *map(str, arguments)], stderr=subprocess.PIPE, text=True, **options)


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_the_command_writes_what_the_library_returns_and_says_what_to_try_next(video, tmp_path, atb):
    done = atb("segment", video, "-o", tmp_path, "--format", "csv")
    assert files(tmp_path) == ["sample.atb.h5", "sample.contours.csv", "sample.landmarks.csv", "summary.csv"]
    assert done.stdout == "" and "sample.atb.h5" in done.stderr and "atb overlay" in done.stderr
    stored, direct = atb_keras.load_tracks(tmp_path / "sample.atb.h5"), atb_keras.segment(video)
    assert np.array_equal(stored.contours["C1"].points, direct.contours["C1"].points)
    assert (stored.origin.source, stored.origin.model["name"]) == (video.resolve(), "bundled")
    table = pd.read_csv(tmp_path / "sample.contours.csv").query("frame == 40 and contour == 'lower'")
    assert np.allclose(table[["x", "y"]], direct.contour("lower", 40), atol=1e-3)


@pytest.mark.parametrize("arguments", [["--help"], ["segment", "VIDEO", "-o", "OUT", "--format", "csv"]])
def test_heavy_libraries_are_not_imported(arguments, video, tmp_path):
    arguments = [{"VIDEO": video, "OUT": tmp_path}.get(argument, argument) for argument in arguments]
    log = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "atb_keras", *arguments], capture_output=True, text=True, check=True
    ).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in imported
    assert not imported & {"tensorflow", "keras", "pandas", "scipy", "matplotlib"}
    assert ("numpy" in imported) == (arguments[0] == "segment")


def test_each_bad_file_gets_one_line_and_the_others_are_still_done(video, tmp_path, atb):
    (tmp_path / "empty.avi").touch()
    (tmp_path / "text.mp4").write_text("not a video")
    (tmp_path / "cut.mp4").write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    np.save(tmp_path / "black.npy", np.zeros((9, 68, 68)))
    bad = ["missing.avi", "empty.avi", "text.mp4", "cut.mp4", "black.npy"]
    done = atb("segment", *bad, video, "-o", "out", status=1, cwd=tmp_path)
    errors = [line for line in done.stderr.splitlines() if line.startswith("Error: ")]
    assert sorted(line.split(": ")[1] for line in errors) == sorted(bad)
    assert "fault in atb-keras" not in done.stderr
    assert files(tmp_path / "out") == ["sample.atb.h5", "summary.csv"]
    summary = pd.read_csv(tmp_path / "out/summary.csv")
    assert summary["error"].notna().tolist() == [True] * 5 + [False]
    assert summary["frames"].iloc[-1] == 96


def test_a_wrong_call_exits_with_2(video, tmp_path, atb):
    atb("segment", video, status=2)
    atb("segment", video, "-o", tmp_path, "--fps", "-3", status=2)


def test_a_rerun_skips_only_what_was_finished_with_the_same_input_and_settings(corpus, sample, tmp_path, atb):
    out = tmp_path / "out"

    def rewritten(*options):
        before = {path: path.stat().st_mtime_ns for path in out.rglob("*.h5")}
        atb("segment", corpus, "-o", out, "--jobs", 1, *options)
        changed = (path for path in out.rglob("*.h5") if before.get(path) != path.stat().st_mtime_ns)
        return sorted(path.relative_to(out).as_posix().removesuffix(".atb.h5") for path in changed)

    assert rewritten() == ["a/one", "b/one", "two"]
    assert rewritten("--format", "csv") == []
    assert (out / "b/one.contours.csv").exists()
    np.save(corpus / "two", sample[0][:20])
    (out / "a/one.atb.h5").write_bytes((out / "a/one.atb.h5").read_bytes()[:9000])
    assert rewritten("--format", "csv") == ["a/one", "two"]
    assert pd.read_csv(out / "two.landmarks.csv")["frame"].max() == 19
    assert rewritten("--fps", 50, "--include", "two*") == ["two"]
    assert pd.read_csv(out / "summary.csv", index_col="name")["frames"].to_dict() == {
        "a/one": 32,
        "b/one": 32,
        "two": 20,
    }


def test_another_recording_of_the_same_name_does_not_replace_a_result(sample, tmp_path, atb):
    for day, frames in (("day1", 4), ("day2", 6)):
        (tmp_path / day).mkdir()
        np.save(tmp_path / day / "take.npy", sample[0][:frames])
    atb("segment", tmp_path / "day1", "-o", tmp_path / "out")
    assert "holds the result of" in atb("segment", tmp_path / "day2", "-o", tmp_path / "out", status=1).stderr
    assert len(atb_keras.load_tracks(tmp_path / "out/take.atb.h5")) == 4
    assert "day1" in (tmp_path / "out/summary.csv").read_text(encoding="utf-8").splitlines()[1].split(",")[0]


def test_a_rerun_brings_the_csv_up_to_date_with_later_corrections(corpus, sample, tmp_path, atb):
    command, result = ("segment", corpus / "two.npy", "-o", tmp_path, "--format", "csv"), tmp_path / "two.atb.h5"
    atb(*command)
    Corrections.of(result, atb_keras.load_tracks(result).origin).save(4, sample[1].take([4]))
    atb(*command)
    marks = pd.read_csv(tmp_path / "two.landmarks.csv").query("frame == 4")
    assert np.allclose(marks[["x", "y"]], sample[1].landmarks[4], atol=1e-3)


def test_doubtful_stretches_are_named_and_a_file_name_stays_text(sample, tmp_path, atb):
    frames = sample[0].copy()
    frames[3:6] = frames[20] = 0
    np.save(tmp_path / "=1+1.npy", frames)
    assert "frames 3-5, 20" in atb("segment", "=1+1.npy", "-o", "out", cwd=tmp_path).stderr
    row = pd.read_csv(tmp_path / "out/summary.csv").iloc[0]
    assert (row["file"], row["doubtful_frames"], row["doubtful_stretches"]) == ("'=1+1.npy", 4, "frames 3-5, 20")

    result = tmp_path / "out/=1+1.atb.h5"
    tracks = atb_keras.load_tracks(result, slice(20, 21))
    Corrections.of(result, tracks.origin).save(20, replace(tracks, status=np.array([Status.UNUSABLE], np.uint8)))
    assert "3 of " in atb("segment", "=1+1.npy", "-o", "out", cwd=tmp_path).stderr
    assert pd.read_csv(tmp_path / "out/summary.csv").iloc[0]["doubtful_stretches"] == "frames 3-5"


@posix_only
@pytest.mark.parametrize(("sent", "jobs"), [("SIGINT", 1), ("SIGINT", 2), ("SIGKILL", 2)])
def test_an_interrupted_run_leaves_nothing_that_looks_finished(sent, jobs, long_corpus, tmp_path, atb):
    out = tmp_path / "out"
    restore = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with start(
        "atb_keras", "segment", long_corpus, "-o", out, "--jobs", jobs, start_new_session=True, preexec_fn=restore
    ) as process:
        wait_for(lambda: any(out.glob(".partial*")), process)
        os.killpg(process.pid, signal.Signals[sent]) if sent == "SIGINT" else process.kill()
        assert "Traceback" not in process.communicate()[1]  # this ends only when the workers have gone too
    assert process.returncode != 0
    assert all(len(atb_keras.load_tracks(path)) == 1280 for path in out.glob("*.atb.h5"))
    if sent == "SIGINT":
        assert not list(out.glob(".partial*"))
    else:
        atb("segment", long_corpus, "-o", out)
        assert pd.read_csv(out / "summary.csv")["frames"].tolist() == [1280] * 4


@posix_only
def test_a_full_disk_is_an_error_that_leaves_no_result(video, tmp_path, atb):
    import resource

    done = atb(
        "segment",
        video,
        "-o",
        tmp_path,
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
    )
    assert "free space" in done.stderr
    assert files(tmp_path) == ["summary.csv"]


@posix_only
def test_a_worker_that_dies_stops_no_recording(long_corpus, tmp_path):
    psutil = pytest.importorskip("psutil")
    with start("atb_keras", "segment", long_corpus, "-o", tmp_path / "out", "--jobs", 2) as process:
        wait_for(lambda: any((tmp_path / "out").glob(".partial*")), process)
        next(child for child in psutil.Process(process.pid).children() if "spawn_main" in str(child.cmdline())).kill()
        log = process.communicate()[1]
    assert process.returncode == 0, log
    assert pd.read_csv(tmp_path / "out/summary.csv")["frames"].tolist() == [1280] * 4


def test_a_dask_cluster_finishes_the_corpus_though_a_worker_is_killed(long_corpus, tmp_path):
    distributed = pytest.importorskip("distributed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    commands = [["scheduler", "--port", str(port)], *[["worker", address, "--no-nanny", "--nthreads", "1"]] * 2]
    cluster = [
        subprocess.Popen([sys.executable, "-m", "dask", *command, *local], stderr=subprocess.DEVNULL)
        for command in commands
    ]
    try:
        with distributed.Client(address, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        with start("atb_keras", "segment", "long", "-o", "out", "--scheduler", address, cwd=tmp_path) as process:
            wait_for(lambda: len(list((tmp_path / "out").glob(".partial*"))) == 2, process)
            cluster[1].kill()
            log = process.communicate()[1]
    finally:
        for member in cluster:
            member.kill()
            member.wait()
    assert process.returncode == 0, log
    assert [len(atb_keras.load_tracks(tmp_path / f"out/{name}.atb.h5")) for name in "abcd"] == [1280] * 4
