"""The papers' contour prediction (section 3.2 of the 3D-CNN paper): a mask's Canny edge, in whole pixels."""

import cv2
import numpy as np

from atb_keras.geometry.curve import Array, clockwise

SMOOTHING_PX = 0.5
# Sobel gradients of a mask that runs from 0 to 255. A straight edge reaches about 800.
THRESHOLDS = (100, 200)
# Air put round the image, so that tissue which touches its edge has an outline there too.
MARGIN = 4


def canny_ring(mask: Array) -> Array:
    """Return the clockwise ring of edge pixels round the largest piece of a (height, width) mask; empty if none."""
    tissue = np.pad(mask != 0, MARGIN).astype(np.uint8) * 255
    outlines = cv2.findContours(tissue, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    if not outlines:
        return np.empty((0, 2))
    outline = max(outlines, key=cv2.contourArea)
    filled = cv2.drawContours(np.zeros_like(tissue), [outline], 0, 255, cv2.FILLED)
    rows, columns = np.nonzero(cv2.Canny(cv2.GaussianBlur(filled, (0, 0), SMOOTHING_PX), *THRESHOLDS, L2gradient=True))
    # A walk round the piece puts the edge pixels in order. A hull of them would seal the dip behind the lower lip.
    gaps = np.square(outline[..., 0] - columns) + np.square(outline[..., 1] - rows)
    ring = np.column_stack([columns, rows])[gaps.argmin(axis=1)] if len(rows) else outline[:, 0]
    ring = np.clip(ring - MARGIN, 0, np.array(mask.shape[::-1]) - 1)
    moved = np.append(True, np.diff(ring, axis=0).any(axis=1))
    return clockwise(ring[moved].astype(float))
