"""One window of frames, from the standard view to `Tracks`."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from atb_keras.anatomy import CONTOURS, LANDMARKS, RINGS
from atb_keras.geometry.canny import canny_ring
from atb_keras.geometry.curve import Array
from atb_keras.geometry.curves import Curves
from atb_keras.geometry.landmarks import landmarks_on_rings, read_peaks
from atb_keras.geometry.pruning import prune
from atb_keras.geometry.rules import landmarks_by_rule
from atb_keras.geometry.tracing import ZERO, Traced, trace
from atb_keras.geometry.view import VIEW_SIZE, compose, invert, plain_view, scaling, transform
from atb_keras.segmenting.confidence import confidence, evidence
from atb_keras.segmenting.contract import cells_to_view
from atb_keras.segmenting.framing import Framed, frame_window
from atb_keras.segmenting.model import Model
from atb_keras.segmenting.windows import Window
from atb_keras.tracks import Origin, Status, Tracks, near_edge
from atb_keras.video import Video

# A batch's logits should stay in the processor's cache while they are traced.
BATCH_FRAMES = 16
# A ring of fewer points, which are about a pixel of the view apart, is a fragment and no articulator.
FEWEST_POINTS = 20
LEAST_SHARPNESS = 0.25
# C3 closes along the top of the view, or just under the rows of noise that some scanners leave there.
C3_TOP_PX = 6.5


@dataclass(frozen=True, eq=False)
class Contourer:
    """Segments the windows of one video. `guide` gives the heat maps: it is `model` itself if that has them."""

    video: Video
    model: Model
    guide: Model
    canny: bool
    origin: Origin

    def __call__(self, window: Window, view: Array | None) -> Tracks:
        """Return the tracks of the window's own frames: empty ones if there is no view."""
        count = window.span.stop - window.span.start
        if view is None:
            contours = {name: Curves.empty(count) for name in CONTOURS}
            landmarks, certainty = np.full((count, len(LANDMARKS), 2), np.nan), np.zeros(count)
            view = plain_view(self.video.size, self.video.aspect)
        else:
            contours, landmarks, certainty = self._in_view(window, view)
            back, corner = invert(view), np.array(self.video.size, np.float32) - 1
            contours = {name: curves.transformed(back) for name, curves in contours.items()}
            for curves in contours.values():
                np.maximum(curves.points, 0, out=curves.points)
                for axis in (0, 1):
                    np.minimum(curves.points[:, axis], corner[axis], out=curves.points[:, axis])
            landmarks = np.clip(transform(back, landmarks), 0, corner)
        return Tracks(
            contours,
            landmarks.astype(np.float32),
            self.video.times[window.span],
            certainty.astype(np.float32),
            np.full(count, Status.PREDICTED, np.uint8),
            np.tile(view.astype(np.float32), (count, 1, 1)),
            self.origin,
        )

    def _in_view(self, window: Window, view: Array) -> tuple[dict[str, Curves], Array, Array]:
        framed, scale = frame_window(window, view), self.model.contract.output_scale
        side, to_masks = VIEW_SIZE * scale, compose(scaling(scale, scale), compose(view, invert(window.shrinking)))
        inside = cv2.warpAffine(
            np.ones(window.frames.shape[1:], np.uint8), to_masks, (side, side), flags=cv2.INTER_NEAREST
        )
        step = BATCH_FRAMES + self.model.contract.lookahead_frames
        batches = [
            self._batch(framed, np.arange(start, min(start + step, window.own.stop)), inside > 0)
            for start in range(window.own.start, window.own.stop, step)
        ]
        peaks, sharpness = (np.concatenate([batch[part] for batch in batches]) for part in (1, 2))
        peaks = cells_to_view(peaks)
        every_ring = Curves.concatenate([batch[0].rings for batch in batches])
        every_width = np.concatenate([batch[0].widths for batch in batches]) / scale
        rings, widths = {}, {}
        for channel, name in enumerate(RINGS):
            own = np.arange(len(every_ring)) % len(RINGS) == channel
            found = every_ring.take(np.flatnonzero(own)).transformed(scaling(1 / scale, 1 / scale))
            closing = near_edge(found.points, (VIEW_SIZE, VIEW_SIZE))
            closing |= near_edge(found.transformed(invert(view)).points, self.video.size)
            if name == "C3":
                closing |= found.points[:, 1] < C3_TOP_PX
            rings[name] = replace(found, closing=closing)
            widths[name] = every_width[every_ring.spread(own)]
        shown = ~framed.blank[window.own] & (sharpness.mean(axis=1) > LEAST_SHARPNESS)
        shown &= np.all([ring.counts >= FEWEST_POINTS for ring in rings.values()], axis=0)
        ordered = {name: _from_start(name, ring, shown) for name, ring in rings.items()}
        landmarks = (landmarks_on_rings if self.model.contract.landmarks else landmarks_by_rule)(ordered, peaks)
        certainty = confidence(evidence(rings, widths, peaks, sharpness, landmarks))
        return ordered | prune(ordered, landmarks), landmarks, certainty

    def _batch(self, framed: Framed, indices: Array, inside: Array) -> tuple[Traced, Array, Array]:
        outputs = self._run(self.model, framed, indices)
        heat = outputs["heat"] if self.model is self.guide else self._run(self.guide, framed, indices)["heat"]
        traced = trace(outputs["masks"], inside, self.model.contract.output_scale)
        if self.canny:
            traced = _by_canny((outputs["masks"].reshape(-1, *inside.shape) > ZERO) & inside, traced)
        return traced, *read_peaks(heat)

    def _run(self, model: Model, framed: Framed, indices: Array) -> dict[str, Array]:
        """Run a network on consecutive frames, with the later ones that it looks at, and crop its output back."""
        contract, last = model.contract, len(framed.frames) - 1
        length = min(indices[-1] + contract.lookahead_frames, last) + 1 - indices[0]
        padded = np.minimum(indices[0] + np.arange(length + -length % contract.length_multiple), last)
        outputs = model.run(framed.inputs(padded, contract, self.video.fps))
        return {name: output[: len(indices)] for name, output in outputs.items()}


def _by_canny(masks: Array, traced: Traced) -> Traced:
    """Return the papers' whole-pixel rings, as unsure on average as the sub-pixel ones."""
    rings = Curves.from_list([canny_ring(mask) for mask in masks])
    widths = traced.rings.reduce(np.add, traced.widths, empty=1.0) / np.maximum(traced.rings.counts, 1)
    return Traced(rings, rings.spread(widths))


def _from_start(name: str, rings: Curves, shown: Array) -> Curves:
    """Start each ring where `Tracks` promises, and empty those of the frames that are not shown."""
    x, y = rings.points.T
    # C2 starts at the front of the neck's lowest stretch.
    cost = np.where(y > rings.spread(rings.reduce(np.maximum, y)) - 1, x, np.inf) if name == "C2" else y
    return rings.arcs(rings.argmin(cost), rings.counts * shown)
