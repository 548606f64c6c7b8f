"""Model-labelled landmarks for labels that have only rings, such as masks."""

from dataclasses import replace

import numpy as np

from atb_keras.anatomy import RINGS
from atb_keras.geometry.pruning import prune
from atb_keras.geometry.rules import landmarks_by_rule
from atb_keras.geometry.view import invert, transform
from atb_keras.segmenting.recording import segment
from atb_keras.tracks import Tracks
from atb_keras.video import Video


def with_landmarks(labels: Tracks, video: Video) -> Tracks:
    """Return `labels`, and if they have no landmark at all, give them the bundled model's, moved onto their rings."""
    if np.isfinite(labels.landmarks).any():
        return labels
    rings = {name: labels.contours[name].transformed(labels.views) for name in RINGS}
    marks = landmarks_by_rule(rings, transform(labels.views, segment(video).landmarks))
    back = invert(labels.views)
    pruned = {name: curves.transformed(back) for name, curves in prune(rings, marks).items()}
    return replace(labels, contours={**labels.contours, **pruned}, landmarks=transform(back, marks))
