"""Contours drawn over the enlarged video, as an MP4, a GIF or a PNG."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageColor

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.geometry.view import scaling, transform
from atb_keras.io.atomic import atomic_path
from atb_keras.io.audio import read_sound
from atb_keras.io.hdf5 import read_column
from atb_keras.io.results import BLOCK_FRAMES, correction_notes, load_tracks
from atb_keras.plotting.movies import write_gif, write_mp4
from atb_keras.plotting.recordings import matching_video, refuse_to_overwrite, sound_file
from atb_keras.plotting.style import CONTOUR_COLOURS, boundary_lines, caption, grey_range, to_grey
from atb_keras.tracks import Tracks
from atb_keras.video import Video, frame_rate, frame_times

# The longer side of the picture, by the kind of file.
SIDES = {".mp4": 544, ".gif": 408, ".png": 816}
UNTIMED_FPS = 25
SAMPLED_FRAMES = 7
WHITE = (255, 255, 255)
COLOURS = {name: ImageColor.getrgb(colour) for name, colour in CONTOUR_COLOURS.items()}


@dataclass(frozen=True)
class Look:
    """How the frames of one video are drawn."""

    size: tuple[int, int]
    greys: tuple[float, float]
    title: str = ""

    def draw(self, frame: Array, tracks: Tracks, index: int, number: int) -> Array:
        """Return an RGB picture of the video's frame `number`, which is `index` in `tracks`."""
        zoom = np.divide(self.size, frame.shape[::-1])
        method = cv2.INTER_CUBIC if zoom.min() >= 1 else cv2.INTER_AREA
        grey = cv2.resize(to_grey(frame, *self.greys), self.size, interpolation=method)
        picture = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
        enlarging, width = scaling(*zoom), 2 if max(self.size) > 500 else 1

        def sixteenths(points: Array) -> Array:
            return np.round(16 * transform(enlarging, points)).astype(np.int32)

        for name, colour in COLOURS.items():
            lines = [sixteenths(line) for line in boundary_lines(tracks, name, index)]
            cv2.polylines(picture, lines, False, colour, width, cv2.LINE_AA, shift=4)
        landmarks = tracks.landmarks[index]
        for centre in sixteenths(landmarks[np.isfinite(landmarks).all(axis=1)]).tolist():
            cv2.circle(picture, centre, max(self.size) // 12, WHITE, cv2.FILLED, cv2.LINE_AA, shift=4)
        for row, text in enumerate([caption(tracks, index, number), self.title]):
            unit = max(self.size) / 400
            place = (round(8 * unit), self.size[1] - round((8 + 17 * row) * unit))
            cv2.putText(picture, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.42 * unit, WHITE, 1, cv2.LINE_AA)
        return picture


def write_overlay(
    result: Path,
    output: Path,
    frames: slice = slice(None),
    *,
    video: Path | None = None,
    audio: Path | None = None,
    audio_offset: float = 0.0,
    title: str = "",
    progress: Callable[[float], None] = lambda share: None,
) -> list[str]:
    """Draw a range of a result's frames into `output`, and return notes for the user. A PNG shows the middle one."""
    kind = output.suffix.lower()
    if kind not in SIDES:
        raise AtbError(f"{output}: cannot write this kind of file; end its name in {', '.join(SIDES)}")
    if not np.isfinite(audio_offset):
        raise AtbError(f"the audio offset is {audio_offset}; give a number of seconds")
    origin, times = load_tracks(result, slice(0)).origin, read_column(result, "times")
    numbers = range(len(times))[frames]
    if numbers.step != 1:
        raise AtbError(f"{result}: an overlay shows one unbroken range of frames; give a slice without a step")
    if not numbers:
        raise AtbError(f"{result}: has only frames 0 to {len(times) - 1}; choose among those")
    numbers = numbers[len(numbers) // 2 :][:1] if kind == ".png" else numbers
    source = matching_video(result, origin, len(times), video)
    refuse_to_overwrite(output, source.path, audio)

    sampled = numbers[:: len(numbers) // SAMPLED_FRAMES + 1]
    greys = grey_range(source.frames(number, number + 1)[0] for number in sampled)
    extent = np.multiply(source.size, origin.mm_per_pixel or source.mm_per_pixel or 1)
    width, height = (2 * np.maximum(np.round(extent / extent.max() * SIDES[kind] / 2), 1)).astype(int).tolist()
    pictures = _pictures(result, source, numbers, Look((width, height), greys, title), progress)

    notes = list(correction_notes(result))
    if kind == ".png":
        with atomic_path(output) as partial_path:
            Image.fromarray(next(pictures)).save(partial_path)
        return notes
    fps = frame_rate(times)
    if fps is None:
        fps, times = UNTIMED_FPS, frame_times(len(times), UNTIMED_FPS)
        notes.append(f"{result}: its frame rate is not known, so it plays at {fps} a second; segment it with --fps")
    edges = np.append(times, times[-1] + 1 / fps)[numbers.start : numbers.stop + 1].astype(float)
    if kind == ".gif":
        write_gif(output, pictures, edges, _gif_colours())
    else:
        heard = sound_file(source.path, audio)
        write_mp4(output, pictures, edges, partial(read_sound, heard, offset=audio_offset) if heard else None)
    return notes


def _pictures(
    result: Path, video: Video, numbers: range, look: Look, progress: Callable[[float], None]
) -> Iterator[Array]:
    for done, (number, frame) in enumerate(zip(numbers, video.read(numbers.start, numbers.stop), strict=False)):
        if done % BLOCK_FRAMES == 0:
            block = load_tracks(result, slice(number, min(number + BLOCK_FRAMES, numbers.stop)))
        progress(done / len(numbers))
        yield look.draw(frame, block, done % BLOCK_FRAMES, number)


def _gif_colours() -> Array:
    """Return 64 greys, and each contour's colour blended with some of them for the soft edges of its line."""
    greys = np.linspace(0, 255, 64)[:, None].repeat(3, axis=1)
    blends = [share * np.array(c) + (1 - share) * greys[::9] for c in COLOURS.values() for share in (0.3, 0.55, 0.8, 1)]
    return np.concatenate([greys, *blends]).round().astype(np.uint8)
