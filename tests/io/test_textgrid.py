import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from atb_keras import AtbError
from atb_keras.io.textgrid import Tier, load_textgrid, save_textgrid

LONG = '''File type = "ooTextFile"
Object class = "TextGrid"

xmin = -0.5
xmax = 2
tiers? <exists>
size = 2
item []:
    item [1]:
        class = "IntervalTier"
        name = "anna - phones"
        xmin = -0.5
        xmax = 2
        intervals: size = 3
        intervals [1]:
            xmin = -0.5
            xmax = 5e-05
            text = ""
        intervals [2]:
            xmin = 5e-05
            xmax = 1.25
            text = """ʃə item [3] ! 4"
        intervals [3]:
            xmin = 1.25
            xmax = 2
            text = "@U"
    item [2]:
        class = "TextTier"
        name = "tones"
        xmin = -0.5
        xmax = 2
        points: size = 1
        points [1]:
            number = 0.9
            mark = "H*"
'''.replace("\n", " \n")  # Praat ends its lines with a space
SHORT = "\n".join(
    line if number < 3 else line.partition("= ")[2].strip() or "<exists>" * ("tiers?" in line)
    for number, line in enumerate(LONG.splitlines())
)
TRANS = "0.00,0.30,sil,,\n0.30,0.42,s,so,So, so. ,7\n0.42,0.60,ow,so,So, so. ,7\n\n0.60,0.90,sil,,\n"


def load(tmp_path, text, name="clip.TextGrid", encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return load_textgrid(tmp_path / name)


def entries(tier):
    return list(zip(tier.starts.tolist(), tier.ends.tolist(), tier.labels, strict=True))


@pytest.mark.parametrize("text", [LONG, SHORT], ids=["long", "short"])
@pytest.mark.parametrize(
    ("mark", "encoding", "newline"),
    [("", "utf-8", "\n"), ("\ufeff", "utf-8", "\r"), ("\ufeff", "utf-16-be", "\n"), ("\ufeff", "utf-16-le", "\r\n")],
)
def test_textgrids_read_alike_however_they_were_saved(tmp_path, text, mark, encoding, newline):
    grid = load(tmp_path, mark + text.replace("\n", newline), encoding=encoding)
    assert (grid.start, grid.end, list(grid.tiers)) == (-0.5, 2, ["anna - phones", "tones"])
    assert entries(grid.phones()) == [(-0.5, 5e-5, ""), (5e-5, 1.25, '"ʃə item [3] ! 4'), (1.25, 2, "@U")]
    assert grid.tier("tones").points and entries(grid.tier("tones")) == [(0.9, 0.9, "H*")]
    assert grid.phones().labels_at(np.array([-1, 1.25, 2, np.nan])).tolist() == ["", "@U", "", ""]


def test_a_trans_file_gives_phones_words_and_sentences(tmp_path):
    grid = load(tmp_path, TRANS, "clip.trans")
    assert grid.phones().labels == ("sil", "s", "ow", "sil")
    assert entries(grid.find("word"))[1] == (0.3, 0.6, "so")
    assert grid.tier("sentences").labels == ("", "So, so.", "")


@pytest.mark.parametrize(
    ("text", "name", "encoding", "message"),
    [
        (LONG[:-40], "a.TextGrid", "utf-8", "stops before its last label"),
        (LONG.replace("1.25", "1,25"), "a.TextGrid", "utf-8", "a number is missing on or before line 22"),
        (LONG.replace("xmin = 1.25", "xmin = 1"), "a.TextGrid", "utf-8", "overlaps"),
        (LONG.replace("size = 2", "size = 1"), "a.TextGrid", "utf-8", "more labels than its sizes say"),
        (LONG.replace("size = 3", "size = 1e999"), "a.TextGrid", "utf-8", "out of range"),
        (LONG.replace("ʃə", "é"), "a.TextGrid", "latin-1", "not UTF-8 or UTF-16"),
        ("ooBinaryFile", "a.TextGrid", "utf-8", "not a TextGrid in text form"),
        (TRANS.replace(",", ";"), "a.trans", "utf-8", "line 1"),
        ("", "a.trans", "utf-8", "no tiers"),
    ],
    ids=["cut", "commas", "overlap", "size", "huge", "latin-1", "binary", "semicolons", "empty"],
)
def test_a_damaged_file_gets_a_message_that_names_the_cause(tmp_path, text, name, encoding, message):
    with pytest.raises(AtbError, match=message):
        load(tmp_path, text, name, encoding)


@given(st.lists(st.text(st.characters(exclude_categories=["Cs", "Cc"])).map(str.strip), min_size=1, max_size=5))
def test_any_label_survives_saving_and_loading(tmp_path_factory, labels):
    path = tmp_path_factory.getbasetemp() / "labels.TextGrid"
    tier = Tier.from_entries("phones", [(n, n + 1, label) for n, label in enumerate(labels)])
    save_textgrid([tier], 0, len(labels), path)
    assert entries(load_textgrid(path).phones()) == entries(tier)
