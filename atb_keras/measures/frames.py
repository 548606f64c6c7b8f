"""The table with one row a frame, block by block, from a recording's contours, image, sound and labels."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from atb_keras.geometry.curve import Array
from atb_keras.io.audio import read_sound
from atb_keras.io.textgrid import TextGrid, Tier
from atb_keras.measures import columns
from atb_keras.measures.columns import Geometry, head_motion, measure_shapes
from atb_keras.measures.constrictions import PLACES
from atb_keras.measures.contact import closures, read_contact, sample_frames
from atb_keras.measures.outlines import Shapes, measurable
from atb_keras.measures.recording import BLOCK_FRAMES, Recording, Reference
from atb_keras.segmenting.workers import cores
from atb_keras.tracks import Status, Tracks
from atb_keras.video import Video

CLOSED = tuple(f"{place}_closed" for place in PLACES)
INTENSITIES = tuple(f"{place}_intensity" for place in PLACES)
# The columns that hold quantities, which can be averaged, scaled and timed.
MEASURES = (*columns.SCALARS, *INTENSITIES, *columns.HEAD_MOTION, "sound_level")
RESERVED = {"file", "speaker", "frame", "time", "confidence", "status", "narrowest_place", *CLOSED, *MEASURES}
STATUS_NAMES = [status.name.lower() for status in Status]
MAX_THREADS = 4
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Materials:
    """All that goes into one recording's tables."""

    recording: Recording
    reference: Reference | None
    video: Video | None = None
    grid: TextGrid | None = None  # on the video's clock
    audio: Path | None = None
    audio_offset: float = 0.0


@dataclass(frozen=True, eq=False)
class Block:
    """Three tables of the same frames."""

    measures: pd.DataFrame
    profiles: pd.DataFrame
    articulators: pd.DataFrame


def measure_blocks(materials: Materials, threads: int | None = None) -> Iterator[Block]:
    """Yield a recording's tables in order, in bounded memory. Frames that cannot be measured have empty rows."""
    # A closure may run over a block's ends, so each block waits for the next.
    was_closed = np.zeros((1, len(PLACES)))
    for (block, fill), (_, following) in pairwise(chain(_blocks(materials, threads), [(None, was_closed)])):
        assert block
        closed = closures(np.vstack([was_closed, fill, following]))[1 : len(fill) + 1]
        was_closed = closed[-1:]
        for name, flags, unknown in zip(CLOSED, closed.T, np.isnan(fill).T, strict=True):
            block.measures[name] = pd.arrays.BooleanArray(flags.copy(), unknown.copy())
        yield block


def _blocks(materials: Materials, threads: int | None) -> Iterator[tuple[Block, Array]]:
    """Yield the tables without their contact flags, each with the fill of its gaps."""
    recording, video = materials.recording, materials.video
    images = iter(video) if video else None
    labels = {tier_column(name): tier for name, tier in (materials.grid.tiers if materials.grid else {}).items()}
    first_pose = columns.NO_FRAMES.pose

    def work(start: int) -> tuple[Tracks, Array, Geometry]:
        tracks = recording.block(start)
        usable = measurable(tracks)
        if not (usable.any() and materials.reference):
            return tracks, np.zeros(len(tracks), bool), columns.NO_FRAMES
        shapes = Shapes.from_tracks(tracks if usable.all() else tracks.take(usable), recording.spacing)
        return tracks, usable, measure_shapes(shapes, materials.reference)

    starts = range(0, max(len(recording.times), 1), BLOCK_FRAMES)
    for start, (tracks, usable, found) in zip(
        starts, _ahead(work, starts, min(threads or cores(), MAX_THREADS)), strict=True
    ):
        index = pd.RangeIndex(start, start + len(tracks))
        times = recording.times[start : index.stop]
        scalars = _rows(usable, found.scalars)
        fill = intensity = np.full((len(tracks), len(PLACES)), np.nan, np.float32)
        if video and images and materials.reference:
            values = sample_frames(images, _rows(usable, found.probe_x), _rows(usable, found.probe_y), video.size)
            fill, intensity = read_contact(values, scalars[:, : len(PLACES)], materials.reference.head.size)
        first_pose = first_pose if len(first_pose) else found.pose[:1]
        motion = _rows(usable, head_motion(found.pose, first_pose))
        region = np.nan_to_num(_rows(usable, found.region)[:, 0], nan=-1).astype(int)

        table = {
            "frame": np.arange(start, index.stop),
            "time": times,
            "confidence": tracks.confidence,
            "status": pd.Categorical.from_codes(tracks.status, STATUS_NAMES),
            **{name: _labels(tier, recording, start, index.stop) for name, tier in labels.items()},
            **dict(zip(columns.SCALARS, scalars.T, strict=True)),
            "narrowest_place": pd.Categorical.from_codes(region, columns.REGION_NAMES),
            **dict(zip(INTENSITIES + columns.HEAD_MOTION, np.hstack([intensity, motion]).T, strict=True)),
        }
        if materials.audio:
            table["sound_level"] = _sound_level(materials.audio, times, recording.period, materials.audio_offset)
        # The area function's constants are for centimetres, so it is not given in pixels.
        names = columns.APERTURES + (columns.AREAS if recording.units == "mm" else ())
        profiles, coordinates = _rows(usable, found.profiles[:, : len(names)]), _rows(usable, found.coordinates)
        block = Block(
            pd.DataFrame(table, index),
            pd.DataFrame(profiles, index, _columns(names), copy=False),
            pd.DataFrame(coordinates, index, _columns(columns.COORDINATES), copy=False),
        )
        yield block, fill


def tier_column(name: str) -> str:
    """Return the name of a tier's column: its own, unless a measure has it."""
    return f"{name}_tier" if name in RESERVED else name


@cache
def _columns(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names)


def _rows(usable: Array, values: Array) -> Array:
    """Return `values` in the usable frames' rows, and NaN in the others."""
    rows = np.full((len(usable), values.shape[1]), np.nan, np.float32)
    rows[usable] = values
    return rows


def _ahead(work: Callable[[int], T], items: range, threads: int) -> Iterator[T]:
    """Yield `work` of each item in order, while threads do the next few."""
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[T]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _labels(tier: Tier, recording: Recording, start: int, stop: int) -> Array:
    """Return each frame's label. A point goes to the nearest frame, and several on one frame are joined by spaces."""
    times = recording.times
    if not tier.points:
        return tier.labels_at(times[start:stop])
    before = times[start - 1] if start else times[0] - recording.period
    after = times[stop] if stop < len(times) else times[-1] + recording.period
    around = np.concatenate([[before], times[start:stop], [after]])
    firsts = np.searchsorted(tier.starts, (around[:-1] + around[1:]) / 2)
    labels = np.full(stop - start, "", object)
    for frame in np.flatnonzero(np.diff(firsts)):
        labels[frame] = " ".join(tier.labels[firsts[frame] : firsts[frame + 1]]).strip()
    return labels


def _sound_level(path: Path, times: Array, period: float, offset: float) -> Array:
    """Return the level of the sound around each frame, in dB below full scale; NaN where there is none."""
    sound = read_sound(path, times[0] - period / 2, times[-1] + period / 2, offset)
    edges = ((times[:, None] + [-period / 2, period / 2] - sound.start) * sound.rate).round().astype(int)
    first, last = np.clip(edges, 0, len(sound.samples)).T
    energy = np.concatenate([[0], np.cumsum(np.square(sound.samples), dtype=float)])
    power = (energy[last] - energy[first]) / np.maximum(last - first, 1)
    return (10 * np.log10(np.where(power > 0, power, np.nan))).astype(np.float32)
