"""The table with one row a frame, block by block, from a recording's contours, image, sound and labels."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.io.audio import read_sound
from atb_keras.io.textgrid import Tier
from atb_keras.measures import columns
from atb_keras.measures.columns import Geometry, head_motion, measure_shapes, tier_column
from atb_keras.measures.constrictions import PLACES
from atb_keras.measures.contact import SURELY, closures, read_contact, sample_frames
from atb_keras.measures.csv_tables import Table, named
from atb_keras.measures.materials import Materials
from atb_keras.measures.outlines import Shapes, measurable
from atb_keras.measures.recording import BLOCK_FRAMES, Recording
from atb_keras.segmenting.workers import cores
from atb_keras.tracks import Tracks

MAX_THREADS = 4
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive frames. Arrays have one row a frame."""

    frames: range
    measures: Table
    profiles: Array  # `APERTURES`, and `AREAS` if lengths are in millimetres
    coordinates: Array  # `COORDINATES`

    def profile_table(self) -> Table:
        """Return the aperture and area functions by name."""
        return named((columns.APERTURES + columns.AREAS)[: self.profiles.shape[1]], self.profiles)

    def articulator_table(self) -> Table:
        """Return the articulators' points by name."""
        return named(columns.COORDINATES, self.coordinates)


def measure_blocks(materials: Materials, threads: int | None = None, wanted: range | None = None) -> Iterator[Block]:
    """Yield a recording's blocks in order, in bounded memory: all, or those that hold the `wanted` frames.

    Frames that cannot be measured have empty rows.
    """
    count = max(len(materials.recording.times), 1)
    wanted = range(count) if wanted is None else wanted
    # A closure may run over a block's ends, so each block needs the one before and waits for the next.
    first = max(wanted.start // BLOCK_FRAMES - 1, 0) * BLOCK_FRAMES
    starts = range(first, min(wanted.stop + BLOCK_FRAMES, count), BLOCK_FRAMES)
    before = np.zeros((1, len(PLACES)))
    blocks = _blocks(materials, starts, min(threads or cores(), MAX_THREADS))
    for (block, evidence), (_, following) in pairwise(chain(blocks, [(None, before)])):
        assert block
        closed = closures(np.vstack([before, evidence, following]))[1 : len(evidence) + 1]
        before = SURELY * closed[-1:]
        block.measures.update(named(columns.CLOSED, np.where(np.isnan(evidence), np.nan, closed).astype(np.float32)))
        if block.frames.start < wanted.stop and max(block.frames.stop, 1) > wanted.start:
            yield block


def _blocks(materials: Materials, starts: range, threads: int) -> Iterator[tuple[Block, Array]]:
    """Yield the blocks without their contact flags, each with its frames' evidence of contact."""
    recording, video, reference = materials.recording, materials.video, materials.reference
    images = video.read(starts.start, len(video)) if video else None
    labels = {tier_column(name): tier for name, tier in (materials.grid.tiers if materials.grid else {}).items()}
    work = partial(_geometry, materials)
    # Head motion counts from the recording's first measured frame, which may lie before these blocks.
    earlier = (work(start)[2].pose[:1] for start in range(0, starts.start, BLOCK_FRAMES))
    first_pose = next(filter(len, earlier), columns.NO_FRAMES.pose)

    for start, (tracks, usable, found) in zip(starts, _ahead(work, starts, threads), strict=True):
        frames = range(start, start + len(tracks))
        times, scalars = recording.times[start : frames.stop], _rows(usable, found.scalars)
        evidence = intensity = np.full((len(tracks), len(PLACES)), np.nan, np.float32)
        if video and images and reference:
            values = sample_frames(images, _rows(usable, found.probe_x), _rows(usable, found.probe_y), video.size)
            evidence, intensity = read_contact(values, scalars[:, : len(PLACES)], reference.head.size)
        first_pose = first_pose if len(first_pose) else found.pose[:1]
        region = np.nan_to_num(_rows(usable, found.region)[:, 0], nan=-1).astype(int)

        table = {
            "frame": np.arange(start, frames.stop),
            "time": times,
            "confidence": tracks.confidence,
            "status": np.array(columns.STATUS_NAMES, object)[tracks.status],
            **{name: _labels(tier, recording, start, frames.stop) for name, tier in labels.items()},
            **named(columns.SCALARS, scalars),
            "narrowest_place": np.array([*columns.REGION_NAMES, ""], object)[region],
            **named(columns.INTENSITIES, intensity),
            **named(columns.HEAD_MOTION, _rows(usable, head_motion(found.pose, first_pose))),
        }
        if materials.audio:
            table["sound_level"] = _sound_level(materials.audio, times, recording.period, materials.audio_offset)
        # The area function's constants are for centimetres, so it is not given in pixels.
        profiles = found.profiles if recording.units == "mm" else found.profiles[:, : len(columns.APERTURES)]
        yield Block(frames, table, _rows(usable, profiles), _rows(usable, found.coordinates)), evidence


def _geometry(materials: Materials, start: int) -> tuple[Tracks, Array, Geometry]:
    """Return the tracks of the block at `start`, which of its frames can be measured, and their measures."""
    tracks = materials.recording.block(start)
    usable = measurable(tracks)
    if not (usable.any() and materials.reference):
        return tracks, np.zeros(len(tracks), bool), columns.NO_FRAMES
    shapes = Shapes.from_tracks(tracks if usable.all() else tracks.take(usable), materials.recording.spacing)
    return tracks, usable, measure_shapes(shapes, materials.reference)


def _rows(usable: Array, values: Array) -> Array:
    """Return `values` in the usable frames' rows, and NaN in the others."""
    rows = np.full((len(usable), values.shape[1]), np.nan, np.float32)
    rows[usable] = values
    return rows


def _ahead(work: Callable[[int], T], items: range, threads: int) -> Iterator[T]:
    """Yield `work` of each item in order, while threads do the next few."""
    if min(threads, len(items)) == 1:
        yield from map(work, items)
        return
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
