"""Labelled frames as a network takes them, kept on disk."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from atb_keras.anatomy import LANDMARKS, RINGS
from atb_keras.geometry.curve import Array
from atb_keras.geometry.masks import coverage, fill
from atb_keras.geometry.view import VIEW_SIZE, compose, scaling, transform
from atb_keras.networks.catalogue import Network
from atb_keras.segmenting.contract import Contract
from atb_keras.segmenting.framing import frame_window
from atb_keras.segmenting.windows import windows
from atb_keras.training.clips import Clip


@dataclass(frozen=True, eq=False)
class Examples:
    """`samples` are rows of `records`, (samples,) or (samples, chunk frames). A row may be there several times."""

    records: Array
    samples: Array

    def batch(self, rows: Array) -> dict[str, Array]:
        """Return these samples as the training step takes them."""
        return {name: self.records[name][rows] for name in self.records.dtype.names or ()}

    def shuffled(self, batch: int, seed: int, skip: int = 0) -> Iterator[Array]:
        """Yield the rows of full batches without end, in an order that `seed` fixes, starting after `skip` of them."""
        pool = np.resize(np.arange(len(self.samples)), self.steps(batch) * batch)
        passes, rest = divmod(skip, self.steps(batch))
        for number in count(passes):
            order = np.random.default_rng([seed, number]).permutation(pool).reshape(-1, batch)
            yield from self.samples[order[rest if number == passes else 0 :]]

    def checked(self, batch: int, most: int) -> list[Array]:
        """Return the rows of up to `most` batches to validate on, so that validation is no longer than an epoch."""
        steps = min(self.steps(batch), most)
        return np.split(self.spread(steps * batch), steps)

    def steps(self, batch: int) -> int:
        """Return how many batches make one pass."""
        return -(-len(self.samples) // batch)

    def spread(self, count: int) -> Array:
        """Return `count` samples, evenly spread."""
        return self.samples[np.linspace(0, len(self.samples) - 1, count).astype(int)]


def prepare(clips: Iterable[Clip], network: Network, path: Path) -> Examples:
    """Write the clips' frames and targets to `path`, one window at a time."""
    contract, chunk = network.contract, network.chunk_frames
    side = VIEW_SIZE * contract.output_scale
    layout = np.dtype(
        [
            ("frames", np.float16, (VIEW_SIZE, VIEW_SIZE, contract.channels)),
            ("masks", np.uint8, (side, side, len(RINGS))),
            ("landmarks", np.float32, (len(LANDMARKS), 2)),
            ("labelled", np.float32),
        ]
    )
    samples, written = [], 0
    with path.open("wb") as file:
        for clip in clips:
            labelled = []
            for records in _records(clip, contract, layout, every_frame=chunk > 1):
                records.tofile(file)
                labelled.append(records["labelled"] > 0)
            rows = _chunks(np.concatenate(labelled), chunk) if chunk > 1 else np.arange(sum(map(len, labelled)))
            samples += [written + rows] * (clip.repeats if network.augmented else 1)
            written += sum(map(len, labelled))
    return Examples(np.memmap(path, layout, "r"), np.concatenate(samples))


def _chunks(labelled: Array, length: int) -> Array:
    """Return the frames of each run of `length`, half a run apart, that has a label. The last ends with the clip."""
    last = max(len(labelled) - length, 0)
    runs = np.minimum(np.append(np.arange(0, last, length // 2), last)[:, None] + np.arange(length), len(labelled) - 1)
    return runs[labelled[runs].any(axis=1)]


def _records(clip: Clip, contract: Contract, layout: np.dtype, every_frame: bool) -> Iterator[Array]:
    side = VIEW_SIZE * contract.output_scale
    for window in windows(clip.video, max(contract.hops(clip.video.fps))):
        labels = clip.labels.take(window.span)
        chosen = np.flatnonzero(labels.vouched | every_frame)
        if not len(chosen):
            continue
        view = labels.views[labels.vouched.argmax()].astype(float)
        records = np.zeros(len(chosen), layout)
        records["frames"] = frame_window(window, view).inputs(chosen + window.own.start, contract, clip.video.fps)
        records["labelled"] = labels.vouched[chosen]
        records["landmarks"] = np.where(labels.vouched[:, None, None], transform(view, labels.landmarks), np.nan)[
            chosen
        ]
        to_masks = compose(scaling(contract.output_scale, contract.output_scale), view)
        for channel, name in enumerate(RINGS):
            rings = labels.contours[name].transformed(to_masks)
            for row in np.flatnonzero(records["labelled"]):
                ring = rings[chosen[row]]
                # The papers' targets are binary. Finer masks are anti-aliased, to keep the contours' sub-pixel places.
                mask = coverage(ring, (side, side)) if contract.output_scale > 1 else 255 * fill(ring, (side, side))
                records["masks"][row, ..., channel] = mask
        yield records
