"""One result with its video, sound, phones and corrections, read by range so that its length does not matter."""

import math
import threading
import time
from collections.abc import Collection
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from atb_keras.errors import AtbError
from atb_keras.io.audio import AUDIO_SUFFIXES, has_sound
from atb_keras.io.corrections import Corrections
from atb_keras.io.hdf5 import read_column, read_result
from atb_keras.io.matching import Companions
from atb_keras.io.reading import Reading
from atb_keras.io.sources import open_source, source_hash
from atb_keras.io.textgrid import TEXTGRID_SUFFIXES, Tier, load_textgrid
from atb_keras.review.pictures import Pictures
from atb_keras.review.sound import Wave
from atb_keras.video import frame_rate

# A video's hash is checked before anything is shown if that takes no longer than this; else while it is shown.
CHECK_WAIT_S = 0.5


@dataclass(frozen=True)
class Extras:
    """What the user named beside the results. Each path is one file, or a folder to search by name."""

    video: Path | None = None
    audio: Path | None = None
    audio_offset: float = 0.0
    textgrid: Path | None = None
    tier: str | None = None

    def __post_init__(self) -> None:
        if not math.isfinite(self.audio_offset):
            raise AtbError("the audio offset must be a number of seconds")


class Recording:
    """What the page shows of one result."""

    def __init__(self, path: Path, stem: Path, extras: Extras, alone: bool) -> None:
        self.path, self._stem, self._extras, self._alone = path, stem, extras, alone
        result_stamp = _stamp(path)
        self.origin = read_result(path, slice(0)).origin
        self.times = read_column(path, "times")
        self.corrections = Corrections.of(path, self.origin)
        self._video = self._find_video()
        self.edition = f"{result_stamp} {_stamp(self._video)}"
        self._checked: Future[None] = Future()
        deadline = time.monotonic() + CHECK_WAIT_S
        threading.Thread(target=self._check_video, daemon=True).start()
        try:
            video = open_source(replace(self.origin, source_hash=None), self._video)
        except AtbError:
            self.check_video()  # that it is another file is the deeper cause
            raise
        if (len(video), video.size) != (len(self), self.origin.size):
            self.check_video()
            raise AtbError(
                f"{video.name}: has {len(video)} frames of {video.size[0]} × {video.size[1]}, but {path.name} has "
                f"{len(self)} of {self.origin.size[0]} × {self.origin.size[1]}; point to its video with --video"
            )
        self.pictures = Pictures(video)
        spacing = self.origin.mm_per_pixel
        self.aspect = spacing[0] / spacing[1] if spacing else video.aspect
        self.check_video(max(deadline - time.monotonic(), 0))

    def __len__(self) -> int:
        return len(self.times)

    def is_stale(self) -> bool:
        """Tell whether the result or the video was replaced since they were opened."""
        return self.edition != f"{_stamp(self.path)} {_stamp(self._video)}"

    def check_video(self, wait_s: float | None = None) -> None:
        """Raise if the video is known, within this time, to be another than the one that was segmented."""
        try:
            self._checked.result(wait_s)
        except TimeoutError:
            return

    @cached_property
    def wave(self) -> Wave | None:
        """The sound, if there is any and the frames' times are known."""
        own = not self._extras.audio and self._video and has_sound(self._video)
        path = self._video if own else self._companion(self._extras.audio, AUDIO_SUFFIXES)
        fps = frame_rate(self.times)
        return Wave(path, float(self.times[-1]) + 1 / fps, self._extras.audio_offset) if path and fps else None

    def phones(self) -> Tier | None:
        """Return the phones as their file now stands, if there is one."""
        path = self._companion(self._extras.textgrid, TEXTGRID_SUFFIXES)
        return load_textgrid(path).shifted(self._extras.audio_offset).phones(self._extras.tier) if path else None

    def _check_video(self) -> None:
        try:
            video, reading = self._video, Reading(**self.origin.settings.get("reading", {}))
            wanted = self.origin.source_hash
            if wanted and not (video and video.exists() and source_hash(video, reading) == wanted):
                open_source(self.origin, video)  # which says what is wrong
            self._checked.set_result(None)
        except Exception as error:
            self._checked.set_exception(error)

    def _find_video(self) -> Path | None:
        place, source = self._extras.video, self.origin.source
        if place is None:
            return source
        if source is None:
            return Companions(place).find(self._stem, self._alone)
        if (mirrored := place / self._stem.parent / source.name).exists():
            return mirrored
        found = Companions(place, [source.suffix.lower()]).find(self._stem.with_name(source.stem), self._alone)
        return found or (place if self._alone else source)  # a folder of images is itself a video

    def _companion(self, place: Path | None, suffixes: Collection[str]) -> Path | None:
        """Return this recording's file in the place named, or else one that lies by the video under its name."""
        if place:
            if found := Companions(place, suffixes).find(self._stem, self._alone):
                return found
            raise AtbError(f"{place}: holds nothing for {self._stem}; give its file the same name as the recording")
        if self._video is None:
            return None
        beside = (file for file in self._video.parent.iterdir() if file.stem == self._video.stem)
        return min((file for file in beside if file.suffix.lower() in suffixes), default=None)


def _stamp(path: Path | None) -> str:
    if path is None or not path.exists():
        return "absent"
    found = path.stat()
    return f"{found.st_mtime_ns}-{found.st_size}"
