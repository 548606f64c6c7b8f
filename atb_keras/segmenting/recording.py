"""Segment one recording, streaming."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from itertools import starmap
from os import PathLike
from typing import Any

from atb_keras.errors import AtbError
from atb_keras.geometry.curve import Array
from atb_keras.io.sources import source_hash
from atb_keras.io.videos import Reading, Source, open_video
from atb_keras.segmenting.contouring import Contourer
from atb_keras.segmenting.locating import locate
from atb_keras.segmenting.model import BUNDLED, Model, load_model
from atb_keras.segmenting.windows import Window, windows
from atb_keras.segmenting.workers import cores
from atb_keras.tracks import Origin, Tracks
from atb_keras.video import Video

TRACINGS = ("subpixel", "canny")
# One thread decodes, and cannot keep more than about this many busy. Each holds a window in memory.
MOST_THREADS = 4


def segment(
    source: Source,
    model: str | PathLike[str] | Model = BUNDLED,
    *,
    speaker: str | None = None,
    tracing: str = TRACINGS[0],
    **reading: Any,
) -> Tracks:
    """Return the contours and landmarks of every frame of a file, a `Video` or an array of frames.

    `reading` takes the fields of `Reading`, such as `fps` and `mm_per_pixel`.
    """
    options = Reading(**reading)
    segmenter = Segmenter(model if isinstance(model, Model) else load_model(model), tracing)
    video = open_video(source, options)
    digest = source_hash(video.path, options) if video.path else None
    return Tracks.concatenate(list(segmenter.blocks(video, segmenter.origin(video, options, speaker, digest))))


@dataclass(frozen=True)
class Segmenter:
    """A model, and how to use it."""

    model: Model
    tracing: str = TRACINGS[0]
    threads: int = field(default_factory=cores)

    def __post_init__(self) -> None:
        if self.tracing not in TRACINGS:
            raise AtbError(f"there is no tracing {self.tracing!r}; choose {' or '.join(TRACINGS)}")

    def settings(self, reading: Reading) -> dict[str, Any]:
        """Return all but the model that decides a recording's result."""
        return {"tracing": self.tracing, "reading": asdict(reading)}

    def origin(self, video: Video, reading: Reading, speaker: str | None, digest: str | None) -> Origin:
        """Return what a result records about its making. `digest` is the recording's hash."""
        settings = self.settings(reading)
        return Origin(
            video.size,
            video.mm_per_pixel,
            speaker,
            video.path,
            digest,
            self.model.identity,
            settings,
            notes=video.notes,
        )

    def blocks(self, video: Video, origin: Origin) -> Iterator[Tracks]:
        """Yield the tracks of one window after another. After the last, refuse a video that showed no vocal tract."""
        guide = self.model if self.model.contract.landmarks else load_model(BUNDLED)
        contourer = Contourer(video, self.model, guide, self.tracing == "canny", origin)
        margin = max(self.model.contract.lookahead_frames, *guide.contract.hops(video.fps))
        located, threads = _located(video, margin, guide), min(self.threads, MOST_THREADS)
        traced = False
        for block in _side_by_side(contourer, located, threads) if threads > 1 else starmap(contourer, located):
            traced = traced or bool(block.traced.any())
            yield block
        if not traced:
            raise AtbError(
                f"{video.name}: no vocal tract was found in it; give midsagittal MRI of the lips to the larynx"
            )


def _located(video: Video, margin: int, guide: Model) -> Iterator[tuple[Window, Array | None]]:
    """Yield each window with its view. One that shows no head keeps the view before."""
    view = None
    for window in windows(video, margin):
        found = locate(window, video.aspect, guide, view)
        view = view if found is None else found
        yield window, view


def _side_by_side(
    contourer: Contourer, located: Iterator[tuple[Window, Array | None]], threads: int
) -> Iterator[Tracks]:
    """Yield the windows' tracks in order, reading only one window ahead of the threads."""
    pending: deque[Future[Tracks]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for window, view in located:
            pending.append(pool.submit(contourer, window, view))
            if len(pending) > threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
