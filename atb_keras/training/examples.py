"""Labelled frames as a network takes them, kept on disk and streamed by tf.data."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
import tensorflow as tf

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

    def dataset(self, batches: Iterable[Array]) -> tf.data.Dataset:
        """Return the records of these batches of samples, read ahead of the training step."""
        layout = self.records.dtype
        signature = {
            name: tf.TensorSpec((None, *self.samples.shape[1:], *layout[name].shape), layout[name].base)
            for name in layout.names or ()
        }
        dataset = tf.data.Dataset.from_generator(
            lambda: ({name: self.records[name][rows] for name in signature} for rows in batches),
            output_signature=signature,
        )
        options = tf.data.Options()
        options.autotune.enabled = False  # there is nothing to tune, and its thread takes seconds to stop
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
        return dataset.prefetch(4).with_options(options)

    def shuffled(self, batch: int, seed: int, skip: int = 0) -> tf.data.Dataset:
        """Return full batches without end, in an order that `seed` fixes, starting after `skip` of them."""

        def batches() -> Iterator[Array]:
            pool = np.resize(np.arange(len(self.samples)), -(-len(self.samples) // batch) * batch)
            passes, rest = divmod(skip, len(pool) // batch)
            for number in count(passes):
                order = np.random.default_rng([seed, number]).permutation(pool).reshape(-1, batch)
                yield from self.samples[order[rest if number == passes else 0 :]]

        return self.dataset(batches())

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
