import io
import json
import socket
import urllib.error
import urllib.request
import wave
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import atb_keras
from atb_keras import Video, load_tracks
from atb_keras.anatomy import CONTOURS, LANDMARKS, RINGS
from atb_keras.cli.main import main
from atb_keras.geometry.curve import signed_area
from atb_keras.io.audio import read_sound
from atb_keras.io.corrections import corrections_path
from atb_keras.io.hdf5 import read_result, save_result
from atb_keras.io.sources import source_hash
from atb_keras.review import recording, server
from atb_keras.review.app import create_app
from atb_keras.review.pictures import Pictures
from atb_keras.review.recording import Extras
from atb_keras.review.shelf import Shelf
from atb_keras.tracks import Status


class Client:
    """Asks the application about its first recording, as the page does."""

    def __init__(self, result, **extras):
        self.result = result
        self.http = create_app(Shelf([result], Extras(**extras)), "secret").test_client()
        self.base = "/secret/recordings/" + self.http.get("/secret/recordings").json[0]["key"]

    def get(self, path="", **options):
        return self.http.get(self.base + path, **options)

    def arrays(self, path=""):
        data = self.get(path).data
        offset = 8 + int.from_bytes(data[:8], "little")
        content = json.loads(data[8:offset])
        for name, kind, count in content["arrays"]:
            offset += -offset % 8
            content[name] = np.frombuffer(data, kind, count, offset)
            offset += content[name].nbytes
        return content

    def edit(self, frame=5, status=Status.CORRECTED):
        model = read_result(self.result, slice(frame, frame + 1))
        shape = {name: np.c_[model.contours[name].points, model.contours[name].closing].tolist() for name in RINGS}
        shape["landmarks"] = model.landmarks[0].tolist()
        return {"video": model.origin.source_hash, "base": 0, "status": status, "shape": shape}

    def put(self, frame=5, **options):
        return self.http.put(f"{self.base}/frames/{frame}", **options)


@pytest.fixture
def client(result):
    return Client(result)


def test_a_block_holds_the_frames_and_their_contours(client, result):
    block, model = client.arrays("/blocks/1"), read_result(result, slice(32, 64))
    frames = atb_keras.open_video(result.with_name("sample.mp4")).frames(32, 64)
    np.testing.assert_array_equal(block["pixels"], frames.ravel())
    np.testing.assert_array_equal(block["C2"].reshape(-1, 3)[:, :2], model.contours["C2"].points)
    assert not corrections_path(result).exists()


@pytest.mark.parametrize(("kind", "low", "high"), [("uint16", 0, 900), ("int16", -500, 500), ("float32", 0, 1e-4)])
def test_any_type_of_pixel_fills_the_range_of_greys(kind, low, high):
    frames = np.broadcast_to(np.linspace(low, high, 1100), (3, 1100, 1100)).astype(kind)
    frames[:, 0, 0] = high * 60
    pictures = Pictures(Video.from_array(frames))
    (picture,) = pictures.block(2)
    np.testing.assert_allclose(picture[1] / pictures.white, np.linspace(0, 1, 1100), atol=0.02)


@pytest.mark.parametrize("kind", ["uint8", "float32"])
def test_the_bright_first_frames_of_a_scan_are_not_washed_out(kind):
    frames = (np.broadcast_to(np.linspace(0, 80, 64), (40, 64, 64)) * np.r_[3, 2, np.ones(38)][:, None, None]).astype(
        kind
    )
    pictures = Pictures(Video.from_array(frames))
    shown = pictures.block(0) / pictures.white
    np.testing.assert_allclose(shown[:2], shown[[9, 9]], rtol=0.2, atol=0.02)


def test_the_sound_is_one_wav_file_in_whatever_ranges_it_is_asked_for(client, result):
    whole = client.get("/sound").data
    with wave.open(io.BytesIO(whole)) as file:
        assert file.getnframes() / file.getframerate() == pytest.approx(96 / 23.18, abs=0.001)
        samples = np.frombuffer(file.readframes(10**7), "<i2") / 32768
    np.testing.assert_allclose(samples[:50000], read_sound(result.with_name("sample.mp4")).samples[:50000], atol=1e-4)
    from_wav = result.with_name("sound.wav")
    from_wav.write_bytes(whole)
    client = Client(result, audio=from_wav)
    for first, last in [(0, 1), (30, 60), (45, 45), (70001, 90000), (len(whole) - 3, len(whole) + 5)]:
        part = client.get("/sound", headers={"Range": f"bytes={first}-{last}"})
        assert (part.status_code, part.data) == (206, whole[first : last + 1])
    assert client.get("/sound", headers={"Range": f"bytes={len(whole)}-"}).status_code == 416


def test_the_timeline_shows_the_tables_measures_with_corrections(client, result):
    client.put(json=client.edit(status=Status.UNUSABLE))
    shown = client.arrays("/measures/0")
    assert shown["unit"] == "mm"
    assert np.flatnonzero(np.isnan(shown["velar"])).tolist() == [5, 70]
    np.testing.assert_allclose(shown["velar"], atb_keras.measure(result, image=False)["velar"], atol=0.01)


def test_an_accepted_frame_is_what_the_person_saw_even_if_the_result_changed_meanwhile(client, result):
    seen, edit = read_result(result), client.edit(status=Status.ACCEPTED)
    save_result(replace(seen.take(np.arange(96)[::-1]), times=seen.times), result)
    assert client.put(json=edit).status_code == 200
    for name in CONTOURS:
        np.testing.assert_allclose(load_tracks(result).contour(name, 5), seen.contour(name, 5), atol=1e-3)


def test_segmenting_again_leaves_a_correction_in_force(result, tmp_path):
    def segment(*options):
        done = CliRunner().invoke(main, ["segment", str(result.with_name("sample.mp4")), "-o", str(tmp_path), *options])
        assert done.exit_code == 0, done.output
        return load_tracks(tmp_path / "sample.atb.h5")

    segment()
    drawn = Client(result).edit()
    assert Client(tmp_path / "sample.atb.h5").put(json=drawn).status_code == 200
    again = segment("--fps", "50")
    assert again.times[5] == pytest.approx(0.1)
    assert np.flatnonzero(again.vouched).tolist() == [5]
    np.testing.assert_array_equal(again.contour("C2", 5), np.array(drawn["shape"]["C2"])[:, :2])


def test_segmenting_says_when_corrections_are_no_longer_in_force(client, result):
    client.put(json=client.edit())
    video = result.with_name("sample.mp4")
    command = ["segment", str(video), "-o", str(result.parent), "--jobs", "1"]
    assert "reviewed frame" not in CliRunner().invoke(main, command).stderr
    video.write_bytes(video.read_bytes() + bytes(8))
    assert "1 reviewed frame(s) belong to another version" in CliRunner().invoke(main, command).stderr


def test_mirrored_contours_are_pruned_as_such_although_the_model_missed_it(client, result):
    edit = client.edit()
    for points in edit["shape"].values():
        for point in points:
            point[0] = 67 - point[0]
    client.put(json=edit)
    tracks, model = load_tracks(result), read_result(result)
    assert np.linalg.det(tracks.views[5, :, :2]) < 0
    for name in ("upper", "lower"):
        ends = [67, 0] + model.contour(name, 5)[[0, -1]] * [-1, 1]
        np.testing.assert_allclose(tracks.contour(name, 5)[[0, -1]], ends, atol=3)


def test_a_recording_without_one_good_frame_has_a_sketch_to_start_from(client, result):
    model = read_result(result)
    save_result(replace(model.take(np.full(96, 70)), times=model.times), result)
    template = client.get("/templates/3").json
    assert template["frame"] is None
    assert client.put(3, json=client.edit() | {"shape": template["shape"]}).status_code == 200
    drawn = load_tracks(result, slice(3, 4))
    assert drawn.vouched[0]
    assert all(signed_area(drawn.contour(name, 0)) > 100 for name in RINGS)
    ends = drawn.landmarks[0, [LANDMARKS.index("UL"), LANDMARKS.index("GLTB")]]
    np.testing.assert_allclose(drawn.contour("upper", 0)[[0, -1]], ends, atol=1)


@pytest.mark.parametrize(
    "path",
    [
        "/",
        "/wrong/",
        "/é/",
        "/recordings",
        "/secret/../app.py",
        "/secret/..%2Fapp.py",
        "/secret/..%5Capp.py",
        "/secret/app.py",
        "/secret/sample.mp4",
        "/secret/recordings/sample.atb.h5",
        "{base}/blocks/3",
        "{base}/blocks/-1",
        "{base}/templates/96",
        "{base}/measures/" + "9" * 30,
        "{base}/changes/" + "9" * 30,
    ],
)
def test_other_paths_are_refused(client, path):
    answer = client.http.get(path.format(base=client.base))
    assert answer.status_code in (403, 404)
    assert b"secret" not in answer.data


def test_a_result_beside_the_one_named_is_not_given_out(client, result):
    other = result.with_name("other.atb.h5")
    other.write_bytes(result.read_bytes())
    assert client.http.get(Client(other).base).status_code == 404


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.org"},
        {"Host": "localhost.example.org:8642"},
        {"Host": "example.org", "Origin": "http://example.org"},
        {"Origin": "http://example.org"},
        {"Origin": "http://localhost:1234"},
        {"Origin": "null"},
    ],
)
def test_foreign_hosts_and_origins_are_refused(client, result, headers):
    assert client.get(headers=headers).status_code == 403
    assert client.put(json=client.edit(), headers=headers).status_code == 403
    assert not corrections_path(result).exists()


def test_malformed_and_oversized_edits_change_nothing(client, result):
    good = client.edit()
    ring = good["shape"]["C2"]
    points = [
        [1, 2],
        [1, 2, 7],
        ["1", 2, 0],
        [None, 2, 0],
        [np.nan, 2, 0],
        [1e9, 2, 0],
        [10**400, 2, 0],
        [[1], 2, 0],
        4,
    ]
    rings = [None, "C2", [], ring[:2], [[1, 1, 0]] * 5, ring * 200, *([*ring, point] for point in points)]
    landmarks = [None, [], [[1, 2]] * 6, [[1, np.inf]] * 5, [[1]] * 5]
    shapes = [None, [], *(good["shape"] | {"C2": bad} for bad in rings)]
    shapes += [good["shape"] | {"landmarks": bad} for bad in landmarks]
    fields = [{"status": 4}, {"status": True}, {"status": "2"}, {"base": None}, {"base": "0"}, {"video": 1}]
    bodies = [[], 7, {}, *(good | bad for bad in fields), *(good | {"shape": bad} for bad in shapes)]
    for text in [*map(json.dumps, bodies), "", "{", "[" * 100_000, b"\xff\xfe\xfd"]:
        assert client.put(data=text, content_type="application/json").status_code == 400, text[:200]
    assert client.put(data=json.dumps(good), content_type="text/plain").status_code == 415
    assert client.put(json=good | {"padding": "x" * 5_000_000}).status_code == 413
    assert client.put(json=good | {"video": "another"}).status_code == 410
    assert client.put(96, json=good).status_code == 404
    assert not corrections_path(result).exists()
    assert client.put(json=good).status_code == 200


def test_any_well_formed_scribble_is_saved_and_can_be_measured(client):
    rng = np.random.default_rng(0)
    for frame in range(30):
        shape = {name: np.c_[rng.uniform(-9, 80, (3 + frame, 2)), np.zeros(3 + frame)].tolist() for name in RINGS}
        shape["landmarks"] = [None if rng.random() < 0.05 else rng.uniform(0, 68, 2).tolist() for _ in LANDMARKS]
        assert client.put(frame, json=client.edit() | {"shape": shape}).status_code == 200
    assert len(client.arrays("/measures/0")["bilabial"]) == 96


@pytest.mark.parametrize("change", ["moved", "changed"])
def test_a_moved_or_changed_video_is_named_with_the_mend(result, tmp_path, monkeypatch, change):
    monkeypatch.setattr(recording, "CHECK_WAIT_S", 60)
    video, moved = result.with_name("sample.mp4"), tmp_path / "videos" / "sample.mp4"
    moved.parent.mkdir()
    video.rename(moved)
    if change == "changed":
        video.write_bytes(moved.read_bytes() + bytes(8))
    done = CliRunner().invoke(main, ["review", str(result), "--no-browser"])
    assert done.exit_code == 1
    assert "sample.mp4" in done.stderr
    assert "--video" in done.stderr
    for place in (moved, moved.parent):
        assert Client(result, video=place).get("/blocks/0").status_code == 200


def test_nothing_is_saved_against_a_changed_video_that_was_slow_to_check(client, result, monkeypatch):
    monkeypatch.setattr(recording, "CHECK_WAIT_S", 0)
    video = result.with_name("sample.mp4")
    video.write_bytes(video.read_bytes() + bytes(8))
    assert "--video" in client.put(json=client.edit()).text
    assert not corrections_path(result).exists()


def test_corrections_of_an_earlier_video_are_named_on_the_page(client, result):
    client.put(json=client.edit())
    video, model = result.with_name("sample.mp4"), read_result(result)
    video.write_bytes(video.read_bytes() + bytes(8))
    save_result(replace(model, origin=replace(model.origin, source_hash=source_hash(video))), result)
    facts = client.arrays()
    assert facts["changes"] == []
    assert "1 reviewed frame(s) belong to another version" in facts["notes"][0]


def test_the_command_serves_on_loopback_under_its_secret(serve, result):
    address = serve(result)[1]
    assert address.startswith("http://127.0.0.1:")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(address) as page:
        assert page.read() == (Path(recording.__file__).with_name("static") / "index.html").read_bytes()
        assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    with pytest.raises(urllib.error.HTTPError, match="403"):
        direct.open(address.rsplit("/", 2)[0])


def test_a_video_given_for_its_result_is_named_with_the_mend(result):
    done = CliRunner().invoke(main, ["review", str(result.with_name("sample.mp4")), "--no-browser"])
    assert done.exit_code == 1
    assert "give the .atb.h5 file" in done.stderr


def test_a_second_review_comes_back_to_the_same_port(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        with socket.create_server(("127.0.0.1", 0)) as freed:
            ports = [taken.getsockname()[1], freed.getsockname()[1]]
        monkeypatch.setattr(server, "USUAL_PORTS", ports)
        for _ in range(2):
            with server._listen(None) as listener:
                assert listener.getsockname()[1] == ports[1]


def test_a_port_in_use_is_named(result, monkeypatch):
    monkeypatch.setattr("click.get_app_dir", lambda _: result.parent)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = CliRunner().invoke(main, ["review", str(result), "--no-browser", f"--port={taken.getsockname()[1]}"])
    assert done.exit_code == 1
    assert "choose another with --port" in done.stderr
