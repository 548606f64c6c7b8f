"""The synthetic head: a speaker, an utterance and a scanner, put together."""

import math
from dataclasses import replace

import numpy as np

from atb_keras.anatomy import RINGS
from atb_keras.geometry.curve import Array
from atb_keras.geometry.view import plain_view
from atb_keras.phantom.outlines import outlines
from atb_keras.phantom.painter import Painter
from atb_keras.phantom.scanner import Scanner
from atb_keras.phantom.speaker import FIELD_MM, Speaker
from atb_keras.phantom.speech import poses, random_phones, sample_transcript
from atb_keras.phantom.tissues import Tissues
from atb_keras.tracks import Origin, Tracks
from atb_keras.video import Video, frame_times

# Smaller frames are painted at a multiple of their size, so that thin tissues share their pixels.
LEAST_PAINTED_SIZE = 200


def synthesize(
    frames: int = 96, size: int = 68, fps: float = 23.18, seed: int | None = None, abnormal_tongue: bool = False
) -> tuple[Video, Tracks]:
    """Return a video of a talking head, 197 mm square at any `size`, and its true contours.

    Without a `seed` this is the sample, which resembles USC-TIMIT and says `sample_transcript`. A seed draws a
    speaker, an utterance and a scanner. `abnormal_tongue` cuts a cavity in the tongue and makes its front a dark flap.
    """
    rng = np.random.default_rng(seed or 0)
    times = frame_times(frames, fps)
    if seed is None:
        speaker, tissues, scanner = Speaker(), Tissues(), Scanner()
        movement = poses(sample_transcript(frames / fps + 1)["phones"], times)
    else:
        evenness = float(np.clip(rng.uniform(-0.3, 1.6), 0, 1))
        speaker, tissues, scanner = Speaker.random(rng), Tissues.random(rng, evenness), Scanner.random(rng, evenness)
        movement = poses(random_phones(frames / fps, rng), times, rng)
    speaker = replace(speaker, resected=abnormal_tongue)

    painted_size = size * math.ceil(LEAST_PAINTED_SIZE / size)
    painter = Painter(speaker, tissues, outlines(speaker, movement[0]), painted_size, rng)
    shading = scanner.shading(painted_size)
    pixels, landmarks = np.empty((frames, size, size), np.uint8), np.empty((frames, 5, 2))
    rings: dict[str, list[Array]] = {name: [] for name in RINGS}
    for frame, pose in enumerate(movement):
        shape = outlines(speaker, pose)
        pixels[frame] = scanner.acquire(shading * painter.paint(shape), size, rng)
        landmarks[frame] = speaker.place(shape.landmarks, size)
        for name, ring in shape.rings.items():
            rings[name].append(_cropped(speaker.place(ring, size), size))

    video = Video.from_array(pixels, fps, FIELD_MM / size)
    origin = Origin(video.size, video.mm_per_pixel, speaker="synthetic" if seed is None else f"synthetic{seed}")
    return video, Tracks.from_rings(rings, landmarks, times, plain_view(video.size), origin)


def _cropped(ring: Array, size: int) -> Array:
    """Return the part of a ring that lies in the frame, closed along the frame's edges (Sutherland and Hodgman)."""
    for axis in (0, 1):
        for inwards, edge in ((1, -0.5), (-1, size - 0.5)):
            depth = inwards * (ring[:, axis] - edge)
            inside = depth >= 0
            if inside.all():
                continue
            crosses = inside != np.roll(inside, -1)
            share = depth / np.where(crosses, depth - np.roll(depth, -1), 1)
            crossings = ring + share[:, None] * (np.roll(ring, -1, axis=0) - ring)
            ring = np.stack([ring, crossings], axis=1)[np.column_stack([inside, crosses])]
    return ring
