"""Phones, words and other labels in time: Praat's TextGrids and USC-TIMIT's `.trans` files."""

import codecs
import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from math import isfinite
from pathlib import Path
from typing import Self

import numpy as np

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.atomic import atomic_path

TEXTGRID_SUFFIXES = (".textgrid", ".trans")
# Ten hours of phones and words make about 60 MB.
MAX_BYTES = 200_000_000
# As people, the Montreal Forced Aligner ("anna - phones") and WebMAUS name their tiers.
_USUAL_NAMES = {"phone": r"\b(phon(e|eme)?|segment)s?$|^mau$", "word": r"\bwords?$|^ort(-mau)?$"}
# Praat's long and short forms are the same run of quoted texts and free-standing numbers; the rest is comment.
_VALUE = re.compile(r'"((?:[^"]|"")*+)"|![^\n]*|(?<![^\s=])([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?!\S)')


@dataclass(frozen=True, eq=False)
class Tier:
    """Labelled intervals in order of time, in seconds. In a point tier each ends where it starts."""

    name: str
    starts: Array
    ends: Array
    labels: tuple[str, ...]
    points: bool = False

    @classmethod
    def from_entries(cls, name: str, entries: Iterable[tuple[float, float, str]], points: bool = False) -> Self:
        """Gather (start, end, label) in any order."""
        ordered = sorted(entries, key=lambda entry: entry[:2])
        starts, ends = np.array([entry[:2] for entry in ordered], float).reshape(-1, 2).T
        return cls(name, starts, ends, tuple(entry[2].strip() for entry in ordered), points)

    def __len__(self) -> int:
        return len(self.labels)

    def index_at(self, times: Array) -> Array:
        """Return the number of the interval that holds each time, or -1. A boundary belongs to the later interval."""
        index = np.searchsorted(self.starts, times, side="right") - 1
        return np.where(times < np.append(self.ends, -np.inf)[index], index, -1)

    def labels_at(self, times: Array) -> Array:
        """Return the label of the interval that holds each time, or an empty text."""
        return np.array([*self.labels, ""], object)[self.index_at(times)]

    def shifted(self, seconds: float) -> Self:
        """Return the same labels this much later."""
        return replace(self, starts=self.starts + seconds, ends=self.ends + seconds)


@dataclass(frozen=True, eq=False)
class TextGrid:
    """Tiers by name, in the file's order, and the span of time that they describe."""

    tiers: dict[str, Tier]
    start: float
    end: float
    path: Path | None = None

    def tier(self, name: str) -> Tier:
        """Return the tier of this name."""
        if name not in self.tiers:
            raise AtbError(f"{self.path}: has no tier {name!r}; choose among {', '.join(map(repr, self.tiers))}")
        return self.tiers[name]

    def find(self, kind: str) -> Tier | None:
        """Return the first interval tier whose name marks it as holding this kind: `phone` or `word`."""
        usual = re.compile(_USUAL_NAMES[kind], re.IGNORECASE)
        return next((tier for tier in self.tiers.values() if usual.search(tier.name) and not tier.points), None)

    def phones(self, name: str | None = None) -> Tier:
        """Return the tier named; or else the one called phones or the like; or else the one with most intervals."""
        if name is not None:
            return self.tier(name)
        return self.find("phone") or max(self.tiers.values(), key=lambda tier: (not tier.points, len(tier)))

    def shifted(self, seconds: float) -> Self:
        """Return the same labels this much later."""
        tiers = {name: tier.shifted(seconds) for name, tier in self.tiers.items()}
        return replace(self, tiers=tiers, start=self.start + seconds, end=self.end + seconds)


def load_textgrid(path: Path) -> TextGrid:
    """Read a long or short TextGrid, or a `.trans` file as the tiers phones, words and sentences."""
    if not path.is_file():
        raise AtbError(f"{path}: no such file; give a TextGrid or a .trans file")
    if path.stat().st_size > MAX_BYTES:
        raise AtbError(f"{path}: over {MAX_BYTES // 10**6} MB, too large for a TextGrid; check that it is one")
    content = path.read_bytes()
    try:
        # Praat writes UTF-16, with a byte order mark, as soon as a label is not ASCII.
        text = content.decode("utf-16" if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeError as error:
        raise AtbError(f"{path}: not UTF-8 or UTF-16 text; in Praat, use Save as text file with UTF-8") from error
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    grid = _from_trans(text, path) if path.suffix.lower() == ".trans" else _from_praat(text, path)
    if not grid.tiers:
        raise AtbError(f"{path}: has no tiers; give a file with labels in it")
    for tier in grid.tiers.values():
        wrong = (tier.ends < tier.starts) | (tier.starts < np.append(-np.inf, tier.ends)[:-1] - 1e-3)
        if wrong.any():
            raise AtbError(
                f"{path}: in tier {tier.name!r} the interval at {tier.starts[wrong][0]:g} s runs backwards or overlaps "
                "the one before; correct its times"
            )
    return grid


def save_textgrid(tiers: Sequence[Tier], start: float, end: float, path: Path) -> None:
    """Write a long TextGrid in UTF-8. Gaps between intervals are filled with empty ones."""
    from praatio import textgrid

    start, end = float(start), float(end)  # praatio would write a NumPy number's repr
    grid = textgrid.Textgrid(start, end)
    for tier in tiers:
        entries = list(zip(tier.starts.tolist(), tier.ends.tolist(), tier.labels, strict=True))
        if tier.points:
            grid.addTier(textgrid.PointTier(tier.name, [entry[1:] for entry in entries], start, end))
        else:
            grid.addTier(textgrid.IntervalTier(tier.name, entries, start, end))
    with atomic_path(path) as partial:
        grid.save(str(partial), "long_textgrid", includeBlankSpaces=True)


def _from_praat(text: str, path: Path) -> TextGrid:
    # praatio 6.2 is not used here: it drops the sign of negative times, and reads a file that was cut short silently.
    values = (match for match in _VALUE.finditer(text) if match.lastindex)

    def take(group: int) -> str:
        match = next(values, None)
        if match is None:
            raise AtbError(f"{path}: the TextGrid stops before its last label; save or copy it again")
        if match.lastindex != group:
            line, wanted = text.count("\n", 0, match.start()) + 1, "a text in quotes" if group == 1 else "a number"
            raise AtbError(f"{path}: {wanted} is missing on or before line {line}; save it again from Praat")
        return match[group]

    def word() -> str:
        return take(1).replace('""', '"')

    def number() -> float:
        if not isfinite(value := float(take(2))):
            raise AtbError(f"{path}: holds a number that is out of range; save it again from Praat")
        return value

    def entries(points: bool) -> Iterator[tuple[float, float, str]]:
        for _ in range(int(number())):
            time = number()
            yield time, time if points else number(), word()

    if not re.match(r'[^"]*"ooTextFile[^"]*"[^"]*"TextGrid"', text):
        raise AtbError(f"{path}: not a TextGrid in text form; in Praat, use Save as text file")
    word(), word()
    start, end = number(), number()
    tiers: dict[str, Tier] = {}
    for index in range(0 if "<absent>" in text[:200] else int(number())):
        points, name = word() == "TextTier", word().strip() or f"tier_{index + 1}"
        number(), number()
        while name in tiers:
            name = f"{name}_{index + 1}"
        tiers[name] = Tier.from_entries(name, entries(points), points)
    if next(values, None):
        raise AtbError(f"{path}: holds more labels than its sizes say; save it again from Praat")
    return TextGrid(tiers, start, end, path)


def _from_trans(text: str, path: Path) -> TextGrid:
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip(", \t"):
            continue
        try:
            start, end, phone, *rest = next(csv.reader([line], skipinitialspace=True))
            times = float(start), float(end)
            if not np.isfinite(times).all():
                raise ValueError
        except (ValueError, csv.Error):
            raise AtbError(
                f"{path}: line {number} is {line[:40]!r}; write each as start,end,phone,word,sentence"
            ) from None
        sentence = [part.strip() for part in rest[1:] if part.strip()]
        text_only = sentence[:-1] if len(sentence) > 1 and sentence[-1].isdigit() else sentence
        rows.append((*times, phone.strip(), "".join(rest[:1]).strip(), ", ".join(text_only)))
    if not rows:
        return TextGrid({}, 0, 0, path)
    rows.sort()
    tiers = [Tier.from_entries("phones", (row[:3] for row in rows))]
    for name, column in (("words", 3), ("sentences", 4)):
        runs = [list(run) for _, run in groupby(rows, key=lambda row: row[column])]
        tiers.append(Tier.from_entries(name, ((run[0][0], run[-1][1], str(run[0][column])) for run in runs)))
    return TextGrid({tier.name: tier for tier in tiers}, min(rows[0][0], 0), rows[-1][1], path)
