"""`atb measure` and `atb_keras.measure`, as users call them."""

import shutil
import subprocess
import sys
import tracemalloc
import wave
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from atb_keras import AtbError, Tracks, measure, segment
from atb_keras.geometry.curves import Curves
from atb_keras.io.corrections import Corrections
from atb_keras.io.textgrid import Tier, load_textgrid
from atb_keras.measures import files, frames, recording
from atb_keras.measures.columns import CLOSED, MEASURES
from atb_keras.measures.constrictions import PLACES
from atb_keras.measures.materials import Gatherer, Measuring
from atb_keras.tracks import Status
from atb_keras.video import frame_times

FPS = 23.18


@pytest.fixture
def read(tmp_path):
    return lambda name: pd.read_csv(tmp_path / "tables" / f"{name}.csv")


def repeated(tracks, times):
    return replace(Tracks.concatenate([tracks] * times), times=frame_times(len(tracks) * times, FPS))


def test_the_files_hold_what_the_function_returns(corpus, run, read):
    result = corpus("clip")
    run(result)
    table = measure(result, profiles=True, articulators=True)
    assert read("clip.measures").frame.tolist() == list(range(96))
    assert read("clip.measures").bilabial_closed.dtype == bool
    for name, columns in (("measures", 66), ("aperture", 203), ("articulators", 276)):
        written = read(f"clip.{name}")
        assert len(written.columns) >= columns
        numbers = written.select_dtypes("number")
        np.testing.assert_allclose(numbers, table[numbers.columns].astype(float), atol=6e-4)


def test_an_unknown_pixel_size_is_asked_for(corpus, run, read, tmp_path):
    result = corpus("clip", mm_per_pixel=None)
    assert "give --mm-per-pixel, or --units px" in run(result, status=1)
    assert not (tmp_path / "tables").exists()
    run(result, "--units", "px", "--no-shapes")
    pixels = read("clip.measures").tract_length
    run(result, "--mm-per-pixel", 2, "--no-shapes")
    assert read("clip.measures").tract_length.tolist() == pytest.approx(2 * pixels, abs=0.01)


def test_empty_unusable_and_corrected_frames_are_told_apart(sample, corpus, textgrid, run, read):
    truth = sample[1]
    contours = {name: curves.keep(curves.spread(np.arange(96) != 8)) for name, curves in truth.contours.items()}
    result = corpus("clip", replace(truth, contours=contours, status=np.zeros(96, np.uint8)))
    store = Corrections.of(result, truth.origin)
    for frame, shown, status in ((9, 9, Status.UNUSABLE), (10, 14, Status.CORRECTED), (11, 11, Status.ACCEPTED)):
        store.save(frame, replace(truth.take(np.array([shown])), status=np.array([status], np.uint8)))
    run(result, "--textgrid", textgrid("clip"))
    table = read("clip.measures")
    assert table.status[8:12].tolist() == ["predicted", "unusable", "corrected", "accepted"]
    assert table.loc[[8, 9], [*MEASURES[:-1], *CLOSED, "narrowest_place"]].isna().all(axis=None)
    assert table.drop([8, 9])[[*MEASURES[:-1], *CLOSED]].notna().all(axis=None)
    assert table.bilabial[10] == table.bilabial[14] > 5
    assert read("clip.aperture").iloc[8, 2:].isna().all() and read("clip.articulators").iloc[8, 2:].isna().all()
    first = read("clip.tokens").iloc[0]
    assert first[["frames", "measured_frames", "accepted_frames", "corrected_frames"]].tolist() == [4, 2, 1, 1]


def test_a_result_without_any_contours_gives_empty_rows(sample, corpus, textgrid, run, read):
    result = corpus("blank", replace(sample[1], contours=dict.fromkeys(sample[1].contours, Curves.empty(96))))
    said = run(result, "--textgrid", textgrid("blank"), "--gesture", "velar", "--z-scores")
    assert "its measures are empty" in said
    assert len(read("blank.measures")) == 96 and read("blank.measures")[list(PLACES)].isna().all(axis=None)


def test_the_few_traced_frames_of_a_long_recording_are_found(sample):
    long = repeated(sample[1], 14)
    found = measure(replace(long, status=np.where(np.arange(len(long)) == 150, 0, 3).astype(np.uint8)), image=False)
    assert found.bilabial.dropna().index.tolist() == [150]


def test_a_video_that_has_moved_is_named_or_left_out(corpus, run, read, tmp_path):
    result = corpus("clip", source=tmp_path / "gone" / "frames.npy")
    assert "contact flags and intensities are empty" in run(result, "--no-shapes")
    assert read("clip.measures").bilabial_closed.isna().all()
    with pytest.warns(UserWarning, match="--video"):
        measure(result)
    for place in (tmp_path / "frames.npy", tmp_path):
        run(result, "--video", place, "--no-shapes")
        assert read("clip.measures").bilabial_closed.any()
    with pytest.raises(AtbError, match="size or length"):
        measure(result, video=np.zeros((5, 68, 68)))


def test_tiers_become_columns_and_tokens_become_rows(corpus, textgrid, run, read):
    run(corpus("clip"), "--textgrid", textgrid("any name"), "--steps", 5, "--reach", 0.5)
    table, tokens, courses = (read(f"clip.{name}") for name in ("measures", "tokens", "trajectories"))
    assert table.loc[[9, 14], ["phones", "words"]].to_numpy().tolist() == [["m", "mama"], ["aa", "mama"]]
    assert pd.isna(table.phones[0])
    vowel, inside = tokens.iloc[1], table[table.time.between(0.48, 0.72)]
    assert vowel[:5].tolist() == ["clip_3", "aa", "mama", "m", "m"]
    assert vowel[["start", "end", "frames"]].tolist() == [0.48, 0.72, len(inside)]
    expected = [np.interp(0.6, table.time, table.bilabial), *inside.bilabial.agg(["mean", "min", "max"])]
    assert vowel.filter(regex="^bilabial_m").tolist() == pytest.approx(expected, abs=2e-3)
    assert tokens.groupby("phone").bilabial_closed_share.mean()[["m", "aa"]].tolist() == [1, 0]
    course = courses[courses.token == "clip_3"]
    assert course.relative_time.tolist() == [-0.5, -0.25, 0, 0.25, 0.5, 0.75, 1, 1.25, 1.5]
    assert course.velar.tolist() == pytest.approx(
        np.interp(np.linspace(0.36, 0.84, 9), table.time, table.velar), abs=2e-3
    )


def test_a_token_between_two_frames_has_a_midpoint_and_no_mean(corpus, textgrid, run, read):
    tiers = [
        Tier.from_entries("time", [(0.01, 0.03, "t")]),
        Tier.from_entries("tones", [(0.5, 0.5, "H*"), (0.51, 0.51, "L%")], True),
    ]
    run(corpus("clip"), "--textgrid", textgrid("clip", tiers))
    token, table = read("clip.tokens").iloc[0], read("clip.measures")
    assert token.frames == 0 and token.velar_mid > 0 and pd.isna(token.velar_mean) and pd.isna(token.velar_min)
    assert table.tones.dropna().to_dict() == {12: "H* L%"}
    assert "time_tier" in table and table.time.notna().all()


def test_tokens_do_not_depend_on_where_blocks_end(sample, corpus, textgrid, run, read, monkeypatch):
    result, grid = corpus("long", repeated(sample[1], 12), source=None), textgrid("long", end=12 * 96 / FPS)
    arguments = result, "--textgrid", grid, "--reach", 2, "--no-shapes", "--reference", corpus("short")
    run(*arguments)
    in_blocks = {name: read(f"long.{name}") for name in ("tokens", "trajectories")}
    for module in (frames, recording):
        monkeypatch.setattr(module, "BLOCK_FRAMES", 12 * 96)
    run(*arguments)
    for name, table in in_blocks.items():
        pd.testing.assert_frame_equal(table, read(f"long.{name}"), atol=0.01)


LABELS = ["@", "@U", "ə̃", 'a"b,c', "=1+1", "@SUM(A1)"]


@pytest.fixture
def labelled(corpus, textgrid, run, tmp_path):
    tier = Tier.from_entries("phones", [(n / 2, n / 2 + 0.5, label) for n, label in enumerate(LABELS)])
    run(corpus("=clip"), "--textgrid", textgrid("clip", [tier]), "--combine", "--no-shapes")
    return [*LABELS[:4], "'=1+1", "'@SUM(A1)"]


def test_labels_reach_pandas_unchanged_and_formulas_stay_text(labelled, read):
    assert read("=clip.measures").phones.dropna().unique().tolist() == labelled
    assert read("combined_tokens").phone.tolist() == labelled
    assert read("combined_tokens").iloc[0, :3].tolist() == ["'=clip", "synthetic", "'=clip_1"]


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_labels_reach_r_unchanged(labelled, tmp_path):
    code = 'writeLines(read.csv("combined_tokens.csv", encoding="UTF-8")$phone, useBytes=TRUE)'
    done = subprocess.run(["Rscript", "-e", code], cwd=tmp_path / "tables", capture_output=True, check=True)
    assert done.stdout.decode().splitlines() == labelled


@pytest.mark.parametrize(("end", "word"), [(12, "longer"), (2, "shorter")])
def test_a_textgrid_of_another_length_is_refused(corpus, textgrid, run, end, word):
    arguments = corpus("clip"), "--textgrid", textgrid("clip", end=end), "--no-shapes"
    assert f"much {word} than the video" in run(*arguments, status=1)
    run(*arguments, "--any-length")


def test_what_is_missing_or_mistyped_is_named(sample, corpus, textgrid, run, tmp_path):
    result, grid = corpus("clip"), textgrid("clip")
    assert "has no tier 'syllables'; choose among 'words', 'phones'" in run(
        result, "--textgrid", grid, "--tier", "syllables", status=1
    )
    assert "'lips' is no gesture" in run(result, "--gesture", "lips", status=2)
    assert "need --textgrid" in run(result, "--gesture", "bilabial=p", status=2)
    assert "give a window above 0" in run(result, "--gesture", "velar", "--window", "nan", status=1)
    assert "must be in seconds" in run(result, "--audio-offset", "-1e30", status=1)
    assert "give --audio" in run(result, "--gesture", "sound_level", status=1)
    assert not list((tmp_path / "tables").iterdir())
    timeless = corpus("timeless", replace(sample[1], times=frame_times(96, None)))
    assert "give --fps" in run(timeless, "--textgrid", grid, status=1)
    run(timeless, "--textgrid", grid, "--fps", FPS)
    assert "would replace those of" in run(result, corpus("other/clip"), "--no-shapes", status=1)


def test_a_folder_is_matched_by_name_and_combined_with_z_scores(sample, moved, corpus, textgrid, run, read, tmp_path):
    larger = moved(sample[1], np.eye(2, 3), mm_per_pixel=(3.5, 3.5))
    corpus("anna/one_video", speaker="007")
    corpus("anna/two_video", sample[1].take(slice(40)), speaker="007", source=None)
    corpus("ben/one_video", larger, speaker="ben")
    (tmp_path / "results" / "broken.atb.h5").write_bytes(b"no")
    textgrid("anna/ONE_audio"), textgrid("ben/one", [Tier.from_entries("MAU", [(1, 2, "NA")])]), textgrid("spare")
    said = run(tmp_path / "results", "--textgrid", tmp_path / "grids", "--z-scores", "--no-shapes", status=1)
    assert "two_video.atb.h5: no TextGrid" in said and "spare.TextGrid" in said and "broken.atb.h5" in said
    table = pd.read_csv(tmp_path / "tables" / "combined_measures.csv", keep_default_na=False, na_values="")
    assert table.groupby(["speaker", "file"]).size().to_dict() == {
        ("007", "anna/one_video"): 96,
        ("007", "anna/two_video"): 40,
        ("ben", "ben/one_video"): 96,
    }
    spoken = read("anna/one_video.measures").time.between(0.33, 3.81).sum()
    assert table.groupby("file")[["phones", "MAU"]].count().to_numpy().tolist() == [[spoken, 0], [0, 0], [0, 23]]
    scores = table.groupby("speaker").velar_z.agg(["mean", "std"])
    np.testing.assert_allclose(scores, [[0, 1], [0, 1]], atol=1e-3)
    token, ben = read("combined_tokens").iloc[-1], table[table.speaker == "ben"].velar
    assert token.velar_mid_z == pytest.approx((token.velar_mid - ben.mean()) / ben.std(), abs=2e-3)
    (tmp_path / "results" / "broken.atb.h5").unlink()
    np.testing.assert_allclose(
        measure(tmp_path / "results", image=False, z_scores=True).velar_z, table.velar_z, atol=2e-3
    )


def test_contact_does_not_depend_on_where_blocks_end(sample, monkeypatch):
    video, truth = sample
    whole = measure(truth, video=video)
    for module in (frames, recording):
        monkeypatch.setattr(module, "BLOCK_FRAMES", 9)
    monkeypatch.setattr(
        recording.Recording, "sample", lambda *_: truth.take(np.linspace(0, 95, 48).round().astype(int))
    )
    pd.testing.assert_frame_equal(measure(truth, video=video), whole, atol=0.01)


@pytest.mark.parametrize("wanted", [range(3), range(40, 60), range(54, 63), range(95, 96)])
def test_a_stretch_is_measured_as_it_is_within_the_whole(sample, moved, monkeypatch, wanted):
    video, truth = sample
    shifts = np.eye(2, 3) + np.linspace(0, 0.2, 96)[:, None, None] * [0, 0, 1]
    settings = Measuring(video=video)
    opened = settings.open(moved(truth, shifts))
    materials = Gatherer([opened], settings, print).gather(opened)
    for module in (frames, recording):
        monkeypatch.setattr(module, "BLOCK_FRAMES", 9)
    whole = {block.frames: block.measures for block in frames.measure_blocks(materials)}
    part = {block.frames: block.measures for block in frames.measure_blocks(materials, wanted=wanted)}
    assert list(part) == [held for held in whole if set(held) & set(wanted)]
    for held, table in part.items():
        pd.testing.assert_frame_equal(pd.DataFrame(table), pd.DataFrame(whole[held]))


@pytest.mark.parametrize("scale", [1e-7, 1e5])
def test_the_videos_scale_changes_no_flag_and_costs_no_digits(sample, corpus, textgrid, run, read, tmp_path, scale):
    result = corpus("clip")
    expected = measure(result)
    np.save(tmp_path / "frames.npy", sample[0].frames() * np.float32(scale))
    run(result, "--no-shapes", "--z-scores")
    for table in (read("clip.measures"), read("combined_measures")):
        np.testing.assert_allclose(table.velar_intensity, expected.velar_intensity * scale, rtol=1e-4)
        assert table[list(CLOSED)].equals(expected[list(CLOSED)].astype(bool))
    assert table.velar_intensity_z.std() == pytest.approx(1, abs=1e-3)


def test_tables_are_written_without_loading_pandas(corpus, textgrid, tmp_path):
    code = (
        "import sys; from atb_keras.cli.main import main; main(standalone_mode=False); print('pandas' in sys.modules)"
    )
    arguments = "measure", corpus("clip"), "-o", tmp_path, "--textgrid", textgrid("clip")
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "False"


def test_processes_write_what_one_process_writes(corpus, run, read, monkeypatch):
    results = corpus("one"), corpus("two")
    run(*results, "--z-scores")
    alone = read("combined_measures")
    monkeypatch.setattr(files, "RECORDINGS_A_PROCESS", 1)
    monkeypatch.setattr(files, "cores", lambda: 2)
    run(*results, "--z-scores")
    pd.testing.assert_frame_equal(read("combined_measures"), alone)


def test_the_audio_offset_shifts_sound_and_labels_alike(corpus, textgrid, run, read, tmp_path):
    seconds = np.arange(32000) / 8000
    tone = np.where((seconds > 1) & (seconds < 2), 0.5, 0.005) * np.sin(2 * np.pi * 400 * seconds)
    with wave.open(str(tmp_path / "clip_audio.wav"), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes((tone * 32767).astype("<i2").tobytes())
    grid = textgrid("clip", [Tier.from_entries("phones", [(1, 2, "a")])])
    run(corpus("clip_video"), "--textgrid", grid, "--audio", tmp_path, "--audio-offset", 0.75, "--no-shapes")
    table = read("clip_video.measures")
    loud = table[table.phones == "a"]
    assert loud.time.iloc[[0, -1]].tolist() == pytest.approx([1.75, 2.75], abs=1 / FPS)
    assert loud.sound_level[1:-1].tolist() == pytest.approx([-9.03] * (len(loud) - 2), abs=0.2)
    assert table.sound_level[table.time < 0.7].isna().all()
    assert table.sound_level[25] == pytest.approx(-49, abs=0.3)


def test_gestures_of_tokens_are_written_as_a_table_and_a_textgrid(corpus, textgrid, run, read, tmp_path):
    said = run(
        corpus("clip"), "--textgrid", textgrid("clip"), "--gesture", "bilabial=p", "--gesture", "velar=q", "--no-shapes"
    )
    assert "has no gesture velar=q" in said
    gestures, tokens = read("clip.gestures"), read("clip.tokens").query("phone == 'p'")
    assert gestures.token.tolist() == tokens.token.tolist() and gestures.word.tolist() == ["keeps", "teapots"]
    middles = (tokens.start + tokens.end).to_numpy() / 2
    assert (gestures.onset < gestures.target).all() and (gestures.release < gestures.offset).all()
    assert ((gestures.target + gestures.release) / 2).tolist() == pytest.approx(middles, abs=0.05)
    grid = load_textgrid(tmp_path / "tables" / "clip.gestures.TextGrid")
    assert [label for label in grid.tier("bilabial=p").labels if label] == ["closing", "plateau", "opening"] * 2
    assert grid.tier("bilabial=p peaks").starts[0] == pytest.approx(gestures.peak_closing[0])


def test_memory_does_not_grow_with_length(sample, corpus, textgrid, run, monkeypatch):
    monkeypatch.setattr(files, "cores", lambda: 1)
    peaks = []
    for times in (17, 45):
        result, grid = corpus("long", repeated(sample[1], times), source=None), textgrid("long", end=times * 96 / FPS)
        tracemalloc.start()
        run(result, "--textgrid", grid, "--no-shapes")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_real_stops_are_closed_at_their_own_place_and_the_tract_is_an_adults(real_data):
    tracks = segment(next((real_data / "usc75").glob("*.mp4")), mm_per_pixel=2.4)
    table = measure(tracks)
    assert 130 < table.tract_length.median() < 200
    # The middles of the silent closures in apa, upu, ipi; ata, utu, iti; aka, uku, iki, read from the spectrogram.
    stops = {"bilabial": [198, 384, 551], "alveolar": [712, 877, 1047], "velar": [1220, 1394, 1567]}
    for place, middles in stops.items():
        assert all(table[f"{place}_closed"][frame - 2 : frame + 3].any() for frame in middles), place
        assert not table[f"{place}_closed"][[180, 220, 700, 735, 1205, 1240]].any(), place
