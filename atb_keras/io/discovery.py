"""Turn the files and folders that a user names into recordings, each with its own name for the output."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from atb_keras.errors import AtbError
from atb_keras.io.corpora import CORPORA
from atb_keras.io.kinds import folded, natural_order, stem_of, visible_files, with_ending
from atb_keras.io.reading import Reading
from atb_keras.io.series import group_files


@dataclass(frozen=True)
class Recording:
    """One thing to segment. Open it with `open_video(path, reading)`."""

    path: Path  # a file, or the folder that holds a series
    stem: Path  # where its output goes within the output folder, without a suffix
    speaker: str | None
    reading: Reading


def find_recordings(
    inputs: Sequence[Path], reading: Reading, include: Sequence[str] = (), speaker: str | None = None
) -> list[Recording]:
    """Return the recordings named, and those under the folders named.

    `include` holds globs, one of which a file found in a folder must match by its name or its path from there.
    `speaker` is a name, or a regular expression whose first group (or whole match) in a recording's path is the name.
    A missing path or a folder without recordings is passed on, to fail on its own when it is opened.
    """
    paths = [Path(path) for path in inputs]
    named = _named([path for path in paths if not path.is_dir()], reading)
    found: dict[object, Recording] = {}
    for path in paths:
        for recording in _under(path, reading, include) if path.is_dir() else [named[path]]:
            found.setdefault((os.path.abspath(recording.path), recording.reading.series), recording)  # noqa: PTH100
    if paths and not found:
        options = {"--include": include, "--corpus": reading.corpus, "--series": reading.series}
        given = " and ".join(option for option, value in options.items() if value)
        raise AtbError(f"{paths[0]}: holds no recordings that fit {given}; check that, or leave it out")
    recordings = _named_apart(list(found.values()))
    return [replace(recording, speaker=_speaker(recording, speaker)) for recording in recordings]


def _named(files: list[Path], reading: Reading) -> dict[Path, Recording]:
    """Return each named file's recording: itself, or a whole series if `folder/*` named every file of one."""
    recordings = {file: Recording(file, Path(stem_of(file)), None, reading) for file in files}
    by_folder: dict[Path, list[Path]] = {}
    for file in sorted(recordings, key=natural_order):
        by_folder.setdefault(file.parent, []).append(file)
    for folder, siblings in by_folder.items():
        if len(siblings) > 1 and group_files([file for file in siblings if file.exists()], reading)[0]:
            for recording, members in _in_folder(next(visible_files(folder)), folder, reading):
                if recordings.keys() >= set(members):
                    recordings |= dict.fromkeys(members, recording)
    return recordings


def _under(root: Path, reading: Reading, include: Sequence[str]) -> list[Recording]:
    errors: list[OSError] = []
    folders = list(visible_files(root, errors.append))
    if reading.corpus:
        taken = set(CORPORA[reading.corpus].choose(file for files in folders for file in files))
        folders = [[file for file in files if file in taken] for files in folders]
    recordings = [
        recording
        for files in folders
        if _included(files, root, include)
        for recording, members in _in_folder(files, root, reading)
        if _included(members, root, include)
    ]
    failing = [Path(error.filename) for error in errors]
    if not (recordings or failing or include or reading.corpus or reading.series):
        failing = [root]
    return recordings + [Recording(folder, _folder_stem(folder, root), None, reading) for folder in failing]


def _folder_stem(folder: Path, root: Path) -> Path:
    return folder.relative_to(root) if folder != root else Path(root.resolve().name or "recording")


def _included(files: list[Path], root: Path, globs: Sequence[str]) -> bool:
    names = (name for file in files for path in [file.relative_to(root)] for name in (path.name, path.as_posix()))
    return not globs or any(fnmatchcase(folded(name), folded(glob)) for name in names for glob in globs)


def _in_folder(files: list[Path], root: Path, reading: Reading) -> Iterator[tuple[Recording, list[Path]]]:
    """Yield the recordings among the files of one folder, each with its files."""
    series, alone = group_files(files, reading)
    for name, members in series.items():
        if reading.series in (None, name):
            folder = members[0].parent
            own_name = (name.partition("#")[0].strip("_-. ") or "frames") if "#" in name else f"series{name}"
            stem = folder.relative_to(root) / own_name if len(series) > 1 else _folder_stem(folder, root)
            yield Recording(folder, stem, None, replace(reading, series=name)), members
    place = alone[0].parent.relative_to(root) if alone else Path()
    for file in alone:
        yield Recording(file, place / stem_of(file), None, reading), [file]


def _named_apart(recordings: list[Recording]) -> list[Recording]:
    """Give recordings that would share an output their extensions, then their folders, and at last a number."""
    stems = [recording.stem for recording in recordings]
    for rivals in _clashes(stems):
        paths = [recordings[index].path for index in rivals]
        if len({folded(path.name) for path in paths}) > 1:
            for index, path in zip(rivals, paths, strict=True):
                stems[index] = stems[index] if path.is_dir() else stems[index].with_name(path.name)
    stems = stems_apart(stems, [recording.path for recording in recordings])
    return [replace(recording, stem=stem) for recording, stem in zip(recordings, stems, strict=True)]


def stems_apart(stems: Sequence[Path], paths: Sequence[Path]) -> list[Path]:
    """Put equal stems into the folders that tell their `paths` apart, and number those that are still equal."""
    stems = list(stems)
    for rivals in _clashes(stems):
        folders = [paths[index].resolve().parent.parts[1:] for index in rivals]
        folders = [parts[: len(parts) - len(stems[rivals[0]].parent.parts)] for parts in folders]
        shared = len(os.path.commonprefix(folders))  # noqa: RUF071
        for index, parts in zip(rivals, folders, strict=True):
            stems[index] = Path(*parts[shared:], stems[index])
    while clashes := _clashes(stems):
        for rivals in clashes:
            for number, index in enumerate(rivals[1:], 2):
                stems[index] = with_ending(stems[index], f"-{number}")
    return stems


def _clashes(stems: list[Path]) -> list[list[int]]:
    users: dict[str, list[int]] = {}
    for index, stem in enumerate(stems):
        users.setdefault(folded(stem), []).append(index)
    return [indices for indices in users.values() if len(indices) > 1]


def _speaker(recording: Recording, pattern: str | None) -> str | None:
    if not pattern:
        if not recording.reading.corpus:
            return None
        speakers = map(CORPORA[recording.reading.corpus].speaker, reversed(recording.path.absolute().parts))
        return next(filter(None, speakers), None)
    if re.fullmatch(r"[\w -]+", pattern):
        return pattern
    for name in (recording.path.name, recording.stem.as_posix(), recording.path.as_posix()):
        try:
            found = re.search(pattern, name)
        except re.error as error:
            raise AtbError(f"--speaker {pattern}: not a regular expression ({error}); try '^([^_]+)_'") from error
        if found:
            return found[1 if found.re.groups else 0]
    return None
