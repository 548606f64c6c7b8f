import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from atb_keras import AtbError, Tracks, load_tracks
from atb_keras.anatomy import CONTOURS, RINGS
from atb_keras.geometry.view import STANDARD_LANDMARKS, plain_view
from atb_keras.io.corrections import ConflictError, Corrections, corrections_path
from atb_keras.io.hdf5 import save_result
from atb_keras.io.results import iter_tracks, load_status
from atb_keras.tracks import Origin, Status

ORIGIN = Origin((68, 68), source_hash="a" * 64, settings={"reading": {"fps": None}})
VIEW = plain_view((68, 68))


def circles(count, radius, status=Status.PREDICTED, origin=ORIGIN, view=VIEW):
    turn = np.linspace(0, 2 * np.pi, 4 * radius, endpoint=False)
    ring = radius * np.column_stack([np.cos(turn), np.sin(turn)])
    centres = [(30, 15), (30, 40), (60, 35)]
    rings = {name: [ring + centre] * count for name, centre in zip(RINGS, centres, strict=True)}
    landmarks = np.tile(STANDARD_LANDMARKS + radius / 10, (count, 1, 1))
    return Tracks.from_rings(rings, landmarks, np.arange(count) / 25, view, origin, status)


def assert_same_shapes(one, other):
    np.testing.assert_array_equal(one.landmarks, other.landmarks)
    for name in CONTOURS:
        for part in ("points", "offsets", "closing"):
            np.testing.assert_array_equal(getattr(one.contours[name], part), getattr(other.contours[name], part))


@pytest.fixture
def result(tmp_path):
    save_result(circles(10, 8), tmp_path / "clip.atb.h5")
    return tmp_path / "clip.atb.h5"


@pytest.fixture
def store(result):
    return Corrections.of(result, ORIGIN)


def test_reading_creates_no_file(result, store):
    assert len(load_tracks(result)) == len(load_status(result)) == len(next(iter_tracks(result))[1]) == 10
    assert store.edits(0, 10) == store.changes() == []
    assert list(result.parent.iterdir()) == [result]


def test_a_correction_replaces_its_frame_only(result, store):
    drawn = circles(1, 11, Status.CORRECTED)
    store.save(7, drawn)
    tracks = load_tracks(result)
    assert_same_shapes(tracks.take([7]), drawn)
    assert_same_shapes(tracks.take(np.arange(10) != 7), circles(9, 8))
    assert np.flatnonzero(tracks.vouched).tolist() == [7]
    np.testing.assert_array_equal(tracks.times, np.arange(10) / 25)
    np.testing.assert_array_equal(load_status(result), tracks.status)
    assert_same_shapes(Tracks.concatenate([block for _, block in iter_tracks(result, 3)]), tracks)
    for frames in (slice(6, 9), slice(-4, None), slice(0, 7), slice(20, 30)):
        assert_same_shapes(load_tracks(result, frames), tracks.take(frames))


def test_an_unusable_frame_is_empty(result, store):
    store.save(2, circles(1, 8, Status.UNUSABLE))
    frame = load_tracks(result).take([2])
    assert frame.status[0] == Status.UNUSABLE
    assert np.isnan(frame.landmarks).all()
    assert not any(len(frame.contour(name, 0)) for name in CONTOURS)


def test_reverting_brings_back_the_model_and_keeps_the_history(result, store):
    store.save(2, circles(1, 11, Status.CORRECTED))
    store.revert(2)
    assert_same_shapes(load_tracks(result), circles(10, 8))
    assert not load_status(result).any()
    with closing(sqlite3.connect(store.path)) as database:
        assert database.execute("SELECT frame, status FROM edits").fetchall() == [(2, 2), (2, 0)]


@pytest.mark.parametrize(("change", "keeps_new_view"), [([[1.1], [1.1]], True), ([[-1], [1]], False)])
def test_an_accepted_frame_outlives_another_model(result, store, change, keeps_new_view):
    accepted = circles(1, 8, Status.ACCEPTED)
    store.save(3, accepted)
    retimed = replace(ORIGIN, settings={"reading": {"fps": 30}})
    save_result(circles(10, 5, origin=retimed, view=VIEW * change), result)
    frame = load_tracks(result).take([3])
    assert_same_shapes(frame, accepted)
    np.testing.assert_allclose(frame.views[0], VIEW * change if keeps_new_view else VIEW, rtol=1e-6)


@pytest.mark.parametrize("other", [{"source_hash": "b" * 64}, {"settings": {"reading": {"slice": 0}}}])
def test_corrections_of_another_video_are_kept_but_not_used(result, store, other):
    store.save(3, circles(1, 11, Status.CORRECTED))
    save_result(circles(10, 8, origin=replace(ORIGIN, **other)), result)
    assert not load_tracks(result).vouched.any()
    assert "another version of the video" in load_tracks(result).origin.notes[0]
    save_result(circles(10, 8), result)
    assert load_tracks(result).vouched[3]


def test_without_a_video_corrections_belong_to_that_result_alone(result):
    unknown = Origin((68, 68))
    save_result(circles(10, 8, origin=unknown), result)
    Corrections.of(result, unknown).save(3, circles(1, 11, Status.CORRECTED))
    assert load_tracks(result).vouched[3]
    save_result(circles(10, 9, origin=unknown), result)
    assert not load_tracks(result).vouched.any()


def test_of_several_saves_from_one_revision_only_one_wins(result, store):
    def attempt(radius):
        try:
            store.save(0, circles(1, radius, Status.CORRECTED), base=0)
        except ConflictError:
            return None
        return radius

    with ThreadPoolExecutor(4) as pool:
        (winner,) = filter(None, pool.map(attempt, range(4, 8)))
    assert_same_shapes(load_tracks(result, slice(1)), circles(1, winner))
    assert attempt(winner) == winner, "sending the same edit again is no conflict"


def test_a_writer_killed_halfway_leaves_what_was_saved(result, store):
    store.save(1, circles(1, 11, Status.CORRECTED))
    dying = """import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1])
database.execute("PRAGMA cache_size = 1")
database.execute("UPDATE edits SET C1 = zeroblob(1200000)")
os._exit(1)"""
    subprocess.run([sys.executable, "-c", dying, store.path], check=False)
    assert list(result.parent.glob("*-journal"))
    assert_same_shapes(load_tracks(result, slice(1, 2)), circles(1, 11))


def test_an_empty_file_holds_no_corrections(result, store):
    store.path.touch()
    assert not load_tracks(result).vouched.any()
    assert store.save(0, circles(1, 8, Status.ACCEPTED)) == 1


def test_a_damaged_file_is_never_passed_over(result):
    corrections_path(result).write_bytes(b"not a database" * 100)
    with pytest.raises(AtbError, match=r"clip\.corrections\.sqlite: damaged"):
        load_tracks(result)


@pytest.mark.parametrize(("pragma", "message"), [("user_version", "upgrade"), ("application_id", "not a corrections")])
def test_a_newer_or_foreign_file_is_refused(result, store, pragma, message):
    store.save(0, circles(1, 8, Status.ACCEPTED))
    with closing(sqlite3.connect(store.path)) as database:
        database.execute(f"PRAGMA {pragma} = 2")
    for use in (lambda: load_tracks(result), lambda: store.revert(0)):
        with pytest.raises(AtbError, match=message):
            use()
