"""Gather what belongs to each recording: its frame of reference, video, TextGrid and sound."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np

from atb_keras.errors import AtbError
from atb_keras.io.audio import AUDIO_SUFFIXES
from atb_keras.io.matching import Companions
from atb_keras.io.sources import open_source
from atb_keras.io.textgrid import TEXTGRID_SUFFIXES, TextGrid, load_textgrid
from atb_keras.io.videos import Source, open_video
from atb_keras.measures.recording import Recording, Reference, Result, fit_reference, open_recording
from atb_keras.tracks import Origin
from atb_keras.video import Video

# A TextGrid may differ from its video by this many seconds, or by this share if that is more.
LENGTH_SLACK_S, LENGTH_SLACK_SHARE = 0.5, 0.05
MAX_OFFSET_S = 86_400


@dataclass(frozen=True)
class Measuring:
    """What the user says about the recordings. `atb_keras.measure` describes each field."""

    mm_per_pixel: float | None = None
    units: str = "mm"
    fps: float | None = None
    video: Source | None = None
    image: bool = True
    textgrid: str | PathLike[str] | TextGrid | None = None
    any_length: bool = False
    audio: str | PathLike[str] | None = None
    audio_offset: float = 0.0
    reference: Result | None = None

    def open(self, result: Result, stem: Path | None = None) -> Recording:
        """Open one result with these settings."""
        return open_recording(result, self.mm_per_pixel, self.units, self.fps, stem)

    def moved_video(self, stem: Path, origin: Origin) -> Path | None:
        """Return where `video` says that a result's video now is, if it is a path."""
        if not isinstance(self.video, str | PathLike):
            return None
        # In a folder, the video lies as the result does in its own: `atb segment` mirrors subfolders.
        inside = Path(self.video, stem.parent, origin.source.name if origin.source else "")
        return inside if inside.exists() else Path(self.video)


@dataclass(frozen=True, eq=False)
class Materials:
    """All that goes into one recording's tables."""

    recording: Recording
    reference: Reference | None
    video: Video | None
    grid: TextGrid | None  # on the video's clock
    audio: Path | None
    audio_offset: float


@dataclass(frozen=True, eq=False)
class Plan:
    """One recording, and settings that name its own TextGrid and sound. It can be sent to another process."""

    recording: Recording
    settings: Measuring
    reference: Reference | None  # if it shares one

    def gather(self, note: Callable[[str], None]) -> Materials:
        """Open all that is needed, and tell `note` what is missing."""
        recording, grid, audio = self.recording, self._grid(), self.settings.audio
        for line in recording.notes:
            note(line)
        if audio:
            recording.need_times("sound")
        reference = self.reference or fit_reference([recording])
        if not reference:
            note(f"{recording.name}: no frame has three contours and five landmarks, so its measures are empty")
        sound = Path(audio) if audio else None
        return Materials(recording, reference, self._video(note), grid, sound, self.settings.audio_offset)

    def _grid(self) -> TextGrid | None:
        recording, given = self.recording, self.settings.textgrid
        if given is None:
            return None
        grid = given if isinstance(given, TextGrid) else load_textgrid(Path(given))
        recording.need_times("a TextGrid")
        grid = grid.shifted(self.settings.audio_offset)
        duration = np.max(recording.times, initial=0) + recording.period
        excess = min(grid.end - duration, grid.end - grid.start - duration, key=abs)
        if abs(excess) > max(LENGTH_SLACK_S, LENGTH_SLACK_SHARE * duration) and not self.settings.any_length:
            raise AtbError(
                f"{grid.path or 'the TextGrid'}: much {'longer' if excess > 0 else 'shorter'} than the video of "
                f"{recording.name} (it ends at {grid.end:.2f} s, the video at {duration:.2f} s); check that they "
                "belong together, correct --fps or --audio-offset, or give --any-length"
            )
        return grid

    def _video(self, note: Callable[[str], None]) -> Video | None:
        given, recording, origin = self.settings.video, self.recording, self.recording.origin
        if not self.settings.image:
            return None
        if given is None:
            try:
                video = open_source(origin)
            except AtbError as error:
                note(f"{recording.name}: contact flags and intensities are empty, because {error}")
                return None
        elif moved_to := self.settings.moved_video(recording.stem, origin):
            video = open_source(origin, moved_to)
        else:
            video = open_video(given)
        if video.size != origin.size or len(video) != len(recording.times):
            raise AtbError(f"{video.name}: its size or length is not that of {recording.name}; give the right --video")
        return video


class Gatherer:
    """Pairs recordings with their TextGrids and sound, and fits one frame of reference for each speaker."""

    def __init__(self, recordings: Sequence[Recording], settings: Measuring, note: Callable[[str], None]) -> None:
        if not abs(settings.audio_offset) <= MAX_OFFSET_S:
            raise AtbError(f"the audio offset must be in seconds, and at most {MAX_OFFSET_S} either way")
        self._settings, self._note, self._alone = settings, note, len(recordings) == 1
        self._grids = _companions(settings.textgrid, TEXTGRID_SUFFIXES, recordings)
        self._sounds = _companions(settings.audio, AUDIO_SUFFIXES, recordings)
        self._matched: list[Path | None] = []
        self._groups: dict[object, list[Recording]] = defaultdict(list)
        for recording in recordings:
            self._groups[_group(recording)].append(recording)
        self._references: dict[object, Reference | None] = {}
        if settings.reference is not None:
            given = settings.open(settings.reference)
            if not (reference := fit_reference([given])):
                raise AtbError(f"{given.name}: has no frame with contours; give another --reference")
            if len(speakers := {each.origin.speaker for each in (given, *recordings)} - {None}) > 1:
                named = ", ".join(sorted(map(str, speakers)))
                raise AtbError(f"{given.name}: a --reference is for one speaker, not {named}; measure them apart")
            self._references = dict.fromkeys(self._groups, reference)

    def plan(self, recording: Recording) -> Plan:
        """Return the plan for one of the recordings."""
        self._matched.append(path := self._find(self._grids, recording, "TextGrid"))
        grid = path if self._grids else self._settings.textgrid
        audio = self._find(self._sounds, recording, "sound file")
        group = _group(recording)
        if group not in self._references and len(self._groups[group]) > 1:
            self._references[group] = fit_reference(self._groups[group])
        return Plan(recording, replace(self._settings, textgrid=grid, audio=audio), self._references.get(group))

    def gather(self, recording: Recording) -> Materials:
        """Return all that is needed to measure one of the recordings in this process."""
        return self.plan(recording).gather(self._note)

    def unmatched_textgrids(self) -> list[Path]:
        """Return the TextGrids that no recording planned so far has taken."""
        return self._grids.unused(self._matched) if self._grids else []

    def _find(self, files: Companions | None, recording: Recording, kind: str) -> Path | None:
        found = files.find(recording.stem, self._alone) if files else None
        if files and not found:
            self._note(f"{recording.name}: no {kind} in {files.place} matches its name")
        return found


def _companions(place: object, suffixes: tuple[str, ...], recordings: Sequence[Recording]) -> Companions | None:
    stems = [recording.stem for recording in recordings]
    return Companions(Path(place), suffixes, stems) if isinstance(place, str | PathLike) else None


def _group(recording: Recording) -> object:
    """Return what recordings share if they get one frame of reference: a named speaker, at one scale."""
    origin = recording.origin
    return (origin.speaker, recording.units == "px" and origin.size) if origin.speaker else recording
