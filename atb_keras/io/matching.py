"""Pair recordings with the TextGrids, sound files or videos that belong to them, by name."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import chain
from pathlib import Path

from atb_keras.errors import AtbError
from atb_keras.io.kinds import folded, stem_of, visible_files

_ENDINGS = re.compile(r"([_\-. ](video|audio|recon|mri|sound|withaudio|denoised|aligned))+$")


class Companions:
    """The files that an option such as `--textgrid` names: one file, or a folder to search by name."""

    def __init__(self, place: Path, suffixes: Collection[str] = (), stems: Sequence[Path] = ()) -> None:
        """Index the files under `place` with one of the lower-case `suffixes`, or all, for the recordings `stems`."""
        if not place.exists():
            raise AtbError(f"{place}: no such file or folder; check the path")
        self.place = place
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for file in chain.from_iterable(visible_files(place)) if place.is_dir() else [place]:
            if file == place or not suffixes or file.suffix.lower() in suffixes:
                self._by_name[_bare(file.stem)].append(file)
        self._recordings_folders = set().union(*map(_folders, stems))

    def find(self, stem: Path, alone: bool = True) -> Path | None:
        """Return the file for the recording `stem`, which may have folders before it; None if there is none.

        A single file goes with a recording that is `alone`, whatever its name. Letter case and endings such as
        `_video` are ignored. Among files of one name, the one that shares most folder names with `stem` wins.
        """
        if alone and not self.place.is_dir():
            return self.place
        # Speakers read the same sentences, so a file in the folder of another recording is not this one's.
        foreign = self._recordings_folders - _folders(stem)
        named = self._by_name.get(_bare(stem_of(stem)), [])
        files = [file for file in named if not _folders(file.relative_to(self.place)) & foreign]

        def likeness(file: Path) -> tuple[int, bool]:
            shared = _folders(stem) & _folders(file.relative_to(self.place))
            return len(shared), folded(file.stem) == folded(stem.name)

        most = max(map(likeness, files), default=None)
        best = [file for file in files if likeness(file) == most]
        if len(best) > 1:
            raise AtbError(f"{stem}: both {best[0]} and {best[1]} match it; rename one, or give the file itself")
        return best[0] if best else None

    def unused(self, used: Sequence[Path | None]) -> list[Path]:
        """Return the files that are not among `used`."""
        return sorted({file for files in self._by_name.values() for file in files} - set(used))


def _folders(path: Path) -> set[str]:
    return {folded(part) for part in path.parent.parts}


def _bare(name: str) -> str:
    return _ENDINGS.sub("", folded(name))
