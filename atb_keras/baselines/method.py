"""What the baselines have in common: they trace frames of the standard view, window by window."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from atb_keras.anatomy import CONTOURS
from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.geometry.curves import Curves
from atb_keras.geometry.view import invert, transform
from atb_keras.segmenting.framing import frame_window
from atb_keras.segmenting.windows import windows
from atb_keras.tracks import Origin, Status, Tracks
from atb_keras.video import Video

# Both methods follow the tract over time, so a window sees this many frames of its neighbours.
MARGIN_FRAMES = 8


@dataclass(frozen=True)
class Traced:
    """A method's answer for some frames, in the standard view."""

    contours: Mapping[str, Curves]  # only those that the method gives
    landmarks: Array  # (frames, 5, 2); NaN for those that it does not give


class Method(Protocol):
    """A baseline that has been set up for recordings of one size and framing."""

    @property
    def size(self) -> tuple[int, int]:
        """The (width, height) of the frames that it was set up for."""

    @property
    def view(self) -> Array:
        """The transform from those frames to the standard view."""

    def describe(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return a result's `origin.model` and `origin.settings`."""

    def trace(self, frames: Array) -> Traced:
        """Trace consecutive (frames, 72, 72), in which tissue is about 1."""


def iter_baseline(video: Video, method: Method) -> Iterator[Tracks]:
    """Yield the tracks of `video` block by block, in bounded memory."""
    if video.size != method.size:
        raise AtbError(
            "{}: its frames are {} × {}, but the labels are for {} × {}; give labels from the same scanner".format(
                video.name, *video.size, *method.size
            )
        )
    model, settings = method.describe()
    origin = Origin(
        video.size, video.mm_per_pixel, source=video.path, model=model, settings=settings, notes=video.notes
    )
    back = invert(method.view)
    for window in windows(video, MARGIN_FRAMES):
        framed = frame_window(window, method.view)
        traced, count = method.trace(framed.frames), len(framed.frames)
        shown = ~framed.blank
        contours = {name: traced.contours.get(name, Curves.empty(count)) for name in CONTOURS}
        own = np.arange(count)[window.own]
        yield Tracks(
            {name: curves.keep(curves.spread(shown)).take(own).transformed(back) for name, curves in contours.items()},
            np.where(shown[:, None, None], transform(back, traced.landmarks), np.nan)[own].astype(np.float32),
            video.times[window.span],
            np.full(len(own), np.nan, np.float32),
            np.full(len(own), Status.PREDICTED, np.uint8),
            np.tile(method.view.astype(np.float32), (len(own), 1, 1)),
            origin,
        )


def run_baseline(video: Video, method: Method) -> Tracks:
    """Return the tracks of a whole video."""
    return Tracks.concatenate(list(iter_baseline(video, method)))
