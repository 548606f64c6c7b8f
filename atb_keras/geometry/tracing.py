"""Rings from a network's logits, at sub-pixel precision, for a block of frames at once.

OpenCV follows each border in whole pixels, fast. Every point is then moved to where the logit crosses zero between
a pixel inside and its neighbour outside, which makes it a vertex of marching squares.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from atb_keras.geometry.curve import Array
from atb_keras.geometry.curves import Curves, offsets_of

# In pixels of the standard view. Smaller pieces are specks, and pieces further off belong to something else.
LEAST_PIECE_AREA = 1.5
LONGEST_BRIDGE = 4.0
# Only in C2 is a hole air that belongs to the boundary: the dip behind the lip, or the one before the epiglottis.
OPENS_HOLES = (False, True, False)
ALONG_LINK = np.linspace(0, 1, 9)[:, None, None]


@dataclass(frozen=True, eq=False)
class Traced:
    """One mask's clockwise ring in each frame, in the mask's pixels."""

    rings: Curves
    widths: Array  # (points,) over how many pixels the logit changes by 1 there: how unsure the place is


def trace(logits: Array, inside: Array, scale: int) -> list[Traced]:
    """Trace each channel of (frames, height, width, 3), within the (height, width) mask `inside`.

    `scale` is the number of mask pixels to a pixel of the view, and points come about one of those apart.
    Masks never overlap: a pixel goes to the highest logit. Loose pieces are rejoined, which changes `logits`.
    """
    frames, height, width, _ = logits.shape
    # The frames lie one above another in one tall image, kept apart by a blank border.
    allowed = np.pad(inside[1:-1, 1:-1], 1).view(np.uint8)
    planes = [
        plane.reshape(frames, height, width) for plane in cv2.split((logits > 0).view(np.uint8).reshape(-1, width, 3))
    ]
    for plane in planes:
        plane &= allowed
    shared = np.flatnonzero((planes[0] + planes[1] + planes[2]).ravel() > 1)
    winners = logits.reshape(-1, 3)[shared].argmax(axis=1)
    traced = []
    for channel, plane in enumerate(planes):
        plane.ravel()[shared[winners != channel]] = 0
        borders = _largest_borders(plane, logits[..., channel], scale, OPENS_HOLES[channel])
        traced.append(_onto_zero(borders, plane, logits, channel, scale))
    return traced


def _largest_borders(masks: Array, logits: Array, scale: int, open_holes: bool) -> list[Array]:
    """Return the outer border of each frame's mask as (points, 2) pixels of the tall image, anticlockwise."""
    frames, height, width = masks.shape
    pieces: list[list[tuple[float, Array]]] = [[] for _ in range(frames)]
    kinds = cv2.RETR_LIST if open_holes else cv2.RETR_EXTERNAL
    for border in cv2.findContours(masks.reshape(-1, width), kinds, cv2.CHAIN_APPROX_NONE)[0]:
        area = -cv2.contourArea(border, oriented=True)  # negative for a hole
        # The border runs through pixel centres, half a pixel inside a piece and half a pixel outside a hole.
        if abs(area + len(border) / 2) >= LEAST_PIECE_AREA * scale**2:
            pieces[border[0, 0, 1] // height].append((area, border[:, 0]))
    borders = []
    for frame, found in enumerate(pieces):
        found.sort(key=lambda piece: -piece[0])
        border = found[0][1] if found else np.empty((0, 2), np.int32)
        if len(found) > 1:
            top = np.array([0, frame * height], np.int32)
            main, reach = border - top, LONGEST_BRIDGE * scale
            links = [
                _link(masks[frame], logits[frame], main, piece - top, area >= 0, reach) for area, piece in found[1:]
            ]
            if any(links):
                joined = cv2.findContours(masks[frame], cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
                border = max(joined, key=cv2.contourArea)[:, 0] + top
        borders.append(border)
    return borders


def _link(mask: Array, logits: Array, main: Array, piece: Array, island: bool, reach: float) -> bool:
    """Join an island to the main piece, or open a hole, along the short line that the logits resist least.

    Return whether the piece was near enough.
    """
    left, top, width, height = cv2.boundingRect(piece)
    longest = reach if island else 2 * reach
    # A dip opens upwards into the airway, though the chin may be nearer.
    bottom = top + (height + longest if island else height / 2)
    x, y = main.T
    main = main[(x >= left - longest) & (x <= left + width + longest) & (y >= top - longest) & (y <= bottom)]
    if not len(main):
        return False
    piece = piece[:: len(piece) // 16 + 1]
    lengths = np.sqrt(np.square(main[:, 0, None] - piece[:, 0]) + np.square(main[:, 1, None] - piece[:, 1]))
    starts, ends = np.nonzero(lengths <= min(lengths.min() + reach / 2, longest))
    if not len(starts):
        return False
    x, y = np.rint(main[starts] + ALONG_LINK * (piece[ends] - main[starts])).astype(int).T
    sign = 1 if island else -1
    best = ((np.maximum(-sign * logits[y, x], 0).mean(axis=1) + 0.1) * lengths[starts, ends]).argmin()
    line = cv2.line(np.zeros_like(mask), main[starts[best]].tolist(), piece[ends[best]].tolist(), 1, 1, cv2.LINE_4) > 0
    logits[line & (mask != island)] = sign
    mask[line] = island
    return True


def _onto_zero(borders: list[Array], masks: Array, logits: Array, channel: int, scale: int) -> Traced:
    _, height, width = masks.shape
    offsets = offsets_of(np.array([len(border) for border in borders]))
    here = np.concatenate([border[::-1] for border in borders])  # clockwise, so each step leads to the point before
    ahead, filled = np.roll(here, 1, axis=0), offsets[1:] > offsets[:-1]
    ahead[offsets[:-1][filled]] = here[offsets[1:][filled] - 1]

    # Border following guarantees a pixel outside the mask on the right of each step. It is a direct neighbour of
    # the step's start if the step is diagonal, and of its end if not.
    across, down = (ahead - here).T
    diagonal = (across * down) != 0
    out_x, out_y = (diagonal * across - down) >> diagonal, (across + diagonal * down) >> diagonal
    x, y = ahead[:, 0] - diagonal * across, ahead[:, 1] - diagonal * down
    inner, outward = y * width + x, out_y * width + out_x

    # One point a pixel of the view is enough, except along a slit or a spike, whose two sides would then cross.
    thin = masks.take(inner + 2 * outward, mode="clip") >= masks.take(inner - outward, mode="clip")
    wanted = thin.copy()
    wanted[::scale] = True
    wanted[1:] |= thin[:-1]
    wanted[:-1] |= thin[1:]
    kept = np.flatnonzero(wanted)
    inner, outward, x, y, out_x, out_y = (values.take(kept) for values in (inner, outward, x, y, out_x, out_y))

    high, low = _margin(logits, inner, channel), _margin(logits, inner + outward, channel)
    # A neighbour with a positive logit lies off the image, whose edge is halfway there.
    high = np.maximum(high, 1e-3)
    drop = high - np.where(low <= 0, low, -high)
    share = high / drop
    points = np.column_stack([x + share * out_x, y % height + share * out_y]).astype(np.float32)
    return Traced(Curves(points, np.searchsorted(kept, offsets), np.zeros(len(kept), bool)), 1 / drop)


def _margin(logits: Array, pixels: Array, channel: int) -> Array:
    """Return by how much a channel beats air and the other two. Its zero levels do not cross each other."""
    values = logits.reshape(-1, 3).take(pixels, axis=0)
    return values[:, channel] - np.maximum(np.maximum(values[:, channel - 1], values[:, channel - 2]), 0)
