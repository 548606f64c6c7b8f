"""The page in real Chromium, against `atb review` in a process of its own."""

import os
import re
import shutil
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from atb_keras import load_tracks
from atb_keras.anatomy import RINGS
from atb_keras.cli.main import main
from atb_keras.geometry.curve import close, resample, signed_area
from atb_keras.io.corrections import corrections_path
from atb_keras.io.hdf5 import read_result, save_result
from atb_keras.io.textgrid import Tier, save_textgrid
from atb_keras.tracks import Status

SIZE = 68
MARKUP = "<img src=x onerror=fault()>"


def visit(browser, address):
    page = browser.new_page()
    page.goto(address)
    expect(page.locator("#picture")).to_have_attribute("data-frame", "0")
    return page


def press(page, key, frame=None, kind=None):
    """Press a key, and wait for the frame or the saved kind of frame that it should lead to."""
    page.keyboard.press(key)
    wait_for(page, frame, kind)


def wait_for(page, frame=None, kind=None):
    if frame is not None:
        expect(page.locator("#picture")).to_have_attribute("data-frame", str(frame))
    if kind is not None:
        expect(page.locator("#picture")).to_have_attribute("data-kind", kind)
        expect(page.locator("#saving")).to_have_text("✓ Saved")


def stroke(page, *points, aspect=1):
    """Move the pressed mouse through points of the video, which is centred and fitted to the canvas."""
    box = page.locator("#picture").bounding_box()
    scale = min(box["width"] / aspect, box["height"]) / SIZE * np.array([aspect, 1])
    centre = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
    first, *rest = ((np.array(points) - (SIZE - 1) / 2) * scale + centre).tolist()
    page.mouse.move(*first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(*point, steps=3)
    page.mouse.up()


def tongue_top(tracks, frame):
    ring = tracks.contour("C2", frame)
    tongue = ring[ring[:, 0] > tracks.landmark("TB")[frame, 0] + 3]
    return tongue[tongue[:, 1].argmin()]


def gap(ring, point):
    return np.linalg.norm(resample(close(ring), 0.05) - point, axis=1).min()


def test_a_dragged_contour_reaches_the_csv(browser, serve, result, tmp_path):
    page = visit(browser, serve(result)[1])
    press(page, "Space")
    page.wait_for_function("() => document.getElementById('picture').dataset.frame > 10")
    press(page, "Space")
    expect(page.locator("#play")).to_contain_text("Play")
    heard = page.evaluate("document.getElementById('sound').currentTime")
    assert int(page.locator("#picture").get_attribute("data-frame")) / 23.18 == pytest.approx(heard, abs=0.5)
    assert heard > 0.4

    press(page, "Home", frame=0)
    press(page, "n", frame=20)
    model = load_tracks(result)
    top = tongue_top(model, 20)
    goal = np.add(top, (0, 4))
    stroke(page, top, goal)
    wait_for(page, kind="corrected")
    press(page, "Control+z", kind="doubtful")
    np.testing.assert_array_equal(load_tracks(result).contour("C2", 20), model.contour("C2", 20))
    press(page, "Control+y", kind="corrected")
    page.wait_for_url(re.compile("frame=20"))
    page.reload()
    wait_for(page, frame=20)
    expect(page.locator("#badge")).to_have_text("Frame 20 · corrected")

    for command in (["convert", "--format", "csv"], ["measure"]):
        done = CliRunner().invoke(main, [*command, str(result), "-o", str(tmp_path / "tables")])
        assert done.exit_code == 0, done.output
    table = pd.read_csv(tmp_path / "tables" / "sample.contours.csv").query("frame == 20")
    for name in ("C2", "lower"):
        points = table[table.contour == name][["x", "y"]].to_numpy()
        assert gap(points, goal) < 0.3
        assert gap(points, top) > 1.5
    np.testing.assert_allclose(table[table.contour == "C1"][["x", "y"]], model.contour("C1", 20), atol=0.01)
    measures = pd.read_csv(tmp_path / "tables" / "sample.measures.csv")
    assert measures.query("status == 'corrected'").frame.tolist() == [20]


def test_each_tool_and_decision_on_wide_pixels(browser, serve, result):
    model = read_result(result)
    save_result(replace(model, origin=replace(model.origin, mm_per_pixel=(3.0, 2.0))), result)
    page = visit(browser, serve(result)[1])
    press(page, "a", kind="accepted")
    press(page, "ArrowRight", frame=1)
    press(page, "x", kind="unusable")
    press(page, "ArrowRight", frame=2)
    press(page, "c", kind="corrected")
    press(page, "ArrowRight", frame=3)
    glottis = model.landmark("GLTB")[3]
    stroke(page, glottis, np.add(glottis, (1, -5)), aspect=1.5)
    wait_for(page, kind="corrected")

    press(page, "ArrowRight", frame=4)
    press(page, "e")
    ring, top = model.contour("C2", 4), tongue_top(model, 4)
    start, end = (ring[np.linalg.norm(ring - top - (side, 0), axis=1).argmin()] for side in (7, -7))
    dip = (start + end) / 2 + (0, 4)
    stroke(page, start, dip, end, aspect=1.5)
    wait_for(page, kind="corrected")

    press(page, "ArrowRight", frame=5)
    neck = model.contour("C2", 5)  # a stroke over the place where the ring begins
    stroke(page, neck[6], neck[-6], aspect=1.5)
    wait_for(page, kind="corrected")

    press(page, "Shift+N", frame=70)
    expect(page.locator("#badge")).to_contain_text("no contours")
    press(page, "t", kind="corrected")
    press(page, "v")
    stroke(page, (5, 5), (7, 4), aspect=1.5)
    press(page, "Shift+N", frame=60)
    press(page, "a", kind="accepted")
    press(page, "r", kind="doubtful")

    tracks = load_tracks(result)
    assert {frame: status for frame, status in enumerate(tracks.status) if status} == {
        0: Status.ACCEPTED,
        1: Status.UNUSABLE,
        **dict.fromkeys([2, 3, 4, 5, 70], Status.CORRECTED),
    }
    for name in RINGS:
        np.testing.assert_array_equal(tracks.contour(name, 2), model.contour(name, 0))
        np.testing.assert_allclose(tracks.contour(name, 70), np.add(model.contour(name, 69), (2, -1)), atol=0.2)
    assert tracks.landmark("GLTB")[3, 1] == pytest.approx(glottis[1] - 5, abs=0.5)
    assert gap(tracks.contour("C3", 3), tracks.landmark("GLTB")[3]) < 0.05
    assert tracks.contour("upper", 3)[-1, 1] < model.contour("upper", 3)[-1, 1] - 3
    assert gap(tracks.contour("C2", 4), dip) < 0.7 < 2 < gap(tracks.contour("C2", 4), top)
    assert gap(tracks.contour("C2", 5), neck[0]) > 0.5
    np.testing.assert_allclose(tracks.contour("lower", 5), model.contour("lower", 5), atol=1e-3)
    assert 0.85 < signed_area(tracks.contour("C2", 4)) / signed_area(ring) < 1


def test_work_outlives_a_killed_server_a_closed_tab_and_a_failing_disk(browser, serve, result):
    server, address = serve(result)
    page = visit(browser, address)
    press(page, "a", kind="accepted")
    server.kill()
    server.wait()
    press(page, "ArrowRight", frame=1)
    press(page, "x")
    expect(page.locator("#alarm")).to_contain_text("NOT SAVED: frame 1")
    expect(page.locator("#alarm")).to_contain_text(f"--port {urlsplit(address).port}")
    expect(page.locator("#saving")).to_have_text("NOT SAVED")
    assert load_tracks(result).status[:2].tolist() == [Status.ACCEPTED, Status.PREDICTED]
    _, address = serve(result, port=urlsplit(address).port)
    wait_for(page, kind="unusable")
    expect(page.locator("#alarm")).to_be_hidden()

    kept = corrections_path(result).rename(result.with_name("kept"))
    corrections_path(result).mkdir()
    press(page, "a")
    expect(page.locator("#alarm")).to_contain_text("sample.corrections.sqlite")
    page.close()
    corrections_path(result).rmdir()
    kept.rename(corrections_path(result))
    expect(visit(browser, address).locator("#saving")).to_have_text("✓ Saved")
    assert load_tracks(result).status[:2].tolist() == [Status.ACCEPTED] * 2


def test_unsaved_work_is_saved_although_its_recording_is_not_opened_again(browser, serve, result):
    second = shutil.copy(result, result.with_name("second.atb.h5"))
    address = serve(result.parent)[1]
    page = visit(browser, address)
    press(page, "PageDown")
    page.wait_for_url(re.compile(page.locator("#recordings option").last.get_attribute("value")))
    page.route("**/frames/*", lambda route: route.abort())
    press(page, "x")
    expect(page.locator("#alarm")).to_contain_text("NOT SAVED: frame 0 of second")
    page.close()
    page = visit(browser, address)
    expect(page).to_have_title("sample · atb review")
    expect(page.locator("#saving")).to_have_text("✓ Saved")
    assert (load_tracks(result).status[0], load_tracks(second).status[0]) == (Status.PREDICTED, Status.UNUSABLE)


def test_two_tabs_never_overwrite_each_other_unasked(browser, serve, result):
    address = serve(result)[1]
    one, other = visit(browser, address), visit(browser, address)
    other.route("**/changes/*", lambda route: route.abort())  # it does not hear of the first tab's work in time
    press(one, "a", kind="accepted")
    press(other, "x")
    expect(other.locator("#alarm")).to_contain_text("another tab")
    assert load_tracks(result).status[0] == Status.ACCEPTED
    other.get_by_role("button", name="Keep mine").click()
    wait_for(other, kind="unusable")
    wait_for(one, kind="unusable")
    expect(one.get_by_role("button", name="Undo")).to_be_disabled()

    press(one, "a", kind="accepted")
    press(other, "r")
    other.get_by_role("button", name="Use the other").click()
    wait_for(other, kind="accepted")
    assert load_tracks(result).status[0] == Status.ACCEPTED


def test_the_page_follows_a_new_result_and_a_missing_video(browser, serve, result):
    page = visit(browser, serve(result)[1])
    press(page, "a", kind="accepted")
    model = read_result(result)
    save_result(replace(model, confidence=model.confidence * 0), result)
    expect(page.locator("#tally")).to_contain_text("95 doubtful")
    wait_for(page, frame=0, kind="accepted")
    moved = result.with_name("sample.mp4").rename(result.with_name("moved.mp4"))
    expect(page.locator("#problem")).to_contain_text("--video")
    moved.rename(result.with_name("sample.mp4"))
    expect(page.locator("#problem")).to_be_hidden()


def test_names_and_phones_stay_text_and_the_view_obeys_its_keys(browser, serve, result):
    name = "z &amp; 'ü'"  # Windows allows no angle brackets in names
    shutil.copy(result, result.with_name(f"{name}.atb.h5"))
    save_textgrid([Tier.from_entries("phones", [(0, 1, MARKUP)])], 0, 4, result.with_name("sample.TextGrid"))
    page = visit(browser, serve(result.parent)[1])
    expect(page.locator("#phone")).to_have_text(MARKUP)
    expect(page.locator("#recordings option")).to_have_text(["sample (3 doubtful)", f"{name} (3 doubtful)"])
    assert page.locator("img").count() == 0
    press(page, "PageDown")
    expect(page).to_have_title(f"{name} · atb review")
    expect(page.locator("#suggestions button")).to_have_count(15)
    press(page, "w", frame=70)
    press(page, "w", frame=20)

    picture = "document.getElementById('picture').toDataURL()"
    for change in (lambda: press(page, "h"), lambda: press(page, "+"), lambda: page.fill("#contrast", "1")):
        before = page.evaluate(picture)
        change()
        page.wait_for_function(f"before => {picture} !== before", arg=before)
    press(page, "s")
    assert page.evaluate("document.getElementById('sound').playbackRate") == 0.5
    press(page, "?")
    expect(page.locator("#keys")).to_contain_text("Next doubtful frame")


def test_the_demo_can_be_reviewed_as_the_manual_shows(browser, serve, tmp_path):
    """With ATB_DOC_IMAGES set, the manual's picture is written into that folder."""
    assert CliRunner().invoke(main, ["demo", "-o", str(tmp_path / "demo")]).exit_code == 0
    result = tmp_path / "demo" / "sample.atb.h5"
    page = visit(browser, serve(result.parent)[1])
    expect(page.locator("#suggestions button")).to_have_count(15)
    *accepted, dragged = map(int, page.locator("#suggestions button").all_inner_texts()[:4])
    for frame in [*accepted, dragged]:
        page.get_by_title(f"Go to frame {frame}", exact=True).click()
        wait_for(page, frame)
        if frame != dragged:
            press(page, "a", kind="accepted")
    top = tongue_top(load_tracks(result), dragged)
    stroke(page, np.add(top, (0, 0.5)), np.add(top, (0, 2.5)))
    wait_for(page, kind="corrected")
    page.mouse.move(0, 0)
    expect(page.locator("#value")).to_contain_text("mm")
    assert np.flatnonzero(load_tracks(result).vouched).tolist() == sorted([*accepted, dragged])
    if folder := os.environ.get("ATB_DOC_IMAGES"):
        page.screenshot(path=Path(folder, "review.png"))
